//! The text of a PDF, DOCX, HTML, Markdown or plain document, page by page.

use std::io::{Cursor, Read};
use std::sync::mpsc;
use std::time::Duration;

use quick_xml::Reader;
use quick_xml::events::Event;

use crate::error::{Fault, FileError};
use crate::quiet::quietly;
use crate::source::{MAX_FILE_BYTES, Source};

pub const PROSE_EXTENSIONS: &[&str] = &["pdf", "docx", "html", "htm", "md", "markdown", "txt"];
const READER_STACK: usize = 256 << 20;
const PATIENCE: Duration = Duration::from_secs(300);
/// Wide enough that no paragraph is wrapped.
const HTML_WIDTH: usize = 100_000;

pub struct Page {
    /// From 1; `None` in a document that has no pages.
    pub number: Option<u32>,
    pub text: String,
}

impl Source {
    /// Pages without words, such as scanned ones, are among them.
    pub fn into_pages(self) -> Result<Vec<Page>, FileError> {
        let (name, extension) = (self.name.clone(), self.extension());
        let is_pdf = extension == "pdf" || self.bytes.starts_with(b"%PDF");
        let texts = match &*extension {
            _ if is_pdf => contained("PDF", move || {
                pdf_extract::extract_text_from_mem_by_pages(&self.bytes)
                    .map_err(|error| error.to_string())
            }),
            "docx" => docx(&self.bytes).map_err(|cause| Fault::damaged("DOCX", cause)),
            "html" | "htm" => {
                let html = self.into_text()?;
                let plain = || {
                    html2text::config::with_decorator(html2text::render::TrivialDecorator::new())
                        .raw_mode(true)
                };
                contained("HTML", move || {
                    Ok(vec![
                        plain()
                            .string_from_read(html.as_bytes(), HTML_WIDTH)
                            .map_err(|error| error.to_string())?,
                    ])
                })
            }
            _ => Ok(self.into_text()?.split('\u{c}').map(str::to_owned).collect()),
        };
        let texts = texts.map_err(|fault| fault.in_file(&name))?;
        if !texts.iter().any(|text| text.contains(char::is_alphabetic)) {
            return Err(Fault::NoText.in_file(name));
        }
        let has_pages = is_pdf || texts.len() > 1;
        Ok((1..)
            .zip(texts)
            .map(|(number, text)| Page { number: has_pages.then_some(number), text })
            .collect())
    }
}

/// These readers can panic, or never end, on a damaged file.
fn contained(
    format: &'static str,
    read: impl FnOnce() -> Result<Vec<String>, String> + Send + 'static,
) -> Result<Vec<String>, Fault> {
    let (sender, outcome) = mpsc::channel();
    std::thread::Builder::new()
        .stack_size(READER_STACK)
        .spawn(move || quietly(read).map(|outcome| sender.send(outcome)))?;
    let outcome = outcome
        .recv_timeout(PATIENCE)
        .unwrap_or_else(|_| Err("its text cannot be made out".to_owned()));
    outcome.map_err(|cause| Fault::damaged(format, cause))
}

/// Its pages are as Word last laid them out, or else as its breaks have them.
fn docx(bytes: &[u8]) -> Result<Vec<String>, Box<dyn std::error::Error>> {
    let mut xml = String::new();
    zip::ZipArchive::new(Cursor::new(bytes))?
        .by_name("word/document.xml")?
        .take(MAX_FILE_BYTES)
        .read_to_string(&mut xml)?;
    let is_laid_out = xml.contains("lastRenderedPageBreak");
    let (mut reader, mut pages, mut page, mut is_text) =
        (Reader::from_str(&xml), Vec::new(), String::new(), false);
    let mut is_raised = false;
    loop {
        match reader.read_event()? {
            Event::Start(tag) => {
                (is_text, is_raised) = (tag.name().0 == "w:t", is_raised && tag.name().0 != "w:r");
                page.extend((is_text && is_raised).then_some('^'));
            }
            Event::End(tag) => {
                is_text = false;
                page.extend((tag.name().0 == "w:p").then_some("\n\n"));
            }
            Event::Empty(tag) => match tag.name().0 {
                "w:lastRenderedPageBreak" => pages.push(std::mem::take(&mut page)),
                "w:br"
                    if !is_laid_out
                        && tag
                            .attributes()
                            .flatten()
                            .any(|attribute| attribute.value == "page") =>
                {
                    pages.push(std::mem::take(&mut page))
                }
                "w:br" | "w:cr" | "w:tab" | "w:sym" => page.push(' '),
                "w:noBreakHyphen" => page.push('-'),
                "w:vertAlign" => {
                    is_raised =
                        tag.attributes().flatten().any(|attribute| attribute.value == "superscript")
                }
                _ => {}
            },
            Event::Text(text) if is_text => page += &text,
            Event::GeneralRef(name) if is_text => {
                page += &quick_xml::escape::unescape(&format!("&{};", &*name))?
            }
            Event::Eof => return Ok([pages, vec![page]].concat()),
            _ => {}
        }
    }
}
