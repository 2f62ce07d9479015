//! The emulated tools as an MCP server. Each session is an episode of an open run.

use std::collections::HashMap;
use std::rc::Rc;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::sync::Mutex;
use viva_run::OpenRun;
use viva_store::{Record, Unscored};

use super::attempt::EMULATOR;
use super::{Outcome, Sandbox};
use crate::SandboxError;
use crate::definitions::Tools;
use crate::episode::{Episode, Halt};
use crate::mcp::{Envelope, Transport, error_reply, respond};

pub(super) const UNGRADED: &str = "ungraded";
const MAX_SESSIONS: usize = 10_000;

struct Session {
    position: u32,
    /// As the client names itself.
    agent: String,
    episode: Episode,
    /// The emulator failed it, so the agent cannot be blamed for what follows.
    fault: Option<Unscored>,
}

impl Sandbox {
    /// Serves its one case until the transport closes. `note` hears of failures.
    pub async fn serve(&self, run: &OpenRun, mut transport: Transport) -> Result<(), SandboxError> {
        let (_, case) =
            self.cases.first().ok_or("there is no case to serve. Name one with --case")?;
        let tools = Tools::of(&self.toolkits, &case.toolkits)?;
        let handle = async |session: Rc<Mutex<Session>>, Envelope { message, reply, .. }| {
            let session = &mut *session.lock().await;
            message["params"]["clientInfo"]["name"]
                .as_str()
                .inspect(|name| session.agent = viva_model::shortened(name, 80));
            let (model, steps) = (
                run.model(
                    session.position,
                    self.roles.emulator.as_deref().unwrap_or_default(),
                    EMULATOR,
                ),
                session.episode.steps.len(),
            );
            let is_call = message["method"] == "tools/call";
            if is_call && steps >= self.settings.max_steps {
                return drop(
                    reply.send(Some(error_reply(&message, "this session has used up its calls"))),
                );
            }
            let answered = respond(
                &message,
                &self.emulator(&model, case, &tools, session.position),
                &mut session.episode,
            )
            .await;
            let answer = answered.unwrap_or_else(|halt| {
                let cause = match halt {
                    Halt::Run(error) => error.to_string(),
                    Halt::Episode(cause) => cause.detail,
                };
                tracing::warn!("a call could not be emulated: {cause}");
                session.fault = Some(Unscored::new("emulator", cause));
                Some(error_reply(&message, "the tool is unavailable"))
            });
            if is_call {
                let unscored = session.fault.clone().unwrap_or_else(|| {
                    Unscored::new(UNGRADED, "judge it with `viva sandbox grade`")
                });
                let outcome = Outcome::of(case, session.position + 1, session.episode.clone());
                let (id, subject, position) =
                    (case.name.clone(), session.agent.clone(), session.position);
                let record = Record {
                    id,
                    subject,
                    outcome,
                    unscored: Some(unscored),
                    stage: 0,
                    position,
                    is_measurement: true,
                };
                if run.keep(record).await.is_err() {
                    return;
                }
            }
            let _ = reply.send(answer);
        };
        let (mut sessions, mut active) = (HashMap::new(), FuturesUnordered::new());
        loop {
            tokio::select! {
                envelope = transport.next() => {
                    let Some(envelope) = envelope else { break };
                    if sessions.len() >= MAX_SESSIONS && !sessions.contains_key(&envelope.session) {
                        let _ = envelope.reply.send(Some(error_reply(&envelope.message, "the server takes no more sessions")));
                        continue;
                    }
                    let fresh = || Rc::new(Mutex::new(Session { position: run.new_position(), agent: "agent".to_owned(), episode: Episode::default(), fault: None }));
                    active.push(handle(sessions.entry(envelope.session.clone()).or_insert_with(fresh).clone(), envelope));
                }
                Some(()) = active.next() => {}
            }
        }
        active.collect::<()>().await;
        transport.close().await;
        Ok(())
    }
}
