//! A provider's model.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use async_trait::async_trait;
use serde_json::Value;
use viva_model::{
    Fault, FaultKind, Finish, Listener, Model, ModelError, Reply, Request, ScoreRequest, Scores,
    Transcript,
};

use crate::dialects::{Dialect, anthropic, gemini, merge, ollama, openai};
use crate::endpoint::{Endpoint, RemoteSettings, SettingError};
use crate::provider::Api;
use crate::quirks::{Quirk, Quirks, is_limit_too_generous};
use crate::refusal::Refusal;
use crate::scoring::Scorer;
use crate::secrets::StreamRedactor;
use crate::transport::{Transport, TransportError, broken, document};

/// More refusals than this in a row are not quirks.
const MAX_ADJUSTMENTS: usize = 7;

pub struct Remote {
    settings: RemoteSettings,
    transport: Transport,
    dialect: Box<dyn Dialect>,
    quirks: Quirks,
    /// It has refused a request with a schema, and answered the same without.
    takes_no_schema: AtomicBool,
    scorer: Scorer,
}

impl Remote {
    pub fn new(settings: RemoteSettings, endpoint: Endpoint) -> Result<Self, SettingError> {
        Ok(Self {
            dialect: dialect(&settings, &endpoint),
            transport: Transport::new(endpoint)?,
            quirks: Quirks::default(),
            takes_no_schema: AtomicBool::new(false),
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
    ) -> Result<Reply, TransportError> {
        let response = self.transport.send(route, Some(body)).await?;
        let redactor = StreamRedactor::new(&self.transport.endpoint.secrets, listener);
        let relay: Listener<'_> = &|piece| redactor.pass(piece);
        let mut transcript = Transcript::new(&request.sampling.stop, Some(relay));
        let (mut reader, mut error) = (self.dialect.reader(), None);
        let read = |event: &str| {
            match event.trim() {
                "[DONE]" => reader.closed(),
                _ => {
                    let event = document(event)?;
                    error = Refusal::in_place_of_reply(&event);
                    reader.read(event, &mut transcript);
                }
            }
            Ok(())
        };
        response.for_each(read).await?;
        let Some(reply) = reader.finish() else {
            let broken =
                broken(&format!("{} sent no whole reply", self.transport.endpoint.address()));
            return Err(error.map_or(broken.into(), TransportError::from));
        };
        let mut reply = transcript.finish(reply);
        // No prompt and no reply is made of no tokens, so such a count is none.
        let has_said = !reply.text.is_empty() || !reply.tool_calls.is_empty();
        reply.tokens.take_if(|tokens| tokens.input == 0 || (tokens.output == 0 && has_said));
        if reply.finish == Finish::Stop && !reply.tool_calls.is_empty() {
            reply.finish = Finish::ToolCalls;
        }
        Ok(redactor.flush_and_redact(reply))
    }

    /// Leaves out each setting that the server turns out not to take.
    async fn send(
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
                Err(TransportError::Refused(refusal)) => refusal,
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
                        tracing::info!("{model} takes no {name}, so it uses its own");
                    }
                }
                None if self.settings.provider.conventions().api != Api::Anthropic
                    && is_limit_too_generous(&refusal, &body) =>
                {
                    body.as_object_mut().map(|fields| fields.remove("max_tokens"));
                }
                None => return Err(self.transport.error(TransportError::Refused(refusal))),
            }
        }
    }
}

#[async_trait]
impl Model for Remote {
    async fn generate(
        &self,
        request: &Request,
        listener: Option<Listener<'_>>,
    ) -> Result<Reply, ModelError> {
        if !(request.schema_is_optional && self.takes_no_schema.load(Relaxed)) {
            match self.send(request, listener).await {
                // Servers refuse a schema in too many ways to tell by their words.
                Err(
                    ModelError::Unanswerable(_)
                    | ModelError::Misconfigured(_)
                    | ModelError::Transient(Fault { kind: FaultKind::Failed, .. }),
                ) if request.schema_is_optional => {}
                outcome => return outcome,
            }
        }
        let reply = self.send(&Request { schema: None, ..request.clone() }, listener).await?;
        self.takes_no_schema.store(true, Relaxed);
        Ok(reply)
    }

    async fn score(&self, request: &ScoreRequest) -> Result<Scores, ModelError> {
        self.scorer.score(&self.transport, &self.settings, request).await
    }
}

fn dialect(settings: &RemoteSettings, endpoint: &Endpoint) -> Box<dyn Dialect> {
    let model = settings.model.clone();
    let provider = settings.provider;
    match provider.conventions().api {
        Api::Anthropic => Box::new(anthropic::Anthropic { model }),
        Api::Gemini => Box::new(gemini::Gemini { model }),
        Api::Ollama => Box::new(ollama::Ollama { model }),
        Api::OpenAi => Box::new(openai::OpenAi {
            provider,
            model,
            reasons: settings.reasons,
            has_api_version: endpoint.has_api_version(),
        }),
    }
}
