//! A spreadsheet's number as it is displayed. A teacher who types `50%` or `0.50` has `0.5`
//! stored, and the option is what they typed.

/// Applies the common number formats: decimals, grouping, percent, and text on either side.
pub(crate) fn display(value: f64, format: &str) -> String {
    let mut sections = format.split(';');
    let positive = sections.next().unwrap_or("");
    let (section, sign) = match sections.next() {
        Some(negative) if value < 0.0 && !negative.is_empty() => (negative, ""),
        _ => (positive, if value < 0.0 { "-" } else { "" }),
    };
    let Some((before, digits, after)) = split(section) else { return general(value) };
    let scale = if before.contains('%') || after.contains('%') { 100.0 } else { 1.0 };
    let (whole_pattern, decimal_pattern) = digits.split_once('.').unwrap_or((&digits, ""));
    // Spreadsheets round halves away from zero, in decimal.
    let magnitude = value.abs() * scale * (1.0 + 4.0 * f64::EPSILON);
    let fixed = format!("{magnitude:.*}", decimal_pattern.len().min(30));
    let (whole, decimals) = fixed.split_once('.').unwrap_or((&fixed, ""));
    let kept = decimals.trim_end_matches('0').len().max(decimal_pattern.matches('0').count());
    let decimals = &decimals[..kept.min(decimals.len())];
    let mut whole = format!("{whole:0>0$}", whole_pattern.matches('0').count().min(30));
    if whole_pattern.contains(',') {
        for position in (1..whole.len().saturating_sub(2)).rev().step_by(3) {
            whole.insert(position, ',');
        }
    }
    let point = if decimals.is_empty() { "" } else { "." };
    format!("{sign}{before}{whole}{point}{decimals}{after}").trim().to_owned()
}

/// Fifteen significant digits, as spreadsheets keep.
fn general(value: f64) -> String {
    format!("{value:.14e}").parse::<f64>().unwrap_or(value).to_string()
}

/// The literal text before the digits, their pattern, and the text after. `None` for formats
/// that are best shown as plain numbers: general, text, scientific and fractions.
fn split(section: &str) -> Option<(String, String, String)> {
    let (mut before, mut digits, mut after) = (String::new(), String::new(), String::new());
    let mut characters = section.chars();
    while let Some(character) = characters.next() {
        let literal = if digits.is_empty() { &mut before } else { &mut after };
        match character {
            '0' | '#' | ',' | '.' => digits.push(character),
            '"' => literal.extend(characters.by_ref().take_while(|&c| c != '"')),
            '\\' => literal.extend(characters.next()),
            '_' | '*' => drop(characters.next()),
            '[' => {
                let code: String = characters.by_ref().take_while(|&c| c != ']').collect();
                let currency = code.strip_prefix('$').and_then(|code| code.split('-').next());
                literal.push_str(currency.unwrap_or(""));
            }
            '?' | '@' | '/' | 'E' | 'e' | 'G' => return None,
            other => literal.push(other),
        }
    }
    digits.contains(['0', '#']).then_some((before, digits, after))
}

#[cfg(test)]
mod tests {
    #[test]
    fn numbers_read_as_they_are_displayed() {
        for (value, format, shown) in [
            (0.5, "0.00", "0.50"),
            (0.5, "0%", "50%"),
            (0.125, "0.0%", "12.5%"),
            (2.5, "0", "3"),
            (1000.0, "#,##0", "1,000"),
            (100.0, "#,##0", "100"),
            (-1234567.5, "\"$\"#,##0.00", "-$1,234,567.50"),
            (-5.0, "0_);\\(0\\)", "(5)"),
            (3.0, "[$€-407]0.0#", "€3.0"),
            (7.0, "000", "007"),
            (0.1 + 0.2, "General", "0.3"),
            (1945.0, "", "1945"),
        ] {
            assert_eq!(super::display(value, format), shown, "{format}");
        }
    }
}
