//! A provider's model.

use async_trait::async_trait;
use serde_json::Value;
use viva_model::{
    Finish, Listener, Model, ModelError, Reply, Request, ScoreRequest, Scores, Transcript,
};

use crate::dialects::{self, Dialect, merge};
use crate::endpoint::{Endpoint, SettingError};
use crate::provider::Provider;
use crate::quirks::{Quirk, Quirks, is_limit_too_generous};
use crate::scoring::Scorer;
use crate::secrets::Veil;
use crate::transport::{Setback, Transport, broken, document};

/// More refusals than this in a row are not quirks.
const MAX_ADJUSTMENTS: usize = 7;

pub struct RemoteSettings {
    /// As the user named it.
    pub name: String,
    pub provider: Provider,
    /// As the provider names it.
    pub model: String,
    /// It takes the parameters of OpenAI's reasoning models.
    pub reasons: bool,
    /// Whether replies are streamed; `None` streams those that someone listens to.
    pub streams: Option<bool>,
    /// Whether options are scored in the chat template, if the server has one.
    pub uses_template: bool,
    /// Tells the user what Viva finds out about the server.
    pub note: fn(String),
}

pub struct Remote {
    settings: RemoteSettings,
    transport: Transport,
    dialect: Box<dyn Dialect>,
    quirks: Quirks,
    scorer: Scorer,
}

impl Remote {
    pub fn new(settings: RemoteSettings, endpoint: Endpoint) -> Result<Self, SettingError> {
        Ok(Self {
            dialect: dialects::of(&settings, &endpoint),
            transport: Transport::new(endpoint)?,
            quirks: Quirks::default(),
            scorer: Scorer::default(),
            settings,
        })
    }

    async fn converse(
        &self,
        route: &str,
        body: &Value,
        request: &Request,
        listener: Option<Listener<'_>>,
    ) -> Result<Reply, Setback> {
        let response = self.transport.send(route, Some(body)).await?;
        let veil = Veil::new(&self.transport.endpoint.secrets, listener);
        let relay: Listener<'_> = &|piece| veil.pass(piece);
        let mut transcript = Transcript::new(&request.sampling.stop, Some(relay));
        let mut reader = self.dialect.reader();
        let read = |event: &str| {
            match event.trim() {
                "[DONE]" => reader.closed(),
                _ => reader.read(document(event)?, &mut transcript),
            }
            Ok(())
        };
        response.for_each(read).await?;
        let address = || self.transport.endpoint.address();
        let reply = reader.finish();
        let mut reply = transcript
            .finish(reply.ok_or_else(|| broken(&format!("{} sent no whole reply", address())))?);
        if reply.finish == Finish::Stop && !reply.tool_calls.is_empty() {
            reply.finish = Finish::ToolCalls;
        }
        Ok(veil.lift(reply))
    }
}

#[async_trait]
impl Model for Remote {
    async fn generate(
        &self,
        request: &Request,
        listener: Option<Listener<'_>>,
    ) -> Result<Reply, ModelError> {
        let streams = (self.settings.streams)
            .unwrap_or(listener.is_some() || self.dialect.needs_stream(request));
        let (route, mut body) = (self.dialect.route(streams), self.dialect.body(request, streams));
        merge(&mut body, &request.extra);
        let mut adjustments = 0;
        loop {
            self.quirks.apply(&mut body);
            let refusal = match self.converse(&route, &body, request, listener).await {
                Ok(reply) => return Ok(reply),
                Err(Setback::Refused(refusal)) => refusal,
                Err(failed) => return Err(self.transport.error(failed)),
            };
            adjustments += 1;
            if let Some(blocked) = refusal.as_outcome() {
                return Ok(blocked);
            }
            match Quirk::behind(&refusal, &body).filter(|_| adjustments <= MAX_ADJUSTMENTS) {
                Some(quirk) => {
                    if self.quirks.learn(quirk)
                        && let Quirk::Lacks(name @ ("temperature" | "top_p")) = quirk
                    {
                        let model = &self.settings.name;
                        (self.settings.note)(format!(
                            "{model} takes no {name}, so it uses its own"
                        ));
                    }
                }
                None if self.settings.provider != Provider::Anthropic
                    && is_limit_too_generous(&refusal, &body) =>
                {
                    body.as_object_mut().map(|fields| fields.remove("max_tokens"));
                }
                None => return Err(self.transport.error(Setback::Refused(refusal))),
            }
        }
    }

    async fn score(&self, request: &ScoreRequest) -> Result<Scores, ModelError> {
        self.scorer.score(&self.transport, &self.settings, request).await
    }
}
