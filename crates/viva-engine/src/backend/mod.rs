//! The operations that the decoder is made of: Viva's kernels on a CPU, candle's on a GPU.

mod candle;
mod cpu;

use std::ops::Range;

use candle_core::Device;

pub(crate) use self::cpu::{lanes, weight_bytes};
use crate::checkpoint::{Activation, Checkpoint, NormSource, Projection, Shape};
use crate::decoder::{Decode, Decoder};
use crate::error::{EngineError, Result};
use crate::pack::{Pack, Target};
use crate::settings::{Accelerator, Kernels, Precision, Settings};

pub(crate) trait Backend: Send + Sync + Sized + 'static {
    /// Activations, one row per token.
    type Rows: Send + Sync;
    type Linear: Send + Sync;
    type Norm: Send + Sync;
    /// What attention needs to know of a pack, worked out once for all layers.
    type Prepared: Send + Sync;
    /// One layer's keys and values for one text.
    type Memory: Default + Send + Sync;

    fn load_linear(&self, source: &Projection) -> Result<Self::Linear>;
    fn load_norm(&self, source: &NormSource, shape: &Shape) -> Result<Self::Norm>;
    fn prepare(&self, pack: &Pack, shape: &Shape) -> Result<Self::Prepared>;

    /// The table's rows with these numbers.
    fn look_up(&self, table: &Self::Linear, ids: &[u32]) -> Result<Self::Rows>;
    fn add(&self, rows: Self::Rows, others: &Self::Rows) -> Result<Self::Rows>;
    /// The rows in `range`.
    fn cut(&self, rows: &Self::Rows, range: Range<usize>) -> Result<Self::Rows>;
    /// One part after another; there is at least one.
    fn join(&self, parts: Vec<Self::Rows>) -> Result<Self::Rows>;
    /// Each row's numbers.
    fn read(&self, rows: Self::Rows) -> Result<Vec<Vec<f32>>>;
    fn normalise(&self, rows: &Self::Rows, norm: &Self::Norm) -> Result<Self::Rows>;
    fn project(&self, rows: &Self::Rows, linear: &Self::Linear) -> Result<Self::Rows>;
    /// `residual + linear(rows)`
    fn project_onto(
        &self,
        residual: Self::Rows,
        rows: &Self::Rows,
        linear: &Self::Linear,
    ) -> Result<Self::Rows>;
    /// `activation(gate(rows)) * up(rows)`, or `activation(up(rows))` without a gate.
    fn expand(
        &self,
        rows: &Self::Rows,
        gate: Option<&Self::Linear>,
        up: &Self::Linear,
        activation: Activation,
    ) -> Result<Self::Rows>;
    /// Adds the pack's keys and values to `memory`, which holds its past, and attends to them all.
    fn attend(
        &self,
        qkv: &Self::Rows,
        attention: &Attention<'_, Self>,
        memory: &mut Self::Memory,
    ) -> Result<Self::Rows>;
    /// A copy of what `memory` holds of the first `rows`.
    fn beginning(&self, memory: &Self::Memory, rows: usize) -> Result<Self::Memory>;
    /// Each target's entry in the log-softmax of `output(rows)`.
    fn log_probabilities(
        &self,
        rows: &Self::Rows,
        output: &Self::Linear,
        targets: &[Target],
    ) -> Result<Vec<f32>>;
}

/// One layer's attention over one pack.
pub(crate) struct Attention<'a, B: Backend> {
    pub shape: &'a Shape,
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

pub(crate) fn load(checkpoint: &Checkpoint, settings: Settings) -> Result<Box<dyn Decode>> {
    match device(settings)? {
        Some(device) => Decoder::load(candle::Candle::new(device, settings.precision), checkpoint),
        None => cpu::load(checkpoint, settings),
    }
}

/// The candle device that `settings` ask for; `None` for Viva's own kernels.
pub(crate) fn device(settings: Settings) -> Result<Option<Device>> {
    let (feature, built, open): (_, _, fn(usize) -> _) = match settings.accelerator {
        Accelerator::Cuda => ("cuda", cfg!(feature = "cuda"), Device::new_cuda),
        Accelerator::Metal => ("metal", cfg!(feature = "metal"), Device::new_metal),
        Accelerator::Cpu if settings.kernels != Kernels::Candle => return Ok(None),
        Accelerator::Cpu if settings.precision == Precision::F32 => return Ok(Some(Device::Cpu)),
        Accelerator::Cpu => {
            let message =
                "candle multiplies only f32 on a CPU. Use --precision f32, or unset VIVA_KERNELS";
            return Err(EngineError::Setting(message.to_owned()));
        }
    };
    if !built {
        return Err(EngineError::Setting(format!(
            "this build has no {feature} support. Build it with `--features {feature}`, or \
             use --accelerator cpu"
        )));
    }
    Ok(Some(open(0)?))
}
