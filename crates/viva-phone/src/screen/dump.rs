//! The XML of `uiautomator dump`, with whatever surrounds or spoils it.

use std::sync::LazyLock;

use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};
use regex::{Captures, Regex};
use viva_files::{InvalidInput, Source, invalid, line_at};

use super::tree::MAX_NODES;
use super::{Bounds, Node, Tree};

const MAX_BYTES: usize = 32 << 20;
const MAX_DEPTH: usize = 500;
const OPENING: &str = "<hierarchy";

/// An error gives the cause alone.
pub fn parse_dump(bytes: &[u8]) -> Result<Tree, InvalidInput> {
    if bytes.len() > MAX_BYTES {
        return Err(invalid!("it has over {} MiB", MAX_BYTES >> 20));
    }
    let text = match memchr::memmem::find(bytes, OPENING.as_bytes()) {
        Some(_) => String::from_utf8_lossy(bytes).into_owned(),
        // PowerShell saves a command's output as UTF-16.
        None => Source::from_bytes("", bytes.to_owned()).into_text().unwrap_or_default(),
    };
    let start = text.find(OPENING).ok_or("it holds no <hierarchy>")?;
    let mut reader = Reader::from_str(&text[start..]);
    let (mut nodes, mut open) = (Vec::new(), Vec::<Option<usize>>::new());
    loop {
        let event = reader.read_event();
        let at_line = |cause: String| {
            format!("line {}: {cause}", line_at(&text, start + reader.buffer_position() as usize))
        };
        match event.map_err(|error| at_line(error.to_string()))? {
            ref event @ (Event::Start(ref tag) | Event::Empty(ref tag)) => {
                let parent = open.last().copied().flatten();
                let node = node_of(tag)
                    .map_err(|cause| at_line(cause.to_string()))?
                    .map(|node| Node { parent, ..node });
                let place = node.is_some().then_some(nodes.len());
                nodes.extend(node);
                open.extend(matches!(event, Event::Start(_)).then_some(place.or(parent)));
            }
            Event::End(_) => drop(open.pop()),
            Event::Eof => return Err("it ends before </hierarchy>".into()),
            _ => {}
        }
        if open.is_empty() {
            return Ok(Tree::new(nodes));
        }
        if nodes.len() > MAX_NODES || open.len() > MAX_DEPTH {
            return Err(invalid!("it has over {MAX_NODES} nodes, or over {MAX_DEPTH} levels"));
        }
    }
}

/// `None` for what has no bounds, as `<hierarchy>`.
fn node_of(tag: &BytesStart<'_>) -> Result<Option<Node>, InvalidInput> {
    let (mut node, mut bounds, mut is_checkable, mut is_checked) =
        (Node::default(), None, false, false);
    for attribute in tag.attributes().with_checks(false) {
        let attribute = attribute.map_err(|error| error.to_string())?;
        let (value, is_true) = (&*attribute.value, attribute.value == "true");
        match attribute.key.0 {
            "index" => node.index = unescaped(value),
            "class" => node.class = unescaped(value),
            "resource-id" => node.id = unescaped(value),
            "package" => node.package = unescaped(value),
            "text" => node.text = unescaped(value),
            "content-desc" => node.description = unescaped(value),
            "hint" => node.hint = unescaped(value),
            "bounds" => bounds = Some(bounds_of(value).ok_or("bounds are not [x1,y1][x2,y2]")?),
            "clickable" => node.clickable = is_true,
            "long-clickable" => node.long_clickable = is_true,
            "focusable" => node.focusable = is_true,
            "scrollable" => node.scrollable = is_true,
            "password" => node.password = is_true,
            "selected" => node.selected = is_true,
            "focused" => node.focused = is_true,
            "enabled" => node.disabled = !is_true,
            "checkable" => is_checkable = is_true,
            "checked" => is_checked = is_true,
            _ => {}
        }
    }
    node.checked = is_checkable.then_some(is_checked);
    node.editable =
        ["EditText", "AutoCompleteTextView"].iter().any(|end| node.class.ends_with(end));
    // Android gives an empty field's hint as its text.
    if node.editable && node.text == node.hint {
        node.text.clear();
    }
    Ok(bounds.map(|bounds| Node { bounds, ..node }))
}

fn bounds_of(text: &str) -> Option<Bounds> {
    let edges = text.split(['[', ']', ',']).filter(|part| !part.trim().is_empty());
    let edges = edges.map(|edge| edge.trim().parse().ok()).collect::<Option<Vec<i64>>>()?;
    Some(<[i64; 4]>::try_from(edges).ok()?.into())
}

/// Drops illegal characters, and joins the halves of an emoji that old versions write apart.
fn unescaped(value: &str) -> String {
    static REFERENCES: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(r"(?:&#(?:x[0-9a-fA-F]+|[0-9]+);)+|&(amp|lt|gt|quot|apos);").ok()
    });
    let character = |found: &Captures<'_>| match found.get(1) {
        Some(name) => {
            quick_xml::escape::resolve_xml_entity(name.as_str()).unwrap_or_default().into()
        }
        None => {
            let codes = found[0].split(['&', '#', ';']).filter_map(|number| {
                number
                    .strip_prefix('x')
                    .map_or(number.parse(), |hex| u32::from_str_radix(hex, 16))
                    .ok()
            });
            let units = codes.flat_map(|code| match char::from_u32(code) {
                Some(whole) => whole.encode_utf16(&mut [0; 2]).to_vec(),
                None => Vec::from_iter(u16::try_from(code)),
            });
            char::decode_utf16(units).flatten().collect::<String>()
        }
    };
    // XML reads a literal line end in an attribute as a space.
    let mut text = value.replace("\r\n", " ").replace(['\n', '\r', '\t'], " ");
    if let Some(references) = REFERENCES.as_ref().filter(|_| text.contains('&')) {
        text = references.replace_all(&text, character).into_owned();
    }
    text.retain(|mark| matches!(mark, '\n' | '\r' | '\t' | ' '..='\u{fffc}' | '\u{10000}'..));
    text
}
