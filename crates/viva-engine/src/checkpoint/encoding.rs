//! How a file writes its numbers: as floats, or in GGUF's quantised blocks.

use std::borrow::Cow;

use candle_core::quantized::GgmlDType;
use half::{bf16, f16};

use crate::error::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Encoding {
    F32,
    F16,
    Bf16,
    Q4_0,
    Q4_1,
    Q5_0,
    Q5_1,
    Q8_0,
    Q4K,
    Q5K,
    Q6K,
}

impl Encoding {
    /// The numbers in one block, and its bytes.
    #[inline(always)]
    pub const fn block(self) -> (usize, usize) {
        match self {
            Self::F32 => (1, 4),
            Self::F16 | Self::Bf16 => (1, 2),
            Self::Q4_0 => (32, 18),
            Self::Q4_1 => (32, 20),
            Self::Q5_0 => (32, 22),
            Self::Q5_1 => (32, 24),
            Self::Q8_0 => (32, 34),
            Self::Q4K => (256, 144),
            Self::Q5K => (256, 176),
            Self::Q6K => (256, 210),
        }
    }

    /// The bytes that `count` numbers take, in whole blocks.
    pub fn bytes(self, count: usize) -> usize {
        let (numbers, bytes) = self.block();
        count / numbers * bytes
    }

    pub fn is_quantised(self) -> bool {
        self.block().0 > 1
    }

    /// The numbers in some whole blocks. This is the plain version of the kernels' unpacking.
    pub fn decode(self, bytes: &[u8]) -> Result<Vec<f32>> {
        let pairs = bytes.as_chunks().0.iter();
        let quantised = match self {
            Self::F32 => return Ok(bytemuck::pod_collect_to_vec(bytes)),
            Self::F16 => return Ok(pairs.map(|&pair| f16::from_le_bytes(pair).to_f32()).collect()),
            Self::Bf16 => {
                return Ok(pairs.map(|&pair| bf16::from_le_bytes(pair).to_f32()).collect());
            }
            Self::Q4_0 => GgmlDType::Q4_0,
            Self::Q4_1 => GgmlDType::Q4_1,
            Self::Q5_0 => GgmlDType::Q5_0,
            Self::Q5_1 => GgmlDType::Q5_1,
            Self::Q8_0 => GgmlDType::Q8_0,
            Self::Q4K => GgmlDType::Q4K,
            Self::Q5K => GgmlDType::Q5K,
            Self::Q6K => GgmlDType::Q6K,
        };
        // candle reads the blocks in place, and wants them aligned.
        let words: Vec<u32> = bytemuck::pod_collect_to_vec(bytes);
        let aligned = Cow::Borrowed(&bytemuck::cast_slice(&words)[..bytes.len()]);
        let (numbers, block_bytes) = self.block();
        match quantised.from_data(aligned).dequantize(bytes.len() / block_bytes * numbers)? {
            candle_core::CpuStorage::F32(values) => Ok(values),
            _ => Err(candle_core::Error::msg("unpacked weights are not f32").into()),
        }
    }
}
