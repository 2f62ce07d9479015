//! Models that are reached over HTTP.

use std::sync::Arc;

use serde_json::json;
use viva_engine::TemplateUse;
use viva_model::Model;
use viva_providers::{
    Application, ApplicationSettings, Endpoint, Provider, Remote, RemoteSettings,
};

use super::choice::{Choice, Target};
use crate::terminal;

pub struct Reached {
    pub model: Arc<dyn Model>,
    pub address: String,
    pub is_vendors_own: bool,
    /// A digest of what decides its replies, apart from its address.
    pub fingerprint: String,
    /// `None` where the same name may mean another model tomorrow.
    pub identity: Option<String>,
}

impl Reached {
    /// Reads keys from the environment. Nothing is sent.
    pub fn new(
        choice: &Choice,
        chat_template: TemplateUse,
    ) -> Result<Self, Box<dyn std::error::Error>> {
        let Choice { alias, terms, .. } = choice;
        let provider = match &choice.target {
            Target::Provider { provider, model } => Some((*provider, model)),
            _ => None,
        };
        let mut endpoint = match provider {
            Some((provider, _)) => Endpoint::of_provider(provider, &choice.connection())?,
            None => Endpoint::of_application(&choice.connection())?,
        };
        endpoint.guard_fields(&json!(terms.preset.extra));
        let (address, is_vendors_own) = (endpoint.address(), endpoint.is_vendors_own());
        let (reasons, uses_template) = (choice.reasons(), chat_template != TemplateUse::Never);
        let whole_address = endpoint.whole_address().to_owned();
        let mut variables = endpoint.variables().to_vec();
        let mut is_shared = is_vendors_own || alias.revision.is_some();

        let model: Arc<dyn Model> = if let Some((provider, model)) = provider {
            let is_fixed = reasons
                && matches!(provider, Provider::OpenAi | Provider::Azure | Provider::OpenRouter);
            if is_fixed && terms.preset.temperature.or(terms.preset.top_p).is_some() {
                terminal::note(format!(
                    "{} is a reasoning model, and takes no temperature or top_p",
                    terms.name
                ));
            }
            let takes_budget = matches!(
                provider,
                Provider::Anthropic | Provider::Gemini | Provider::OpenRouter | Provider::Vllm
            );
            if !takes_budget && terms.preset.thinking_budget > Some(0) {
                terminal::note(format!(
                    "{} takes no thinking_budget. Give it a reasoning_effort",
                    terms.name
                ));
            }
            let settings = RemoteSettings {
                name: terms.name.clone(),
                provider,
                model: model.clone(),
                reasons,
                streams: alias.stream,
                uses_template,
                note: terminal::note,
            };
            Arc::new(Remote::new(settings, endpoint)?)
        } else {
            let settings = ApplicationSettings {
                body: alias.body()?.unwrap_or_default(),
                answer: alias.answer.clone(),
                context: alias.context.clone(),
                session: alias.session.clone(),
            };
            let application = Application::new(settings, endpoint)?;
            is_shared &= !application.has_sessions();
            variables = application.endpoint().variables().to_vec();
            Arc::new(application)
        };
        let decisive = json!([
            provider,
            alias.revision,
            reasons,
            uses_template,
            alias.body,
            alias.answer,
            alias.context,
            variables,
        ]);
        let fingerprint = viva_files::sha256(decisive.to_string().as_bytes());
        let identity =
            is_shared.then(|| json!([fingerprint, whole_address, alias.headers]).to_string());
        Ok(Self { model, address, is_vendors_own, fingerprint, identity })
    }
}
