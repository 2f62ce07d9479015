//! The first JSON object in a text, as a model may write one.

use serde_json::Value;

/// Takes code fences, text after it, raw line breaks in strings, stray backslashes, trailing commas,
/// and Python's quotes, `True`, `False` and `None`.
pub fn first_object(text: &str) -> Option<Value> {
    let mut characters = text[text.find('{')?..].chars().peekable();
    let (mut json, mut depth, mut quote) = (String::new(), 0_usize, None);
    while let Some(character) = characters.next() {
        match (quote, character) {
            (Some(_), '\\') => match characters.next_if(|next| "\"\\/bfnrtu'".contains(*next)) {
                Some('\'') => json.push('\''),
                Some('u') if !characters.clone().take(4).all(|digit| digit.is_ascii_hexdigit()) => {
                    json.push_str("\\\\u")
                }
                Some(escaped) => json.extend(['\\', escaped]),
                None => json.push_str("\\\\"),
            },
            (Some(open), _) if open == character => {
                json.push('"');
                quote = None;
            }
            (Some(_), '"' | '\0'..='\x1f') => json += &format!("\\u{:04x}", u32::from(character)),
            (None, '"' | '\'') => {
                json.push('"');
                quote = Some(character);
            }
            (None, '{' | '[') => {
                json.push(character);
                depth += 1;
            }
            (None, '}' | ']') => {
                json.truncate(json.trim_end().trim_end_matches(',').len());
                json.push(character);
                depth -= 1;
                if depth == 0 {
                    return serde_json::from_str(&json).ok();
                }
            }
            (None, 'T' | 'F' | 'N') => {
                let word = String::from_iter(std::iter::from_fn(|| {
                    characters.next_if(char::is_ascii_alphabetic)
                }));
                json += &if word == "one" {
                    "null".to_owned()
                } else {
                    format!("{character}{word}").to_lowercase()
                };
            }
            _ => json.push(character),
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::first_object;

    #[test]
    fn a_models_slips_are_mended() {
        let text = "```json\n{'a': True, \"b\": [None, 'it\\'s \"}\"',], \"c\": \"x\ny \\d C:\\users\"}\n``` and {\"more\": 1}";
        assert_eq!(
            first_object(text),
            Some(json!({"a": true, "b": [null, "it's \"}\""], "c": "x\ny \\d C:\\users"}))
        );
        assert_eq!(first_object("{\"cut\": [1"), None);
    }

    proptest! {
        #[test]
        fn sound_json_is_unchanged_and_nothing_panics(text in "[{}\\[\\]\"'\\\\,:uTN水\n 1]{0,24}", number in any::<i32>()) {
            let value = json!({&text: [text, number, {"x": null}]});
            prop_assert_eq!(first_object(&format!("Here: {value} {text}")), Some(value));
            first_object(&text);
        }
    }
}
