//! The decoder's operations in candle, for any device that it supports.

use std::ops::Range;

use candle_core::{D, DType, Device, Module, Tensor};
use candle_nn::rotary_emb::{rope, rope_i};
use candle_nn::{Linear, ops};

use super::{Attention, Backend};
use crate::checkpoint::{Activation, Matrix, ModelArch, NormKind, NormSource, Projection};
use crate::error::Result;
use crate::pack::{Pack, Target};
use crate::rotary::Rotary;
use crate::settings::Precision;

/// Attention scores and logits exist for this many rows at a time.
const BLOCK_ROWS: usize = 128;

pub(crate) struct Candle {
    device: Device,
    dtype: DType,
}

pub(crate) struct Norm {
    gain: Tensor,
    /// Present exactly for layer normalisation.
    bias: Option<Tensor>,
    epsilon: f32,
}

/// Row numbers, positions and ends are held as f32, which every device can compare.
pub(crate) struct Prepared {
    rows: Tensor,
    positions: Tensor,
    ends: Tensor,
    /// Cosines and sines, and whether neighbours turn together.
    rotary: Option<(Tensor, Tensor, bool)>,
    slopes: Option<Tensor>,
}

impl Candle {
    pub fn new(device: Device, precision: Precision) -> Self {
        Self { device, dtype: if precision == Precision::Bf16 { DType::BF16 } else { DType::F32 } }
    }

    fn tensor(&self, values: Vec<f32>, shape: impl Into<candle_core::Shape>) -> Result<Tensor> {
        Ok(Tensor::from_vec(values, shape.into(), &Device::Cpu)?
            .to_dtype(self.dtype)?
            .to_device(&self.device)?)
    }

    fn vector(&self, source: &Matrix) -> Result<Tensor> {
        self.tensor(source.read_all()?, source.rows())
    }

    /// `count` heads from `first` on, as heads × rows × width, normalised and rotated if asked.
    fn heads(
        &self,
        qkv: &Tensor,
        first: usize,
        count: usize,
        norm: Option<&Norm>,
        rotary: Option<&(Tensor, Tensor, bool)>,
    ) -> Result<Tensor> {
        let mut heads = qkv.narrow(1, first, count)?.transpose(0, 1)?.contiguous()?;
        if let Some(norm) = norm {
            heads = self.normalise(&heads, norm)?;
        }
        let Some((cos, sin, neighbours)) = rotary else { return Ok(heads) };
        let (dims, width) = (2 * cos.dim(1)?, heads.dim(2)?);
        let turning = heads.narrow(2, 0, dims)?.unsqueeze(0)?.contiguous()?;
        let turn = if *neighbours { rope_i } else { rope };
        let turned = turn(&turning, cos, sin)?.squeeze(0)?;
        if dims == width {
            return Ok(turned);
        }
        Ok(Tensor::cat(&[turned, heads.narrow(2, dims, width - dims)?], 2)?.contiguous()?)
    }

    /// What is added to the scores of the `count` queries from `first` on: minus infinity for
    /// hidden keys, and ALiBi's penalty for distance.
    fn score_bias(
        &self,
        attention: &Attention<'_, Self>,
        first: usize,
        count: usize,
    ) -> Result<Tensor> {
        let Prepared { rows, positions, ends, slopes, .. } = attention.prepared;
        let of_queries = |values: &Tensor| values.narrow(0, first, count)?.unsqueeze(1);
        let of_keys = |values: &Tensor| values.narrow(0, 0, first + count)?.unsqueeze(0);
        let distance = of_queries(positions)?.broadcast_sub(&of_keys(positions)?)?;
        let hidden = Tensor::full(f32::NEG_INFINITY, distance.shape(), &self.device)?;
        let mut bias = of_queries(rows)?
            .broadcast_ge(&of_keys(rows)?)?
            .where_cond(&distance.zeros_like()?, &hidden)?;
        bias = of_queries(rows)?.broadcast_lt(&of_keys(ends)?)?.where_cond(&bias, &hidden)?;
        if let Some(window) = attention.window {
            bias = distance.lt(window as f32)?.where_cond(&bias, &hidden)?;
        }
        Ok(match slopes {
            Some(slopes) => bias.broadcast_sub(&slopes.broadcast_mul(&distance)?)?,
            None => bias,
        })
    }
}

impl Backend for Candle {
    type Activations = Tensor;
    type Linear = Linear;
    type Norm = Norm;
    type Prepared = Prepared;
    /// Keys and values, as heads × rows × width.
    type KvCache = Option<(Tensor, Tensor)>;

    fn load_linear(&self, source: &Projection) -> Result<Linear> {
        let weight =
            self.tensor(source.weight.read_all()?, (source.weight.rows(), source.weight.columns))?;
        Ok(Linear::new(weight, source.bias.as_ref().map(|bias| self.vector(bias)).transpose()?))
    }

    fn load_norm(&self, source: &NormSource, shape: &ModelArch) -> Result<Norm> {
        let gain = self.vector(&source.weight)?;
        let bias = match (shape.norm, &source.bias) {
            (NormKind::RootMeanSquare, _) => None,
            (NormKind::Layer, Some(bias)) => Some(self.vector(bias)?),
            (NormKind::Layer, None) => Some(gain.zeros_like()?),
        };
        Ok(Norm { gain, bias, epsilon: shape.epsilon })
    }

    fn prepare(&self, pack: &Pack, shape: &ModelArch) -> Result<Prepared> {
        let numbers = |values: &[u32]| {
            Tensor::from_iter(values.iter().map(|&value| value as f32), &self.device)
        };
        let tables = |rotary: Rotary| -> Result<_> {
            let size = (pack.tokens.len(), rotary.pairs);
            Ok((self.tensor(rotary.cos, size)?, self.tensor(rotary.sin, size)?, rotary.neighbours))
        };
        let slopes = shape
            .alibi_slopes()
            .map(|slopes| Tensor::from_vec(slopes, (shape.heads, 1, 1), &self.device));
        Ok(Prepared {
            rows: Tensor::arange(0.0, pack.len() as f32, &self.device)?,
            positions: numbers(&pack.positions)?,
            ends: numbers(&pack.ends)?,
            rotary: Rotary::new(&shape.positions, pack.new_positions()).map(tables).transpose()?,
            slopes: slopes.transpose()?,
        })
    }

    fn look_up(&self, table: &Linear, ids: &[u32]) -> Result<Tensor> {
        Ok(table.weight().index_select(&Tensor::new(ids, &self.device)?, 0)?)
    }

    fn add(&self, rows: Tensor, others: &Tensor) -> Result<Tensor> {
        Ok(rows.add(others)?)
    }

    fn cut(&self, rows: &Tensor, range: Range<usize>) -> Result<Tensor> {
        Ok(rows.narrow(0, range.start, range.len())?)
    }

    fn join(&self, parts: Vec<Tensor>) -> Result<Tensor> {
        Ok(Tensor::cat(&parts, 0)?)
    }

    fn read(&self, rows: Tensor) -> Result<Vec<Vec<f32>>> {
        Ok(rows.to_dtype(DType::F32)?.to_vec2()?)
    }

    fn normalise(&self, rows: &Tensor, norm: &Norm) -> Result<Tensor> {
        Ok(match &norm.bias {
            Some(bias) => ops::layer_norm(rows, &norm.gain, bias, norm.epsilon)?,
            None => ops::rms_norm(rows, &norm.gain, norm.epsilon)?,
        })
    }

    fn project(&self, rows: &Tensor, linear: &Linear) -> Result<Tensor> {
        Ok(linear.forward(rows)?)
    }

    fn project_onto(&self, residual: Tensor, rows: &Tensor, linear: &Linear) -> Result<Tensor> {
        self.add(residual, &linear.forward(rows)?)
    }

    fn expand(
        &self,
        rows: &Tensor,
        gate: Option<&Linear>,
        up: &Linear,
        activation: Activation,
    ) -> Result<Tensor> {
        let input = gate.unwrap_or(up).forward(rows)?;
        let activated = match activation {
            Activation::Silu => input.silu()?,
            Activation::Gelu => input.gelu_erf()?,
            Activation::GeluTanh => input.gelu()?,
            Activation::Relu => input.relu()?,
        };
        Ok(if gate.is_some() { activated.mul(&up.forward(rows)?)? } else { activated })
    }

    fn beginning(&self, kv_cache: &Self::KvCache, rows: usize) -> Result<Self::KvCache> {
        let Some((keys, values)) = kv_cache else { return Ok(None) };
        Ok(Some((keys.narrow(1, 0, rows)?.contiguous()?, values.narrow(1, 0, rows)?.contiguous()?)))
    }

    fn attend(
        &self,
        qkv: &Tensor,
        attention: &Attention<'_, Self>,
        kv_cache: &mut Self::KvCache,
    ) -> Result<Tensor> {
        let ModelArch { heads, kv_heads, head_dim, .. } = *attention.shape;
        let (past, len) = (attention.pack.past, attention.pack.len());
        let rotary = attention.prepared.rotary.as_ref();
        let qkv = qkv.narrow(0, attention.offset, len - past)?;
        let qkv = qkv.reshape((len - past, heads + 2 * kv_heads, head_dim))?;
        let queries =
            self.heads(&qkv, 0, heads, attention.head_norms.map(|norms| &norms.0), rotary)?;
        let mut keys =
            self.heads(&qkv, heads, kv_heads, attention.head_norms.map(|norms| &norms.1), rotary)?;
        let mut values = self.heads(&qkv, heads + kv_heads, kv_heads, None, None)?;
        if let Some((past_keys, past_values)) = kv_cache.take() {
            keys = Tensor::cat(&[past_keys, keys], 1)?;
            values = Tensor::cat(&[past_values, values], 1)?;
        }
        let (keys, values) = kv_cache.insert((keys, values));

        let mut blocks = Vec::new();
        for first in (attention.first_query..len).step_by(BLOCK_ROWS) {
            let count = BLOCK_ROWS.min(len - first);
            let (seen, grouped) = (first + count, heads / kv_heads * count);
            // Heads that share keys are stacked as rows, so the keys need not be repeated.
            let block =
                queries.narrow(1, first - past, count)?.reshape((kv_heads, grouped, head_dim))?;
            let scores =
                block.matmul(&keys.narrow(1, 0, seen)?.contiguous()?.t()?)?.to_dtype(DType::F32)?;
            let scores = (scores.reshape((heads, count, seen))? * f64::from(attention.scale))?;
            let weights = ops::softmax_last_dim(
                &scores.broadcast_add(&self.score_bias(attention, first, count)?)?,
            )?;
            let weights = weights.to_dtype(self.dtype)?.reshape((kv_heads, grouped, seen))?;
            let mixed = weights.matmul(&values.narrow(1, 0, seen)?.contiguous()?)?;
            blocks.push(
                mixed
                    .reshape((heads, count, head_dim))?
                    .transpose(0, 1)?
                    .reshape((count, heads * head_dim))?,
            );
        }
        Ok(Tensor::cat(&blocks, 0)?)
    }

    fn log_probabilities(
        &self,
        rows: &Tensor,
        output: &Linear,
        targets: &[Target],
    ) -> Result<Vec<f32>> {
        let mut logprobs = Vec::with_capacity(targets.len());
        for block in targets.chunks(BLOCK_ROWS) {
            let predictors =
                Tensor::from_iter(block.iter().map(|target| target.row as u32), &self.device)?;
            let tokens = Tensor::from_iter(block.iter().map(|target| target.token), &self.device)?;
            let logits =
                output.forward(&rows.index_select(&predictors, 0)?)?.to_dtype(DType::F32)?;
            let chosen = ops::log_softmax(&logits, D::Minus1)?.gather(&tokens.unsqueeze(1)?, 1)?;
            logprobs.extend(chosen.squeeze(1)?.to_vec1::<f32>()?);
        }
        Ok(logprobs)
    }
}
