//! A regular expression for each way in which a secret can be written.

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;

/// A long secret is matched in pieces of about so many characters, so that it is found when it has
/// been cut short too.
const PIECE_CHARS: usize = 24;
/// A shorter run of Base64 would turn up by chance.
const LEAST_BASE64_CHARS: usize = 7;

/// Matches the secret as it is, URL-encoded, escaped for JSON or HTML, or within Base64.
pub fn pattern(secret: &str) -> String {
    let plain = pieces(secret, spellings, "");
    // Base64 is often wrapped, and a URL has two other marks for its last digits.
    let digit = |digit: char| match digit {
        '+' => format!("(?:-|{})", spellings(digit)),
        '/' => format!("(?:_|{})", spellings(digit)),
        _ => digit.to_string(),
    };
    let in_json = serde_json::Value::from(secret).to_string();
    let in_json = Some(&in_json[1..in_json.len() - 1]).filter(|&escaped| escaped != secret);
    let encoded = [secret]
        .into_iter()
        .chain(in_json)
        .flat_map(in_base64)
        .flat_map(|text| pieces(&text, digit, r"(?:\r?\n|\\r\\n|\\n)?"));
    format!("(?:{})+", Vec::from_iter(plain.into_iter().chain(encoded)).join("|"))
}

fn pieces(text: &str, spell: impl Fn(char) -> String, gap: &str) -> Vec<String> {
    let marks = Vec::from_iter(text.chars());
    let count = (marks.len() / PIECE_CHARS).max(1);
    // A piece that ended in a backslash would take those with which the next one begins.
    let inner =
        (1..count).map(|piece| piece * marks.len() / count).filter(|&edge| marks[edge - 1] != '\\');
    let edges = Vec::from_iter([0].into_iter().chain(inner).chain([marks.len()]));
    let spelt =
        |ends: &[usize]| Vec::from_iter(marks[ends[0]..ends[1]].iter().map(|&mark| spell(mark)));
    edges.windows(2).map(|ends| spelt(ends).join(gap)).collect()
}

fn spellings(mark: char) -> String {
    let percent =
        String::from_iter(mark.to_string().bytes().map(|byte| format!("%(?:25)?{byte:02x}")));
    let escaped = String::from_iter(
        mark.encode_utf16(&mut [0; 2]).iter().map(|unit| format!(r"\\+u{unit:04x}")),
    );
    let mut all = vec![regex::escape(&mark.to_string()), format!("(?i-u:{percent}|{escaped})")];
    if !mark.is_ascii_alphanumeric() {
        all.push(format!("&#0*{0};|(?i-u:&#x0*{0:x};)", u32::from(mark)));
    }
    let own = match mark {
        ' ' => r"\+|(?i-u:%2b)",
        '"' => r#"\\+"|&quot;"#,
        '\'' => r"\\+'|&apos;",
        '/' => r"\\+/",
        '\\' => r"(?i-u:\\+u005c)|\\+",
        '\n' => r"\\+n",
        '\t' => r"\\+t",
        '&' => "&amp;",
        '<' => "&lt;",
        '>' => "&gt;",
        _ => "",
    };
    // The longer spelling first, since `&` and `\` begin their own.
    all.splice(..0, (!own.is_empty()).then(|| own.to_owned()));
    format!("(?:{})", all.join("|"))
}

/// For each place in a group of three bytes at which it can begin, the digits that depend on it alone.
fn in_base64(secret: &str) -> impl Iterator<Item = String> {
    let digits = |before: usize| {
        let encoded =
            BASE64_STANDARD_NO_PAD.encode([&[0; 2][..before], secret.as_bytes()].concat());
        encoded.get((8 * before).div_ceil(6)..8 * (before + secret.len()) / 6).map(str::to_owned)
    };
    (0..3).filter_map(digits).filter(|digits| digits.len() >= LEAST_BASE64_CHARS)
}
