//! The person at the terminal, as a run meets them.

use std::io::{IsTerminal, stdin};

use async_trait::async_trait;
use tokio::sync::Mutex;
use viva_run::Approver;

use crate::terminal;

/// Is asked one question at a time.
#[derive(Default)]
pub struct TerminalApprover(Mutex<()>);

/// `None` at the end of standard input.
pub async fn typed_line() -> Option<String> {
    tokio::task::spawn_blocking(|| stdin().lines().next()?.ok()).await.ok()?
}

#[async_trait]
impl Approver for TerminalApprover {
    fn notify(&self, remark: &str) {
        terminal::note(remark);
    }

    async fn approves(&self, question: &str) -> Option<bool> {
        if !stdin().is_terminal() || !console::user_attended_stderr() {
            return None;
        }
        let _turn = self.0.lock().await;
        terminal::question(format!("{question} [y/N]"));
        Some(matches!(&*typed_line().await?.trim().to_lowercase(), "y" | "yes"))
    }
}
