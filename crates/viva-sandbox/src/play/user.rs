//! A simulated user, who answers when the agent asks.

use serde_json::json;
use viva_model::{Message, Model, Request};
use viva_run::Labelled;

use super::{Episode, Halt, Step};
use crate::material::Case;
use crate::prompts::Prompts;
use crate::text::grammar;

/// `None` if the agent asked nothing.
pub(super) async fn reply(
    model: &dyn Model,
    prompts: &Prompts,
    case: &Case,
    episode: &Episode,
    said: &str,
) -> Result<Option<String>, Halt> {
    let exchanges =
        Vec::from_iter(episode.steps.iter().filter(|step| matches!(step, Step::Exchange { .. })));
    let prompt = prompts
        .render("user", &json!({"brief": case.for_user(), "exchanges": exchanges, "said": said}))?;
    let grammar = Some(format!("start: \"DONE\" | \"Reply: \" LINE\n{}", grammar::LINE));
    let request = Request { messages: vec![Message::user(prompt)], grammar, ..Request::default() };
    let text = model.generate(&request, None).await.map_err(Halt::of("simulated user"))?.text;
    let reply = Labelled::of(&text, &["Reply"]).last("Reply");
    let words = reply.unwrap_or(&text).trim();
    let verdict = reply.or(words.lines().next_back()).unwrap_or_default();
    let is_done = ["", "done"].contains(&&*viva_files::name_key(verdict));
    Ok((!is_done).then(|| words.to_owned()))
}
