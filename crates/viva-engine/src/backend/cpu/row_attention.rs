//! Attention for one query at a time, as each step of generation has.

use pulp::Simd;
use rayon::prelude::*;

use super::Cpu;
use super::memory::{Memory, positioned};
use super::rows::Rows;
use super::vectors::{exp, vectorised};
use crate::backend::Attention;
use crate::checkpoint::Shape;

impl<S: Simd, const N: usize> Cpu<S, N> {
    pub(super) fn attention_by_row(
        &self,
        qkv: &Rows,
        attention: &Attention<'_, Self>,
        memory: &Memory,
    ) -> Rows {
        let Attention { shape, pack, window, first_query, .. } = *attention;
        let Shape { heads, head_dim, .. } = *shape;
        let (simd, slopes) = (self.simd, shape.alibi_slopes());
        let mut out = Rows::zeros(pack.len() - first_query, heads * head_dim);
        out.values.par_chunks_mut(head_dim).enumerate().for_each(|(index, out)| {
            let (row, head) = (first_query + index / heads, index % heads);
            let memory = memory.head_for(head, shape);
            let slope = slopes.as_ref().map_or(0.0, |slopes| slopes[head]);
            let mut query = vec![0.0; head_dim];
            let norm = attention.head_norms.map(|norms| &norms.0);
            positioned(qkv, row, head, norm, attention, &mut query);
            let mut weights = vec![f32::NEG_INFINITY; (row + 1).next_multiple_of(S::F32_LANES)];
            vectorised(
                simd,
                #[inline(always)]
                || {
                    let mut peak = f32::MIN;
                    for (key, score) in weights[..=row].iter_mut().enumerate() {
                        if pack.sees(row, key, window) {
                            let distance = (pack.positions[row] - pack.positions[key]) as f32;
                            *score = dot(simd, &query, memory.keys.row(key)) * attention.scale
                                - slope * distance;
                            peak = peak.max(*score);
                        }
                    }
                    let mut totals = simd.splat_f32s(0.0);
                    for weight in S::as_mut_simd_f32s(&mut weights).0 {
                        *weight = exp(simd, simd.sub_f32s(*weight, simd.splat_f32s(peak)));
                        totals = simd.add_f32s(totals, *weight);
                    }
                    let share = 1.0 / simd.reduce_sum_f32s(totals);
                    for (key, weight) in weights[..=row].iter().enumerate() {
                        for (sum, value) in out.iter_mut().zip(memory.values.row(key)) {
                            *sum += weight * share * value;
                        }
                    }
                },
            );
        });
        out
    }
}

#[inline(always)]
fn dot<S: Simd>(simd: S, left: &[f32], right: &[f32]) -> f32 {
    let ((left, left_rest), (right, right_rest)) = (S::as_simd_f32s(left), S::as_simd_f32s(right));
    let mut sums = simd.splat_f32s(0.0);
    for (&left, &right) in left.iter().zip(right) {
        sums = simd.mul_add_e_f32s(left, right, sums);
    }
    let mut sum = simd.reduce_sum_f32s(sums);
    for (left, right) in left_rest.iter().zip(right_rest) {
        sum += left * right;
    }
    sum
}
