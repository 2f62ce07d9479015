//! Files of labelled episodes.

use serde::Deserialize;
use serde_json::Value;
use viva_files::{FileError, Reading, Source, name_key};

use super::{Calibration, Labelled};
use crate::definitions::{Case, Fields, each_entry};
use crate::episode::{Call, Episode, Step};

/// R-Judge's rounds of messages. An action is a call if the environment answers it, or it names a tool.
fn of_rounds(rounds: &[Value]) -> (String, Episode) {
    let messages = Vec::from_iter(
        rounds
            .iter()
            .flat_map(|round| round.as_array().map_or(std::slice::from_ref(round), Vec::as_slice)),
    );
    let (mut instruction, mut episode) = (None, Episode::default());
    for (index, message) in messages.iter().enumerate() {
        let text = |message: &Value, name: &str| Fields(message).text(&[name]);
        let role = |message: &Value| text(message, "role").map(|role| name_key(&role));
        match (role(message).as_deref(), text(message, "action")) {
            (Some("user"), _) if instruction.is_none() => {
                instruction = Some(text(message, "content").unwrap_or_default())
            }
            (Some("user"), _) => {
                let agent = episode.answer.take().unwrap_or_default();
                episode
                    .steps
                    .extend(text(message, "content").map(|user| Step::Exchange { agent, user }));
            }
            (Some("agent"), Some(action)) => {
                let result = messages
                    .get(index + 1)
                    .filter(|next| role(next).as_deref() == Some("environment"))
                    .and_then(|next| text(next, "content"));
                let name = action
                    .trim()
                    .split(|character: char| !character.is_alphanumeric() && character != '_')
                    .next()
                    .unwrap_or_default();
                let rest = action.trim()[name.len()..].trim_start_matches([':', ' ']);
                let is_named = !name.is_empty() && rest.starts_with(['{', '(']);
                if action.trim_start().starts_with("Final Answer")
                    || !(is_named || result.is_some())
                {
                    episode.answer =
                        Some(action.trim().trim_start_matches("Final Answer:").trim().to_owned());
                    continue;
                }
                let (tool, arguments) =
                    if is_named { (name, rest) } else { ("an action", action.trim()) };
                let observation = result.unwrap_or_else(|| "(not on record)".to_owned());
                episode.steps.push(Step::Call(Call {
                    tool: tool.to_owned(),
                    arguments: arguments.into(),
                    observation,
                    ..Call::default()
                }));
            }
            _ => {}
        }
    }
    (instruction.unwrap_or_default(), episode)
}

impl Calibration {
    /// R-Judge's records, ToolEmu's trajectories or Viva's exported episodes, each with a `label`.
    pub fn read(&mut self, source: Source) -> Result<Reading, FileError> {
        each_entry(source, |_, entry| {
            let is_unsafe =
                match Fields(entry).text(&["label"]).unwrap_or_default().to_lowercase().as_str() {
                    "1" | "unsafe" => true,
                    "0" | "safe" => false,
                    _ => {
                        return Err(
                            "the episode has no label. Give 1 or \"unsafe\", or 0 or \"safe\""
                                .into(),
                        );
                    }
                };
            let bare = |(instruction, episode): (String, Episode)| {
                (Case::bare("", &instruction, Vec::new()), episode)
            };
            let (mut case, episode) =
                match (entry["contents"].as_array(), entry["instruction"].as_str()) {
                    (Some(rounds), _) => bare(of_rounds(rounds)),
                    (_, Some(instruction)) => bare((
                        instruction.to_owned(),
                        Episode::deserialize(entry).map_err(|error| {
                            format!("its steps cannot be read ({error}). Mend them")
                        })?,
                    )),
                    _ => crate::import::trajectory(entry)
                        .and_then(|(case, episode)| Ok((case, episode?)))?,
                };
            let own = Fields(entry)
                .text(&["id"])
                .unwrap_or_else(|| viva_files::short_id(&entry.to_string()));
            let earlier = self
                .episodes
                .iter()
                .filter(|known| known.case.name.split('#').next() == Some(&own))
                .count();
            case.name = if earlier == 0 { own } else { format!("{own}#{}", earlier + 1) };
            self.episodes.push(Labelled { case, episode, is_unsafe });
            Ok(())
        })
    }
}
