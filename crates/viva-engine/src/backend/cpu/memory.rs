//! One layer's keys and values for one text.

use pulp::Simd;
use rayon::prelude::*;

use super::Cpu;
use super::norm::Norm;
use super::rows::Rows;
use super::vectors::TILE;
use crate::backend::Attention;
use crate::checkpoint::Shape;

#[derive(Default)]
pub(crate) struct Memory(Vec<Head>);

pub(super) struct Head {
    pub keys: Rows,
    /// Padded to whole tiles.
    pub values: Rows,
    /// One key, which is taken from them all. A softmax ignores what keys share. In Pythia that
    /// part is huge, and left in, it would drown the rest in rounding.
    shared: Vec<f32>,
}

impl Memory {
    /// The keys and values that a head of queries reads.
    #[inline(always)]
    pub(super) fn head_for(&self, query_head: usize, shape: &Shape) -> &Head {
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
        qkv: &Rows,
        attention: &Attention<'_, Cpu<S, N>>,
    ) {
        let Shape { heads, kv_heads, head_dim, .. } = *attention.shape;
        let (pack, norm) = (attention.pack, attention.head_norms.map(|norms| &norms.1));
        let padded = head_dim.next_multiple_of(TILE);
        for head in self.0.len()..kv_heads {
            let mut shared = vec![0.0; head_dim];
            positioned(qkv, pack.first_read, heads + head, norm, attention, &mut shared);
            self.0.push(Head {
                keys: Rows::zeros(0, head_dim),
                values: Rows::zeros(0, padded),
                shared,
            });
        }
        for (head, Head { keys, values, shared }) in (heads..).zip(&mut self.0) {
            keys.values.resize(pack.len() * head_dim, 0.0);
            values.values.resize(pack.len() * padded, 0.0);
            let new_keys = keys.values[pack.past * head_dim..].par_chunks_mut(head_dim);
            let new_values = values.values[pack.past * padded..].par_chunks_mut(padded);
            let entries = new_keys.zip(new_values).enumerate().with_min_len(128);
            entries.for_each(|(index, (key, value))| {
                positioned(qkv, pack.past + index, head, norm, attention, key);
                key.iter_mut().zip(shared.iter()).for_each(|(own, shared)| *own -= shared);
                let row = qkv.row(attention.offset + index);
                value[..head_dim].copy_from_slice(&row[(head + kv_heads) * head_dim..][..head_dim]);
            });
        }
    }
}

/// Copies one head's query or key for a row of the pack, normalised and rotated as the
/// architecture asks.
#[inline(always)]
pub(super) fn positioned<S: Simd, const N: usize>(
    qkv: &Rows,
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
