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
    if let Some(shown) = fraction(value, positive).or_else(|| scientific(value, positive)) {
        return shown;
    }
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

/// Formats such as `# ?/?` and `?/8`.
fn fraction(value: f64, format: &str) -> Option<String> {
    let (above, below) =
        format.split_once('/').filter(|(above, _)| above.ends_with(['?', '#', '0']))?;
    let whole = if above.contains(' ') { value.abs().trunc() } else { 0.0 };
    let rest = value.abs() - whole;
    let denominators = match below.trim().parse::<u32>() {
        Ok(fixed @ 1..) => fixed..=fixed,
        _ => 1..=10u32.pow(below.trim().len().clamp(1, 3) as u32) - 1,
    };
    let miss = |parts: f64| ((rest * parts).round() / parts - rest).abs();
    let parts =
        denominators.map(f64::from).min_by(|&left, &right| miss(left).total_cmp(&miss(right)))?;
    let (sign, taken) = (if value < 0.0 { "-" } else { "" }, (rest * parts).round());
    Some(match (taken % parts == 0.0, whole == 0.0) {
        (true, _) => format!("{sign}{}", whole + taken / parts),
        (false, true) => format!("{sign}{taken}/{parts}"),
        (false, false) => format!("{sign}{whole} {taken}/{parts}"),
    })
}

/// Formats such as `0.00E+00`.
fn scientific(value: f64, format: &str) -> Option<String> {
    let (mantissa, _) = format.split_once("E+")?;
    let decimals = mantissa.split_once('.').map_or(0, |(_, decimals)| decimals.len().min(30));
    let written = format!("{value:.decimals$e}");
    let (digits, exponent) = written.split_once('e')?;
    Some(format!("{digits}E{:+03}", exponent.parse::<i32>().ok()?))
}

/// Fifteen significant digits, as spreadsheets keep.
fn general(value: f64) -> String {
    format!("{value:.14e}").parse::<f64>().unwrap_or(value).to_string()
}

/// The literal text before the digits, their pattern, and the text after. `None` for formats
/// that are best shown as plain numbers: general, text, and any not understood.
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
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn any_format_shows_a_number_in_bounded_length(value: f64, format in r#"(0|#|,|\.|;|%|\?|/|8| |E\+|"|\\|_|\*|\[\$|\]|水|4294967295){0,16}"#) {
            prop_assert!(super::display(value, &format).len() < 1000);
        }

        #[test]
        fn a_grouped_number_keeps_its_value(cents in -999_999_999_999..999_999_999_999_i64) {
            let shown = super::display(cents as f64 / 100.0, "#,##0.00");
            prop_assert_eq!(shown.replace([',', '.'], "").parse(), Ok(cents));
        }
    }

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
            (1.0 / 3.0, "# ?/?", "1/3"),
            (-2.75, "# ??/??", "-2 3/4"),
            (0.5, "?/8", "4/8"),
            (6.02e23, "0.00E+00", "6.02E+23"),
            (0.1 + 0.2, "General", "0.3"),
            (1945.0, "", "1945"),
        ] {
            assert_eq!(super::display(value, format), shown, "{format}");
        }
    }
}
