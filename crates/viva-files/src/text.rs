//! Bytes to text: a byte-order mark, then strict UTF-8, then detection.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::UTF_8;

use crate::error::Fault;
use crate::invalid_input::InvalidInput;

const SAMPLE_BYTES: usize = 1 << 18;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Encoding(&'static encoding_rs::Encoding);

impl std::str::FromStr for Encoding {
    type Err = InvalidInput;

    fn from_str(label: &str) -> Result<Self, InvalidInput> {
        Ok(encoding_rs::Encoding::for_label_no_replacement(label.as_bytes()).map(Self).ok_or_else(
            || "no such encoding; try utf-8, utf-16, gbk, big5 or windows-1252".to_owned(),
        )?)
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
        .or(std::str::from_utf8(&bytes).is_ok().then_some(UTF_8));
    let encoding = known.unwrap_or_else(|| {
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        detector.feed(&bytes, true);
        detector.guess(None, Utf8Detection::Deny)
    });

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
        return Err(Fault::Unsupported("binary data, or UTF-16 without a byte-order mark"));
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
