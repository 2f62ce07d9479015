//! The text that a model is asked, from a built-in template or the user's own.

use std::sync::OnceLock;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, Error, UndefinedBehavior, Value};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Language, Layout, Settings};
use crate::bank::Question;
use crate::wording::on_one_line;

/// Bounds the work of a template that loops for ever.
const FUEL: u64 = 2_000_000;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Template {
    pub name: String,
    pub source: String,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Prompts {
    english: Template,
    chinese: Template,
    #[serde(skip)]
    environment: OnceLock<Environment<'static>>,
}

/// A demonstration.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Example {
    question: String,
    /// Its own, one a line.
    options: String,
    answer: String,
}

impl Example {
    pub fn new(example: &Question) -> Self {
        let options: Vec<_> = example.options.iter().map(|option| on_one_line(option)).collect();
        Self {
            question: with_plain_blanks(&example.question),
            options: options.join("\n"),
            answer: on_one_line(&example.answer).into_owned(),
        }
    }
}

fn with_plain_blanks(question: &str) -> String {
    question.replace("[MASK]", "_____")
}

impl Prompts {
    /// The user's template serves both languages.
    pub fn new(own: Option<Template>) -> Self {
        let or_built_in = |name: &str, source: &str| {
            own.clone().unwrap_or_else(|| Template {
                name: name.to_owned(),
                source: source.replace("\r\n", "\n"),
            })
        };
        Self {
            english: or_built_in("exam.en.jinja", include_str!("../../prompts/exam.en.jinja")),
            chinese: or_built_in("exam.zh.jinja", include_str!("../../prompts/exam.zh.jinja")),
            environment: OnceLock::new(),
        }
    }

    pub fn templates(&self) -> impl Iterator<Item = &Template> {
        std::iter::once(&self.english)
            .chain((self.chinese != self.english).then_some(&self.chinese))
    }

    pub fn render<'a>(
        &self,
        question: &str,
        options: &'a [String],
        demonstrations: &'a [Example],
        settings: &Settings,
    ) -> Result<String, Error> {
        let language = settings.language.unwrap_or_else(|| Language::of(question));
        let template = if language == Language::Chinese { &self.chinese } else { &self.english };
        let listed = |options: Vec<&'a str>| {
            if settings.layout == Layout::Listed { options } else { Vec::new() }
        };
        let shown = |example: &'a Example| {
            let options = listed(example.options.lines().collect());
            json!({"question": example.question, "options": options, "answer": example.answer})
        };
        let variables = json!({
            "question": with_plain_blanks(question),
            "options": listed(options.iter().map(String::as_str).collect()),
            "demonstrations": Vec::from_iter(demonstrations.iter().map(shown)),
            "language": language,
        });
        self.environment()?.get_template(&template.name)?.render(Value::from(Serde(variables)))
    }

    fn environment(&self) -> Result<&Environment<'static>, Error> {
        if let Some(environment) = self.environment.get() {
            return Ok(environment);
        }
        let mut environment = Environment::new();
        environment
            .set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.set_auto_escape_callback(|_| minijinja::AutoEscape::None);
        environment.set_fuel(Some(FUEL));
        for template in self.templates() {
            environment.add_template_owned(template.name.clone(), template.source.clone())?;
        }
        Ok(self.environment.get_or_init(|| environment))
    }
}
