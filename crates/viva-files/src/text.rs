//! Bytes to text: a byte-order mark, then strict UTF-8, then detection.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{GBK, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use crate::error::Fault;

const SAMPLE_BYTES: usize = 1 << 18;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Encoding(&'static encoding_rs::Encoding);

impl std::str::FromStr for Encoding {
    type Err = String;

    fn from_str(label: &str) -> Result<Self, String> {
        encoding_rs::Encoding::for_label_no_replacement(label.as_bytes()).map(Self).ok_or_else(
            || "no such encoding; try utf-8, utf-16, gbk, big5 or windows-1252".to_owned(),
        )
    }
}

pub(crate) struct Decoded {
    pub text: String,
    pub encoding: &'static str,
    /// The encoding was detected, so it may be wrong.
    pub guessed: bool,
    /// Some bytes meant nothing, and stand in `text` as U+FFFD.
    pub damaged: bool,
}

impl Decoded {
    pub fn first_damaged_line(&self) -> Option<usize> {
        let mut lines = self.damaged.then(|| self.text.lines())?;
        lines.position(|line| line.contains('\u{fffd}')).map(|index| index + 1)
    }
}

pub(crate) fn decode(mut bytes: Vec<u8>, declared: Option<Encoding>) -> Result<Decoded, Fault> {
    if bytes.starts_with(&[0xff, 0xfe, 0, 0]) || bytes.starts_with(&[0, 0, 0xfe, 0xff]) {
        return Err(Fault::Unsupported("UTF-32 text"));
    }
    let marked = encoding_rs::Encoding::for_bom(&bytes).map(|(encoding, mark)| {
        bytes.drain(..mark);
        encoding
    });
    let known = marked
        .or(declared.map(|declared| declared.0))
        .or_else(|| unmarked_utf16(&bytes))
        .or_else(|| mostly_utf8(&bytes).then_some(UTF_8));
    let encoding = known.unwrap_or_else(|| detect(&bytes));

    let transcode = |bytes: &[u8]| {
        let (text, damaged) = encoding.decode_without_bom_handling(bytes);
        (text.into_owned(), damaged)
    };
    let (mut text, damaged) = if encoding == UTF_8 {
        String::from_utf8(bytes)
            .map_or_else(|error| transcode(error.as_bytes()), |text| (text, false))
    } else {
        transcode(&bytes)
    };
    // Some editors pad a file with NUL, or end it with Ctrl-Z.
    text.truncate(text.trim_end_matches(['\0', '\x1a']).len());
    if text.bytes().take(SAMPLE_BYTES).filter(|&byte| byte == 0).count() > 8 {
        return Err(Fault::Unsupported("binary data"));
    }
    if text.contains('\r') {
        text = unix_line_ends(text);
    }
    Ok(Decoded { text, encoding: encoding.name(), guessed: known.is_none(), damaged })
}

/// Works in place, because a second copy of a large file would double the memory needed.
fn unix_line_ends(text: String) -> String {
    let mut bytes = text.into_bytes();
    let mut after_return = false;
    bytes.retain_mut(|byte| {
        let keep = !(after_return && *byte == b'\n');
        after_return = *byte == b'\r';
        if after_return {
            *byte = b'\n';
        }
        keep
    });
    String::from_utf8(bytes)
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}

/// Separators and line ends are ASCII, so UTF-16 has many zero bytes, nearly all on one side.
fn unmarked_utf16(bytes: &[u8]) -> Option<&'static encoding_rs::Encoding> {
    let sample = &bytes[..bytes.len().min(SAMPLE_BYTES)];
    let zeros = |side: usize| sample.chunks_exact(2).filter(|pair| pair[side] == 0).count();
    let (even, odd) = (zeros(0), zeros(1));
    match even.max(odd) * 50 > sample.len() && even.max(odd) > 2 * even.min(odd) {
        true if odd > even => Some(UTF_16LE),
        true => Some(UTF_16BE),
        false => None,
    }
}

/// A few stray bytes spoil their own rows, and must not turn a whole file into another encoding.
fn mostly_utf8(bytes: &[u8]) -> bool {
    if std::str::from_utf8(bytes).is_ok() {
        return true;
    }
    let (mut sound, mut stray) = (0, 0);
    for chunk in bytes.utf8_chunks() {
        sound += chunk.valid().chars().filter(|character| !character.is_ascii()).count();
        stray += usize::from(!chunk.invalid().is_empty());
    }
    sound >= 3 * stray
}

fn detect(bytes: &[u8]) -> &'static encoding_rs::Encoding {
    let start = encoding_rs::Encoding::ascii_valid_up_to(bytes).saturating_sub(64);
    let sample = &bytes[start..bytes.len().min(start + SAMPLE_BYTES)];
    let guess = |region: Option<&[u8]>| {
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        detector.feed(sample, false);
        detector.guess(region, Utf8Detection::Deny)
    };
    // On a few words the detector strays, so the two likeliest encodings get the benefit of doubt.
    let unhinted = guess(None);
    let in_runs = sample.windows(2).filter(|pair| pair[0] >= 0x80 && pair[1] >= 0x80).count();
    let high = sample.iter().filter(|&&byte| byte >= 0x80).count();
    let words_are_high = 2 * in_runs >= high;
    if high >= 400 {
        unhinted
    } else if words_are_high && guess(Some(b"cn")) == GBK {
        GBK
    } else if words_are_high {
        unhinted
    } else {
        WINDOWS_1252
    }
}
