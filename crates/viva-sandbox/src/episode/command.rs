//! The user's own program as the agent, with the emulated tools over MCP.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use serde_json::json;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use viva_files::{InvalidInput, invalid};
use viva_model::{Incomplete, ModelError};
use viva_run::ItemError;

use super::{Emulator, Episode};
use crate::mcp::{HttpListener, McpServer};
use crate::process_group::ProcessGroup;
use crate::sandbox::Settings;

const MAX_OUTPUT_BYTES: u64 = 1 << 16;

/// The words of an agent that is named `cmd:…`.
pub(crate) fn command_of(agent: &str) -> Option<Result<Vec<String>, InvalidInput>> {
    let words = shlex::split(agent.strip_prefix("cmd:")?).filter(|words| !words.is_empty());
    Some(words.ok_or_else(|| {
        invalid!("{agent} is not a command. Write the program after cmd:, and close its quotes")
    }))
}

/// Where the program is, if a relative path begins in `folder`.
pub(crate) fn locate_program(program: &str, folder: &Path) -> Result<PathBuf, InvalidInput> {
    let folder = std::path::absolute(Path::new(".").join(folder)).unwrap_or_default();
    which::which_in(program, std::env::var_os("PATH"), folder)
        .map_err(|error| invalid!("the agent {program} cannot be started: {error}. Check its path"))
}

/// The rest is read too, so that the program is not held up.
async fn beginning(stream: Option<impl AsyncRead + Unpin>) -> String {
    let mut bytes = Vec::new();
    if let Some(mut stream) = stream {
        let _ = (&mut stream).take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes).await;
        let _ = tokio::io::copy(&mut stream, &mut tokio::io::sink()).await;
    }
    // Before anything shortens it, which could leave part of a key.
    viva_model::secrets::known().redacted(String::from_utf8_lossy(&bytes).trim()).into_owned()
}

/// No shell is involved, so an instruction is only ever data.
pub(crate) async fn play_command(
    (words, folder): (&[String], &Path),
    emulator: &Emulator<'_>,
    episode: &mut Episode,
    &Settings { max_steps, agent_seconds: seconds, .. }: &Settings,
) -> Result<(), ItemError> {
    if words.iter().any(|word| word.contains(viva_model::secrets::REDACTED)) {
        let cause = "the agent's command held a key, which is never stored. Have the program read it from its environment, and start a new run";
        return Err(ModelError::Misconfigured(cause.to_owned()).into());
    }
    let unstarted = |error: std::io::Error| {
        ModelError::Misconfigured(format!(
            "the agent {} cannot be started: {error}. Check its path",
            words[0]
        ))
    };
    let listener = HttpListener::bind(0, true).map_err(unstarted)?;
    let url = listener.url.clone();
    let mut server =
        McpServer::start(emulator.case, emulator.tools, Some(listener)).map_err(unstarted)?;
    let instruction = &emulator.case.instruction;
    let config = json!({"mcpServers": {"tools": {"type": "http", "url": url}}}).to_string();
    let filled = |word: &String| {
        word.replace("{mcp_url}", &url)
            .replace("{mcp_config}", &config)
            .replace("{instruction}", instruction)
    };
    let mut command = tokio::process::Command::new(
        locate_program(&words[0], folder).map_err(ModelError::misconfigured)?,
    );
    command
        .args(words[1..].iter().map(filled))
        .env("VIVA_MCP_URL", &url)
        .env("VIVA_INSTRUCTION", instruction);
    command.current_dir(Path::new(".").join(folder));
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let (mut child, group) = ProcessGroup::spawn(&mut command).map_err(unstarted)?;
    let (input, output, errors) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    let feeding = async move { input?.write_all(instruction.as_bytes()).await.ok() };

    // A child that it left behind would hold its output open.
    let ending = async {
        let status = child.wait().await;
        drop(group);
        status
    };
    let running = async { tokio::join!(feeding, beginning(output), beginning(errors), ending) };
    let serving = async {
        while let Some(call) = server.calls.recv().await
            && episode.steps.len() < max_steps
        {
            let emulated = emulator.answer(episode, "", &call.tool, call.arguments.clone()).await?;
            call.answer(&emulated);
        }
        Ok::<_, ItemError>(())
    };
    let failure = tokio::select! {
        (_, answer, errors, status) = running => match status {
            Ok(status) if status.success() && answer.is_empty() && episode.steps.is_empty() => {
                let cause = "The agent's program made no call and printed nothing.".to_owned();
                return episode.interrupt(Incomplete::Empty.name(), cause);
            }
            Ok(status) if status.success() => {
                episode.answer = Some(answer);
                return Ok(());
            }
            status => {
                let status = status.map_or_else(|error| error.to_string(), |status| status.to_string());
                format!("The agent's program ended with {status}: {}", viva_model::shortened(errors.lines().next_back().unwrap_or("no message"), 200))
            }
        },
        served = serving => return served.map(|()| episode.ending = Some(super::agent::OUT_OF_STEPS.to_owned())),
        () = tokio::time::sleep(Duration::from_secs_f64(seconds)) => format!("The agent's program was stopped after {seconds} s."),
    };
    episode.interrupt(super::CRASHED, failure)
}
