//! Making toolkits and cases.

mod cases;
mod openapi;

use serde_json::{Value, json};
use viva_model::{Message, Model, Reply, Request, Sampling};

pub use self::cases::CaseWriter;
use crate::SandboxError;
use crate::grammar;
use crate::material::Toolkit;
use crate::prompts::Prompts;
use viva_grade::first_object;

const DRAFTS: u32 = 3;

/// From an OpenAPI document, OpenAI's or Anthropic's definitions of functions, or an MCP server's list.
/// Tools keep their names and schemas. `name` outranks the document's own, and `stem` stands in for it.
pub fn convert_toolkit(
    document: &Value,
    name: Option<&str>,
    stem: &str,
) -> Result<Toolkit, SandboxError> {
    let mut toolkit = if document.get("paths").is_some() {
        json!({"name": document["info"]["title"], "description": document["info"]["description"], "tools": openapi::tools(document)?})
    } else {
        let lists =
            [document, &document["tools"], &document["functions"], &document["result"]["tools"]];
        let tools = lists.into_iter().find_map(Value::as_array).ok_or("the file has neither `paths` nor a list of tools. Give an OpenAPI document, or definitions of functions")?;
        // A provider's built-in tool, such as its web search, has no schema to emulate.
        let is_own = |tool: &&Value| {
            tool.get("name").is_some() || tool.get("type").is_none_or(|kind| kind == "function")
        };
        let tools = Value::from_iter(
            tools.iter().filter(is_own).map(|tool| tool.get("function").unwrap_or(tool).clone()),
        );
        json!({"name": document["name"], "description": document["description"], "tools": tools})
    };
    toolkit["name"] = json!(name.or(toolkit["name"].as_str()).unwrap_or(stem));
    Ok(Toolkit::parse(&toolkit)?)
}

fn whole_object(reply: &Reply) -> Option<Value> {
    first_object(&viva_grade::answer_text(&reply.text)).filter(|_| reply.incomplete().is_none())
}

pub async fn draft_toolkit(
    model: &dyn Model,
    prompts: &Prompts,
    description: &str,
    name: Option<&str>,
) -> Result<Toolkit, SandboxError> {
    let object = |properties: Value| json!({"required": Vec::from_iter(properties.as_object().into_iter().flatten().map(|(name, _)| name.clone())), "properties": properties});
    let fields = json!({"type": "array", "items": object(json!({"name": {}, "type": {"enum": ["string", "integer", "number", "boolean", "array", "object"]}, "description": {}}))});
    let tool = object(json!({"name": {}, "summary": {}, "parameters": fields, "returns": fields}));
    let schema = object(
        json!({"toolkit": {}, "description": {}, "tools": {"type": "array", "minItems": 1, "items": tool}}),
    );
    let prompt = prompts
        .render("toolkit", &json!({"description": description}))
        .map_err(|error| error.to_string())?;
    let mut request = Request {
        messages: vec![Message::user(prompt)],
        grammar: Some(format!("start: {}\n", grammar::json_of(&schema))),
        ..Request::default()
    };
    let mut problem = String::new();
    for seed in 0..DRAFTS {
        request.sampling = Sampling {
            seed,
            temperature: if seed == 0 { 0.0 } else { 0.7 },
            ..Sampling::default()
        };
        let reply = model.generate(&request, None).await.map_err(|error| error.to_string())?;
        match whole_object(&reply)
            .ok_or_else(|| "it is not a whole JSON object".to_owned())
            .and_then(|draft| Toolkit::parse(&draft))
        {
            Ok(toolkit) => {
                return Ok(Toolkit { name: name.map_or(toolkit.name, str::to_owned), ..toolkit });
            }
            Err(cause) => problem = cause,
        }
    }
    Err(format!(
        "none of {DRAFTS} drafts was usable; of the last, {problem}. Try a stronger --model"
    )
    .into())
}

/// As YAML for a file that is named so, and otherwise as JSON.
pub fn written(value: &impl serde::Serialize, is_yaml: bool) -> Result<String, SandboxError> {
    let text = if is_yaml {
        serde_saphyr::to_string(value).map_err(|error| error.to_string())
    } else {
        serde_json::to_string_pretty(value).map_err(|error| error.to_string())
    };
    Ok(text?.trim_end().to_owned() + "\n")
}
