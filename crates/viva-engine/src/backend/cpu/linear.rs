//! Weights packed once, at load. They stay in the file's encoding, and are only rearranged: the
//! rows of a band of outputs are interleaved word by word, so that each lane of a vector unpacks
//! one output's weights.

use bytemuck::{cast_slice, cast_slice_mut};
use half::bf16;
use memmap2::MmapMut;
use rayon::prelude::*;

use crate::checkpoint::weights::Run;
use crate::checkpoint::{Encoding, Matrix, Projection};
use crate::error::{EngineError, Result};
use crate::settings::Precision;

/// About how many numbers each thread reads from disk at a time.
const LOAD_CHUNK: usize = 1 << 18;

pub(crate) struct Linear {
    words: MmapMut,
    bands: Vec<Band>,
    /// Minus infinity past the last output, so that padding adds nothing to a softmax.
    bias: Vec<f32>,
    width: usize,
    pub inputs: usize,
    pub outputs: usize,
}

/// The weights of `width` outputs.
struct Band {
    encoding: Encoding,
    /// Where its words lie.
    start: usize,
    end: usize,
}

impl Linear {
    pub fn load(source: &Projection, width: usize, precision: Precision) -> Result<Self> {
        let (outputs, inputs) = (source.weight.rows(), source.weight.columns);
        let bands = bands(&source.weight, width, precision);
        let bytes = 4 * bands.last().map_or(0, |band| band.end);
        let mut words = MmapMut::map_anon(bytes).map_err(|error| {
            EngineError::Setting(format!("no memory is left for the weights: {error}. Free some"))
        })?;
        // Only a hint: with large pages, loading takes fewer page faults.
        #[cfg(target_os = "linux")]
        let _ = words.advise(memmap2::Advice::HugePage);
        pack(&source.weight, width, &bands, cast_slice_mut(&mut words))?;
        let mut bias =
            source.bias.as_ref().map_or_else(|| Ok(vec![0.0; outputs]), Matrix::read_all)?;
        bias.resize(bands.len() * width, f32::NEG_INFINITY);
        Ok(Self { words, bands, bias, width, inputs, outputs })
    }

    pub fn band_count(&self) -> usize {
        self.bands.len()
    }

    pub fn is_all(&self, encoding: Encoding) -> bool {
        self.bands.iter().all(|band| band.encoding == encoding)
    }

    #[inline(always)]
    pub fn bias(&self, band: usize) -> &[f32] {
        &self.bias[band * self.width..][..self.width]
    }

    #[inline(always)]
    pub fn band(&self, band: usize) -> (Encoding, &[u32]) {
        let Band { encoding, start, end } = self.bands[band];
        (encoding, &cast_slice(&self.words)[start..end])
    }
}

/// The words that `count` of one output's weights take, in whole blocks.
#[inline(always)]
pub(super) fn words_for(encoding: Encoding, count: usize) -> usize {
    match encoding.block() {
        (1, bytes) => count * bytes / 4,
        (numbers, bytes) => count / numbers * bytes.div_ceil(4),
    }
}

/// The memory that a matrix takes once loaded, but for the padding of its last band.
pub(crate) fn weight_bytes(source: &Matrix, precision: Precision) -> u64 {
    let bytes = |run: &Run| {
        let row = 4 * words_for(held_as(run.encoding, source.columns, precision), source.columns);
        row as u64 * run.rows.len() as u64
    };
    source.runs.iter().map(bytes).sum()
}

fn held_as(stored: Encoding, inputs: usize, precision: Precision) -> Encoding {
    match precision {
        _ if inputs % 2 == 1 => Encoding::F32,
        Precision::Bf16 if !stored.is_quantised() => Encoding::Bf16,
        _ => stored,
    }
}

fn bands(source: &Matrix, width: usize, precision: Precision) -> Vec<Band> {
    let mut end = 0;
    let band = |first: usize| {
        let stored = source.encoding(first..first + width).unwrap_or(Encoding::F32);
        let encoding = held_as(stored, source.columns, precision);
        let start = end;
        end += words_for(encoding, source.columns) * width;
        Band { encoding, start, end }
    };
    (0..source.rows()).step_by(width).map(band).collect()
}

fn pack(source: &Matrix, width: usize, bands: &[Band], mut words: &mut [u32]) -> Result<()> {
    // A transposed tensor is read whole for any of its rows.
    let group =
        if source.transposed { bands.len() } else { LOAD_CHUNK.div_ceil(source.columns * width) };
    let mut places: Vec<_> =
        bands.iter().filter_map(|band| words.split_off_mut(..band.end - band.start)).collect();
    places.par_chunks_mut(group).enumerate().try_for_each(|(index, places)| {
        let first = index * group;
        let pieces = source.stored(first * width..(first + places.len()) * width)?;
        let rows = pieces.iter().flat_map(|(encoding, bytes)| {
            bytes.chunks(encoding.bytes(source.columns)).map(|row| (*encoding, row))
        });
        for (number, (stored, row)) in rows.enumerate() {
            let held = bands[first + number / width].encoding;
            let row = in_words(row, stored, held)?;
            let band = cast_slice_mut(places[number / width]);
            match held {
                // Processors widen f16s that lie side by side.
                Encoding::F16 => interleave::<2>(&row, band, width, number % width),
                _ => interleave::<4>(&row, band, width, number % width),
            }
        }
        Ok(())
    })
}

fn interleave<const BYTES: usize>(row: &[u8], band: &mut [u8], width: usize, lane: usize) {
    let strips = band.as_chunks_mut::<BYTES>().0.chunks_exact_mut(width);
    strips.zip(row.as_chunks().0).for_each(|(strip, unit)| strip[lane] = *unit);
}

/// A row in the encoding `held`, with each block padded to whole words.
fn in_words(row: &[u8], stored: Encoding, held: Encoding) -> Result<Vec<u8>> {
    let (_, block_bytes) = stored.block();
    // The padding goes beside the block's 16-bit scale.
    let padded = |at: usize| {
        let mut padded = Vec::with_capacity(row.len() / block_bytes * (block_bytes + 2));
        for block in row.chunks(block_bytes) {
            [&block[..at], &[0, 0], &block[at..]].iter().for_each(|part| padded.extend(*part));
        }
        padded
    };
    Ok(match held {
        Encoding::F32 if stored != held => cast_slice(&stored.decode(row)?).to_vec(),
        Encoding::Bf16 if stored != held => {
            let values = stored.decode(row)?.into_iter();
            values.flat_map(|value| bf16::from_f32(value).to_le_bytes()).collect()
        }
        Encoding::Q4_0 | Encoding::Q5_0 | Encoding::Q8_0 => padded(2),
        Encoding::Q6K => padded(block_bytes),
        _ => row.to_vec(),
    })
}
