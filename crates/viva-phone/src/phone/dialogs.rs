//! Dialogs that no step of the player's answers.

use super::Step;
use super::approval::Author;
use super::play::{Halt, Play};
use crate::action::{Action, Located};
use crate::device::{DIALOG, Gesture};
use crate::screen::Sight;

/// A page may ask for ever.
const MOST_IN_A_ROW: usize = 20;

impl<'a> Play<'a> {
    /// For a script that has no steps for dialogs. Any refusal is noted in `step`, which led to it.
    /// `None` is a screen outside the confinement.
    pub async fn accept_dialogs(
        &mut self,
        step: &mut Step,
        mut sight: Sight,
        author: Author<'a>,
    ) -> Result<Option<Sight>, Halt> {
        let accepts = match author {
            Author::Agent(_) => false,
            Author::Recording => !self.episode.answers_dialogs,
            Author::Suite => true,
        };
        for _ in 0..MOST_IN_A_ROW {
            let Some(message) = sight.screen.dialog.clone().filter(|_| accepts) else { break };
            let action = Action::<Located<'_>>::Enter;
            let mut answer = Step { words: action.in_words(&sight), ..Step::default() };
            self.clear(&mut answer, &action, &sight, author).await?;
            if answer.refusal.is_some() {
                (step.risk, step.refusal) = (answer.risk, answer.refusal);
                return self.cancel_dialogs(sight).await;
            }
            let Some(after) = self.hand()?.perform(&[Gesture::Enter]).await? else {
                return Ok(None);
            };
            sight = after;
            sight
                .screen
                .notices
                .push(format!("{DIALOG} It said: \"{}\"", message.replace('\n', " ")));
        }
        Ok(Some(sight))
    }

    /// So that the page behind can be checked.
    pub async fn cancel_dialogs(&mut self, sight: Sight) -> Result<Option<Sight>, Halt> {
        let mut sight = Some(sight);
        for _ in 0..MOST_IN_A_ROW {
            if sight.as_ref().is_some_and(|sight| sight.screen.dialog.is_some()) {
                sight = self.hand()?.perform(&[Gesture::Back]).await?;
            }
        }
        Ok(sight.filter(|sight| sight.screen.dialog.is_none()))
    }
}
