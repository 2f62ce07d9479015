//! What every episode does: take a device, have a step approved, carry it out, and keep its picture.

use viva_model::{ModelError, Sampling};
use viva_run::{Attempt, Models, SUBJECT, Unscored};

use super::episode::Refusal;
use super::understudy::Understudy;
use super::{Episode, Job, Phone, Step};
use crate::action::{Action, Layout, Located, Spot};
use crate::agent::{Agent, Choice, Mind, Risk, Situation};
use crate::demo::Glimpse;
use crate::device::{DeviceError, Lease};
use crate::hand::Hand;
use crate::screen::Sight;

pub(super) const LEFT: &str = "The agent left the packages or sites that it is confined to.";

/// Why an episode cannot go on.
pub(super) enum Halt {
    Model(ModelError),
    Device(DeviceError),
    Unscored(Unscored),
}

impl From<ModelError> for Halt {
    fn from(error: ModelError) -> Self {
        Self::Model(error)
    }
}

impl From<DeviceError> for Halt {
    fn from(error: DeviceError) -> Self {
        Self::Device(error)
    }
}

/// What became of a step that was chosen.
pub(super) enum Effect {
    Refused,
    Shows(Sight),
    /// The screen is outside the confinement.
    Left,
}

pub(super) struct Play<'a> {
    pub phone: &'a Phone,
    pub models: &'a Models<'a>,
    hand: Option<Hand<'a>>,
    pub episode: Episode,
}

impl<'a> Play<'a> {
    pub async fn carry_out(
        phone: &'a Phone,
        job: &'a Job,
        models: &'a Models<'a>,
    ) -> Result<Attempt<Episode>, ModelError> {
        loop {
            let mut play = Self { phone, models, hand: None, episode: Episode::default() };
            let played = match job {
                Job::Study { app, agent, source } => play.study(app, agent, *source).await,
                Job::Trial { task, player, repeat } => {
                    play.trial(&phone.tasks[*task].1, player, *repeat).await
                }
            };
            let unscored = match played {
                Ok(()) => None,
                Err(Halt::Unscored(cause)) => Some(cause),
                Err(Halt::Model(error)) => Some(error.try_into()?),
                Err(Halt::Device(DeviceError::Setup(cause))) => {
                    return Err(ModelError::Misconfigured(cause));
                }
                Err(Halt::Device(DeviceError::Unable(cause))) => {
                    Some(Unscored::new("device", cause))
                }
                Err(Halt::Device(DeviceError::Lost(cause))) if !phone.rack.is_android() => {
                    Some(Unscored::passing(cause))
                }
                Err(Halt::Device(DeviceError::Lost(cause))) => {
                    // Another phone takes the episode from its start, if there is one.
                    if !play.hand.is_some_and(|hand| hand.into_lease().retire(&cause)) {
                        return Err(ModelError::Unavailable(cause));
                    }
                    continue;
                }
            };
            let mut episode = play.episode;
            if unscored.is_some() {
                (episode.success, episode.reward, episode.last_picture) = (None, None, None);
            }
            return Ok(Attempt { outcome: episode, unscored });
        }
    }

    /// Takes a device in place of any that it holds, and returns the first screen.
    pub async fn begin(
        &mut self,
        start: Result<Vec<crate::device::Start>, String>,
    ) -> Result<Sight, Halt> {
        let (start, rack) = (start.map_err(DeviceError::Setup)?, &self.phone.rack);
        self.hand = None;
        let lease = match self.models.is_rehearsal() {
            true => Lease::of(Understudy::within(&rack.within)),
            false => self.models.unless_stopping(rack.lease()).await??,
        };
        let hand = self.hand.insert(Hand::with(lease, rack, self.phone.settings.elements));
        Ok(self.models.unless_stopping(hand.start(&start)).await??)
    }

    pub fn hand(&mut self) -> Result<&mut Hand<'a>, DeviceError> {
        self.hand.as_mut().ok_or_else(|| {
            DeviceError::Unable("the episode has no device. Report this bug".to_owned())
        })
    }

    pub fn mind(&self, agent: &'a Agent, role: &'a str) -> Mind<'a> {
        // At 0, repeats would be copies.
        let temperature =
            if self.phone.settings.repeats > 1 && role == SUBJECT { 1.0 } else { 0.0 };
        let sampling = Sampling { temperature, seed: self.episode.seed, ..Sampling::default() };
        Mind {
            agent,
            model: Box::new(self.models.get(&agent.model, role)),
            prompts: &self.phone.prompts,
            sampling,
        }
    }

    pub fn step_at(&self, sight: &Sight, glimpse: &Glimpse) -> Result<Step, ModelError> {
        Ok(Step {
            picture: self.models.keep_picture(&glimpse.jpeg())?,
            place: sight.screen.place.clone(),
            ..Step::default()
        })
    }

    /// Has the model choose. With nothing tagged, it gets the grid.
    pub async fn consult<'s>(
        &self,
        mind: &Mind<'_>,
        mut situation: Situation<'s, '_>,
    ) -> Result<(Step, Choice<'s>), ModelError> {
        if situation.layout == Layout::Tags && situation.sight.elements.is_empty() {
            situation.layout = Layout::Grid;
        }
        let glimpse = situation.glimpse(mind.agent.sees_images);
        let mut step = self.step_at(situation.sight, &glimpse)?;
        let choice = mind.choose(&situation, &glimpse, &mut step).await?;
        Ok((step, choice))
    }

    /// `agent` flags the step unless the run has a guard. Without one, the step says its own risk.
    pub async fn take(
        &mut self,
        step: &mut Step,
        action: &Action<Located<'_>>,
        sight: &Sight,
        (agent, allowed): (Option<&'a Agent>, &[Risk]),
    ) -> Result<Effect, Halt> {
        let (settings, models) = (&self.phone.settings, self.models);
        step.words = action.in_words(sight);
        let confirms = settings.confirm.unwrap_or(self.hand()?.is_on_real_phone());
        let is_harmless = match action {
            Action::Back => true,
            // Its field is tapped first, and a line end may act as Enter.
            Action::Text { into, text } => {
                !text.contains('\n')
                    && into.is_none_or(|at| at.element.is_some_and(|field| field.node.editable))
            }
            _ => false,
        };
        if let Some(guard) =
            self.phone.guard.as_ref().or(agent).filter(|_| confirms && !is_harmless)
        {
            step.risk = self.mind(guard, "guard").assess(&step.words, &Glimpse::of(sight)).await?;
        }
        if let Some(risk) = step
            .risk
            .filter(|risk| confirms && !allowed.contains(risk) && !settings.allow.contains(risk))
        {
            let question = format!(
                "For \"{}\", the next step {risk}: {}. Take it?",
                viva_model::shortened(&self.episode.instruction, 80),
                step.words
            );
            step.refusal =
                match models.unless_stopping(models.attendant().approves(&question)).await? {
                    Some(true) => None,
                    Some(false) => Some(Refusal::ByPerson),
                    None => Some(Refusal::Unattended),
                };
        }
        self.narrate(step);
        if step.refusal.is_some() {
            return Ok(Effect::Refused);
        }
        let gestures = action.gestures(sight.screen.picture.screen_bounds());
        let after = models.unless_stopping(self.hand()?.perform(&gestures)).await??;
        step.action = Some(action.map(|at| Spot::of(at, sight)));
        step.changed = after.as_ref().is_none_or(|after| !after.looks_like(sight));
        Ok(after.map_or(Effect::Left, Effect::Shows))
    }

    pub fn narrate(&self, step: &Step) {
        let refusal = step
            .risk
            .filter(|_| step.refusal.is_some())
            .map(|risk| format!(" (refused, since it {risk})"));
        self.tell(&format!(
            "{}. {}{}",
            self.episode.steps.len() + 1,
            step.words,
            refusal.unwrap_or_default()
        ));
    }

    pub fn tell(&self, remark: &str) {
        if self.phone.settings.narrates {
            self.models.attendant().hear(remark);
        }
    }
}
