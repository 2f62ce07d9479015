//! A band's words to f32 weights, a strip for each input, in the order of the inputs.

use pulp::Simd;

use super::Cpu;
use super::linear::words_for;
use super::vectors::{Strip, Words};
use crate::checkpoint::Encoding;

/// So many inputs' strips stay in the first-level cache. It is half of the largest block.
pub(super) const CHUNK: usize = 128;

/// A small whole number `n`, moved to this bit of the float [`OFFSET`], makes `OFFSET + n`.
const UNIT_BIT: u32 = 15;
const OFFSET: f32 = 256.0;

/// Turns a block's whole numbers into weights: `(OFFSET + n) * step + base`.
struct Scale<S: Simd, const N: usize> {
    step: Strip<S, N>,
    base: Strip<S, N>,
}

impl<S: Simd, const N: usize> Cpu<S, N> {
    /// Hands `emit` the `count` strips from input `first` on, which is a multiple of [`CHUNK`].
    #[inline(always)]
    pub(super) fn unpack(
        &self,
        encoding: Encoding,
        band: &[Words<S, N>],
        (first, count): (usize, usize),
        mut emit: impl FnMut(usize, Strip<S, N>),
    ) {
        let words = &band[words_for(encoding, first)..];
        let half = first / CHUNK % 2;
        match encoding {
            Encoding::F32 => {
                for (input, &word) in words[..count].iter().enumerate() {
                    emit(input, self.floats(word));
                }
            }
            Encoding::Bf16 => {
                for (pair, &word) in words[..count / 2].iter().enumerate() {
                    emit(2 * pair, self.floats(self.bits(word, 0, 16, 16)));
                    emit(2 * pair + 1, self.floats(self.bits(word, 16, 16, 16)));
                }
            }
            Encoding::F16 => {
                for (pair, words) in words[..count / 2].iter().enumerate() {
                    emit(2 * pair, self.widened(words, 0));
                    emit(2 * pair + 1, self.widened(words, 1));
                }
            }
            Encoding::Q8_0 => self.bytes(&words[..count / 32 * 9], emit),
            Encoding::Q4_0 => self.nibbles::<5, false>(&words[..count / 32 * 5], Some(8.0), emit),
            Encoding::Q4_1 => self.nibbles::<5, false>(&words[..count / 32 * 5], None, emit),
            Encoding::Q5_0 => self.nibbles::<6, true>(&words[..count / 32 * 6], Some(16.0), emit),
            Encoding::Q5_1 => self.nibbles::<6, true>(&words[..count / 32 * 6], None, emit),
            Encoding::Q4K => self.k_nibbles::<false>(&words[..36], half, emit),
            Encoding::Q5K => self.k_nibbles::<true>(&words[..44], half, emit),
            Encoding::Q6K => self.k_sixes(&words[..53], half, emit),
        }
    }

    /// Q8_0: a scale, then 32 signed bytes.
    #[inline(always)]
    fn bytes(&self, words: &[Words<S, N>], mut emit: impl FnMut(usize, Strip<S, N>)) {
        for (index, block) in words.as_chunks::<9>().0.iter().enumerate() {
            let scale = self.scale(self.half_floats(block[0], 0), 128.0, self.splat(0.0));
            for word in 0..8 {
                let unsigned = self.without_signs(block[1 + word]);
                for byte in 0..4 {
                    let number = self.bits(unsigned, 8 * byte, 8, UNIT_BIT);
                    emit(32 * index + 4 * word + byte as usize, self.weights(number, &scale));
                }
            }
        }
    }

    /// Q4_0 to Q5_1: a scale, with a minimum unless there is a `centre`; 32 fifth bits, if any;
    /// then 16 bytes, whose low halves come before all their high halves.
    #[inline(always)]
    fn nibbles<const WORDS: usize, const FIFTH: bool>(
        &self,
        words: &[Words<S, N>],
        centre: Option<f32>,
        mut emit: impl FnMut(usize, Strip<S, N>),
    ) {
        for (index, block) in words.as_chunks::<WORDS>().0.iter().enumerate() {
            let step = self.half_floats(block[0], 0);
            let scale = match centre {
                Some(centre) => self.scale(step, centre, self.splat(0.0)),
                None => self.scale(step, 0.0, self.half_floats(block[0], 16)),
            };
            for group in 0..8 {
                let word = self.down(block[WORDS - 4 + group % 4], group / 4 * 4);
                let fifths = self.down(block[1], 4 * group);
                for byte in 0..4 {
                    let mut number = self.bits(word, 8 * byte, 4, UNIT_BIT);
                    if FIFTH {
                        number = self.either(number, self.bits(fifths, byte, 1, UNIT_BIT + 4));
                    }
                    emit(32 * index + 4 * group + byte as usize, self.weights(number, &scale));
                }
            }
        }
    }

    /// Half a block of Q4_K or Q5_K: two scales; a 6-bit step and minimum for each of eight runs
    /// of 32; 32 bytes of fifth bits, if any; then 32 bytes for each two runs.
    #[inline(always)]
    fn k_nibbles<const FIFTH: bool>(
        &self,
        block: &[Words<S, N>],
        half: usize,
        mut emit: impl FnMut(usize, Strip<S, N>),
    ) {
        let (steps, minima) = (self.half_floats(block[0], 0), self.half_floats(block[0], 16));
        for run in 0..4 {
            let step = self.six_bits(block[1], block[3], half, run);
            let minimum = self.six_bits(block[2], self.down(block[3], 4), half, run);
            let minimum = self.times(minima, self.whole(minimum, 0.0));
            let step = self.times(steps, self.whole(step, 0.0));
            let scale = self.scale(step, 0.0, self.times(minimum, self.splat(-1.0)));
            let numbers = &block[block.len() - 32 + 16 * half + 8 * (run / 2)..][..8];
            for word in 0..8 {
                let lows = self.bytewise(numbers[word], run % 2 * 4, 0x0f, 0);
                let bytes = if FIFTH {
                    self.either(lows, self.bytewise(block[4 + word], 4 * half + run, 1, 4))
                } else {
                    lows
                };
                for byte in 0..4 {
                    let number = self.bits(bytes, 8 * byte, 8, UNIT_BIT);
                    emit(32 * run + 4 * word + byte as usize, self.weights(number, &scale));
                }
            }
        }
    }

    /// The first four runs have their six bits in `own`; the others have two there, and four in
    /// `more`.
    #[inline(always)]
    fn six_bits(
        &self,
        own: Words<S, N>,
        more: Words<S, N>,
        half: usize,
        run: usize,
    ) -> Words<S, N> {
        let (own, more) = (self.down(own, 8 * run), self.down(more, 8 * run));
        if half == 0 {
            return self.bits(own, 0, 6, UNIT_BIT);
        }
        self.either(self.bits(more, 0, 4, UNIT_BIT), self.bits(own, 6, 2, UNIT_BIT + 4))
    }

    /// Half a block of Q6_K: 128 bytes of low bits, 64 of high bits, a signed step for each run of
    /// 16, and a scale.
    #[inline(always)]
    fn k_sixes(
        &self,
        block: &[Words<S, N>],
        half: usize,
        mut emit: impl FnMut(usize, Strip<S, N>),
    ) {
        let steps = self.half_floats(block[52], 0);
        for run in 0..8 {
            let step = self.down(self.without_signs(block[48 + 2 * half + run / 4]), run % 4 * 8);
            let step = self.times(steps, self.whole(self.bits(step, 0, 8, UNIT_BIT), 128.0));
            let scale = self.scale(step, 32.0, self.splat(0.0));
            let lows = &block[16 * half + 4 * (run % 4)..][..4];
            let highs = &block[32 + 8 * half + 4 * (run % 2)..][..4];
            for word in 0..4 {
                let bytes = self.either(
                    self.bytewise(lows[word], run / 4 * 4, 0x0f, 0),
                    self.bytewise(highs[word], run / 2 * 2, 3, 4),
                );
                for byte in 0..4 {
                    let number = self.bits(bytes, 8 * byte, 8, UNIT_BIT);
                    emit(16 * run + 4 * word + byte as usize, self.weights(number, &scale));
                }
            }
        }
    }

    /// The scale that gives `(n - centre) * step + minimum`.
    #[inline(always)]
    fn scale(&self, step: Strip<S, N>, centre: f32, mut minimum: Strip<S, N>) -> Scale<S, N> {
        self.add_to(&mut minimum, self.times(step, self.splat(-OFFSET - centre)));
        Scale { step, base: minimum }
    }

    #[inline(always)]
    fn weights(&self, numbers: Words<S, N>, scale: &Scale<S, N>) -> Strip<S, N> {
        let mut weights = self.floats(self.either(numbers, self.splat_word(OFFSET.to_bits())));
        for (part, weight) in weights.iter_mut().enumerate() {
            *weight = self.simd.mul_add_e_f32s(*weight, scale.step[part], scale.base[part]);
        }
        weights
    }

    /// `n - centre`
    #[inline(always)]
    fn whole(&self, numbers: Words<S, N>, centre: f32) -> Strip<S, N> {
        self.weights(numbers, &self.scale(self.splat(1.0), centre, self.splat(0.0)))
    }
}
