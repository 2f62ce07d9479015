//! Attention for a strip of queries at a time, one query to a lane. A strip visits only the keys
//! that some of its queries can see, a chunk at a time, and keeps a running softmax.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use pulp::Simd;
use rayon::prelude::*;

use super::Cpu;
use super::memory::{Head, Memory, positioned};
use super::rows::{Aligned, Rows};
use super::vectors::{Strip, TILE, exp, vectorised};
use crate::backend::Attention;
use crate::checkpoint::Shape;

/// Keys whose scores stay in the first-level cache.
const CHUNK_KEYS: usize = 16 * TILE;

/// A key that at least one query of the strip can see.
#[derive(Clone, Copy)]
struct Visible {
    row: usize,
    /// One bit for each lane whose query cannot.
    hidden: u64,
}

/// One strip's working space; each entry is a strip.
struct Scratch {
    /// One for each dimension of a head.
    queries: Aligned,
    /// One for each key of a chunk.
    scores: Aligned,
    /// One for each dimension of a head: the values so far, not yet divided by their weights' sum.
    mixed: Aligned,
}

impl<S: Simd, const N: usize> Cpu<S, N> {
    pub(super) fn attention(
        &self,
        qkv: &Rows,
        attention: &Attention<'_, Self>,
        memory: &Memory,
    ) -> Rows {
        let Shape { heads, head_dim, .. } = *attention.shape;
        let slopes = attention.shape.alibi_slopes();
        let width = heads * head_dim;
        let mut out = Rows::zeros(attention.pack.len() - attention.first_query, width);
        // Later strips see more keys; starting with them keeps the threads level at the end.
        let strips = out.values.chunks_mut(Self::WIDTH * width).enumerate().rev();
        strips.par_bridge().for_each(|(index, out)| {
            let first = attention.first_query + index * Self::WIDTH;
            let rows = first..first + out.len() / width;
            let visible = visible_keys(attention, rows.clone());
            let mut scratch = Scratch {
                queries: Aligned::zeros(head_dim * Self::WIDTH),
                scores: Aligned::zeros(CHUNK_KEYS * Self::WIDTH),
                mixed: Aligned::zeros(head_dim.next_multiple_of(TILE) * Self::WIDTH),
            };
            let mut query = vec![0.0; head_dim];
            vectorised(
                self.simd,
                #[inline(always)]
                || {
                    for head in 0..heads {
                        for (lane, row) in rows.clone().enumerate() {
                            positioned(
                                qkv,
                                row,
                                head,
                                attention.head_norms.map(|norms| &norms.0),
                                attention,
                                &mut query,
                            );
                            for (strip, value) in
                                scratch.queries.chunks_exact_mut(Self::WIDTH).zip(&query)
                            {
                                strip[lane] = value * attention.scale;
                            }
                        }
                        let slope = slopes.as_ref().map(|slopes| slopes[head]);
                        let totals = self.mix(
                            attention,
                            memory.head_for(head, attention.shape),
                            slope,
                            &visible,
                            &mut scratch,
                        );
                        for (lane, (row, total)) in
                            out.chunks_mut(width).zip(cast_slice::<_, f32>(&totals)).enumerate()
                        {
                            let share = 1.0 / total;
                            let mixed = scratch.mixed.chunks_exact(Self::WIDTH);
                            for (value, strip) in
                                row[head * head_dim..][..head_dim].iter_mut().zip(mixed)
                            {
                                *value = strip[lane] * share;
                            }
                        }
                    }
                },
            );
        });
        out
    }

    /// Fills `scratch.mixed` for one head, and returns the sum of each query's weights.
    #[inline(always)]
    fn mix(
        &self,
        attention: &Attention<'_, Self>,
        memory: &Head,
        slope: Option<f32>,
        visible: &[Visible],
        scratch: &mut Scratch,
    ) -> Strip<S, N> {
        let pack = attention.pack;
        let queries = cast_slice::<f32, Strip<S, N>>(&scratch.queries);
        let scores = cast_slice_mut::<f32, Strip<S, N>>(&mut scratch.scores);
        let mixed = cast_slice_mut::<f32, Strip<S, N>>(&mut scratch.mixed);
        mixed.fill(self.splat(0.0));
        let (mut peaks, mut totals) = (self.splat(f32::MIN), self.splat(0.0));

        for chunk in visible.chunks(CHUNK_KEYS) {
            for (keys, scores) in chunk.chunks(TILE).zip(scores.as_chunks_mut::<TILE>().0) {
                let mut rows: [&[f32]; TILE] = [&[]; TILE];
                for (offset, row) in rows.iter_mut().enumerate() {
                    *row = memory.keys.row(keys[offset.min(keys.len() - 1)].row);
                }
                *scores = self.tile(rows, queries);
            }
            let scores = &mut scores[..chunk.len()];
            for (key, score) in chunk.iter().zip(scores.iter_mut()) {
                // A softmax ignores the query's own position, which is the same for all keys.
                if let Some(slope) = slope {
                    self.add_to(score, self.splat(slope * pack.positions[key.row] as f32));
                }
                let mut hidden = key.hidden;
                while hidden != 0 {
                    cast_slice_mut(score)[hidden.trailing_zeros() as usize] = f32::NEG_INFINITY;
                    hidden &= hidden - 1;
                }
            }
            let decay = self.weigh(scores, &mut peaks, &mut totals);
            for (index, mixed) in mixed.as_chunks_mut::<TILE>().0.iter_mut().enumerate() {
                let mut sums = [self.splat(0.0); TILE];
                for (key, &weights) in chunk.iter().zip(scores.iter()) {
                    let start = key.row * memory.values.width + index * TILE;
                    self.accumulate(
                        &mut sums,
                        memory.values.values[start..start + TILE].as_chunks().0[0],
                        weights,
                    );
                }
                for offset in 0..TILE {
                    for part in 0..N {
                        mixed[offset][part] = self.simd.mul_add_e_f32s(
                            mixed[offset][part],
                            decay[part],
                            sums[offset][part],
                        );
                    }
                }
            }
        }
        totals
    }

    /// Turns a chunk's scores into weights. Returns the factor by which earlier weights shrink.
    #[inline(always)]
    fn weigh(
        &self,
        scores: &mut [Strip<S, N>],
        peaks: &mut Strip<S, N>,
        totals: &mut Strip<S, N>,
    ) -> Strip<S, N> {
        let simd = self.simd;
        let mut decay = *peaks;
        for score in scores.iter() {
            for part in 0..N {
                peaks[part] = simd.max_f32s(peaks[part], score[part]);
            }
        }
        for part in 0..N {
            decay[part] = exp(simd, simd.sub_f32s(decay[part], peaks[part]));
            totals[part] = simd.mul_f32s(totals[part], decay[part]);
        }
        for score in scores {
            for part in 0..N {
                score[part] = exp(simd, simd.sub_f32s(score[part], peaks[part]));
            }
            self.add_to(totals, *score);
        }
        decay
    }
}

fn visible_keys<S: Simd, const N: usize>(
    attention: &Attention<'_, Cpu<S, N>>,
    queries: Range<usize>,
) -> Vec<Visible> {
    let Attention { pack, window, .. } = *attention;
    let describe = |row: usize| {
        let seen_by_all =
            window.is_none() && row <= queries.start && queries.end <= pack.ends[row] as usize;
        let lanes =
            queries.clone().enumerate().filter(|&(_, query)| !pack.sees(query, row, window));
        let hidden: u64 = if seen_by_all { 0 } else { lanes.map(|(lane, _)| 1 << lane).sum() };
        ((hidden.count_ones() as usize) < queries.len()).then_some(Visible { row, hidden })
    };
    (0..queries.end)
        .filter(|&row| pack.ends[row] as usize > queries.start)
        .filter_map(describe)
        .collect()
}
