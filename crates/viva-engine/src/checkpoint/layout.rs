//! Finds each part of the decoder among a checkpoint's tensors.

use std::sync::Arc;

use super::architecture::{Family, ModelArch};
use super::names::{Names, Qkv, names};
use super::weights::{Matrix, Run, Stored, Weights};
use crate::error::{EngineError, Result};

/// A decoder's weights, as linear maps `L` and normalisations `N`.
pub(crate) struct Parts<L, N> {
    pub tokens: L,
    pub positions: Option<L>,
    pub input_norm: Option<N>,
    pub layers: Vec<Layer<L, N>>,
    pub final_norm: N,
    /// `None` where the token table also serves as the output layer.
    pub output: Option<L>,
}

pub(crate) struct Layer<L, N> {
    pub attention_norm: N,
    /// All queries, then all keys, then all values.
    pub qkv: L,
    /// For each head's query, and for each head's key.
    pub head_norms: Option<(N, N)>,
    pub attention_out: L,
    pub feed_norm: N,
    pub gate: Option<L>,
    pub up: L,
    pub down: L,
}

/// A linear map that is still on disk.
pub(crate) struct Projection {
    pub weight: Matrix,
    pub bias: Option<Matrix>,
}

/// A normalisation's gain and bias: a projection with one column.
pub(crate) type NormSource = Projection;

impl<L, N> Parts<L, N> {
    pub fn linears(&self) -> impl Iterator<Item = &L> {
        let layers = self.layers.iter().flat_map(|layer| {
            [&layer.qkv, &layer.attention_out, &layer.up, &layer.down]
                .into_iter()
                .chain(&layer.gate)
        });
        layers.chain([&self.tokens]).chain(&self.positions).chain(&self.output)
    }

    pub fn try_map<M, O>(
        &self,
        linear: impl Fn(&L) -> Result<M>,
        norm: impl Fn(&N) -> Result<O>,
    ) -> Result<Parts<M, O>> {
        let layer = |layer: &Layer<L, N>| {
            Ok(Layer {
                attention_norm: norm(&layer.attention_norm)?,
                qkv: linear(&layer.qkv)?,
                head_norms: match &layer.head_norms {
                    Some((query, key)) => Some((norm(query)?, norm(key)?)),
                    None => None,
                },
                attention_out: linear(&layer.attention_out)?,
                feed_norm: norm(&layer.feed_norm)?,
                gate: layer.gate.as_ref().map(&linear).transpose()?,
                up: linear(&layer.up)?,
                down: linear(&layer.down)?,
            })
        };
        Ok(Parts {
            tokens: linear(&self.tokens)?,
            positions: self.positions.as_ref().map(&linear).transpose()?,
            input_norm: self.input_norm.as_ref().map(&norm).transpose()?,
            layers: self.layers.iter().map(layer).collect::<Result<_>>()?,
            final_norm: norm(&self.final_norm)?,
            output: self.output.as_ref().map(&linear).transpose()?,
        })
    }
}

pub(crate) fn find_parts(
    shape: &ModelArch,
    weights: &Weights,
) -> Result<Parts<Projection, NormSource>> {
    let finder = Finder { shape, weights, names: names(weights.format, shape.family) };
    let (tokens, output) = finder.token_tables()?;
    Ok(Parts {
        tokens,
        positions: (shape.family == Family::Gpt2)
            .then(|| finder.table(finder.names.positions, shape.context))
            .transpose()?,
        input_norm: (shape.family == Family::Bloom)
            .then(|| finder.norm(finder.names.input_norm, shape.hidden))
            .transpose()?,
        layers: (0..shape.layers.len()).map(|index| finder.layer(index)).collect::<Result<_>>()?,
        final_norm: finder.norm(finder.names.final_norm, shape.hidden)?,
        output,
    })
}

struct Finder<'a> {
    shape: &'a ModelArch,
    weights: &'a Weights,
    names: Names,
}

impl Finder<'_> {
    fn token_tables(&self) -> Result<(Projection, Option<Projection>)> {
        let stored = |name: &str| self.find(&format!("{name}.weight"));
        let output = self.names.outputs[usize::from(stored(self.names.outputs[0]).is_none())];
        let tokens = match stored(self.names.tokens) {
            None if self.shape.tied_output && stored(output).is_some() => output,
            _ => self.names.tokens,
        };
        let size =
            stored(tokens).and_then(|table| table.shape.first().copied()).unwrap_or(0).max(1);
        // A fine-tune can train the two tables apart and leave the configuration saying "tied".
        let tied = self.shape.tied_output
            && match (stored(tokens), stored(output)) {
                (Some(tokens), Some(output)) => tokens.sample()? == output.sample()?,
                _ => true,
            };
        Ok((self.table(tokens, size)?, (!tied).then(|| self.table(output, size)).transpose()?))
    }

    fn layer(&self, index: usize) -> Result<Layer<Projection, NormSource>> {
        let ModelArch { hidden, inner, heads, kv_heads, head_dim, family, .. } = *self.shape;
        let at = |name: &str| format!("{}.{index}.{name}", self.names.layers);
        let linear = |name: &str, outputs, inputs| self.linear(&at(name), outputs, inputs);
        let norm = |name: &str, width| self.norm(&at(name), width);
        let fused = |name: &str| linear(name, self.shape.qkv_width(), hidden);
        let qkv = match self.names.qkv {
            Qkv::ByRole(name) => fused(name)?,
            Qkv::ByHead(name) => self.sorted_by_role(fused(name)?),
            Qkv::Apart([queries, keys, values]) => self.joined(
                linear(queries, heads * head_dim, hidden)?,
                [
                    linear(keys, kv_heads * head_dim, hidden)?,
                    linear(values, kv_heads * head_dim, hidden)?,
                ],
            )?,
        };
        Ok(Layer {
            attention_norm: norm(self.names.norms[0], hidden)?,
            qkv,
            head_norms: match family {
                Family::Llama { normalises_heads: true } => Some((
                    norm(self.names.head_norms[0], head_dim)?,
                    norm(self.names.head_norms[1], head_dim)?,
                )),
                _ => None,
            },
            attention_out: linear(self.names.attention_out, hidden, heads * head_dim)?,
            feed_norm: norm(self.names.norms[1], hidden)?,
            gate: matches!(family, Family::Llama { .. })
                .then(|| linear(self.names.gate, inner, hidden))
                .transpose()?,
            up: linear(self.names.up, inner, hidden)?,
            down: linear(self.names.down, hidden, inner)?,
        })
    }

    fn joined(&self, mut first: Projection, others: [Projection; 2]) -> Result<Projection> {
        for other in others {
            first.weight.runs.extend(other.weight.runs);
            match (&mut first.bias, other.bias) {
                (Some(bias), Some(more)) => bias.runs.extend(more.runs),
                (None, None) => {}
                _ => {
                    return Err(EngineError::Unsupported(
                        "attention with a bias on only some projections".to_owned(),
                    ));
                }
            }
        }
        Ok(first)
    }

    /// Reorders a tensor that holds a query, a key and a value for each head in turn.
    fn sorted_by_role(&self, fused: Projection) -> Projection {
        let ModelArch { heads, head_dim, .. } = *self.shape;
        let sort = |matrix: Matrix| {
            let blocks = (0..3).flat_map(|role| (0..heads).map(move |head| 3 * head + role));
            let run = |block: usize| Run {
                rows: block * head_dim..(block + 1) * head_dim,
                ..matrix.runs[0].clone()
            };
            let runs = blocks.map(run);
            Matrix { runs: runs.collect(), ..matrix }
        };
        Projection { weight: sort(fused.weight), bias: fused.bias.map(sort) }
    }

    fn linear(&self, name: &str, outputs: usize, inputs: usize) -> Result<Projection> {
        if self.names.transposed {
            self.projection(name, &[inputs, outputs], true)
        } else {
            self.projection(name, &[outputs, inputs], false)
        }
    }

    fn table(&self, name: &str, rows: usize) -> Result<Projection> {
        self.projection(name, &[rows, self.shape.hidden], false)
    }

    fn norm(&self, name: &str, width: usize) -> Result<NormSource> {
        self.projection(name, &[width], false)
    }

    fn projection(&self, name: &str, shape: &[usize], transposed: bool) -> Result<Projection> {
        let weight = self.matrix(&format!("{name}.weight"), shape, transposed)?;
        let bias = format!("{name}.bias");
        let bias =
            self.find(&bias).map(|_| self.matrix(&bias, &[weight.rows()], false)).transpose()?;
        Ok(Projection { weight, bias })
    }

    fn matrix(&self, name: &str, shape: &[usize], transposed: bool) -> Result<Matrix> {
        let damaged = |cause: String| EngineError::damaged(&self.weights.path, cause);
        let tensor = self.find(name).ok_or_else(|| damaged(format!("the weights lack {name}")))?;
        let matrix = Matrix::whole(tensor, shape[usize::from(transposed)], transposed);
        // Packed integers have a shape of their own, and their type is the thing to report.
        if tensor.shape != shape && tensor.encoding.is_ok() {
            return Err(damaged(format!(
                "{name} has shape {:?}, and the configuration implies {shape:?}",
                tensor.shape
            )));
        }
        matrix
    }

    fn find(&self, name: &str) -> Option<&Arc<Stored>> {
        self.weights.get(&format!("{}.{name}", self.names.root)).or_else(|| self.weights.get(name))
    }
}
