//! What every episode does: take a device, carry a step out, and keep its picture.

use viva_model::{ModelError, Sampling};
use viva_run::{Attempt, Models, SUBJECT, Unscored};

use super::approval::Author;
use super::understudy::Understudy;
use super::{Episode, Job, Phone, Step};
use crate::action::{Action, Layout, Located, Spot};
use crate::agent::{Agent, Choice, Mind, Risk, Situation};
use crate::demo::Glimpse;
use crate::device::{DIALOG, DeviceError, Lease};
use crate::hand::Hand;
use crate::screen::Sight;

pub(super) const FINISHED: &str = "The agent said that it had finished.";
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
    /// The kinds of step that the suite permits.
    pub allowed: &'a [Risk],
    pub episode: Episode,
}

impl<'a> Play<'a> {
    pub async fn carry_out(
        phone: &'a Phone,
        job: &'a Job,
        models: &'a Models<'a>,
    ) -> Result<Attempt<Episode>, ModelError> {
        loop {
            let mut play =
                Self { phone, models, hand: None, allowed: &[], episode: Episode::default() };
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
        let screen = &situation.sight.screen;
        step.was_blind = screen.tree.nodes().is_empty()
            && (!mind.agent.sees_images || screen.picture.is_blank());
        let choice = mind.choose(&situation, &glimpse, &mut step).await?;
        step.words = choice.name().to_owned();
        Ok((step, choice))
    }

    pub async fn take(
        &mut self,
        step: &mut Step,
        action: &Action<Located<'_>>,
        sight: &Sight,
        author: Author<'a>,
    ) -> Result<Effect, Halt> {
        let (models, spots) = (self.models, action.map(|at| Spot::of(at, sight)));
        step.words = action.in_words(sight);
        let was_asked = self.clear(step, action, sight, author).await?;
        self.narrate(step);
        if step.refusal.is_some() {
            return Ok(Effect::Refused);
        }
        let mut gestures = action.gestures(sight.screen.picture.screen_bounds());
        // What was approved may have moved while the person thought about it.
        if was_asked {
            let Some(mut now) = self.hand()?.look().await? else { return Ok(Effect::Left) };
            match spots.try_map(|spot| spot.locate(&now)) {
                Ok(moved)
                    if (&now.screen.place, &now.screen.dialog)
                        == (&sight.screen.place, &sight.screen.dialog) =>
                {
                    gestures = moved.gestures(now.screen.picture.screen_bounds())
                }
                _ => {
                    now.screen.notices.push(
                        "The screen changed before the last step, which was therefore not taken."
                            .to_owned(),
                    );
                    return Ok(Effect::Shows(now));
                }
            }
        }
        let after = models.unless_stopping(self.hand()?.perform(&gestures)).await??;
        step.action = Some(spots);
        let after = match after {
            Some(after) => self.accept_dialogs(step, after, author).await?,
            None => None,
        };
        let has_spoken =
            |after: &Sight| after.screen.notices.iter().any(|notice| notice.starts_with(DIALOG));
        step.changed =
            after.as_ref().is_none_or(|after| !after.looks_like(sight) || has_spoken(after));
        step.changed_controls = after.as_ref().is_none_or(|after| !after.has_controls_of(sight));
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
