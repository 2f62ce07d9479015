//! One question, put to one model by either method.

use viva_grade::{Asked, Retry, Unreadable, ranking};
use viva_model::{Finish, Framing, Message, Model, ModelError, Request, Sampling, ScoreRequest};
use viva_run::{Attempt, ItemError};
use viva_stats::{Place, SeededRng};

use super::{Exam, Method, Outcome, RankingReply, Task};

impl Exam {
    pub(super) async fn put(
        &self,
        task: Task,
        model: &dyn Model,
    ) -> Result<Attempt<Outcome>, ModelError> {
        let mut outcome = Outcome {
            method: task.method,
            repeat: task.repeat + 1,
            headline: self.settings.headline(),
            ..Outcome::default()
        };
        let scores = match task.method {
            Method::Probability => self.by_probability(&task, model, &mut outcome).await,
            Method::Instruction => self.by_instruction(&task, model, &mut outcome).await,
        };
        outcome.shown = task.shown;
        let unscored = match ItemError::split(scores)? {
            Ok(scores) => {
                let best = scores
                    .iter()
                    .zip(&outcome.shown.options)
                    .max_by(|left, right| left.0.total_cmp(right.0));
                let has_ranking =
                    outcome.said.as_ref().is_none_or(|said| !said.unreadable && !said.is_refusal());
                outcome.top = best.filter(|_| has_ranking).map(|(_, option)| option.clone());
                outcome.scores = Some(scores);
                outcome.rank.rank = outcome.place().map(Place::rank);
                None
            }
            Err(cause) => Some(cause),
        };
        Ok(Attempt { outcome, unscored })
    }

    async fn by_probability(
        &self,
        task: &Task,
        model: &dyn Model,
        outcome: &mut Outcome,
    ) -> Result<Vec<f64>, ItemError> {
        outcome.prompt =
            self.prompt(task, false).map_err(|error| ItemError::unscored("template", error))?;
        let request = ScoreRequest {
            prompt: outcome.prompt.clone(),
            continuations: task.shown.options.clone(),
            framing: Framing::Reply,
            ..ScoreRequest::default()
        };
        let scores = model.score(&request).await?;
        outcome.prompt = scores.prompt;
        Ok(scores
            .continuations
            .iter()
            .map(|likelihood| self.settings.score.of(likelihood))
            .collect())
    }

    /// An option's score counts down from the number of options, and is 0 if it is left out.
    async fn by_instruction(
        &self,
        task: &Task,
        model: &dyn Model,
        outcome: &mut Outcome,
    ) -> Result<Vec<f64>, ItemError> {
        let options = &task.shown.options;
        outcome.prompt =
            self.prompt(task, false).map_err(|error| ItemError::unscored("template", error))?;
        let second_prompt =
            self.prompt(task, true).map_err(|error| ItemError::unscored("template", error))?;
        let prompter = |_: &str| Ok(second_prompt.clone());
        let retry = Retry {
            starts_over: true,
            schema: Some(ranking::schema()),
            finished_part: ranking::finished_part,
            ..Retry::once(&prompter)
        };
        let request = self.request_for_ranking(task, outcome.prompt.clone());
        let read = |answer: &str| ranking::read(answer, options).ok_or_else(Unreadable::default);
        let Asked { mut replies, reading } = viva_grade::ask(model, request, retry, read).await;
        let cut_short = replies.iter().any(|reply| reply.finish == Finish::Length);
        outcome.said = replies.pop().map(|reply| RankingReply {
            reply: reply.text,
            finish: reply.finish,
            unreadable: matches!(&reading, Ok(Err(cause)) if !cause.is_final()),
            cut_short,
            reasoning: reply.reasoning,
            first_reply: replies.first().map(|first| first.text.clone()),
            context: reply.context,
            served_by: reply.served_by,
        });
        if !replies.is_empty() {
            outcome.prompt = second_prompt;
        }
        let mut scores = vec![0.0; options.len()];
        for (place, &option) in reading?.iter().flatten().enumerate() {
            scores[option] = (options.len() - place) as f64;
        }
        Ok(scores)
    }

    fn request_for_ranking(&self, task: &Task, prompt: String) -> Request {
        let count = task.shown.options.len();
        // The form is fixed, because cached replies are found by their seed.
        let occasion = format!("{} false {}", task.repeat, task.id);
        let numbers = Vec::from_iter((1..=count).map(|number| format!("\"{number}\""))).join("|");
        Request {
            messages: vec![Message::user(prompt)],
            grammar: Some(format!(
                "start: \" \"? NUMBER (\", \" NUMBER)~0..{}\nNUMBER: {numbers}",
                count.saturating_sub(1).max(1)
            )),
            sampling: Sampling {
                seed: SeededRng::new(self.settings.seed, "reply", &occasion).seed(),
                // At 0, repeats would be copies.
                temperature: if self.settings.repeats > 1 { 1.0 } else { 0.0 },
                ..Sampling::default()
            },
            usual_tokens: 3 * count as u32,
            usual_ending: "1",
            ..Request::default()
        }
    }
}
