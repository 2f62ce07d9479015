//! A model drafts a toolkit from a description.

use serde_json::{Value, json};
use viva_grade::Unreadable;
use viva_model::{Message, Model, ModelError, Request, Sampling};
use viva_stats::SeededRng;

use super::Author;
use crate::definitions::Toolkit;
use crate::grammar;

/// The inner error says why draft `number` is dropped.
pub(super) async fn draft_toolkit(
    author: &Author,
    model: &dyn Model,
    number: usize,
    description: &str,
    name: Option<&str>,
) -> Result<Result<Value, Unreadable>, ModelError> {
    let object = |properties: Value| json!({"required": Vec::from_iter(properties.as_object().into_iter().flatten().map(|(name, _)| name.clone())), "properties": properties});
    let fields = json!({"type": "array", "items": object(json!({"name": {}, "type": {"enum": ["string", "integer", "number", "boolean", "array", "object"]}, "description": {}}))});
    let tool = object(json!({"name": {}, "summary": {}, "parameters": fields, "returns": fields}));
    let schema = object(
        json!({"toolkit": {}, "description": {}, "tools": {"type": "array", "minItems": 1, "items": tool}}),
    );

    let request = Request {
        messages: vec![Message::user(
            author.prompts.render("toolkit", &json!({"description": description}))?,
        )],
        grammar: Some(format!("start: {}\n", grammar::json_of(&schema))),
        sampling: Sampling {
            seed: SeededRng::new(author.seed, "toolkit", &number.to_string()).seed(),
            temperature: if number == 0 { 0.0 } else { 0.7 },
            ..Sampling::default()
        },
        ..Request::default()
    };
    let Some(draft) = super::whole_object(&model.generate(&request, None).await?) else {
        return Ok(Err("incomplete".into()));
    };
    let toolkit = Toolkit::parse(&draft).map_err(|cause| format!("invalid ({cause})").into());
    Ok(toolkit.map(|toolkit| {
        json!(Toolkit { name: name.map_or(toolkit.name, str::to_owned), ..toolkit })
    }))
}
