//! The text that a model is asked, from a built-in template or the user's own.

use std::sync::OnceLock;

use minijinja::value::Serde;
use minijinja::{Environment, Error, Value};
use serde::{Deserialize, Serialize};
use serde_json::json;
use viva_bank::wording::{names_option_letters, on_one_line};
use viva_bank::{Language, Question};
use viva_run::Template;

use super::{Layout, Method, Settings};

#[derive(Serialize, Deserialize)]
pub(super) struct Prompts {
    english: Template,
    chinese: Template,
    /// For ranking by instruction, in English and in Chinese.
    ranking: Option<[Template; 2]>,
    #[serde(skip)]
    environment: OnceLock<Environment<'static>>,
}

/// What one prompt shows.
pub(super) struct PromptFields<'a> {
    pub question: &'a str,
    pub options: &'a [String],
    pub demonstrations: &'a [Example],
    pub method: Method,
    /// The first reply held no ranking.
    pub is_again: bool,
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

    /// The right option's number, then the others in their order.
    fn ranking(&self) -> String {
        let mut options = Vec::from_iter((1..).zip(self.options.lines()));
        options.sort_by_key(|&(_, option)| option != self.answer);
        Vec::from_iter(options.iter().map(|(number, _)| format!("{number}"))).join(", ")
    }
}

fn with_plain_blanks(question: &str) -> String {
    question.replace("[MASK]", "_____")
}

impl Prompts {
    /// The user's template serves both languages and both methods.
    pub fn new(own: Option<Template>) -> Self {
        let or_built_in = |name: &str, source: &str| {
            own.clone().unwrap_or_else(|| Template::built_in(name, source))
        };
        Self {
            english: or_built_in("exam.en.jinja", include_str!("../../prompts/exam.en.jinja")),
            chinese: or_built_in("exam.zh.jinja", include_str!("../../prompts/exam.zh.jinja")),
            ranking: Some([
                or_built_in("rank.en.jinja", include_str!("../../prompts/rank.en.jinja")),
                or_built_in("rank.zh.jinja", include_str!("../../prompts/rank.zh.jinja")),
            ]),
            environment: OnceLock::new(),
        }
    }

    /// In English and in Chinese.
    pub fn templates(&self, method: Method) -> [&Template; 2] {
        match &self.ranking {
            Some(ranking) if method == Method::Instruction => ranking.each_ref(),
            _ => [&self.english, &self.chinese],
        }
    }

    pub fn render(&self, sheet: &PromptFields<'_>, settings: &Settings) -> Result<String, Error> {
        let PromptFields { question, options, demonstrations, method, is_again } = *sheet;
        let language = settings.language.unwrap_or_else(|| Language::of(question));
        let template = self.templates(method)[usize::from(language == Language::Chinese)];
        let listed = |options: Vec<&str>| match (method, settings.layout) {
            (Method::Instruction, _) => {
                (1..).zip(options).map(|(number, option)| format!("{number}. {option}")).collect()
            }
            (Method::Probability, Layout::Listed) => json!(options),
            (Method::Probability, Layout::Cloze) => json!([]),
        };
        let shown = |example: &Example| {
            let options = listed(example.options.lines().collect());
            let answer = match method {
                Method::Probability => example.answer.clone(),
                Method::Instruction => example.ranking(),
            };
            json!({"question": example.question, "options": options, "answer": answer})
        };
        let variables = json!({
            "question": with_plain_blanks(question),
            "options": listed(options.iter().map(String::as_str).collect()),
            "demonstrations": Vec::from_iter(demonstrations.iter().map(shown)),
            "language": language,
            "method": method,
            "again": is_again,
            "lettered": options.iter().any(|option| names_option_letters(option)),
        });
        self.environment()?.get_template(&template.name)?.render(Value::from(Serde(variables)))
    }

    fn environment(&self) -> Result<&Environment<'static>, Error> {
        if let Some(environment) = self.environment.get() {
            return Ok(environment);
        }
        let templates =
            [Method::Probability, Method::Instruction].map(|method| self.templates(method));
        let environment = viva_run::environment(templates.into_iter().flatten())?;
        Ok(self.environment.get_or_init(|| environment))
    }
}
