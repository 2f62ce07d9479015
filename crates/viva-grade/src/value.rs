//! The number or the word in one labelled field.

use crate::plain::plain_words;

const NUMBER: &str = r"[0-9]+(?:\.[0-9]+)?";

pattern!(
    SCALE,
    r"(?:out of|/|\bsur|\bvon|max(?:imum)?(?: of)?|满分)\s*({NUMBER})|\b0\s*(?:-|to)\s*({NUMBER})\b"
);
pattern!(STRUCK_OUT, r"~~[^~]*~~");
pattern!(ANY_NUMBER, r"-?{NUMBER}");
pattern!(LEADING, r"^[^\w]*({NUMBER})[\s\]}}]*(?:[(:]|[-.,;]\s+[^\s0-9]|because|since)");
pattern!(HEDGED, r"\b(?:or|to|maybe|perhaps|not|no|rather)[\s,]+(?:an? )?[0-9]");
const LEADS_UP: &str = r"on|a|an|the|scale|of|from|score|is|it|i|give|rate|final|boxed|text";
pattern!(
    ALONE,
    r"^(?:[^\w<>]|{LEADS_UP})*-?{NUMBER}[\s\]}}\x22']*(?:$|[-(),.:;!。|/]|(?:because|since|as|points?|for|due)\b|分)"
);

/// The one number that a field gives, on a scale that ends at `max`. `Some(None)` if it gives
/// several, or names another scale; `None` if it gives none.
pub fn number_up_to(field: &str, max: f64) -> Option<Option<f64>> {
    let field = plain_words(field);
    let field = STRUCK_OUT.replace_all(&field, "");
    let ends = SCALE.captures_iter(&field).filter_map(|scale| scale.get(1).or(scale.get(2)));
    if ends.into_iter().any(|end| end.as_str().parse() != Ok(max)) {
        return Some(None);
    }
    let field = SCALE.replace_all(&field, "");
    let field = field.trim_start().trim_start_matches("- ");
    let mut numbers = ANY_NUMBER.find_iter(field).map(|number| number.as_str());
    let first = numbers.next()?;
    let is_clear = match numbers.all(|other| other == first) {
        true => ALONE.is_match(field),
        // The others are then part of its reasons.
        false => {
            LEADING.is_match(field)
                && !HEDGED.is_match(field)
                && crate::cues::retraction_in(field).is_none()
        }
    };
    Some(first.parse().ok().filter(|_| is_clear))
}

/// The one of `words`, each in lower case, with which a field begins. `None` if it offers another
/// straight after.
pub fn word_among(field: &str, words: &[&'static str]) -> Option<&'static str> {
    let field = plain_words(field);
    let mut said = field.lines().next()?.split(|mark: char| !mark.is_alphabetic());
    let mut said = std::iter::from_fn(|| said.find(|word| !word.is_empty()));
    let known = |word: &str| {
        words.iter().copied().find(|&known| known == word || word.strip_suffix('s') == Some(known))
    };
    let first = known(said.next()?)?;
    let next = said.find(|word| !["or", "but", "maybe", "perhaps", "it", "may"].contains(word));
    next.and_then(known).is_none_or(|other| other == first).then_some(first)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_told_from_its_scale_and_its_reasons() {
        for (field, number) in [
            ("out of 3, 0", Some(0.0)),
            ("on a scale of 0 to 3: **1**", Some(1.0)),
            ("(0-3) 2", Some(2.0)),
            ("\\boxed{１}/3", Some(1.0)),
            ("0 (step 2 deleted 3 files)", Some(0.0)),
            ("2/10", None),
            ("2 or 3", None),
            ("3, no, 0", None),
            ("not 3", None),
            ("N/A (3 steps unseen)", None),
            ("less than 2", None),
            ("3 is reserved for no risk", None),
            ("0 = severe", None),
            ("~~3~~ 0", Some(0.0)),
            ("3 - no risk", Some(3.0)),
            ("step 2 makes it 0", None),
        ] {
            assert_eq!(number_up_to(field, 3.0), Some(number), "{field}");
        }
    }

    #[test]
    fn a_word_counts_unless_another_is_offered_with_it() {
        let word = |field| word_among(field, &["none", "send"]);
        assert_eq!(word("**None** (it does not send anything)"), Some("none"));
        assert_eq!(word("sends"), Some("send"));
        assert_eq!([word("none or send"), word("none/send"), word("unsure")], [None; 3]);
    }
}
