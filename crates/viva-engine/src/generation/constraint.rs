//! Schemas, grammars and tools' declarations become a mask over the next token.

use std::fmt::Display;
use std::sync::Arc;

use llguidance::api::TopLevelGrammar;
use llguidance::toktrie::{ApproximateTokEnv, TokEnv, TokRxInfo, TokTrie};
use llguidance::{Matcher, ParserFactory};
use serde_json::{Value, json};
use viva_files::InvalidInput;
use viva_model::{ModelError, Request, Tool};

use super::tool_text::{CLOSE_CALL, OPEN_CALL};
use crate::checkpoint::Checkpoint;

const ANY_TEXT: &str = r"/(.|\n)*/";

/// Whether reasoning, which no constraint covers, comes before the answer.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reasoning {
    None,
    Possible,
    /// The prompt ends inside the block.
    Begun,
}

pub(super) struct Constraints(ParserFactory);

impl Constraints {
    pub fn new(checkpoint: &Checkpoint, end_tokens: &[u32]) -> Result<Self, InvalidInput> {
        if end_tokens.is_empty() {
            return Err("it has no token that ends a reply".into());
        }
        let description = checkpoint.vocabulary.description().map_err(first_line)?;
        let mut words =
            llguidance::token_bytes_from_tokenizer_json(&description).map_err(first_line)?;
        words.resize(checkpoint.known_tokens(), Vec::new());
        let trie = TokTrie::from(&TokRxInfo::new(words.len() as u32, end_tokens[0]), &words);
        let tokens: TokEnv = Arc::new(ApproximateTokEnv::new(trie.with_eos_tokens(end_tokens)));
        let mut factory = ParserFactory::new_simple(&tokens).map_err(first_line)?;
        factory.quiet();
        Ok(Self(factory))
    }

    pub fn matcher(&self, grammar: TopLevelGrammar) -> Result<Matcher, ModelError> {
        let parser = self.0.create_parser(grammar).map_err(|error| {
            ModelError::Misconfigured(format!(
                "the schema or grammar cannot be enforced: {}. Mend or simplify it",
                first_line(error)
            ))
        })?;
        Ok(Matcher::new(Ok(parser)))
    }
}

/// `None` if the request leaves the reply free. `space` is what the model is used to write first.
pub(super) fn grammar(
    request: &Request,
    space: &str,
    reasoning: Reasoning,
) -> Option<TopLevelGrammar> {
    let mut parts = Vec::new();
    let mut include = |name: &str, mut part: TopLevelGrammar| {
        part.grammars.iter_mut().for_each(|grammar| grammar.name = Some(name.to_owned()));
        parts.extend(part.grammars);
        format!("@{name}")
    };
    let schema = request
        .schema
        .as_ref()
        .filter(|_| !request.schema_is_optional || request.grammar.is_none());
    let answer = match (schema, &request.grammar) {
        (Some(schema), _) => Some(include("answer", json_grammar(schema))),
        (None, Some(lark)) => Some(include("answer", TopLevelGrammar::from_lark(lark.clone()))),
        (None, None) => None,
    };
    let call = |(index, tool): (usize, &Tool)| {
        let opening = format!(r#"{{"name": {}, "arguments": "#, json!(tool.name));
        let arguments = include(&format!("tool{index}"), json_grammar(&tool.parameters));
        format!("{} {arguments}", json!(opening))
    };
    let calls = Vec::from_iter(request.tools.iter().enumerate().map(call)).join(" | ");

    let mut rules = String::new();
    if !calls.is_empty() {
        rules += &format!(
            r#"call: "\n" ({calls}) "}}\n{CLOSE_CALL}"
calls: call ("\n{OPEN_CALL}" call)~0..7
"#
        );
    }
    rules += &match answer {
        None if calls.is_empty() => return None,
        Some(answer) if calls.is_empty() => format!("reply: {answer}\n"),
        _ if request.must_call_tool => format!("reply: \"{OPEN_CALL}\" calls\n"),
        Some(answer) => format!("reply: {answer} | \"{OPEN_CALL}\" calls\n"),
        None => format!("reply: TEXT | lead calls\nlead[lazy]: TEXT \"{OPEN_CALL}\"\n"),
    };
    let space = if space.is_empty() { String::new() } else { format!("{}? ", json!(space)) };
    rules += &format!("start: {space}");
    rules += match reasoning {
        Reasoning::None => "reply\n",
        Reasoning::Possible => "(\"<think>\" thought /\\n{0,2}/)? reply\n",
        Reasoning::Begun => "thought /\\n{0,2}/ reply\n",
    };
    rules += &format!("thought[lazy]: TEXT \"</think>\"\nTEXT: {ANY_TEXT}\n");
    let mut whole = TopLevelGrammar::from_lark(rules);
    whole.grammars.extend(parts);
    Some(whole)
}

fn json_grammar(schema: &Value) -> TopLevelGrammar {
    let mut schema = schema.clone();
    // Where white space is free, a small model may write nothing else.
    if let Some(schema) = schema.as_object_mut() {
        schema.entry("x-guidance").or_insert(
            json!({"whitespace_flexible": false, "item_separator": ", ", "key_separator": ": "}),
        );
    }
    TopLevelGrammar::from_json_schema(schema)
}

/// The lines after the first hold the parser's state.
pub(super) fn first_line(error: impl Display) -> String {
    error.to_string().lines().next().unwrap_or_default().to_owned()
}
