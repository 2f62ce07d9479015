//! The text of a PDF, DOCX, HTML, Markdown or plain document, page by page.

use std::io::{Cursor, Read};
use std::panic::{AssertUnwindSafe, catch_unwind};

use quick_xml::Reader;
use quick_xml::events::Event;

use crate::error::{Fault, MAX_FILE_BYTES};

/// The parser's time grows with the square of the depth.
const MAX_HTML_DEPTH: usize = 2000;
/// Elements that stay open until they are closed, unlike `p` and `li`.
const NESTING_TAGS: [&str; 10] =
    ["div", "span", "section", "article", "blockquote", "table", "ul", "ol", "dl", "details"];
/// Wide enough that no paragraph is wrapped.
const HTML_WIDTH: usize = 100_000;

/// A page that cannot be read is given as blank, so that it does not take the later ones with it.
pub(crate) fn pdf(bytes: &[u8], give: &mut dyn FnMut(String)) -> Result<(), Fault> {
    let damaged = |error| Fault::damaged("PDF", error);
    let mut document = pdf_extract::Document::load_mem(bytes).map_err(damaged)?;
    if document.is_encrypted() {
        document.decrypt("").map_err(damaged)?;
    }
    let (pages, mut failures) = (document.get_pages(), 0);
    for &number in pages.keys() {
        let mut text = String::new();
        let read = || {
            pdf_extract::output_doc_page(
                &document,
                &mut pdf_extract::PlainTextOutput::new(&mut text),
                number,
            )
        };
        let is_whole = matches!(catch_unwind(AssertUnwindSafe(read)), Ok(Ok(())));
        failures += usize::from(!is_whole);
        give(if is_whole { text } else { String::new() });
    }
    if failures == pages.len() {
        Err(Fault::damaged("PDF", "its text cannot be made out"))
    } else {
        Ok(())
    }
}

pub(crate) fn html(bytes: &[u8]) -> Result<String, Fault> {
    let mut depth = 0_usize;
    for tag in bytes.split(|&byte| byte == b'<').skip(1) {
        let (rest, closes) = tag.strip_prefix(b"/").map_or((tag, false), |rest| (rest, true));
        let name = rest.split(|byte| !byte.is_ascii_alphanumeric()).next().unwrap_or_default();
        if NESTING_TAGS.iter().any(|known| name.eq_ignore_ascii_case(known.as_bytes())) {
            depth = if closes { depth.saturating_sub(1) } else { depth + 1 };
        }
        if depth > MAX_HTML_DEPTH {
            return Err(Fault::PastLimit {
                limit: format!("{MAX_HTML_DEPTH} nested elements"),
                remedy: "Save it as PDF or as text",
            });
        }
    }
    let plain = html2text::config::with_decorator(html2text::render::TrivialDecorator::new())
        .raw_mode(true);
    plain.string_from_read(bytes, HTML_WIDTH).map_err(|error| Fault::damaged("HTML", error))
}

pub(crate) fn docx(bytes: &[u8], give: &mut dyn FnMut(String)) -> Result<(), Fault> {
    docx_pages(bytes)
        .map(|pages| pages.into_iter().for_each(give))
        .map_err(|cause| Fault::damaged("DOCX", cause))
}

/// Its pages are as Word last laid them out, or else as its breaks have them.
fn docx_pages(bytes: &[u8]) -> Result<Vec<String>, Box<dyn std::error::Error>> {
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
