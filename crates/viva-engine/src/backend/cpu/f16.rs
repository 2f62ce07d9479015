//! f16 to f32.

use bytemuck::{cast_slice, cast_slice_mut};
use pulp::Simd;

use super::Cpu;
use super::vectors::{Strip, Words};

impl<S: Simd, const N: usize> Cpu<S, N> {
    /// The first or the second half of the f16s in `words`.
    #[inline(always)]
    #[allow(unsafe_code)]
    pub(super) fn widened(&self, words: &Words<S, N>, half: usize) -> Strip<S, N> {
        let halves = &cast_slice::<_, u16>(words)[half * Self::WIDTH..][..Self::WIDTH];
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::x86_64::{_mm256_cvtph_ps, _mm512_cvtph_ps};

            use bytemuck::{cast, pod_read_unaligned};
            use pulp::x86::{V3, V4};

            use super::vectors::is;

            if is::<S, V3>() || is::<S, V4>() {
                let mut strip = self.splat(0.0);
                for (part, halves) in strip.iter_mut().zip(halves.chunks_exact(S::F32_LANES)) {
                    let bytes = cast_slice(halves);
                    *part = if is::<S, V4>() {
                        // SAFETY: a `V4` proves that the processor has AVX-512.
                        cast(unsafe { _mm512_cvtph_ps(pod_read_unaligned(bytes)) })
                    } else {
                        // SAFETY: `dispatch` chooses `V3` only where there is F16C too.
                        cast(unsafe { _mm256_cvtph_ps(pod_read_unaligned(bytes)) })
                    };
                }
                return strip;
            }
        }
        let mut wide = self.splat_word(0);
        for (word, &half) in cast_slice_mut::<_, u32>(&mut wide).iter_mut().zip(halves) {
            *word = half.into();
        }
        self.half_floats(wide, 0)
    }

    /// The f16 at bit `from` of each word. No step makes a subnormal f32, which would be slow.
    #[inline(always)]
    pub(super) fn half_floats(&self, words: Words<S, N>, from: u32) -> Strip<S, N> {
        const TWO_TO_MINUS_112: f32 = f32::from_bits(15 << 23);
        const TWO_TO_MINUS_14: f32 = f32::from_bits(113 << 23);
        let simd = self.simd;
        // With these bits set in its exponent, an infinite f16 is an infinite f32.
        let raised = self.either(self.bits(words, from, 15, 13), self.splat_word(224 << 23));
        let mut sizes = self.floats(raised);
        for size in &mut sizes {
            let normal = simd.mul_f32s(*size, simd.splat_f32s(TWO_TO_MINUS_112));
            let subnormal = simd.mul_add_e_f32s(
                normal,
                simd.splat_f32s(2.0),
                simd.splat_f32s(-TWO_TO_MINUS_14),
            );
            *size = simd.min_f32s(normal, subnormal);
        }
        self.floats(self.either(bytemuck::cast(sizes), self.bits(words, from + 15, 1, 31)))
    }
}

#[cfg(test)]
mod tests {
    use pulp::WithSimd;

    use super::*;
    use crate::backend::cpu::buffer::Buffer;
    use crate::backend::cpu::dispatch;
    use crate::settings::{Kernels, Precision};

    struct EveryHalfFloat;

    impl WithSimd for EveryHalfFloat {
        /// By each of the two ways.
        type Output = [Vec<f32>; 2];

        fn with_simd<S: Simd>(self, simd: S) -> Self::Output {
            let cpu = Cpu::<S, 1>::new(simd, Precision::F32);
            let (mut packed, mut apart) = (Buffer::dirty(1 << 15), Buffer::dirty(1 << 16));
            for bits in 0..=u16::MAX {
                cast_slice_mut(&mut packed)[usize::from(bits)] = bits;
                cast_slice_mut(&mut apart)[usize::from(bits)] = u32::from(bits) << 16;
            }
            let both = |words| [cpu.widened(words, 0), cpu.widened(words, 1)];
            let packed = Vec::from_iter(cast_slice(&packed).iter().flat_map(both));
            let apart = cast_slice(&apart).iter().map(|&words| cpu.half_floats(words, 16));
            [packed, apart.collect()].map(|strips| cast_slice(&strips).to_vec())
        }
    }

    #[test]
    fn every_half_float_is_widened_exactly() {
        let kernels = [Kernels::Native, Kernels::Avx2, Kernels::Portable];
        for widened in kernels.into_iter().flat_map(|kernels| dispatch(kernels, EveryHalfFloat)) {
            assert_eq!(widened.len(), 1 << 16);
            for (bits, ours) in (0..=u16::MAX).zip(widened) {
                let plain = half::f16::from_bits(bits).to_f32();
                assert!(ours == plain || ours.is_nan() && plain.is_nan(), "{bits:x}: {ours}");
            }
        }
    }
}
