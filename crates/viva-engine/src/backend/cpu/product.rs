//! Matrix products, with the bias, the activation and the residual sum folded in.

use bytemuck::{cast_slice, cast_slice_mut};
use pulp::Simd;
use rayon::prelude::*;

use super::Cpu;
use super::linear::Linear;
use super::rows::{Aligned, Rows};
use super::vectors::{Strip, TILE, activate, vectorised};
use crate::checkpoint::Activation;

/// A block of rows meets each panel in turn, while it stays in the second-level cache.
const BLOCK_ROWS: usize = 24 * TILE;
/// So many of a panel's strips stay in the first-level cache.
const MAX_DEPTH: usize = 320;
/// Outputs in one task: a multiple of every strip width.
const TASK_COLUMNS: usize = 64;

/// The size of the even blocks, in whole tiles, that `len` rows are cut into.
pub(super) fn block_rows(len: usize) -> usize {
    len.div_ceil(len.div_ceil(BLOCK_ROWS)).next_multiple_of(TILE)
}

impl<S: Simd, const N: usize> Cpu<S, N> {
    /// Room for [`Self::panel_product`] to widen 16-bit weights.
    pub(super) fn panel_scratch(&self) -> Aligned {
        Aligned::zeros(MAX_DEPTH * Self::WIDTH)
    }

    /// Sets `sums`, a whole number of tiles, to one panel's outputs for the rows from `first` on.
    #[inline(always)]
    pub(super) fn panel_product(
        &self,
        rows: &Rows,
        first: usize,
        linear: &Linear,
        panel: usize,
        sums: &mut [Strip<S, N>],
        scratch: &mut [f32],
    ) {
        sums.fill(cast_slice(linear.bias(panel))[0]);
        let last = rows.len() - 1;
        let depth = linear.inputs.div_ceil(linear.inputs.div_ceil(MAX_DEPTH));
        for start in (0..linear.inputs).step_by(depth) {
            let strips =
                cast_slice(linear.strips(panel, start..linear.inputs.min(start + depth), scratch));
            for (index, sums) in sums.as_chunks_mut::<TILE>().0.iter_mut().enumerate() {
                let mut inputs: [&[f32]; TILE] = [&[]; TILE];
                for (offset, input) in inputs.iter_mut().enumerate() {
                    *input = &rows.row(last.min(first + index * TILE + offset))[start..];
                }
                let tile = self.tile(inputs, strips);
                for offset in 0..TILE {
                    self.add_to(&mut sums[offset], tile[offset]);
                }
            }
        }
    }

    /// Adds `up(rows)` to `out`: activated if there is no gate, else times the activated gate.
    pub(super) fn add_product(
        &self,
        out: &mut Rows,
        rows: &Rows,
        gate: Option<&Linear>,
        up: &Linear,
        activation: Option<Activation>,
    ) {
        let block = block_rows(rows.len());
        let width = out.width;
        out.values.par_chunks_mut(block * width).enumerate().for_each(|(index, out)| {
            let count = out.len() / width;
            let mut tasks: Vec<Vec<&mut [f32]>> =
                (0..width.div_ceil(TASK_COLUMNS)).map(|_| Vec::with_capacity(count)).collect();
            for row in out.chunks_mut(width) {
                tasks
                    .iter_mut()
                    .zip(row.chunks_mut(TASK_COLUMNS))
                    .for_each(|(task, piece)| task.push(piece));
            }
            let padded = count.next_multiple_of(TILE);
            let buffers = || (Aligned::zeros(2 * padded * Self::WIDTH), self.panel_scratch());
            tasks.into_par_iter().enumerate().for_each_init(
                buffers,
                |(sums, scratch), (task, mut pieces)| {
                    vectorised(
                        self.simd,
                        #[inline(always)]
                        || {
                            let (sums, gates) =
                                cast_slice_mut::<f32, Strip<S, N>>(sums).split_at_mut(padded);
                            for column in (0..pieces[0].len()).step_by(Self::WIDTH) {
                                let panel = (task * TASK_COLUMNS + column) / Self::WIDTH;
                                self.panel_product(rows, index * block, up, panel, sums, scratch);
                                if let Some(gate) = gate {
                                    self.panel_product(
                                        rows,
                                        index * block,
                                        gate,
                                        panel,
                                        gates,
                                        scratch,
                                    );
                                }
                                if let Some(activation) = activation {
                                    self.activate_all(sums, gate.map(|_| &*gates), activation);
                                }
                                self.add_strips(&mut pieces, column, sums);
                            }
                        },
                    );
                },
            );
        });
    }

    #[inline(always)]
    fn activate_all(
        &self,
        sums: &mut [Strip<S, N>],
        gates: Option<&[Strip<S, N>]>,
        activation: Activation,
    ) {
        let simd = self.simd;
        match gates {
            Some(gates) => {
                for (sum, &gate) in sums.as_flattened_mut().iter_mut().zip(gates.as_flattened()) {
                    *sum = simd.mul_f32s(*sum, activate(simd, activation, gate));
                }
            }
            None => {
                for sum in sums.as_flattened_mut() {
                    *sum = activate(simd, activation, *sum);
                }
            }
        }
    }

    #[inline(always)]
    fn add_strips(&self, pieces: &mut [&mut [f32]], column: usize, sums: &[Strip<S, N>]) {
        for (piece, strip) in pieces.iter_mut().zip(sums) {
            if let Some(whole) = piece.get_mut(column..column + Self::WIDTH) {
                self.add_to(&mut cast_slice_mut(whole)[0], *strip);
            } else {
                piece[column..]
                    .iter_mut()
                    .zip(cast_slice::<_, f32>(strip))
                    .for_each(|(value, sum)| *value += sum);
            }
        }
    }
}
