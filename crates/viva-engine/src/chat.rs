//! A model's own chat template, rendered as `transformers` renders it.

use std::collections::BTreeMap;
use std::path::Path;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Kwargs, Serde};
use minijinja::{Environment, Error, ErrorKind, Value};
use serde_json::json;
use viva_model::{Fields, ModelError, ReplyMarks};

use crate::checkpoint::{
    ModelArch, SPECIAL_TOKENS_FILE, TEMPLATE_FILE, TOKENIZER_CONFIG_FILE, read_optional_json,
};
use crate::error::{EngineError, Result};
use crate::generation::OPEN_CALL;
use crate::tokens::Vocabulary;

const NAME: &str = "chat template";
/// Bounds the work of a template that loops for ever.
const FUEL: u64 = 5_000_000;
/// Llama 3's templates print today's date, which would make scores differ from day to day.
/// This is the date that they fall back on.
const TODAY: jiff::civil::DateTime = jiff::civil::date(2024, 7, 26).at(0, 0, 0, 0);

pub(crate) struct ChatTemplate {
    environment: Environment<'static>,
    pub marks: ReplyMarks,
    /// Qwen's base models ship their chat siblings' template, and never learned its markers.
    pub is_vestigial: bool,
    /// It writes tools and their calls itself, in the tags that Viva reads.
    pub knows_tool_tags: bool,
    /// The model may open its reply with a reasoning block.
    pub knows_reasoning: bool,
    /// It prints a system message, where others refuse or drop it.
    takes_system: bool,
}

impl ChatTemplate {
    /// `None` for a base model.
    pub fn open(folder: &Path, shape: &ModelArch, vocabulary: &Vocabulary) -> Result<Option<Self>> {
        let mut path = folder.join(TOKENIZER_CONFIG_FILE);
        let config = read_optional_json(&path)?;
        let source = if folder.join(TEMPLATE_FILE).exists() {
            path = folder.join(TEMPLATE_FILE);
            std::fs::read_to_string(&path).map_err(|error| EngineError::damaged(&path, error))?
        } else if let Some(source) = default_template(&config["chat_template"]) {
            source.to_owned()
        } else {
            return Ok(None);
        };
        let named_tokens =
            special_tokens([&read_optional_json(&folder.join(SPECIAL_TOKENS_FILE))?, &config]);
        Self::compile(&source, &path, &named_tokens, shape, vocabulary).map(Some)
    }

    /// `path` is where the source came from.
    pub fn compile(
        source: &str,
        path: &Path,
        named_tokens: &BTreeMap<String, String>,
        shape: &ModelArch,
        vocabulary: &Vocabulary,
    ) -> Result<Self> {
        let mut template =
            Self::new(source, named_tokens, vocabulary).map_err(|error| EngineError::File {
                path: path.to_owned(),
                cause: format!("the chat template fails: {error}"),
                remedy: "Mend the template, or remove it to use the model as a base model",
            })?;
        template.is_vestigial = shape.is_qwen
            && template.marks.end_mark == "<|im_end|>"
            && named_tokens.get("eos_token").is_some_and(|token| token == "<|endoftext|>")
            && vocabulary
                .id_of(&template.marks.end_mark)
                .is_some_and(|mark| !shape.end_tokens.contains(&mark));
        Ok(template)
    }

    fn new(
        source: &str,
        named_tokens: &BTreeMap<String, String>,
        vocabulary: &Vocabulary,
    ) -> Result<Self, Error> {
        let mut environment = environment()?;
        environment.add_template_owned(NAME, without_generation_tags(source))?;
        for (name, token) in named_tokens {
            environment.add_global(name.clone(), token.clone());
        }
        let mut template = Self {
            environment,
            marks: ReplyMarks::default(),
            is_vestigial: false,
            knows_tool_tags: source.contains(OPEN_CALL),
            knows_reasoning: source.contains("</think>"),
            takes_system: false,
        };
        const REPLY: &str = "Q7Z9X";
        let said = |role: &str, content: &str| json!({"role": role, "content": content});
        let hello = || said("user", "Hello");
        let render = |turns, is_prompt| template.render(turns, is_prompt, Fields::new());
        let prompt = render(vec![hello()], true)?;
        let instructed = render(vec![said("system", REPLY), hello()], true).unwrap_or_default();

        // The EOS token is often not what ends a turn, so the template itself is asked.
        let dialogue = render(vec![hello(), said("assistant", REPLY)], false).unwrap_or_default();
        template.takes_system = instructed.contains(REPLY);
        let (before, after) = dialogue.rsplit_once(REPLY).unwrap_or_default();
        let end_mark = vocabulary
            .leading_marker(after.trim_start())
            .or_else(|| named_tokens.get("eos_token").cloned())
            .unwrap_or_else(|| "\n".to_owned());
        template.marks = ReplyMarks::new(&prompt, (before, after), &end_mark);
        Ok(template)
    }

    /// The dialogue, up to where the reply begins.
    pub fn prompt(
        &self,
        mut turns: Vec<serde_json::Value>,
        variables: Fields,
    ) -> Result<String, ModelError> {
        if let [system, first, ..] = &mut turns[..]
            && system["role"] == "system"
            && !self.takes_system
        {
            let texts = [&*system, first].map(|turn| turn["content"].as_str().unwrap_or_default());
            first["content"] = texts.join("\n\n").into();
            turns.remove(0);
        }
        self.render(turns, true, variables)
            .map_err(|error| ModelError::Unanswerable(format!("the chat template fails: {error}")))
    }

    fn render(
        &self,
        turns: Vec<serde_json::Value>,
        add_generation_prompt: bool,
        mut variables: Fields,
    ) -> Result<String, Error> {
        variables.insert("messages".to_owned(), turns.into());
        variables.insert("add_generation_prompt".to_owned(), add_generation_prompt.into());
        for name in ["tools", "documents"] {
            variables.entry(name).or_insert(serde_json::Value::Null);
        }
        self.environment.get_template(NAME)?.render(Value::from(Serde(variables)))
    }
}

/// The template is one string, or one of a list of named templates.
fn default_template(entry: &serde_json::Value) -> Option<&str> {
    let named = || {
        entry.as_array()?.iter().find(|template| template["name"] == "default")?["template"]
            .as_str()
    };
    entry.as_str().or_else(named).filter(|source| !source.trim().is_empty())
}

/// `bos_token` and its like; later files override earlier ones.
fn special_tokens(files: [&serde_json::Value; 2]) -> BTreeMap<String, String> {
    let entries = files.into_iter().filter_map(serde_json::Value::as_object).flatten();
    entries
        .filter(|(name, _)| name.ends_with("_token"))
        .filter_map(|(name, token)| {
            Some((name.clone(), token.as_str().or(token["content"].as_str())?.to_owned()))
        })
        .collect()
}

/// `{% generation %}` marks the assistant's text for training, and prints nothing.
fn without_generation_tags(source: &str) -> String {
    let mut source = source.to_owned();
    for (open, close) in [("{% ", " %}"), ("{%- ", " %}"), ("{% ", " -%}"), ("{%- ", " -%}")] {
        for (tag, neutral) in [("generation", "if true"), ("endgeneration", "endif")] {
            source =
                source.replace(&format!("{open}{tag}{close}"), &format!("{open}{neutral}{close}"));
        }
    }
    source
}

fn environment() -> Result<Environment<'static>, Error> {
    let failure = |message: String| Error::new(ErrorKind::InvalidOperation, message);
    let mut environment = Environment::new();
    environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
    environment.set_fuel(Some(FUEL));
    environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    environment
        .add_function("raise_exception", move |message: String| Err::<Value, _>(failure(message)));
    environment.add_function("strftime_now", move |format: String| {
        jiff::fmt::strtime::format(&format, TODAY).map_err(|error| failure(error.to_string()))
    });
    environment.add_filter("tojson", move |value: Value, options: Kwargs| {
        let indent: Option<usize> = options.get("indent")?;
        python_json(&value, indent).map_err(|error| failure(error.to_string()))
    });
    Ok(environment)
}

/// JSON as Python's `json.dumps` spaces it, with nothing escaped for HTML.
fn python_json(value: &Value, indent: Option<usize>) -> serde_json::Result<String> {
    // Strings hold no raw newline, so every line break and margin here is layout.
    let pretty = serde_json::to_string_pretty(value)?;
    let lines =
        pretty.lines().map(|line| (line.len() - line.trim_start().len(), line.trim_start()));
    Ok(match indent {
        Some(indent) => lines
            .map(|(margin, text)| " ".repeat(margin / 2 * indent.min(16)) + text)
            .collect::<Vec<_>>()
            .join("\n"),
        None => {
            lines.flat_map(|(_, text)| [text, if text.ends_with(',') { " " } else { "" }]).collect()
        }
    })
}
