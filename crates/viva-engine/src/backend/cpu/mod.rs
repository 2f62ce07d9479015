//! Viva's own kernels. They are written once, over `pulp`'s vectors, and the instruction set is
//! chosen when a model is loaded. Sums run in a fixed order, so results do not depend on the
//! number of threads.

mod attention;
mod linear;
mod memory;
mod norm;
mod output;
mod product;
mod row_attention;
mod rows;
mod vectors;

use std::ops::Range;

use pulp::{Simd, WithSimd};

use self::linear::Linear;
use self::memory::Memory;
use self::norm::Norm;
use self::rows::Rows;
use super::{Attention, Backend};
use crate::checkpoint::{Activation, Checkpoint, NormSource, Projection, Shape};
use crate::decoder::{Decode, Decoder};
use crate::error::Result;
use crate::pack::{Pack, Target};
use crate::rotary::Rotary;
use crate::settings::{Kernels, Precision, Settings};

/// Kernels that work on strips of `N` of `S`'s vectors.
#[derive(Clone, Copy)]
pub(crate) struct Cpu<S, const N: usize> {
    simd: S,
    precision: Precision,
}

pub(crate) fn load(checkpoint: &Checkpoint, settings: Settings) -> Result<Box<dyn Decode>> {
    let load = Load { checkpoint, precision: settings.precision };
    match settings.kernels {
        Kernels::Portable => load.with_simd(pulp::Scalar128b),
        _ => pulp::Arch::new().dispatch(load),
    }
}

/// How many numbers this processor's widest vectors hold.
pub(crate) fn native_lanes() -> usize {
    struct Lanes;

    impl WithSimd for Lanes {
        type Output = usize;

        fn with_simd<S: Simd>(self, _: S) -> usize {
            S::F32_LANES
        }
    }

    pulp::Arch::new().dispatch(Lanes)
}

struct Load<'a> {
    checkpoint: &'a Checkpoint,
    precision: Precision,
}

impl WithSimd for Load<'_> {
    type Output = Result<Box<dyn Decode>>;

    fn with_simd<S: Simd>(self, simd: S) -> Self::Output {
        let Self { checkpoint, precision } = self;
        // A tile's sums, with one strip of weights and one input, must fit in the registers.
        if const { S::F32_LANES == 1 } {
            Decoder::load(Cpu::<_, 2> { simd: pulp::Scalar128b, precision }, checkpoint)
        } else if const { S::REGISTER_COUNT >= 32 } {
            Decoder::load(Cpu::<S, 4> { simd, precision }, checkpoint)
        } else {
            Decoder::load(Cpu::<S, 2> { simd, precision }, checkpoint)
        }
    }
}

impl<S: Simd, const N: usize> Backend for Cpu<S, N> {
    type Rows = Rows;
    type Linear = Linear;
    type Norm = Norm;
    type Prepared = Option<Rotary>;
    type Memory = Memory;

    fn load_linear(&self, source: &Projection) -> Result<Linear> {
        Linear::load(source, Self::WIDTH, self.precision)
    }

    fn load_norm(&self, source: &NormSource, shape: &Shape) -> Result<Norm> {
        Norm::load(source, shape)
    }

    fn prepare(&self, pack: &Pack, shape: &Shape) -> Result<Option<Rotary>> {
        Ok(Rotary::new(shape.positions, pack.new_positions()))
    }

    fn look_up(&self, table: &Linear, ids: &[u32]) -> Result<Rows> {
        Ok(table.look_up(ids))
    }

    fn add(&self, mut rows: Rows, others: &Rows) -> Result<Rows> {
        rows.values.iter_mut().zip(&others.values).for_each(|(value, other)| *value += other);
        Ok(rows)
    }

    fn cut(&self, rows: &Rows, range: Range<usize>) -> Result<Rows> {
        Ok(rows.cut(range))
    }

    fn join(&self, parts: Vec<Rows>) -> Result<Rows> {
        let joined = parts.into_iter().reduce(|mut rows, more| {
            rows.values.extend(more.values);
            rows
        });
        Ok(joined.unwrap_or_else(|| Rows::zeros(0, 1)))
    }

    fn read(&self, rows: Rows) -> Result<Vec<f32>> {
        Ok(rows.values)
    }

    fn normalise(&self, rows: &Rows, norm: &Norm) -> Result<Rows> {
        Ok(norm.apply_to_rows(self.simd, rows))
    }

    fn project(&self, rows: &Rows, linear: &Linear) -> Result<Rows> {
        self.project_onto(Rows::zeros(rows.len(), linear.outputs), rows, linear)
    }

    fn project_onto(&self, mut residual: Rows, rows: &Rows, linear: &Linear) -> Result<Rows> {
        self.add_product(&mut residual, rows, None, linear, None);
        Ok(residual)
    }

    fn expand(
        &self,
        rows: &Rows,
        gate: Option<&Linear>,
        up: &Linear,
        activation: Activation,
    ) -> Result<Rows> {
        let mut inner = Rows::zeros(rows.len(), up.outputs);
        self.add_product(&mut inner, rows, gate, up, Some(activation));
        Ok(inner)
    }

    fn attend(
        &self,
        qkv: &Rows,
        attention: &Attention<'_, Self>,
        memory: &mut Memory,
    ) -> Result<Rows> {
        memory.extend(qkv, attention);
        // A strip costs the same however few of its lanes hold a query.
        Ok(if attention.pack.len() - attention.first_query < Self::WIDTH / 4 {
            self.attention_by_row(qkv, attention, memory)
        } else {
            self.attention(qkv, attention, memory)
        })
    }

    fn beginning(&self, memory: &Memory, rows: usize) -> Result<Memory> {
        Ok(memory.beginning(rows))
    }

    fn log_probabilities(
        &self,
        rows: &Rows,
        output: &Linear,
        targets: &[Target],
    ) -> Result<Vec<f32>> {
        Ok(self.log_softmax(rows, output, targets))
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use candle_core::Device;
    use pulp::{Scalar128b, Scalar512b};
    use viva_stats::Draws;

    use super::*;
    use crate::backend::candle::Candle;

    /// The strip shapes of AVX-512 and NEON run here in plain code, whatever the processor.
    #[test]
    fn every_strip_shape_agrees_with_candle() {
        let precision = Precision::F32;
        let mut draws = Draws::new(0, "kernels", "");
        let mut tokens =
            |count: usize| (0..count).map(|_| draws.below(6) as u32 * 50).collect::<Vec<_>>();
        let continuations: Vec<_> = (0..60).map(|index| tokens(1 + index % 9)).collect();
        let packs = [1, 7, 430]
            .map(|length| Pack::lay_out(&tokens(length), &continuations, 1000).remove(0));

        for name in ["llama3", "mistral", "qwen3", "neox", "bloom"] {
            let checkpoint = Checkpoint::open(
                &Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/models").join(name),
            )
            .unwrap();
            let oracle = Decoder::load(Candle::new(Device::Cpu, precision), &checkpoint).unwrap();
            for decoder in [
                load(&checkpoint, Settings::default()).unwrap(),
                Decoder::load(Cpu::<_, 4> { simd: Scalar512b, precision }, &checkpoint).unwrap(),
                Decoder::load(Cpu::<_, 4> { simd: Scalar128b, precision }, &checkpoint).unwrap(),
            ] {
                for pack in &packs {
                    let (ours, plain) = (
                        decoder.log_probabilities(pack).unwrap(),
                        oracle.log_probabilities(pack).unwrap(),
                    );
                    assert_eq!(ours.len(), plain.len());
                    for (ours, plain) in ours.iter().zip(plain) {
                        assert!((ours - plain).abs() < 5e-4, "{name}: {ours} against {plain}");
                    }
                }
            }
        }
    }
}
