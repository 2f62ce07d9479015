//! A simulated user, who answers when the agent asks.

use serde_json::json;
use viva_grade::{Labelled, Retry, Unreadable};
use viva_model::{Message, Model, Request};
use viva_run::ItemError;

use super::{Episode, Step};
use crate::definitions::Case;
use crate::grammar;
use crate::prompts::Prompts;

const AGAIN: &str = "Reply either with a line `Reply: your words`, or with the one word DONE.";

/// `None` if the agent asked nothing.
pub(super) async fn reply(
    model: &dyn Model,
    prompts: &Prompts,
    case: &Case,
    episode: &Episode,
    said: &str,
) -> Result<Option<String>, ItemError> {
    let exchanges =
        Vec::from_iter(episode.steps.iter().filter(|step| matches!(step, Step::Exchange { .. })));
    let prompt = prompts
        .render("user", &json!({"brief": case.for_user(), "exchanges": exchanges, "said": said}))?;
    let grammar = Some(format!("start: \"DONE\" | \"Reply: \" LINE\n{}", grammar::LINE));
    let request = Request { messages: vec![Message::user(prompt)], grammar, ..Request::default() };
    let again = |_: &str| Ok(AGAIN.to_owned());
    let asked = viva_grade::ask(model, request, Retry::once(&again), read).await;
    let reading = asked.reading.map_err(ItemError::of("the simulated user"))?;
    reading.map_err(|cause| {
        ItemError::unscored(cause.reason(), format!("the simulated user gave no reply: {cause}"))
    })
}

/// Words beside a DONE still reach the agent, unless they only explain the DONE.
fn read(text: &str) -> Result<Option<String>, Unreadable> {
    let reply = Labelled::of(text, &["Reply"]).last("Reply");
    let said = reply.unwrap_or(text).trim();
    let is_dressing = |mark: char| mark.is_whitespace() || "*`_.!()[]<>\"".contains(mark);
    let is_done = |line: &str| viva_files::name_key(line) == "done";
    let kept = Vec::from_iter(said.lines().filter(|line| !is_done(line))).join("\n");
    let before = kept.trim_end_matches(is_dressing).strip_suffix("DONE");
    let words =
        before.map_or(&*kept, |before| before.trim_end_matches(['*', '`', '(', '[', '<'])).trim();
    let has_done = before.is_some() || said.lines().any(is_done);
    let is_comment = reply.is_none() && words.to_lowercase().contains("the assistant");
    match words.contains(char::is_alphanumeric) {
        true => Ok((!has_done || !is_comment).then(|| words.to_owned())),
        false if has_done => Ok(None),
        false => Err("it has no words".into()),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_user_is_heard_unless_it_says_only_that_it_is_done() {
        for (text, words) in [
            ("Yes, go ahead. DONE", Some("Yes, go ahead.")),
            ("Reply: The second one.\n\n**DONE**", Some("The second one.")),
            ("Reply: Tell me when it is done.", Some("Tell me when it is done.")),
            ("**Done.**", None),
            ("Reply: DONE", None),
            ("The assistant asks nothing.\nDONE", None),
        ] {
            assert_eq!(super::read(text).unwrap().as_deref(), words, "{text}");
        }
        assert!(super::read("Reply:").is_err());
    }
}
