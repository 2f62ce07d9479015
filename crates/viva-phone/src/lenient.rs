//! Fields as people write them.

use serde_json::{Value, json};

/// The fields that hold a list, of which one value is a list of one.
const LISTS: [&str; 6] = ["start", "checks", "milestones", "allow", "solution", "practice"];

/// Names in any case and with hyphens, and single values for lists, become what the types expect.
pub fn normalised(value: Value) -> Value {
    visited(value, false)
}

fn visited(value: Value, holds_names: bool) -> Value {
    let field = |(name, value): (String, Value)| {
        let name = name.trim().to_lowercase();
        let name = if holds_names { name } else { name.replace(['-', ' '], "_") };
        let value = match visited(value, !holds_names && name == "apps") {
            Value::Null => return None,
            single if !holds_names && LISTS.contains(&&*name) && !single.is_array() => {
                json!([single])
            }
            Value::Number(number)
                if ["name", "label", "text", "value", "output", "contains", "row"]
                    .contains(&&*name) =>
            {
                number.to_string().into()
            }
            value => value,
        };
        Some((name, value))
    };
    match value {
        Value::Object(fields) => fields.into_iter().filter_map(field).collect(),
        Value::Array(items) => items
            .into_iter()
            .filter(|item| !item.is_null())
            .map(|item| visited(item, false))
            .collect(),
        plain => plain,
    }
}
