//! What each format and family calls the decoder's parts.

use super::architecture::Family;
use super::weights::Format;

pub(super) struct Names {
    /// Checkpoints saved without the output layer leave this prefix out.
    pub root: &'static str,
    pub tokens: &'static str,
    pub positions: &'static str,
    pub input_norm: &'static str,
    pub layers: &'static str,
    pub final_norm: &'static str,
    /// The first is used if the weights have it.
    pub outputs: [&'static str; 2],
    pub norms: [&'static str; 2],
    pub qkv: Qkv,
    pub head_norms: [&'static str; 2],
    pub attention_out: &'static str,
    pub gate: &'static str,
    pub up: &'static str,
    pub down: &'static str,
    /// The layers' tensors hold one column per output.
    pub transposed: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Qkv {
    Apart([&'static str; 3]),
    /// All queries, then all keys, then all values.
    ByRole(&'static str),
    /// A query, a key and a value for each head in turn.
    ByHead(&'static str),
}

const LLAMA: Names = Names {
    root: "model",
    tokens: "embed_tokens",
    positions: "wpe",
    input_norm: "word_embeddings_layernorm",
    layers: "layers",
    final_norm: "norm",
    outputs: ["embed_out", "lm_head"],
    norms: ["input_layernorm", "post_attention_layernorm"],
    qkv: Qkv::Apart(["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"]),
    head_norms: ["self_attn.q_norm", "self_attn.k_norm"],
    attention_out: "self_attn.o_proj",
    gate: "mlp.gate_proj",
    up: "mlp.up_proj",
    down: "mlp.down_proj",
    transposed: false,
};

const NEOX: Names = Names {
    root: "gpt_neox",
    tokens: "embed_in",
    final_norm: "final_layer_norm",
    qkv: Qkv::ByHead("attention.query_key_value"),
    attention_out: "attention.dense",
    up: "mlp.dense_h_to_4h",
    down: "mlp.dense_4h_to_h",
    ..LLAMA
};

const BLOOM: Names = Names {
    root: "transformer",
    tokens: "word_embeddings",
    layers: "h",
    final_norm: "ln_f",
    qkv: Qkv::ByHead("self_attention.query_key_value"),
    attention_out: "self_attention.dense",
    ..NEOX
};

const GPT2: Names = Names {
    tokens: "wte",
    norms: ["ln_1", "ln_2"],
    qkv: Qkv::ByRole("attn.c_attn"),
    attention_out: "attn.c_proj",
    up: "mlp.c_fc",
    down: "mlp.c_proj",
    transposed: true,
    ..BLOOM
};

const GGUF: Names = Names {
    root: "",
    tokens: "token_embd",
    positions: "position_embd",
    input_norm: "token_embd_norm",
    layers: "blk",
    final_norm: "output_norm",
    outputs: ["output", "output"],
    norms: ["attn_norm", "ffn_norm"],
    qkv: Qkv::Apart(["attn_q", "attn_k", "attn_v"]),
    head_norms: ["attn_q_norm", "attn_k_norm"],
    attention_out: "attn_output",
    gate: "ffn_gate",
    up: "ffn_up",
    down: "ffn_down",
    transposed: false,
};

pub(super) fn names(format: Format, family: Family) -> Names {
    match (format, family) {
        (Format::Gguf, Family::Llama { .. }) => GGUF,
        (Format::Gguf, _) => Names { qkv: Qkv::ByRole("attn_qkv"), ..GGUF },
        (Format::Safetensors, Family::Llama { .. }) => LLAMA,
        (Format::Safetensors, Family::NeoX) => NEOX,
        (Format::Safetensors, Family::Bloom) => BLOOM,
        (Format::Safetensors, Family::Gpt2) => GPT2,
    }
}
