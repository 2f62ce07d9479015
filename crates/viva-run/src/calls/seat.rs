//! A model with the terms on which it is used.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use tokio::time::Instant;
use viva_model::{
    Fault, FaultKind, Listener, Model, ModelError, Piece, Reply, Request, ScoreRequest, Scores,
    Tokens,
};

use super::price::Bill;
use super::retries::{Attempts, Health};
use super::shift::Account;
use super::throttle::Throttle;
use super::{Answer, Call, Limits, Money, Preset, Price};

/// After so many blank replies in a row, the last stands as the model's own.
const MAX_BLANKS: u32 = 4;

/// The role of a model that is being measured.
pub const SUBJECT: &str = "subject";

#[derive(Clone, Default)]
pub struct Terms {
    /// As the user spelled it.
    pub name: String,
    pub preset: Preset,
    /// In any role but the subject's. What a command says of its subjects is not in it.
    pub helping_preset: Preset,
    /// All besides the request that decides a reply. `None` if that cannot be known, so that no
    /// other run may reuse its replies.
    pub identity: Option<String>,
    pub price: Option<Price>,
    /// Its requests may fail by chance, and are not to be abandoned once sent.
    pub is_remote: bool,
    pub retries: u32,
    pub limits: Limits,
    /// Tells the user, now and then, why a reply is late.
    pub note: Option<fn(String)>,
}

impl Terms {
    pub(crate) fn preset_as(&self, role: &str) -> &Preset {
        if role == SUBJECT { &self.preset } else { &self.helping_preset }
    }
}

pub struct Seat {
    model: Arc<dyn Model>,
    terms: Terms,
    throttle: Throttle,
    health: Mutex<Health>,
    /// The most tokens that the server has counted beyond what a request can hold, as a gateway
    /// that adds to the prompt does.
    excess_input: AtomicU64,
}

pub(super) struct Delivery {
    pub answer: Answer,
    pub receipt: Receipt,
}

/// What is known of one request, whatever came of it.
pub(super) struct Receipt {
    /// That of its entry in the store.
    pub number: Option<i64>,
    pub bill: Bill,
    pub latency: Duration,
}

impl Seat {
    pub fn new(model: Arc<dyn Model>, terms: Terms) -> Self {
        let (health, excess_input) = Default::default();
        Self {
            model,
            throttle: Throttle::new(terms.limits, terms.is_remote),
            terms,
            health,
            excess_input,
        }
    }

    pub(crate) fn on_terms(self, terms: Terms) -> Self {
        Self::new(self.model, terms)
    }

    pub fn terms(&self) -> &Terms {
        &self.terms
    }

    pub(super) fn note_earlier_answer(&self) {
        self.health().answered_earlier();
    }

    fn health(&self) -> MutexGuard<'_, Health> {
        self.health.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Sends a call until it is answered or given up.
    pub(super) async fn deliver(
        &self,
        call: &Call,
        listener: Option<Listener<'_>>,
        account: Option<Account<'_>>,
    ) -> Result<Delivery, ModelError> {
        let account = account.as_ref();
        let was_heard = AtomicBool::new(false);
        let relay = |piece: Piece<'_>| {
            was_heard.store(true, Relaxed);
            listener.inspect(|listener| listener(piece));
        };
        let mut attempts = self.health().begin(self.terms.retries, account.and_then(Account::set));
        let mut blanks = 0;
        loop {
            let (outcome, receipt) =
                self.request(call, listener.map(|_| &relay as Listener<'_>), account).await?;
            // What a listener has heard cannot be taken back.
            let may_repeat = self.terms.is_remote && !was_heard.load(Relaxed);
            let wait = match outcome {
                Ok(answer)
                    if answer.is_blank()
                        && may_repeat
                        && blanks < self.terms.retries.min(MAX_BLANKS - 1) =>
                {
                    blanks += 1;
                    Ok(Duration::ZERO)
                }
                Ok(answer) => {
                    self.health().answered();
                    return Ok(Delivery { answer, receipt });
                }
                Err(ModelError::Transient(fault)) if may_repeat => {
                    self.wait_after(&mut attempts, fault)
                }
                Err(ModelError::Unanswerable(cause)) if self.terms.is_remote => {
                    Err(self.health().rejected(&attempts, cause))
                }
                Err(error) => Err(error),
            };
            let wait = wait.map_err(|error| self.given_up(error, account));
            if let Some(account) = account.filter(|_| self.terms.is_remote) {
                account.note_failure(receipt).await?;
            }
            unless_stopping(account, tokio::time::sleep(wait?)).await?;
        }
    }

    /// An error that concerns the model stops the run at once, before another request can go.
    fn given_up(&self, error: ModelError, account: Option<&Account<'_>>) -> ModelError {
        if !matches!(error, ModelError::Misconfigured(_) | ModelError::Unavailable(_)) {
            return error;
        }
        let error = error.reworded(|cause| format!("{}: {cause}", self.terms.name));
        account.inspect(|account| account.shift.model_failed(&error));
        error
    }

    fn wait_after(&self, attempts: &mut Attempts, fault: Fault) -> Result<Duration, ModelError> {
        let (mut health, cause) = (self.health(), fault.cause.clone());
        let wait = health.after(attempts, fault)?;
        if let Some(note) = self.terms.note.filter(|_| health.deserves_note(attempts, wait)) {
            note(format!(
                "{}: {cause}. Trying again in {:.1} s",
                self.terms.name,
                wait.as_secs_f64()
            ));
        }
        Ok(wait)
    }

    /// One request. The outer error says why it was not sent.
    async fn request(
        &self,
        call: &Call,
        listener: Option<Listener<'_>>,
        account: Option<&Account<'_>>,
    ) -> Result<(Result<Answer, ModelError>, Receipt), ModelError> {
        let Terms { price, is_remote, .. } = self.terms;
        let most = price.map(|_| call.most_tokens()).unwrap_or_default();
        // How long a model thinks may follow from its limit on tokens.
        let may_shorten = matches!(call, Call::Generate(request) if request.sampling.wants_reasoning() != Some(true));
        let hold = match account.zip(price) {
            Some((Account { shift, .. }, price)) => {
                let input = most.input + self.excess_input.load(Relaxed);
                Some(
                    unless_stopping(
                        account,
                        shift.budget.hold(price, Tokens { input, ..most }, may_shorten),
                    )
                    .await??,
                )
            }
            None => None,
        };
        let shortened = match (call, hold.as_ref().and_then(|hold| hold.max_tokens)) {
            (Call::Generate(request), Some(max_tokens)) => {
                let mut request = request.clone();
                request.sampling.max_tokens = max_tokens;
                Some(Call::Generate(request))
            }
            _ => None,
        };
        let tokens = || call.usual_tokens(is_remote).input + call.most_tokens().output;
        let pass = unless_stopping(account, self.throttle.admit(tokens)).await?;
        let pace = account.and_then(|account| account.shift.paces.get(&self.terms.name));
        if let Some(pace) = pace {
            unless_stopping(account, pace.wait(tokens())).await?;
        }

        let at_most = hold.as_ref().map_or(Money::ZERO, |hold| hold.amount);
        let number = match account.filter(|_| is_remote) {
            Some(account) => Some(account.note_sending(at_most).await?),
            None => None,
        };
        let started = Instant::now();
        let sending = shortened.as_ref().unwrap_or(call).send(&*self.model, listener);
        let mut outcome = unless_stopping(account.filter(|_| !is_remote), sending).await?;
        let latency = match &outcome {
            Ok(Answer::Scores(Scores { work: Some(work), .. })) => *work,
            _ => started.elapsed(),
        };

        let mut bill = Bill::default();
        match &outcome {
            Ok(answer) => {
                bill.tokens = answer.tokens();
                bill.cost = price.and_then(|price| price.of(bill.tokens));
                bill.charge = bill.cost.unwrap_or(at_most);
                let counted = bill.tokens.map_or(0, |tokens| tokens.input);
                self.excess_input.fetch_max(counted.saturating_sub(most.input), Relaxed);
                let used = bill.tokens.map(|tokens| tokens.input + tokens.output);
                pace.zip(used).inspect(|(pace, used)| pace.settle(tokens(), *used));
                pass.answered(used);
            }
            Err(ModelError::Transient(fault)) => match fault.kind {
                FaultKind::RateLimited => pass.protested(fault.retry_after),
                FaultKind::TimedOut | FaultKind::Broken => bill.charge = at_most,
                FaultKind::Unreachable | FaultKind::Failed => {}
            },
            Err(ModelError::Unanswerable(_)) => {
                bill.charge = Money::of_dollars(price.map_or(0.0, |price| price.call))
            }
            Err(_) => {}
        }
        if let Some(hold) = hold {
            hold.spend(bill.charge);
        }
        // The lower limit was Viva's doing, so what it causes is not the model's result.
        let is_spoilt = match &outcome {
            Ok(answer) => answer.is_cut_short(),
            Err(error) => matches!(error, ModelError::Unanswerable(_)),
        };
        if shortened.is_some() && is_spoilt {
            outcome = Err(ModelError::OverBudget);
        }
        Ok((outcome, Receipt { number, bill, latency }))
    }
}

async fn unless_stopping<T>(
    account: Option<&Account<'_>>,
    work: impl Future<Output = T>,
) -> Result<T, ModelError> {
    let Some(Account { shift, .. }) = account else { return Ok(work.await) };
    tokio::select! {
        biased;
        () = shift.stopping.cancelled() => Err(ModelError::Withdrawn),
        done = work => Ok(done),
    }
}

/// Outside a run: with presets, limits and retries, but nothing stored.
#[async_trait]
impl Model for Seat {
    async fn generate(
        &self,
        request: &Request,
        listener: Option<Listener<'_>>,
    ) -> Result<Reply, ModelError> {
        let call = self.terms.preset.applied_to(Call::Generate(request.clone()));
        self.deliver(&call, listener, None).await?.answer.into_reply()
    }

    async fn score(&self, request: &ScoreRequest) -> Result<Scores, ModelError> {
        let call = self.terms.preset.applied_to(Call::Score(request.clone()));
        self.deliver(&call, None, None).await?.answer.into_scores()
    }
}
