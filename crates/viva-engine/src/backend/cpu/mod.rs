//! Viva's own kernels. They are written once, over `pulp`'s vectors, and the instruction set is
//! chosen when a model is loaded. Sums run in a fixed order, so results do not depend on the
//! number of threads.

mod activations;
mod attention;
mod bf16;
mod buffer;
mod f16;
mod gemm_tile;
mod kv_cache;
mod linear;
mod matmul;
mod norm;
mod output;
mod prefetch;
mod row_attention;
#[cfg(test)]
mod tests;
mod unpack;
mod vectors;
mod words;

use std::ops::Range;

use pulp::{Simd, WithSimd};

use self::activations::Activations;
use self::kv_cache::KvCache;
use self::linear::Linear;
pub(crate) use self::linear::weight_bytes;
use self::matmul::Finish;
use self::norm::Norm;
pub(crate) use self::vectors::Cpu;
use self::vectors::Pairs;
use super::{Attention, Backend};
use crate::checkpoint::{Activation, Checkpoint, ModelArch, NormSource, Projection};
use crate::decoder::{Decode, Decoder};
use crate::error::Result;
use crate::pack::{Pack, Target};
use crate::rotary::Rotary;
use crate::settings::{Kernels, Precision, Settings};

pub(crate) fn load(checkpoint: &Checkpoint, settings: Settings) -> Result<Box<dyn Decode>> {
    dispatch(settings.kernels, Load { checkpoint, settings })
}

fn dispatch<W: WithSimd>(kernels: Kernels, work: W) -> W::Output {
    let is_portable = kernels == Kernels::Portable;
    // Every real processor with AVX2 has F16C, but a virtual one may hide it.
    #[cfg(target_arch = "x86_64")]
    let is_portable = is_portable || !is_x86_feature_detected!("f16c");
    if is_portable {
        return work.with_simd(pulp::Scalar128b);
    }
    #[cfg(target_arch = "x86_64")]
    if let Some(simd) = pulp::x86::V3::try_new().filter(|_| kernels == Kernels::Avx2) {
        return work.with_simd(simd);
    }
    pulp::Arch::new().dispatch(work)
}

/// How many numbers these kernels' vectors hold.
pub(crate) fn lanes(kernels: Kernels) -> usize {
    struct Lanes;

    impl WithSimd for Lanes {
        type Output = usize;

        fn with_simd<S: Simd>(self, _: S) -> usize {
            S::F32_LANES
        }
    }

    dispatch(kernels, Lanes)
}

struct Load<'a> {
    checkpoint: &'a Checkpoint,
    settings: Settings,
}

impl WithSimd for Load<'_> {
    type Output = Result<Box<dyn Decode>>;

    fn with_simd<S: Simd>(self, simd: S) -> Self::Output {
        let Self { checkpoint, settings: Settings { precision, kernels, .. } } = self;
        let pairs = match kernels {
            _ if precision != Precision::Bf16 => None,
            Kernels::EmulatedBf16 => Some(Pairs::Emulated),
            _ => Pairs::where_faster::<S>(),
        };
        // A tile's sums, with one strip of weights and one input, must fit in the registers.
        if const { S::F32_LANES == 1 } {
            Decoder::load(Cpu::<_, 2> { simd: pulp::Scalar128b, precision, pairs }, checkpoint)
        } else if const { S::REGISTER_COUNT >= 32 } {
            Decoder::load(Cpu::<S, 4> { simd, precision, pairs }, checkpoint)
        } else {
            Decoder::load(Cpu::<S, 2> { simd, precision, pairs }, checkpoint)
        }
    }
}

impl<S: Simd, const N: usize> Backend for Cpu<S, N> {
    type Activations = Activations;
    type Linear = Linear;
    type Norm = Norm;
    type Prepared = Option<Rotary>;
    type KvCache = KvCache;

    fn load_linear(&self, source: &Projection) -> Result<Linear> {
        Linear::load(source, Self::WIDTH, self.precision)
    }

    fn load_norm(&self, source: &NormSource, shape: &ModelArch) -> Result<Norm> {
        Norm::load(source, shape)
    }

    fn prepare(&self, pack: &Pack, shape: &ModelArch) -> Result<Option<Rotary>> {
        Ok(Rotary::new(&shape.positions, pack.new_positions()))
    }

    fn look_up(&self, table: &Linear, ids: &[u32]) -> Result<Activations> {
        Ok(self.weights_of(table, ids))
    }

    fn add(&self, mut rows: Activations, others: &Activations) -> Result<Activations> {
        rows.values.iter_mut().zip(others.values.iter()).for_each(|(value, other)| *value += other);
        Ok(rows)
    }

    fn cut(&self, rows: &Activations, range: Range<usize>) -> Result<Activations> {
        Ok(rows.cut(range))
    }

    fn join(&self, parts: Vec<Activations>) -> Result<Activations> {
        Ok(Activations::join(parts))
    }

    fn read(&self, rows: Activations) -> Result<Vec<Vec<f32>>> {
        Ok(Vec::from_iter((0..rows.len()).map(|index| rows.row(index).to_vec())))
    }

    fn normalise(&self, rows: &Activations, norm: &Norm) -> Result<Activations> {
        Ok(norm.apply_to_rows(self.simd, rows))
    }

    fn project(&self, rows: &Activations, linear: &Linear) -> Result<Activations> {
        let mut out = Activations::dirty(rows.len(), linear.outputs);
        self.product(&mut out, rows, linear, Finish::Store);
        Ok(out)
    }

    fn project_onto(
        &self,
        mut residual: Activations,
        rows: &Activations,
        linear: &Linear,
    ) -> Result<Activations> {
        self.product(&mut residual, rows, linear, Finish::Add);
        Ok(residual)
    }

    fn expand(
        &self,
        rows: &Activations,
        gate: Option<&Linear>,
        up: &Linear,
        activation: Activation,
    ) -> Result<Activations> {
        let mut inner = Activations::dirty(rows.len(), up.outputs);
        let finish =
            gate.map_or(Finish::Activate(activation), |gate| Finish::Gate(gate, activation));
        self.product(&mut inner, rows, up, finish);
        Ok(inner)
    }

    fn attend(
        &self,
        qkv: &Activations,
        attention: &Attention<'_, Self>,
        kv_cache: &mut KvCache,
    ) -> Result<Activations> {
        kv_cache.extend(self.simd, qkv, attention);
        // A strip costs the same however few of its lanes hold a query.
        Ok(if attention.pack.is_one_step() {
            self.attention_by_row(qkv, attention, kv_cache)
        } else {
            self.attention(qkv, attention, kv_cache)
        })
    }

    fn beginning(&self, kv_cache: &KvCache, rows: usize) -> Result<KvCache> {
        Ok(kv_cache.beginning(rows))
    }

    fn log_probabilities(
        &self,
        rows: &Activations,
        output: &Linear,
        targets: &[Target],
    ) -> Result<Vec<f32>> {
        Ok(self.log_softmax(rows, output, targets))
    }
}
