//! One thread advances every reply in progress, all in each pass. A new prompt starts from the
//! longest beginning that it shares with any text whose keys and values are still held.

use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Mutex, PoisonError, Weak};

use rayon::prelude::*;
use tokio::sync::mpsc::UnboundedSender;
use viva_model::ModelError;

use super::sampler::Sampler;
use crate::checkpoint::ModelArch;
use crate::decoder::{Decode, Slot};
use crate::error::Result;
use crate::pack::Pack;
use crate::tokens::agreeing;

const MAX_STREAMS: usize = 32;
/// A prompt is fed in pieces of this many tokens, so that it does not stall other replies.
const PROMPT_PIECE: usize = 256;
/// No further reply starts while those in progress could need more for keys and values.
const ACTIVE_BYTES: usize = 4 << 30;
/// Finished texts are kept, for their next turns, within this. The latest is always kept.
const KEPT_BYTES: usize = 512 << 20;
const MAX_KEPT: usize = 2 * MAX_STREAMS;

pub(crate) struct Job {
    /// Not empty.
    pub prompt: Vec<u32>,
    pub max_tokens: usize,
    pub sampler: Sampler,
    /// Dropping its receiver cancels the job.
    pub events: UnboundedSender<Event>,
}

pub(crate) enum Event {
    /// So many of the prompt's tokens need not be computed again.
    Reused(usize),
    Token(u32),
    /// The model ended its reply.
    Ended,
    /// The limit on tokens did.
    CutShort,
    Failed(ModelError),
}

struct Text {
    slot: Slot,
    tokens: Vec<u32>,
    /// How many of the tokens have keys and values.
    fed: usize,
}

struct Stream {
    text: Text,
    prompt_len: usize,
    max_len: usize,
    sampler: Sampler,
    events: UnboundedSender<Event>,
    is_over: bool,
}

struct Scheduler {
    decoder: Weak<Mutex<Box<dyn Decode>>>,
    bytes_per_token: usize,
    waiting: VecDeque<Job>,
    streams: Vec<Stream>,
    /// Oldest first.
    kept: VecDeque<Text>,
}

/// Starts the thread, which ends when the sender or the decoder is dropped.
pub(crate) fn start(
    decoder: Weak<Mutex<Box<dyn Decode>>>,
    shape: &ModelArch,
) -> std::io::Result<Sender<Job>> {
    let (sender, jobs) = channel();
    let scheduler = Scheduler {
        decoder,
        bytes_per_token: shape.bytes_per_token(),
        waiting: VecDeque::new(),
        streams: Vec::new(),
        kept: VecDeque::new(),
    };
    std::thread::Builder::new().name("generation".to_owned()).spawn(|| scheduler.run(jobs))?;
    Ok(sender)
}

impl Scheduler {
    fn run(mut self, jobs: Receiver<Job>) {
        loop {
            if self.streams.is_empty() && self.waiting.is_empty() {
                let Ok(job) = jobs.recv() else { return };
                self.waiting.push_back(job);
            }
            self.waiting.extend(jobs.try_iter());
            let Some(decoder) = self.decoder.upgrade() else { return };
            let mut decoder = decoder.lock().unwrap_or_else(PoisonError::into_inner);
            let decoder = &mut **decoder;
            // From inside the pool, each kernel starts without waking a sleeping thread.
            if let Err(error) = rayon::scope(|_| self.advance(decoder)) {
                for stream in self.streams.drain(..) {
                    decoder.forget(stream.text.slot);
                    let failure = ModelError::Unavailable(error.to_string());
                    let _ = stream.events.send(Event::Failed(failure));
                }
            }
        }
    }

    fn advance(&mut self, decoder: &mut dyn Decode) -> Result<()> {
        self.admit(decoder)?;
        let piece = |Stream { text, .. }: &Stream| {
            let end = text.tokens.len().min(text.fed + PROMPT_PIECE);
            (text.slot, Pack::following(text.fed, &text.tokens[text.fed..end]))
        };
        let batch: Vec<_> = self.streams.iter().map(piece).collect();
        if !batch.is_empty() {
            let logits = decoder.step(&batch)?;
            let steps = self.streams.par_iter_mut().zip(&batch).zip(logits);
            steps.for_each(|((stream, (_, pack)), logits)| stream.fed(pack.len(), logits));
        }
        let is_over = |stream: &mut Stream| stream.is_over || stream.events.is_closed();
        self.kept.extend(self.streams.extract_if(.., is_over).map(|stream| stream.text));
        let bytes = |kept: &VecDeque<Text>| {
            kept.iter().map(|text| text.fed).sum::<usize>() * self.bytes_per_token
        };
        while self.kept.len() > MAX_KEPT || (self.kept.len() > 1 && bytes(&self.kept) > KEPT_BYTES)
        {
            self.kept.pop_front().into_iter().for_each(|oldest| decoder.forget(oldest.slot));
        }
        Ok(())
    }

    /// Prompts are fed one after another, so that each can start from those before it.
    fn admit(&mut self, decoder: &mut dyn Decode) -> Result<()> {
        self.waiting.retain(|job| !job.events.is_closed());
        let Some(next) = self.waiting.front() else { return Ok(()) };
        let max_len = next.prompt.len() + next.max_tokens;
        let tokens = max_len + self.streams.iter().map(|stream| stream.max_len).sum::<usize>();
        let has_room = self.streams.len() < MAX_STREAMS
            && tokens.saturating_mul(self.bytes_per_token) <= ACTIVE_BYTES
            && self.streams.iter().all(|stream| stream.text.fed >= stream.prompt_len);
        let Some(Job { prompt, sampler, events, .. }) =
            self.waiting.pop_front_if(|_| has_room || self.streams.is_empty())
        else {
            return Ok(());
        };

        // The prompt's last token is always fed, for its logits.
        let reusable = &prompt[..prompt.len() - 1];
        let texts = self.kept.iter().chain(self.streams.iter().map(|stream| &stream.text));
        let shared = |text: &Text| agreeing(text.tokens[..text.fed].iter(), reusable.iter());
        let slot = Slot::new();
        let (fed, source) = texts.map(|text| (shared(text), text.slot)).max().unwrap_or((0, slot));
        let _ = events.send(Event::Reused(fed));
        self.streams.push(Stream {
            prompt_len: prompt.len(),
            text: Text { slot, tokens: prompt, fed },
            max_len,
            sampler,
            events,
            is_over: false,
        });
        if fed > 0 {
            decoder.branch(source, fed, slot)?;
            // A text that lives on whole in the new one need not be kept twice.
            let is_absorbed = |text: &Text| text.slot == source && text.fed == fed;
            if let Some(index) = self.kept.iter().position(is_absorbed) {
                self.kept.remove(index);
                decoder.forget(source);
            }
        }
        Ok(())
    }
}

impl Stream {
    fn fed(&mut self, fed: usize, logits: Vec<f32>) {
        self.text.fed = fed;
        if fed < self.text.tokens.len() {
            return;
        }
        let last_event = match self.sampler.choose(logits) {
            Ok(Some(token)) => {
                self.text.tokens.push(token);
                let _ = self.events.send(Event::Token(token));
                if self.sampler.is_finished() {
                    Event::Ended
                } else if self.text.tokens.len() >= self.max_len {
                    Event::CutShort
                } else {
                    return;
                }
            }
            Ok(None) => Event::Ended,
            Err(error) => Event::Failed(error),
        };
        self.is_over = true;
        let _ = self.events.send(last_event);
    }
}
