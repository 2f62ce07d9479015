//! What every episode does: take a device, carry a step out, and keep its picture.

use viva_files::InvalidInput;
use viva_model::{ModelError, Sampling};
use viva_run::{Attempt, ItemError, Models};
use viva_store::{SUBJECT, Unscored};

use super::dry_run_device::DryRunDevice;
use super::{Episode, Job, Phone, Step};
use crate::action::{Action, Layout, Located, Spot};
use crate::agent::{Agent, AgentModel, Choice, Risk, StepContext};
use crate::demo::ScreenSnapshot;
use crate::device::{DIALOG, DeviceError, Lease};
use crate::guarded_device::GuardedDevice;
use crate::screen::TaggedScreen;

pub(super) const FINISHED: &str = "The agent said that it had finished.";
pub(super) const LEFT: &str = "The agent left the packages or sites that it is confined to.";

/// The reason of an episode whose device stopped answering, until it is known whether another can take over.
const LOST: &str = "lost device";

impl From<DeviceError> for ItemError {
    fn from(error: DeviceError) -> Self {
        match error {
            DeviceError::Setup(cause) => Self::Stop(ModelError::Misconfigured(cause)),
            DeviceError::Unable(cause) => Self::unscored("device", cause),
            DeviceError::Lost(cause) => Self::unscored(LOST, cause),
        }
    }
}

/// What became of a step that was chosen.
pub(super) enum Effect {
    Refused,
    Shows(TaggedScreen),
    /// The screen is outside the confinement.
    Left,
}

pub(super) struct EpisodeRunner<'a> {
    pub phone: &'a Phone,
    pub models: &'a Models<'a>,
    device: Option<GuardedDevice<'a>>,
    /// The kinds of step that the suite permits.
    pub allowed: &'a [Risk],
    pub episode: Episode,
}

impl<'a> EpisodeRunner<'a> {
    pub async fn carry_out(
        phone: &'a Phone,
        job: &'a Job,
        models: &'a Models<'a>,
    ) -> Result<Attempt<Episode>, ModelError> {
        loop {
            let mut play =
                Self { phone, models, device: None, allowed: &[], episode: Episode::default() };
            let played = match job {
                Job::Study { app, agent, source } => play.study(app, agent, *source).await,
                Job::Trial { task, player, repeat } => {
                    play.trial(&phone.tasks[*task].1, player, *repeat).await
                }
            };
            let unscored = match ItemError::split(played)?.err() {
                Some(Unscored { reason, detail }) if reason == LOST => {
                    if phone.pool.kind().starts_afresh() {
                        Some(Unscored::transient(detail))
                    } else if play.device.is_some_and(|device| device.into_lease().retire(&detail))
                    {
                        // Another phone takes the episode from its start.
                        continue;
                    } else {
                        return Err(ModelError::Unavailable(detail));
                    }
                }
                other => other,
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
        start: Result<Vec<crate::device::Start>, InvalidInput>,
    ) -> Result<TaggedScreen, ItemError> {
        let (start, pool) = (start.map_err(DeviceError::setup)?, &self.phone.pool);
        self.device = None;
        let lease = match self.models.is_dry_run() {
            true => Lease::of(DryRunDevice::within(&pool.within)),
            false => self.models.unless_stopping(pool.lease()).await??,
        };
        let device =
            self.device.insert(GuardedDevice::with(lease, pool, self.phone.settings.elements));
        Ok(self.models.unless_stopping(device.start(&start)).await??)
    }

    pub fn device(&mut self) -> Result<&mut GuardedDevice<'a>, DeviceError> {
        self.device.as_mut().ok_or_else(|| {
            DeviceError::Unable("the episode has no device. Report this bug".to_owned())
        })
    }

    pub fn agent_model(&self, agent: &'a Agent, role: &'a str) -> AgentModel<'a> {
        // At 0, repeats would be copies.
        let temperature =
            if self.phone.settings.repeats > 1 && role == SUBJECT { 1.0 } else { 0.0 };
        let sampling = Sampling { temperature, seed: self.episode.seed, ..Sampling::default() };
        AgentModel {
            agent,
            model: Box::new(self.models.get(&agent.model, role)),
            prompts: &self.phone.prompts,
            sampling,
        }
    }

    pub fn step_at(
        &self,
        screen: &TaggedScreen,
        snapshot: &ScreenSnapshot,
    ) -> Result<Step, ModelError> {
        Ok(Step {
            picture: self.models.keep_picture(&snapshot.jpeg())?,
            place: screen.raw.place.clone(),
            ..Step::default()
        })
    }

    /// Has the model choose. With nothing tagged, it gets the grid.
    pub async fn consult<'s>(
        &self,
        agent_model: &AgentModel<'_>,
        mut context: StepContext<'s, '_>,
    ) -> Result<(Step, Choice<'s>), ModelError> {
        if context.layout == Layout::Tags && context.screen.elements.is_empty() {
            context.layout = Layout::Grid;
        }
        let snapshot = context.snapshot(agent_model.agent.sees_images);
        let mut step = self.step_at(context.screen, &snapshot)?;
        let screen = &context.screen.raw;
        step.was_blind = screen.tree.nodes().is_empty()
            && (!agent_model.agent.sees_images || screen.picture.is_blank());
        let choice = agent_model.choose(&context, &snapshot, &mut step).await?;
        step.words = choice.name().to_owned();
        Ok((step, choice))
    }

    pub async fn take(
        &mut self,
        step: &mut Step,
        action: &Action<Located<'_>>,
        screen: &TaggedScreen,
        author: Author<'a>,
    ) -> Result<Effect, ItemError> {
        let (models, spots) = (self.models, action.map(|at| Spot::of(at, screen)));
        step.words = action.in_words(screen);
        let was_asked = self.clear(step, action, screen, author).await?;
        self.narrate(step);
        if step.refusal.is_some() {
            return Ok(Effect::Refused);
        }
        let mut gestures = action.gestures(screen.raw.picture.screen_bounds());
        // What was approved may have moved while the person thought about it.
        if was_asked {
            let Some(mut now) = self.device()?.look().await? else { return Ok(Effect::Left) };
            match spots.try_map(|spot| spot.locate(&now)) {
                Ok(moved)
                    if (&now.raw.place, &now.raw.dialog)
                        == (&screen.raw.place, &screen.raw.dialog) =>
                {
                    gestures = moved.gestures(now.raw.picture.screen_bounds())
                }
                _ => {
                    now.raw.notices.push(
                        "The screen changed before the last step, which was therefore not taken."
                            .to_owned(),
                    );
                    return Ok(Effect::Shows(now));
                }
            }
        }
        let after = models.unless_stopping(self.device()?.perform(&gestures)).await??;
        step.action = Some(spots);
        let after = match after {
            Some(after) => self.accept_dialogs(step, after, author).await?,
            None => None,
        };
        let has_spoken = |after: &TaggedScreen| {
            after.raw.notices.iter().any(|notice| notice.starts_with(DIALOG))
        };
        step.changed =
            after.as_ref().is_none_or(|after| !after.looks_like(screen) || has_spoken(after));
        step.changed_controls = after.as_ref().is_none_or(|after| !after.has_controls_of(screen));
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
            self.models.approver().notify(remark);
        }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Author<'a> {
    /// Its model flags its steps, unless the run has a guard.
    Agent(&'a Agent),
    /// The step says what was found when it was first taken.
    Recording,
    /// The user wrote the step.
    Suite,
}
