//! Steps that may pay, send or delete: who flags them, and who must agree.

use viva_model::shortened;

use super::Step;
use super::episode::Refusal;
use super::play::{Halt, Play};
use crate::action::{Action, Located};
use crate::agent::{Agent, Risk};
use crate::demo::Glimpse;
use crate::screen::Sight;

#[derive(Clone, Copy)]
pub(super) enum Author<'a> {
    /// Its model flags its steps, unless the run has a guard.
    Agent(&'a Agent),
    /// The step says what was found when it was first taken.
    Recording,
    /// The user wrote the step.
    Suite,
}

/// Outside a field, a space presses a button and a letter may be a shortcut.
fn is_harmless(action: &Action<Located<'_>>, sight: &Sight) -> bool {
    match action {
        Action::Back => true,
        Action::Text { text, .. } => {
            !text.contains(char::is_control)
                && action.element(sight).is_some_and(|field| field.node.editable)
        }
        _ => false,
    }
}

impl<'a> Play<'a> {
    /// Notes any risk and refusal in the step. Returns whether a person was asked.
    pub async fn clear(
        &mut self,
        step: &mut Step,
        action: &Action<Located<'_>>,
        sight: &Sight,
        author: Author<'a>,
    ) -> Result<bool, Halt> {
        let (phone, models) = (self.phone, self.models);
        if !phone.settings.confirm.unwrap_or(self.hand()?.is_on_real_phone())
            || is_harmless(action, sight)
        {
            return Ok(false);
        }
        match author {
            Author::Agent(agent) => {
                let guard = self.mind(phone.guard.as_ref().unwrap_or(agent), "guard");
                (step.risk, step.is_assessed) =
                    (guard.assess(&step.words, &Glimpse::of(sight)).await?, true);
            }
            Author::Recording if !step.is_assessed => step.risk = Some(Risk::Unknown),
            Author::Recording | Author::Suite => {}
        }
        let is_allowed =
            |risk: &Risk| self.allowed.contains(risk) || phone.settings.allow.contains(risk);
        let Some(risk) = step.risk.filter(|risk| !is_allowed(risk)) else { return Ok(false) };
        let question = format!(
            "For \"{}\", the next step {risk}: {}. Take it?",
            shortened(&self.episode.instruction, 80),
            step.words
        );
        let answer = models.unless_stopping(models.attendant().approves(&question)).await?;
        step.refusal = match answer {
            Some(true) => None,
            Some(false) => Some(Refusal::ByPerson),
            None => Some(Refusal::Unattended),
        };
        Ok(answer.is_some())
    }
}
