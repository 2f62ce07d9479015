//! Some rows times one band of weights. Each output is its bias plus one sum for each chunk of
//! inputs, however many rows there are, so a row's result does not depend on the others.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use pulp::Simd;

use super::Cpu;
use super::buffer::Buffer;
use super::linear::{Linear, words_for};
use super::rows::Rows;
use super::unpack::CHUNK;
use super::vectors::{Fused, Multiply, Strip, TILE, Words, prefetch, vectorised};

/// How far ahead of its use one row's product asks for a weight, in words.
const LEAD: usize = 1024;

/// The left side of products.
pub(super) struct Input<'a> {
    pub rows: &'a Rows,
    /// The same rounded to bf16, two to a word, if that is how they are multiplied.
    pub pairs: Option<Rows>,
}

impl<S: Simd, const N: usize> Cpu<S, N> {
    /// Room for [`Self::band_product`] to unpack weights.
    pub(super) fn band_scratch(&self) -> Buffer {
        Buffer::dirty(CHUNK * Self::WIDTH)
    }

    /// Sets `sums`, a whole number of tiles, to one band's outputs for the rows in `range`.
    #[inline(never)]
    pub(super) fn band_product(
        &self,
        input: &Input<'_>,
        range: Range<usize>,
        (linear, band): (&Linear, usize),
        sums: &mut [Strip<S, N>],
        scratch: &mut [f32],
    ) {
        let (encoding, words) = linear.band(band);
        vectorised(
            self.simd,
            #[inline(always)]
            || {
                sums.fill(cast_slice(linear.bias(band))[0]);
                if let Some(pairs) = &input.pairs {
                    return self.pair_product(pairs, range.clone(), cast_slice(words), sums);
                }
                let strips = cast_slice::<u32, Words<S, N>>(words);
                let scratch = &mut cast_slice_mut::<f32, Strip<S, N>>(scratch)[..CHUNK];
                let chunk_words = words_for(encoding, 2 * CHUNK) / 2 * Self::WIDTH;
                for first in (0..linear.inputs).step_by(CHUNK) {
                    let count = CHUNK.min(linear.inputs - first);
                    let here = words.as_ptr().wrapping_add(first / CHUNK * chunk_words);
                    if range.len() == 1 {
                        // With one row, nothing is gained by keeping the unpacked weights.
                        let row = &input.rows.row(range.start)[first..][..count];
                        let mut sum = [self.splat(0.0)];
                        self.unpack(
                            encoding,
                            strips,
                            (first, count),
                            #[inline(always)]
                            |index, strip| {
                                prefetch(here.wrapping_add(LEAD + index * (chunk_words / CHUNK)));
                                self.accumulate(Fused, &mut sum, [row[index]], strip);
                            },
                        );
                        self.add_to(&mut sums[0], sum[0]);
                    } else {
                        self.unpack(
                            encoding,
                            strips,
                            (first, count),
                            #[inline(always)]
                            |index, strip| scratch[index] = strip,
                        );
                        let next = (here.wrapping_add(chunk_words), chunk_words);
                        let place = (range.clone(), first);
                        self.sweep(Fused, input.rows, place, &scratch[..count], next, sums);
                    }
                }
            },
        );
    }

    /// Adds to `sums` the product of `strips` with the rows in `range`, from column `first` on.
    /// Meanwhile it has the `next` weights fetched, of which it is given the start and the number.
    #[inline(always)]
    pub(super) fn sweep(
        &self,
        multiply: impl Multiply<S>,
        rows: &Rows,
        (range, first): (Range<usize>, usize),
        strips: &[Strip<S, N>],
        (next, next_words): (*const u32, usize),
        sums: &mut [Strip<S, N>],
    ) {
        for (index, start) in range.clone().step_by(TILE).enumerate() {
            let row = |offset: usize| &rows.row((range.end - 1).min(start + offset))[first..];
            let fetched = index * strips.len() * Self::FETCHED_WORDS;
            let ahead = next.wrapping_add(if fetched < next_words { fetched } else { 0 });
            let sums = &mut sums[index * TILE..];
            match range.end - start {
                ..=2 => self.add_tile(sums, self.tile::<2>(multiply, row, strips, ahead)),
                3..=4 => self.add_tile(sums, self.tile::<4>(multiply, row, strips, ahead)),
                _ => self.add_tile(sums, self.tile::<TILE>(multiply, row, strips, ahead)),
            }
        }
    }

    #[inline(always)]
    fn add_tile<const ROWS: usize>(&self, sums: &mut [Strip<S, N>], tile: [Strip<S, N>; ROWS]) {
        for (sum, strip) in sums[..ROWS].iter_mut().zip(&tile) {
            self.add_to(sum, *strip);
        }
    }
}
