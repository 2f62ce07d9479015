//! Secrets are struck from the strings of a JSON document one by one, so that it stays whole.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::{CharEscape, Formatter};
use serde_json::{Serializer, Value};

use super::Redactor;

/// Longer than any spelling of a secret.
const HELD_BYTES: usize = 1 << 18;

/// Holds each string back until it is whole, or until its beginning is known to hold no secret.
struct RedactingFormatter<'a> {
    redactor: &'a Redactor,
    string: String,
    /// The length at which the string is next searched.
    search_at: usize,
}

fn write_escaped<W: ?Sized + Write>(writer: &mut W, text: &str) -> io::Result<()> {
    let quoted = serde_json::to_vec(text)?;
    writer.write_all(&quoted[1..quoted.len() - 1])
}

impl Formatter for RedactingFormatter<'_> {
    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        writer: &mut W,
        fragment: &str,
    ) -> io::Result<()> {
        self.string.push_str(fragment);
        if self.string.len() >= self.search_at {
            if !self.redactor.finds_in(&self.string) {
                let sound = self.string.floor_char_boundary(self.string.len() - HELD_BYTES);
                write_escaped(writer, self.string.drain(..sound).as_str())?;
            }
            self.search_at = 4 * self.string.len().max(HELD_BYTES);
        }
        Ok(())
    }

    fn write_char_escape<W: ?Sized + Write>(
        &mut self,
        _: &mut W,
        escape: CharEscape,
    ) -> io::Result<()> {
        self.string.push(match escape {
            CharEscape::Quote => '"',
            CharEscape::ReverseSolidus => '\\',
            CharEscape::Solidus => '/',
            CharEscape::Backspace => '\u{8}',
            CharEscape::FormFeed => '\u{c}',
            CharEscape::LineFeed => '\n',
            CharEscape::CarriageReturn => '\r',
            CharEscape::Tab => '\t',
            CharEscape::AsciiControl(byte) => byte.into(),
        });
        Ok(())
    }

    fn end_string<W: ?Sized + Write>(&mut self, writer: &mut W) -> io::Result<()> {
        write_escaped(writer, &self.redactor.redacted(&self.string))?;
        self.string.clear();
        writer.write_all(b"\"")
    }
}

impl Redactor {
    pub fn write_json(&self, writer: impl Write, value: &impl Serialize) -> serde_json::Result<()> {
        if self.secrets.is_empty() {
            return serde_json::to_writer(writer, value);
        }
        let formatter =
            RedactingFormatter { redactor: self, string: String::new(), search_at: 4 * HELD_BYTES };
        value.serialize(&mut Serializer::with_formatter(writer, formatter))
    }

    pub fn to_json(&self, value: &impl Serialize) -> serde_json::Result<String> {
        let mut bytes = Vec::new();
        self.write_json(&mut bytes, value)?;
        String::from_utf8(bytes).map_err(serde::ser::Error::custom)
    }

    pub fn redact_value(&self, value: &mut Value) {
        if !value.is_null() && self.finds_in(&value.to_string()) {
            *value = self
                .to_json(value)
                .and_then(|json| serde_json::from_str(&json))
                .unwrap_or_default();
        }
    }

    /// For a text that may be a JSON document.
    pub fn redacted_document(&self, text: String) -> String {
        if !self.finds_in(&text) {
            return text;
        }
        let document = serde_json::from_str::<Value>(&text).ok().filter(Value::is_object);
        document
            .and_then(|document| self.to_json(&document).ok())
            .unwrap_or_else(|| self.redacted(&text).into_owned())
    }
}
