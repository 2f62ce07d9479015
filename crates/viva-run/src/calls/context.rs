//! What all the calls of a run, from its start or resumption, share. A reply is looked for in the store before it
//! is asked for, and stored before it is used.

use std::collections::HashMap;
use std::sync::OnceLock;

use sha2::{Digest as _, Sha256};
use tokio_util::sync::CancellationToken;
use viva_model::{Listener, ModelError};
use viva_store::{Answer, Entry, EntryKind, Money, Place, RequestCost, damaged};

use super::budget::Budget;
use super::client::RequestLog;
use super::journal::{Journal, Recalled};
use super::{Call, ModelClient, SharedRateLimiter};
use crate::runner::Stop;

pub(crate) struct CallContext {
    pub journal: Journal,
    pub(super) budget: Budget,
    /// By model, where the rate is shared with other machines.
    pub(super) paces: HashMap<String, SharedRateLimiter>,
    reads_cache: bool,
    /// It belongs to an open run, whose replies are private and which outlasts a model's failure.
    is_open_ended: bool,
    /// Once cancelled, no further request is sent.
    pub stopping: CancellationToken,
    cause: OnceLock<Stop>,
}

/// The context and the entry to which a call's requests are put down.
pub(super) struct CallRecorder<'a> {
    pub context: &'a CallContext,
    entry: &'a Entry,
}

impl CallContext {
    pub fn new(journal: Journal, max_cost: Option<f64>, spent: f64, reads_cache: bool) -> Self {
        Self {
            journal,
            budget: Budget::new(max_cost.map(Money::of_dollars), Money::of_dollars(spent)),
            paces: HashMap::new(),
            reads_cache,
            is_open_ended: false,
            stopping: CancellationToken::new(),
            cause: OnceLock::new(),
        }
    }

    /// For a chunk of another machine's run.
    pub fn leased(
        journal: Journal,
        budget: Budget,
        paces: HashMap<String, SharedRateLimiter>,
        stopping: CancellationToken,
    ) -> Self {
        Self { budget, paces, stopping, ..Self::new(journal, None, 0.0, false) }
    }

    pub fn largest_hold(&self) -> Money {
        self.budget.largest_hold()
    }

    pub fn open_ended(self) -> Self {
        Self { is_open_ended: true, ..self }
    }

    pub(super) fn model_failed(&self, error: &ModelError) {
        if !self.is_open_ended {
            self.stop(error.clone().into());
        }
    }

    /// The first cause is the one that is reported.
    pub fn stop(&self, cause: Stop) {
        let _ = self.cause.set(cause);
        self.stopping.cancel();
    }

    pub fn into_cause(self) -> Option<Stop> {
        self.cause.into_inner()
    }

    pub async fn call(
        &self,
        client: &ModelClient,
        (place, role): (Place, &str),
        call: Call,
        listener: Option<Listener<'_>>,
    ) -> Result<Answer, ModelError> {
        let model_config = client.model_config();
        let call = model_config.preset_as(role).applied_to(call);
        let written = serde_json::to_vec(&call).map_err(|_| damaged())?;
        let digest = |model: &str| {
            Sha256::new()
                .chain_update(model)
                .chain_update([0])
                .chain_update(&written)
                .finalize()
                .into()
        };
        let cache_key =
            model_config.identity.as_deref().filter(|_| !self.is_open_ended).map(digest);
        let mut entry = Entry {
            replaces: None,
            place,
            request: digest(&format!("{} as {role}", model_config.name)),
            model: model_config.name.clone(),
            role: role.to_owned(),
            kind: EntryKind::Failed,
            bill: RequestCost::default(),
            latency: None,
            reply: None,
            incomplete: None,
            served_model: None,
            cache_key: None,
        };
        let parsed = |reply: &str| serde_json::from_str::<Answer>(reply).map_err(|_| damaged());
        let wanted = cache_key.filter(|_| self.reads_cache);
        let answer = match self.journal.recall(place, entry.request, wanted).await? {
            Recalled::Own(reply) => {
                return parsed(&reply).inspect(|_| client.note_earlier_answer());
            }
            Recalled::Cached(reply) => {
                entry.kind = EntryKind::Cached;
                entry.bill.cost = model_config.price.map(|_| Money::ZERO);
                parsed(&reply).inspect(|_| client.note_earlier_answer())?
            }
            Recalled::Nothing => {
                let account = CallRecorder { context: self, entry: &entry };
                let delivery = client.deliver(&call, listener, Some(account)).await?;
                entry.kind = EntryKind::Answered;
                let RequestLog { number, bill, latency } = delivery.receipt;
                (entry.replaces, entry.bill, entry.latency) = (number, bill, Some(latency));
                entry.cache_key = cache_key.filter(|_| delivery.answer.is_worth_sharing());
                delivery.answer
            }
        };
        if let Answer::Reply(reply) = &answer {
            (entry.incomplete, entry.served_model) =
                (reply.incomplete(), reply.served_model.clone());
        }
        entry.reply = Some(serde_json::to_string(&answer).map_err(|_| damaged())?);
        self.journal.keep(entry).await?;
        Ok(answer)
    }
}

impl CallRecorder<'_> {
    pub fn set(&self) -> Option<u32> {
        self.entry.place.set
    }

    /// Returns the number of the entry.
    pub async fn note_sending(&self, charge: Money) -> Result<i64, ModelError> {
        let bill = RequestCost { charge, ..RequestCost::default() };
        self.context.journal.keep(Entry { kind: EntryKind::Sent, bill, ..self.entry.clone() }).await
    }

    pub async fn note_failure(&self, receipt: RequestLog) -> Result<(), ModelError> {
        let entry = Entry { replaces: receipt.number, bill: receipt.bill, ..self.entry.clone() };
        self.context.journal.keep(entry).await.map(drop)
    }
}
