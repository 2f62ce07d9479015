//! The one decoder, over any back end.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};

use rayon::prelude::*;

use crate::backend::{Attention, Backend};
use crate::checkpoint::{Checkpoint, ModelArch, Parts, Residual};
use crate::error::Result;
use crate::pack::{Pack, Target};

/// Names the keys and values that a decoder keeps for one text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Slot(u64);

impl Slot {
    /// One that no other text has.
    pub fn new() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

pub(crate) trait Decode: Send + Sync {
    /// The log-probability of each pack's targets, all in one pass. A pack's slot holds its past,
    /// and is left as it is.
    fn log_probabilities(&self, batch: &[(Option<Slot>, Pack)]) -> Result<Vec<Vec<f32>>>;
    /// Feeds each slot its pack, all in one pass, and gives the logits after each.
    fn step(&mut self, batch: &[(Slot, Pack)]) -> Result<Vec<Vec<f32>>>;
    /// Starts slot `to` with the first `rows` of slot `from`.
    fn branch(&mut self, from: Slot, rows: usize, to: Slot) -> Result<()>;
    fn forget(&mut self, slot: Slot);
}

pub(crate) struct Decoder<B: Backend> {
    backend: B,
    shape: ModelArch,
    parts: Parts<B::Linear, B::Norm>,
    /// One memory for each layer.
    slots: HashMap<Slot, Vec<B::KvCache>>,
}

/// One text in a pass.
struct Sequence<'a, B: Backend> {
    pack: &'a Pack,
    prepared: B::Prepared,
    /// Where its new rows begin in the batch.
    offset: usize,
    /// Empty if its keys and values are not to be kept.
    kv_caches: Vec<B::KvCache>,
    /// Where its past is copied from, if they are not.
    borrowed: &'a [B::KvCache],
}

impl<B: Backend> Decoder<B> {
    pub fn load(backend: B, checkpoint: &Checkpoint) -> Result<Box<dyn Decode>> {
        let shape = checkpoint.shape.clone();
        let parts = checkpoint.parts.try_map(
            |source| backend.load_linear(source),
            |source| backend.load_norm(source, &shape),
        )?;
        Ok(Box::new(Self { backend, shape, parts, slots: HashMap::new() }))
    }

    fn sequences<'a>(&self, packs: impl Iterator<Item = &'a Pack>) -> Result<Vec<Sequence<'a, B>>> {
        let mut end = 0;
        let sequence = |pack: &'a Pack| {
            end += pack.tokens.len();
            let prepared = self.backend.prepare(pack, &self.shape)?;
            let offset = end - pack.tokens.len();
            Ok(Sequence { pack, prepared, offset, kv_caches: Vec::new(), borrowed: &[] })
        };
        packs.map(sequence).collect()
    }

    /// The final state of each sequence's rows that are read.
    fn pass(&self, sequences: &mut [Sequence<'_, B>]) -> Result<B::Activations> {
        let mut rows = self.embed(sequences)?;
        for number in 0..self.parts.layers.len() {
            rows = self.apply(number, sequences, rows)?;
        }
        self.backend.normalise(&rows, &self.parts.final_norm)
    }

    fn embed(&self, sequences: &[Sequence<'_, B>]) -> Result<B::Activations> {
        let gathered = |field: fn(&Pack) -> &[u32]| {
            Vec::from_iter(sequences.iter().flat_map(|sequence| field(sequence.pack)).copied())
        };
        let mut rows = self.backend.look_up(&self.parts.tokens, &gathered(|pack| &pack.tokens))?;
        if let Some(table) = &self.parts.positions {
            let positions = self.backend.look_up(table, &gathered(Pack::new_positions))?;
            rows = self.backend.add(rows, &positions)?;
        }
        match &self.parts.input_norm {
            Some(norm) => self.backend.normalise(&rows, norm),
            None => Ok(rows),
        }
    }

    fn apply(
        &self,
        number: usize,
        sequences: &mut [Sequence<'_, B>],
        rows: B::Activations,
    ) -> Result<B::Activations> {
        let (backend, layer) = (&self.backend, &self.parts.layers[number]);
        let residual = |input, normalised| {
            if self.shape.residual == Residual::Normalised { normalised } else { input }
        };
        // Rows that are not read give the last layer nothing but keys and values.
        let is_last = number + 1 == self.parts.layers.len();

        let normalised = backend.normalise(&rows, &layer.attention_norm)?;
        let qkv = backend.project(&normalised, &layer.qkv)?;
        let attend =
            |Sequence { pack, prepared, offset, kv_caches, borrowed }: &mut Sequence<'_, B>| {
                let attention = Attention {
                    shape: &self.shape,
                    pack,
                    prepared: &*prepared,
                    head_norms: layer.head_norms.as_ref(),
                    window: self.shape.layers[number].window,
                    scale: self.shape.layers[number].scale,
                    offset: *offset,
                    first_query: if is_last { pack.first_read } else { pack.past },
                };
                let past =
                    borrowed.get(number).map(|kv_cache| backend.beginning(kv_cache, pack.past));
                let mut passing = past.transpose()?.unwrap_or_default();
                backend.attend(&qkv, &attention, kv_caches.get_mut(number).unwrap_or(&mut passing))
            };
        let attended =
            backend.join(sequences.par_iter_mut().map(attend).collect::<Result<_>>()?)?;
        drop(qkv);
        let mut rows = residual(rows, normalised);
        if is_last {
            let read = |Sequence { pack, offset, .. }: &Sequence<'_, B>| {
                backend.cut(&rows, offset + pack.first_read - pack.past..offset + pack.tokens.len())
            };
            rows = backend.join(sequences.iter().map(read).collect::<Result<_>>()?)?;
        }
        let early_input = (self.shape.residual == Residual::Parallel)
            .then(|| backend.normalise(&rows, &layer.feed_norm));
        let rows = backend.project_onto(rows, &attended, &layer.attention_out)?;

        let normalised =
            early_input.unwrap_or_else(|| backend.normalise(&rows, &layer.feed_norm))?;
        let inner =
            backend.expand(&normalised, layer.gate.as_ref(), &layer.up, self.shape.activation)?;
        backend.project_onto(residual(rows, normalised), &inner, &layer.down)
    }

    fn output(&self) -> &B::Linear {
        self.parts.output.as_ref().unwrap_or(&self.parts.tokens)
    }
}

impl<B: Backend> Decode for Decoder<B> {
    fn log_probabilities(&self, batch: &[(Option<Slot>, Pack)]) -> Result<Vec<Vec<f32>>> {
        let mut sequences = self.sequences(batch.iter().map(|(_, pack)| pack))?;
        let (mut targets, mut first) = (Vec::new(), 0);
        for (sequence, (slot, pack)) in sequences.iter_mut().zip(batch) {
            sequence.borrowed =
                slot.and_then(|slot| self.slots.get(&slot)).map_or(&[], Vec::as_slice);
            let moved = |target: &Target| Target { row: first + target.row, ..*target };
            targets.extend(pack.targets.iter().map(moved));
            first += pack.len() - pack.first_read;
        }
        let rows = self.pass(&mut sequences)?;
        let mut logprobs =
            self.backend.log_probabilities(&rows, self.output(), &targets)?.into_iter();
        Ok(batch
            .iter()
            .map(|(_, pack)| logprobs.by_ref().take(pack.targets.len()).collect())
            .collect())
    }

    fn step(&mut self, batch: &[(Slot, Pack)]) -> Result<Vec<Vec<f32>>> {
        let mut sequences = self.sequences(batch.iter().map(|(_, pack)| pack))?;
        for (sequence, (slot, _)) in sequences.iter_mut().zip(batch) {
            sequence.kv_caches = self.slots.remove(slot).unwrap_or_default();
            sequence.kv_caches.resize_with(self.parts.layers.len(), B::KvCache::default);
        }
        let rows = self.pass(&mut sequences)?;
        let kv_caches = sequences.into_iter().map(|sequence| sequence.kv_caches);
        self.slots.extend(batch.iter().map(|(slot, _)| *slot).zip(kv_caches));
        self.backend.read(self.backend.project(&rows, self.output())?)
    }

    fn branch(&mut self, from: Slot, rows: usize, to: Slot) -> Result<()> {
        let kv_caches = self.slots.get(&from).into_iter().flatten();
        let copies = kv_caches.map(|kv_cache| self.backend.beginning(kv_cache, rows));
        self.slots.insert(to, copies.collect::<Result<_>>()?);
        Ok(())
    }

    fn forget(&mut self, slot: Slot) {
        self.slots.remove(&slot);
    }
}
