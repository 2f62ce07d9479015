//! Steps that are known beforehand: a task's solution, or an earlier episode.

use std::time::Duration;

use url::{Position, Url};
use viva_model::ModelError;
use viva_run::ItemError;

use super::episode_runner::{Author, EpisodeRunner};
use super::{Episode, Step};
use crate::action::Action;
use crate::agent::Choice;
use crate::demo::ScreenSnapshot;
use crate::device::DeviceError;
use crate::screen::TaggedScreen;
use crate::suite::Selector;

/// An app that is slower than it was has not changed. It gets so many further looks.
const FURTHER_LOOKS: usize = 4;
const PAUSE: Duration = Duration::from_millis(500);

#[derive(Clone, Copy)]
pub(super) enum Script<'a> {
    Solution(&'a [Action<Selector>]),
    Recording(&'a Episode),
}

/// Without the site, the query, and the numbers that an app gives to what is new.
fn route(place: &str) -> String {
    let path = Url::parse(place).map(|url| url.path().to_owned() + &url[Position::AfterQuery..]);
    let parts = path.as_deref().unwrap_or(place).split(['/', '?', '=', '&']);
    Vec::from_iter(parts.filter(|part| !part.contains(|mark: char| mark.is_ascii_digit())))
        .join("/")
}

impl<'a> Script<'a> {
    fn recorded(episode: &'a Episode) -> impl Iterator<Item = &'a Step> {
        episode.steps.iter().filter(|step| step.action.is_some())
    }

    pub fn len(self) -> usize {
        match self {
            Self::Solution(actions) => actions.len(),
            Self::Recording(episode) => Self::recorded(episode).count(),
        }
    }

    pub fn author(self) -> Author<'a> {
        match self {
            Self::Solution(_) => Author::Suite,
            Self::Recording(_) => Author::Recording,
        }
    }

    /// The step that follows `taken`.
    pub fn next<'s>(self, taken: &[Step], screen: &'s TaggedScreen) -> Choice<'s> {
        let (done, last) = (taken.len(), taken.last());
        let stuck = |number: usize, words: &str, cause: &str| {
            Choice::Stuck(format!("At step {number}, {words}: {cause}."))
        };
        if let Some(refused) = last.filter(|last| last.refusal.is_some()) {
            return stuck(done, &refused.words, "it was refused");
        }
        let (words, located) = match self {
            Self::Solution(actions) => match actions.get(done) {
                Some(action) => (
                    action.map(ToString::to_string).in_words(),
                    action.try_map(|selector| selector.locate(screen)),
                ),
                None => return Choice::Finish,
            },
            Self::Recording(episode) => {
                let earlier =
                    done.checked_sub(1).and_then(|index| Self::recorded(episode).nth(index));
                if let Some(earlier) = earlier.filter(|earlier| {
                    earlier.changed_controls && last.is_some_and(|last| !last.changed_controls)
                }) {
                    return stuck(
                        done,
                        &earlier.words,
                        "it changed the elements in the recorded run, and now does not",
                    );
                }
                let step = Self::recorded(episode).nth(done);
                let place = step
                    .or(episode.steps.last().filter(|last| last.action.is_none()))
                    .map(|step| &step.place);
                if let Some(place) = place.filter(|place| route(place) != route(&screen.raw.place))
                {
                    let words = step.map_or("the end", |step| &step.words);
                    return stuck(
                        done + 1,
                        words,
                        &format!("the app is at {}, and was at {place}", screen.raw.place),
                    );
                }
                let Some((step, action)) =
                    step.and_then(|step| Some((step, step.action.as_ref()?)))
                else {
                    return Choice::Finish;
                };
                (step.words.clone(), action.try_map(|spot| spot.locate(screen)))
            }
        };
        located.map_or_else(|cause| stuck(done + 1, &words, &cause.to_string()), Choice::Act)
    }
}

impl<'a> EpisodeRunner<'a> {
    /// Returns the screen on which the next step can be taken, or the last one seen.
    pub async fn await_cue(
        &mut self,
        script: Script<'a>,
        mut screen: TaggedScreen,
    ) -> Result<TaggedScreen, ItemError> {
        for _ in 0..FURTHER_LOOKS {
            // One may also open as the page loads, or after a delay.
            if screen.raw.dialog.is_some() {
                let after =
                    self.accept_dialogs(&mut Step::default(), screen, script.author()).await?;
                screen = after.ok_or_else(|| DeviceError::Unable("a dialog led outside what --within allows, or would not close. Mend the script".to_owned()))?;
            }
            let was_refused = self.episode.steps.last().is_some_and(|last| last.refusal.is_some());
            if was_refused || !matches!(script.next(&self.episode.steps, &screen), Choice::Stuck(_))
            {
                break;
            }
            self.models.unless_stopping(tokio::time::sleep(PAUSE)).await?;
            let Some(later) = self.device()?.look().await? else { break };
            self.episode
                .steps
                .last_mut()
                .into_iter()
                .for_each(|last| last.changed_controls |= !later.has_controls_of(&screen));
            screen = later;
        }
        Ok(screen)
    }

    pub fn cue<'s>(
        &self,
        script: Script<'_>,
        screen: &'s TaggedScreen,
    ) -> Result<(Step, Choice<'s>), ModelError> {
        let mut step = self.step_at(screen, &ScreenSnapshot::of(screen))?;
        if let Script::Recording(episode) = script
            && let Some(earlier) = Script::recorded(episode).nth(self.episode.steps.len())
        {
            (step.risk, step.is_assessed) = (earlier.risk, earlier.is_assessed);
        }
        let choice = script.next(&self.episode.steps, screen);
        step.words = choice.name().to_owned();
        Ok((step, choice))
    }
}
