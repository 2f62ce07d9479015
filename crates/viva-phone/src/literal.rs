//! Python's literals for a string and for a dict of strings, which cover JSON's.

/// The string that begins the text, and what follows it.
pub(crate) fn string(text: &str) -> Option<(String, &str)> {
    let quote = text.chars().next().filter(|mark| matches!(mark, '"' | '\''))?;
    let (inner, mut is_escaped) = (&text[1..], false);
    let end = inner.find(|mark| {
        let is_end = mark == quote && !is_escaped;
        is_escaped = mark == '\\' && !is_escaped;
        is_end
    })?;
    Some((unescaped(&inner[..end]), &inner[end + 1..]))
}

/// A backslash that begins no escape stays.
pub(crate) fn unescaped(mut text: &str) -> String {
    let mut units = Vec::new();
    while let Some((plain, rest)) = text.split_once('\\') {
        units.extend(plain.encode_utf16());
        let hex = |digits: usize| {
            let digits = rest
                .get(1..=digits)
                .filter(|digits| digits.bytes().all(|byte| byte.is_ascii_hexdigit()))?;
            Some((u32::from_str_radix(digits, 16).ok()?, 1 + digits.len()))
        };
        let escape = match rest.chars().next() {
            Some(mark @ ('\\' | '\'' | '"' | '/')) => Some((mark.into(), 1)),
            Some('n') => Some(('\n'.into(), 1)),
            Some('r') => Some(('\r'.into(), 1)),
            Some('t') => Some(('\t'.into(), 1)),
            Some('x') => hex(2),
            Some('u') => hex(4),
            Some('U') => hex(8),
            _ => None,
        };
        let (code, length) = escape.unwrap_or(('\\'.into(), 0));
        match char::from_u32(code) {
            Some(whole) => units.extend_from_slice(whole.encode_utf16(&mut [0; 2])),
            None => units.extend(u16::try_from(code)),
        }
        text = &rest[length..];
    }
    units.extend(text.encode_utf16());
    String::from_utf16_lossy(&units)
}

/// `None` unless the whole text is such a dict. A value of `None` is an empty string.
pub(crate) fn dict(text: &str) -> Option<Vec<(String, String)>> {
    let (mut rest, mut pairs) = (text.trim().strip_prefix('{')?.trim_start(), Vec::new());
    while rest != "}" {
        let (key, after) = string(rest)?;
        let after = after.trim_start().strip_prefix(':')?.trim_start();
        let nothing = || {
            ["None", "null"]
                .iter()
                .find_map(|word| after.strip_prefix(word))
                .map(|after| (String::new(), after))
        };
        let (value, after) = string(after).or_else(nothing)?;
        pairs.push((key, value));
        rest = after.trim_start();
        rest = rest.strip_prefix(',').unwrap_or(rest).trim_start();
    }
    Some(pairs)
}
