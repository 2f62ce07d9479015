//! The operations that the decoder is made of: Viva's kernels on a CPU, candle's on a GPU.

mod candle;
mod cpu;
mod load;

use std::ops::Range;

use crate::checkpoint::{Activation, ModelArch, NormSource, Projection};
use crate::error::Result;
use crate::pack::{Pack, Target};

pub(crate) use self::cpu::{lanes, weight_bytes};
pub(crate) use self::load::{device, load};

pub(crate) trait Backend: Send + Sync + Sized + 'static {
    /// Activations, one row per token.
    type Activations: Send + Sync;
    type Linear: Send + Sync;
    type Norm: Send + Sync;
    /// What attention needs to know of a pack, worked out once for all layers.
    type Prepared: Send + Sync;
    /// One layer's keys and values for one text.
    type KvCache: Default + Send + Sync;

    fn load_linear(&self, source: &Projection) -> Result<Self::Linear>;
    fn load_norm(&self, source: &NormSource, shape: &ModelArch) -> Result<Self::Norm>;
    fn prepare(&self, pack: &Pack, shape: &ModelArch) -> Result<Self::Prepared>;

    /// The table's rows with these numbers.
    fn look_up(&self, table: &Self::Linear, ids: &[u32]) -> Result<Self::Activations>;
    fn add(&self, rows: Self::Activations, others: &Self::Activations)
    -> Result<Self::Activations>;
    /// The rows in `range`.
    fn cut(&self, rows: &Self::Activations, range: Range<usize>) -> Result<Self::Activations>;
    /// One part after another; there is at least one.
    fn join(&self, parts: Vec<Self::Activations>) -> Result<Self::Activations>;
    /// Each row's numbers.
    fn read(&self, rows: Self::Activations) -> Result<Vec<Vec<f32>>>;
    fn normalise(&self, rows: &Self::Activations, norm: &Self::Norm) -> Result<Self::Activations>;
    fn project(&self, rows: &Self::Activations, linear: &Self::Linear)
    -> Result<Self::Activations>;
    /// `residual + linear(rows)`
    fn project_onto(
        &self,
        residual: Self::Activations,
        rows: &Self::Activations,
        linear: &Self::Linear,
    ) -> Result<Self::Activations>;
    /// `activation(gate(rows)) * up(rows)`, or `activation(up(rows))` without a gate.
    fn expand(
        &self,
        rows: &Self::Activations,
        gate: Option<&Self::Linear>,
        up: &Self::Linear,
        activation: Activation,
    ) -> Result<Self::Activations>;
    /// Adds the pack's keys and values to `kv_cache`, which holds its past, and attends to them all.
    fn attend(
        &self,
        qkv: &Self::Activations,
        attention: &Attention<'_, Self>,
        kv_cache: &mut Self::KvCache,
    ) -> Result<Self::Activations>;
    /// A copy of what `kv_cache` holds of the first `rows`.
    fn beginning(&self, kv_cache: &Self::KvCache, rows: usize) -> Result<Self::KvCache>;
    /// Each target's entry in the log-softmax of `output(rows)`.
    fn log_probabilities(
        &self,
        rows: &Self::Activations,
        output: &Self::Linear,
        targets: &[Target],
    ) -> Result<Vec<f32>>;
}

/// One layer's attention over one pack.
pub(crate) struct Attention<'a, B: Backend> {
    pub shape: &'a ModelArch,
    pub pack: &'a Pack,
    pub prepared: &'a B::Prepared,
    pub head_norms: Option<&'a (B::Norm, B::Norm)>,
    pub window: Option<usize>,
    pub scale: f32,
    /// Where the pack's new rows begin among those of its batch.
    pub offset: usize,
    /// The result holds this row and those after it.
    pub first_query: usize,
}
