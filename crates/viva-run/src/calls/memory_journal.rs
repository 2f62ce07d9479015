//! A worker's journal, which is kept in memory and goes back with its chunk.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use viva_store::{Digest, Entry, RecordRow, SavedReply};

use super::journal::{Journal, JournalOp, Recalled};

#[derive(Default)]
pub(crate) struct MemoryJournal {
    /// By turn and request.
    replies: HashMap<(u32, Digest), String>,
    pub entries: Vec<Entry>,
    pub records: Vec<RecordRow>,
}

impl MemoryJournal {
    /// Returns a way to take what it has gathered, too.
    pub fn open(earlier: Vec<SavedReply>) -> (impl FnOnce() -> Self, Journal) {
        let replies = earlier.into_iter().map(|had| ((had.turn, had.request), had.reply)).collect();
        let shared = Arc::new(Mutex::new(Self { replies, ..Self::default() }));
        let kept = shared.clone();
        let take =
            move || std::mem::take(&mut *kept.lock().unwrap_or_else(PoisonError::into_inner));
        let keep = move |op| shared.lock().unwrap_or_else(PoisonError::into_inner).carry_out(op);
        (take, Journal(Box::new(keep)))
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
            JournalOp::WithStore(_) | JournalOp::Close => {}
        }
    }
}
