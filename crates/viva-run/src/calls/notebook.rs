//! A worker's journal, which is kept in memory and goes back with its chunk.

use std::collections::HashMap;
use std::convert::Infallible;

use tokio::sync::mpsc;

use super::journal::{Digest, Entry, Errand, Journal, Recalled};
use crate::abroad::Recollection;
use crate::store::RecordRow;

pub(crate) struct Notebook {
    errands: mpsc::UnboundedReceiver<Errand>,
    /// By turn and request.
    replies: HashMap<(u32, Digest), String>,
    entries: Vec<Entry>,
    records: Vec<RecordRow>,
}

impl Notebook {
    pub fn new(earlier: Vec<Recollection>) -> (Self, Journal) {
        let (sender, errands) = mpsc::unbounded_channel();
        let replies = earlier.into_iter().map(|had| ((had.turn, had.request), had.reply)).collect();
        (Self { errands, replies, entries: Vec::new(), records: Vec::new() }, Journal(sender))
    }

    pub async fn serve(&mut self) -> Infallible {
        while let Some(errand) = self.errands.recv().await {
            self.carry_out(errand);
        }
        std::future::pending().await
    }

    pub fn close(mut self) -> (Vec<Entry>, Vec<RecordRow>) {
        while let Ok(errand) = self.errands.try_recv() {
            self.carry_out(errand);
        }
        (self.entries, self.records)
    }

    fn carry_out(&mut self, errand: Errand) {
        match errand {
            Errand::Recall { place, request, to, .. } => {
                let reply = self.replies.get(&(place.turn, request)).cloned();
                let _ = to.send(reply.map_or(Recalled::Nothing, Recalled::Own));
            }
            Errand::Keep(mut entry, done) => {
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
            Errand::Records(records) => self.records.extend(records),
            Errand::Flush(done) => done.send(()).unwrap_or_default(),
        }
    }
}
