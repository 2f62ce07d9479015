//! One layer's keys and values for one text.

use pulp::Simd;
use rayon::prelude::*;

use super::Cpu;
use super::activations::{Activations, MAX_LANES};
use super::norm::Norm;
use super::vectors::vectorised;
use crate::backend::Attention;
use crate::checkpoint::ModelArch;
use crate::pack::MIN_BEGINNING;

const TASK_ROWS: usize = 128;

#[derive(Default)]
pub(crate) struct KvCache(Vec<Head>);

/// Its rows are padded with zeros to whole vectors.
pub(super) struct Head {
    pub keys: Activations,
    pub values: Activations,
    /// One key, which is taken from them all. A softmax ignores what keys share. In Pythia that
    /// part is huge, and left in, it would drown the rest in rounding.
    shared: Vec<f32>,
}

impl KvCache {
    /// The keys and values that a head of queries reads.
    #[inline(always)]
    pub(super) fn head_for(&self, query_head: usize, shape: &ModelArch) -> &Head {
        &self.0[query_head / (shape.heads / shape.kv_heads)]
    }

    pub(super) fn beginning(&self, rows: usize) -> Self {
        let cut = |head: &Head| Head {
            keys: head.keys.cut(0..rows),
            values: head.values.cut(0..rows),
            shared: head.shared.clone(),
        };
        Self(self.0.iter().map(cut).collect())
    }

    pub(super) fn extend<S: Simd, const N: usize>(
        &mut self,
        simd: S,
        qkv: &Activations,
        attention: &Attention<'_, Cpu<S, N>>,
    ) {
        let ModelArch { heads, kv_heads, head_dim, .. } = *attention.shape;
        let (pack, norm) = (attention.pack, attention.head_norms.map(|norms| &norms.1));
        let stride = head_dim.next_multiple_of(MAX_LANES);
        for head in self.0.len()..kv_heads {
            // The same row whether or not the text's beginning is fed apart.
            let row = pack.first_read.min(MIN_BEGINNING - 1);
            let mut shared = vec![0.0; head_dim];
            positioned(qkv, row, heads + head, norm, attention, &mut shared);
            let empty = || Activations::with_stride(0, head_dim, stride);
            self.0.push(Head { keys: empty(), values: empty(), shared });
        }
        let per_task = TASK_ROWS.div_ceil(pack.tokens.len());
        self.0.par_iter_mut().enumerate().with_min_len(per_task).for_each(|(index, own)| {
            let (head, Head { keys, values, shared }) = (heads + index, own);
            keys.values.grow(pack.len() * stride);
            values.values.grow(pack.len() * stride);
            let new_keys = keys.values[pack.past * stride..].par_chunks_mut(stride);
            let new_values = values.values[pack.past * stride..].par_chunks_mut(stride);
            let entries = new_keys.zip(new_values).enumerate().with_min_len(TASK_ROWS);
            entries.for_each(|(index, (key, value))| {
                vectorised(
                    simd,
                    #[inline(always)]
                    || {
                        positioned(
                            qkv,
                            pack.past + index,
                            head,
                            norm,
                            attention,
                            &mut key[..head_dim],
                        );
                        key.iter_mut().zip(shared.iter()).for_each(|(own, shared)| *own -= shared);
                        let row =
                            &qkv.row(attention.offset + index)[(head + kv_heads) * head_dim..];
                        value[..head_dim].copy_from_slice(&row[..head_dim]);
                        key[head_dim..].fill(0.0);
                        value[head_dim..].fill(0.0);
                    },
                );
            });
        });
    }
}

/// Copies one head's query or key for a row of the pack, normalised and rotated as the
/// architecture asks.
#[inline(always)]
pub(super) fn positioned<S: Simd, const N: usize>(
    qkv: &Activations,
    row: usize,
    head: usize,
    norm: Option<&Norm>,
    attention: &Attention<'_, Cpu<S, N>>,
    out: &mut [f32],
) {
    let new_row = row - attention.pack.past;
    out.copy_from_slice(&qkv.row(attention.offset + new_row)[head * out.len()..][..out.len()]);
    if let Some(norm) = norm {
        norm.apply(out);
    }
    if let Some(rotary) = attention.prepared {
        rotary.rotate(new_row, out);
    }
}
