//! Answers a call from the store, or else from its model, and stores the answer.

use sha2::{Digest as _, Sha256};
use viva_model::{Listener, ModelError};
use viva_store::{Answer, Entry, EntryKind, Money, Place, RequestCost, damaged};

use super::context::{CallContext, CallRecorder, RequestLog};
use super::journal::Recalled;
use super::{Call, ModelClient};

impl CallContext {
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
