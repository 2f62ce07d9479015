//! A worker's journal, which is kept in memory and goes back with its chunk.

use std::collections::HashMap;
use std::convert::Infallible;

use tokio::sync::mpsc;
use viva_store::{Digest, Entry, RecordRow, SavedReply};

use super::journal::{Journal, JournalOp, Recalled};

pub(crate) struct MemoryJournal {
    ops: mpsc::UnboundedReceiver<JournalOp>,
    /// By turn and request.
    replies: HashMap<(u32, Digest), String>,
    entries: Vec<Entry>,
    records: Vec<RecordRow>,
}

impl MemoryJournal {
    pub fn new(earlier: Vec<SavedReply>) -> (Self, Journal) {
        let (sender, ops) = mpsc::unbounded_channel();
        let replies = earlier.into_iter().map(|had| ((had.turn, had.request), had.reply)).collect();
        (Self { ops, replies, entries: Vec::new(), records: Vec::new() }, Journal(sender))
    }

    pub async fn serve(&mut self) -> Infallible {
        while let Some(op) = self.ops.recv().await {
            self.carry_out(op);
        }
        std::future::pending().await
    }

    pub fn close(mut self) -> (Vec<Entry>, Vec<RecordRow>) {
        while let Ok(op) = self.ops.try_recv() {
            self.carry_out(op);
        }
        (self.entries, self.records)
    }

    fn carry_out(&mut self, op: JournalOp) {
        match op {
            JournalOp::Recall { place, request, to, .. } => {
                let reply = self.replies.get(&(place.turn, request)).cloned();
                let _ = to.send(reply.map_or(Recalled::Nothing, Recalled::Own));
            }
            JournalOp::Keep(mut entry, done) => {
                if let Some(reply) = &entry.reply {
                    self.replies.insert((entry.place.turn, entry.request), reply.clone());
                }
                let number =
                    entry.replaces.take().map_or(self.entries.len(), |number| number as usize);
                match self.entries.get_mut(number) {
                    Some(sent) => *sent = *entry,
                    None => self.entries.push(*entry),
                }
                let _ = done.send(number as i64);
            }
            JournalOp::Records(records) => self.records.extend(records),
            JournalOp::Flush(done) => done.send(()).unwrap_or_default(),
        }
    }
}
