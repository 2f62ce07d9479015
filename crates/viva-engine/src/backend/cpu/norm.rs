use pulp::Simd;
use rayon::prelude::*;

use super::activations::Activations;
use super::vectors::vectorised;
use crate::checkpoint::{Matrix, ModelArch, NormKind, NormSource};
use crate::error::Result;

const TASK_ROWS: usize = 32;

pub(crate) struct Norm {
    kind: NormKind,
    gain: Vec<f32>,
    bias: Vec<f32>,
    epsilon: f32,
}

impl Norm {
    pub fn load(source: &NormSource, shape: &ModelArch) -> Result<Self> {
        let gain = source.weight.read_all()?;
        let bias =
            source.bias.as_ref().map_or_else(|| Ok(vec![0.0; gain.len()]), Matrix::read_all)?;
        Ok(Self { kind: shape.norm, gain, bias, epsilon: shape.epsilon })
    }

    pub fn apply_to_rows<S: Simd>(&self, simd: S, rows: &Activations) -> Activations {
        let mut out = Activations::dirty(rows.len(), rows.width);
        let stride = out.stride;
        out.values.par_chunks_mut(TASK_ROWS * stride).enumerate().for_each(|(task, block)| {
            vectorised(
                simd,
                #[inline(always)]
                || {
                    for (index, row) in block.chunks_mut(stride).enumerate() {
                        let row = &mut row[..rows.width];
                        row.copy_from_slice(rows.row(task * TASK_ROWS + index));
                        self.apply(row);
                    }
                },
            );
        });
        out
    }

    #[inline(always)]
    pub fn apply(&self, row: &mut [f32]) {
        let centre = match self.kind {
            NormKind::RootMeanSquare => 0.0,
            NormKind::Layer => mean(row, |value| value),
        };
        let scale =
            1.0 / (mean(row, |value| (value - centre) * (value - centre)) + self.epsilon).sqrt();
        for ((value, gain), bias) in row.iter_mut().zip(&self.gain).zip(&self.bias) {
            *value = (*value - centre) * scale * gain + bias;
        }
    }
}

/// Sums in separate lanes, which the compiler may vectorise.
#[inline(always)]
fn mean(values: &[f32], term: impl Fn(f32) -> f32) -> f32 {
    let (chunks, rest) = values.as_chunks::<16>();
    let mut lanes = [0.0; 16];
    for chunk in chunks {
        for (lane, &value) in lanes.iter_mut().zip(chunk) {
            *lane += term(value);
        }
    }
    lanes.into_iter().chain(rest.iter().map(|&value| term(value))).sum::<f32>()
        / values.len() as f32
}
