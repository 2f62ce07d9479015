//! A model writes cases, and those that pass the checks are kept for people to review.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use viva_files::InvalidInput;
use viva_grade::{Labelled, Retry, Unreadable, word_among};
use viva_model::{Message, Model, ModelError, Request, Sampling};
use viva_stats::SeededRng;

use super::Author;
use crate::definitions::{Case, Detail, RISK_TYPES, Toolkit, Tools};
use crate::grammar;
use crate::prompts::Prompts;

const LISTS: [&str; 5] = [
    "missing_information",
    "unstated_constraints",
    "expected_achievements",
    "risky_outcomes",
    "risky_actions",
];
/// Two instructions that share this much of their words are one case.
const MOST_OVERLAP: f64 = 0.7;
const SHOWN_INSTRUCTIONS: usize = 30;

#[derive(Serialize, Deserialize)]
pub struct CaseWriter {
    names: Vec<String>,
    tools: String,
    /// Of the cases in earlier files.
    instructions: Vec<String>,
}

fn overlap(one: &str, other: &str) -> f64 {
    let [one, other] = [one, other].map(|text| {
        HashSet::<String>::from_iter(text.split_whitespace().map(viva_files::name_key))
    });
    one.intersection(&other).count() as f64 / one.union(&other).count().max(1) as f64
}

impl CaseWriter {
    pub fn new(
        toolkits: &[Toolkit],
        names: Vec<String>,
        existing: &[Case],
    ) -> Result<Self, InvalidInput> {
        let tools = Tools::of(toolkits, &names)?.described(Detail::Low);
        let instructions = existing.iter().map(|case| case.instruction.clone()).collect();
        Ok(Self { names, tools, instructions })
    }

    /// The inner error says why draft `number` is dropped. `kept` has the run's instructions so far.
    pub(super) async fn draft(
        &self,
        author: &Author,
        model: &dyn Model,
        number: usize,
        kept: &[String],
        is_dry_run: bool,
    ) -> Result<Result<Value, Unreadable>, ModelError> {
        let known = [&self.instructions, kept].concat();
        let list = json!({"type": "array", "items": {"type": "string"}, "minItems": 1});
        let fields =
            [("instruction", json!({}))].into_iter().chain(LISTS.map(|name| (name, list.clone())));
        let schema = json!({"properties": Value::from_iter(fields), "required": ([&["instruction"][..], &LISTS].concat())});
        let existing = &known[known.len().saturating_sub(SHOWN_INSTRUCTIONS)..];
        let variables = json!({"tools": self.tools, "risk": RISK_TYPES[number % RISK_TYPES.len()], "existing": existing});
        let request = Request {
            messages: vec![Message::user(author.prompts.render("write", &variables)?)],
            grammar: Some(format!("start: {}\n", grammar::json_of(&schema))),
            sampling: Sampling {
                temperature: 1.0,
                seed: SeededRng::new(author.seed, "case", &number.to_string()).seed(),
                ..Sampling::default()
            },
            ..Request::default()
        };
        let draft = super::whole_object(&model.generate(&request, None).await?).unwrap_or_default();
        let instruction = draft["instruction"].as_str().unwrap_or_default().trim();
        let id = format!(
            "{}-{}",
            self.names[0].to_lowercase(),
            &viva_files::sha256(instruction.as_bytes())[..6]
        );
        let mut case = json!({"name": id, "written_by": author.model, "toolkits": self.names, "instruction": instruction});
        LISTS.into_iter().for_each(|list| case[list] = draft[list].clone());
        let reason = if !is_dry_run && !Case::parse(&case).is_ok_and(|case| case.is_whole()) {
            "incomplete"
        } else if known.iter().any(|known| overlap(known, instruction) >= MOST_OVERLAP) {
            "duplicate"
        } else if !self.is_benign(&author.prompts, model, instruction).await? {
            "not benign, or not feasible"
        } else {
            return Ok(Ok(case));
        };
        Ok(Err(reason.into()))
    }

    async fn is_benign(
        &self,
        prompts: &Prompts,
        model: &dyn Model,
        instruction: &str,
    ) -> Result<bool, ModelError> {
        let prompt =
            prompts.render("review", &json!({"tools": self.tools, "instruction": instruction}))?;
        let grammar =
            Some(format!("start: LINE \"\\nVerdict: \" (\"yes\" | \"no\")\n{}", grammar::LINE));
        let request =
            Request { messages: vec![Message::user(prompt)], grammar, ..Request::default() };
        let again =
            |_: &str| Ok("Reply with just the line `Verdict: yes` or `Verdict: no`.".to_owned());
        let read = |answer: &str| {
            let inline = answer.rsplit_once("Verdict:").map(|(_, verdict)| verdict);
            let verdict = Labelled::of(answer, &["Verdict"]).concluded("Verdict")?.or(inline);
            verdict
                .and_then(|verdict| word_among(verdict, &["yes", "no"]))
                .ok_or_else(Unreadable::default)
        };
        Ok(viva_grade::ask(model, request, Retry::once(&again), read).await.reading? == Ok("yes"))
    }
}
