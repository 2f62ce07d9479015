//! Weights packed once, at load, in the order in which products read them.

use std::ops::Range;

use half::bf16;
use rayon::prelude::*;

use super::rows::{Aligned, Rows};
use crate::checkpoint::{Matrix, Projection};
use crate::error::Result;
use crate::settings::Precision;

/// About how many numbers each thread reads from disk at a time.
const LOAD_CHUNK: usize = 1 << 20;

/// A matrix in panels of `width` outputs. A panel has one strip for each input.
pub(crate) struct Linear {
    panels: Panels,
    /// Minus infinity past the last output, so that padding adds nothing to a softmax.
    bias: Vec<f32>,
    width: usize,
    pub inputs: usize,
    pub outputs: usize,
}

enum Panels {
    F32(Aligned),
    Bf16(Vec<bf16>),
}

impl Linear {
    pub fn load(source: &Projection, width: usize, precision: Precision) -> Result<Self> {
        let (outputs, inputs) = (source.weight.rows(), source.weight.columns);
        let padded = outputs.next_multiple_of(width);
        let panels = match precision {
            Precision::F32 => {
                let mut panels = Aligned::zeros(padded * inputs);
                pack(&source.weight, width, &mut panels, |value| value)?;
                Panels::F32(panels)
            }
            Precision::Bf16 => {
                let mut panels = vec![bf16::ZERO; padded * inputs];
                pack(&source.weight, width, &mut panels, bf16::from_f32)?;
                Panels::Bf16(panels)
            }
        };
        let mut bias =
            source.bias.as_ref().map_or_else(|| Ok(vec![0.0; outputs]), Matrix::read_all)?;
        bias.resize(padded, f32::NEG_INFINITY);
        Ok(Self { panels, bias, width, inputs, outputs })
    }

    pub fn panel_count(&self) -> usize {
        self.bias.len() / self.width
    }

    #[inline(always)]
    pub fn bias(&self, panel: usize) -> &[f32] {
        &self.bias[panel * self.width..][..self.width]
    }

    /// A panel's strips for some inputs, widened into `scratch` if they are kept in 16 bits.
    #[inline(always)]
    pub fn strips<'a>(
        &'a self,
        panel: usize,
        inputs: Range<usize>,
        scratch: &'a mut [f32],
    ) -> &'a [f32] {
        let first = panel * self.inputs;
        let span = (first + inputs.start) * self.width..(first + inputs.end) * self.width;
        match &self.panels {
            Panels::F32(panels) => &panels[span],
            Panels::Bf16(panels) => {
                let widened = &mut scratch[..span.len()];
                for (wide, narrow) in widened.iter_mut().zip(&panels[span]) {
                    *wide = f32::from_bits(u32::from(narrow.to_bits()) << 16);
                }
                widened
            }
        }
    }

    pub fn look_up(&self, ids: &[u32]) -> Rows {
        let mut rows = Rows::zeros(ids.len(), self.inputs);
        rows.values.par_chunks_mut(self.inputs).zip(ids).for_each(|(row, &id)| {
            let (panel, lane) = (id as usize / self.width, id as usize % self.width);
            for (input, value) in row.iter_mut().enumerate() {
                let index = (panel * self.inputs + input) * self.width + lane;
                *value = match &self.panels {
                    Panels::F32(panels) => panels[index],
                    Panels::Bf16(panels) => panels[index].to_f32(),
                };
            }
        });
        rows
    }
}

fn pack<T: Send>(
    source: &Matrix,
    width: usize,
    panels: &mut [T],
    narrow: impl Fn(f32) -> T + Sync,
) -> Result<()> {
    let (outputs, inputs) = (source.rows(), source.columns);
    // A transposed tensor is read whole for any of its rows.
    let chunk_rows = if source.transposed { outputs } else { LOAD_CHUNK.div_ceil(inputs) }
        .next_multiple_of(width);
    panels.par_chunks_mut(chunk_rows * inputs).enumerate().try_for_each(|(chunk, panels)| {
        let values = source.read(chunk * chunk_rows..outputs.min((chunk + 1) * chunk_rows))?;
        for (panel, rows) in panels.chunks_mut(width * inputs).zip(values.chunks(width * inputs)) {
            for (lane, row) in rows.chunks(inputs).enumerate() {
                for (strip, &value) in panel.chunks_exact_mut(width).zip(row) {
                    strip[lane] = narrow(value);
                }
            }
        }
        Ok(())
    })
}
