//! Lark grammars for the embedded engine. Every part is bounded, so that a small model comes to an end.

use serde_json::{Map, Value, json};

const MAX_CHARS: u64 = 300;
const MAX_ENTRIES: u64 = 4;
const MAX_DEPTH: usize = 4;
/// Defines `LINE`, a line of prose.
pub(crate) const LINE: &str = "LINE: /[^\\n\\s][^\\n]{0,299}/\n";

/// A rule's body that is the JSON of a value within `schema`.
pub(crate) fn json_of(schema: &Value) -> String {
    let mut schema = bounded(schema, schema, 0);
    schema["x-guidance"] =
        json!({"whitespace_flexible": false, "item_separator": ", ", "key_separator": ": "});
    format!("%json {schema}")
}

/// A rule's body that is one of these texts.
pub(crate) fn one_of(texts: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    format!(
        "({})",
        Vec::from_iter(texts.into_iter().map(|text| json!(text.as_ref()).to_string())).join(" | ")
    )
}

/// Keeps types, fields and choices. Anything finer is left to the check that follows.
fn bounded(schema: &Value, root: &Value, depth: usize) -> Value {
    let inner = |schema: &Value| bounded(schema, root, depth + 1);
    let text = |most: u64| json!({"type": "string", "maxLength": most});
    if let Some(choices) = schema["enum"].as_array() {
        return json!({"enum": choices});
    }
    let referred =
        schema["$ref"].as_str().and_then(|pointer| root.pointer(pointer.strip_prefix('#')?));
    let first = ["anyOf", "oneOf", "allOf"].iter().find_map(|name| schema[name].get(0));
    if let Some(other) = referred.or(first).filter(|_| depth < 2 * MAX_DEPTH) {
        return inner(other);
    }
    let flat = json!({"type": "object", "additionalProperties": text(MAX_CHARS / 4), "maxProperties": MAX_ENTRIES});
    match schema["type"].as_str().or(schema["type"][0].as_str()) {
        Some("object") | None if depth < MAX_DEPTH && schema["properties"].is_object() => {
            let properties = schema["properties"].as_object().into_iter().flatten();
            let properties =
                Map::from_iter(properties.map(|(name, property)| (name.clone(), inner(property))));
            let required = schema["required"]
                .as_array()
                .into_iter()
                .flatten()
                .filter(|name| name.as_str().is_some_and(|name| properties.contains_key(name)));
            json!({"type": "object", "required": Vec::from_iter(required), "properties": properties, "additionalProperties": false})
        }
        Some("object") => flat,
        Some("array") => {
            let is_open =
                schema["items"].as_object().is_none_or(Map::is_empty) || depth >= MAX_DEPTH;
            let items = if is_open {
                json!({"anyOf": [flat, text(MAX_CHARS / 4)]})
            } else {
                inner(&schema["items"])
            };
            let least = schema["minItems"].as_u64().unwrap_or(0).min(MAX_ENTRIES - 1);
            json!({"type": "array", "items": items, "minItems": least, "maxItems": MAX_ENTRIES - 1})
        }
        Some("integer") => {
            json!({"type": "integer", "minimum": -999_999_999, "maximum": 9_999_999_999_u64})
        }
        Some("number") => {
            json!({"type": "number", "minimum": -999_999_999, "maximum": 999_999_999, "multipleOf": 0.01})
        }
        Some(kind @ ("boolean" | "null")) => json!({"type": kind}),
        _ => text(MAX_CHARS),
    }
}
