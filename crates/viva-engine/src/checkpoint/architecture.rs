//! Everything in which the supported architectures differ.

#[derive(Clone, Debug)]
pub(crate) struct ModelArch {
    pub family: Family,
    pub hidden: usize,
    pub inner: usize,
    pub heads: usize,
    pub kv_heads: usize,
    pub head_dim: usize,
    /// The most positions that the model can take.
    pub context: usize,
    pub norm: NormKind,
    pub epsilon: f32,
    pub activation: Activation,
    pub positions: Positions,
    pub residual: Residual,
    pub tied_output: bool,
    /// What begins a document, for a prompt that leaves no context.
    pub start_token: Option<u32>,
    pub end_tokens: Vec<u32>,
    pub is_qwen: bool,
    pub layers: Vec<LayerArch>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct LayerArch {
    /// How many positions back attention reaches, the current one included.
    pub window: Option<usize>,
    /// Multiplies the products of queries and keys.
    pub scale: f32,
}

/// Architectures that name and arrange their tensors alike.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Family {
    Llama { normalises_heads: bool },
    NeoX,
    Gpt2,
    Bloom,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum NormKind {
    RootMeanSquare,
    Layer,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Activation {
    Silu,
    Gelu,
    GeluTanh,
    Relu,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Positions {
    /// The first `dims` of each head are rotated.
    Rotary {
        dims: usize,
        theta: f32,
        scaling: RopeScaling,
        /// Each dimension turns with its neighbour, not with its like in the other half.
        neighbours: bool,
    },
    Learned,
    Alibi,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum RopeScaling {
    None,
    /// One for each frequency.
    Divisors(Vec<f32>),
    Linear {
        factor: f32,
    },
    Llama3 {
        factor: f32,
        low: f32,
        high: f32,
        original_context: f32,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Residual {
    /// Attention, then the feed-forward block on its result.
    Sequential,
    /// Both read the layer's input.
    Parallel,
    /// Sequential, but each block adds to its normalised input.
    Normalised,
}

impl ModelArch {
    /// The width of a row of queries, keys and values, in that order.
    pub fn qkv_width(&self) -> usize {
        (self.heads + 2 * self.kv_heads) * self.head_dim
    }

    /// The memory that one token's keys and values take.
    pub fn bytes_per_token(&self) -> usize {
        self.layers.len() * 2 * self.kv_heads * self.head_dim * size_of::<f32>()
    }

    /// How much each head's attention score falls per position of distance.
    pub fn alibi_slopes(&self) -> Option<Vec<f32>> {
        let regular = 1 << self.heads.ilog2();
        let slope = |head: usize| {
            let steps = if head < regular { 2 * (head + 1) } else { 2 * (head - regular) + 1 };
            (-4.0 * steps as f64 / regular as f64).exp2() as f32
        };
        (self.positions == Positions::Alibi).then(|| (0..self.heads).map(slope).collect())
    }
}
