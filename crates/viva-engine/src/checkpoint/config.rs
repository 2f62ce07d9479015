//! `config.json` to a [`ModelArch`]. Defaults are those of `transformers`, versions 4 and 5.

use std::path::Path;

use serde_json::Value;

use super::architecture::{
    Activation, Family, LayerArch, ModelArch, NormKind, Positions, Residual, RopeScaling,
};
use super::read_json;
use crate::error::{EngineError, Result};

const MAX_SIZE: u64 = 1 << 24;
const MAX_LAYERS: usize = 1024;

pub(crate) fn read_shape(path: &Path) -> Result<ModelArch> {
    shape_of(&read_json(path)?, path)
}

/// `path` is where the values came from.
pub(super) fn shape_of(values: &Value, path: &Path) -> Result<ModelArch> {
    let config = Config { values, path };
    let model_type = config.values["model_type"].as_str().unwrap_or("");
    let class = config.values["architectures"][0].as_str();
    let family = match model_type {
        "llama" | "mistral" | "qwen2" => Some(Family::Llama { normalises_heads: false }),
        "qwen3" => Some(Family::Llama { normalises_heads: true }),
        "gpt_neox" => Some(Family::NeoX),
        "gpt2" => Some(Family::Gpt2),
        "bloom" => Some(Family::Bloom),
        _ => None,
    };
    let predicts_text =
        class.is_none_or(|class| !class.contains("For") || class.ends_with("ForCausalLM"));
    let Some(family) = family.filter(|_| predicts_text) else {
        let class = class.unwrap_or("this architecture");
        return Err(EngineError::Unsupported(format!("{class} (model type \"{model_type}\")")));
    };
    if let Some(quantisation) = config.get(&["quantization_config"]) {
        let method = quantisation["quant_method"].as_str().unwrap_or("an unnamed method");
        return Err(EngineError::Unsupported(format!("weights quantised with {method}")));
    }
    config.shape(model_type, family)
}

struct Config<'a> {
    values: &'a Value,
    path: &'a Path,
}

impl Config<'_> {
    fn shape(&self, model_type: &str, family: Family) -> Result<ModelArch> {
        let is_llama = matches!(family, Family::Llama { .. });
        let hidden = self.size(&["hidden_size", "n_embd", "n_embed"], None)?;
        let heads = self.size(&["num_attention_heads", "n_head"], None)?;
        let kv_heads = self.size(&["num_key_value_heads"], Some(heads))?;
        let head_dim = self
            .size(&["head_dim"], Some(if model_type == "qwen3" { 128 } else { hidden / heads }))?;
        let depth = self.size(&["num_hidden_layers", "n_layer"], None)?;
        if head_dim == 0 || heads % kv_heads != 0 || depth > MAX_LAYERS {
            return Err(EngineError::damaged(
                self.path,
                "its numbers of heads and layers make no model",
            ));
        }
        let layer = |index: usize| {
            let by_width =
                if self.flag("scale_attn_weights", true) { (head_dim as f32).sqrt() } else { 1.0 };
            let by_depth =
                if self.flag("scale_attn_by_inverse_layer_idx", false) { index + 1 } else { 1 };
            Ok(LayerArch {
                window: self.window(model_type, index)?,
                scale: 1.0 / (by_width * by_depth as f32),
            })
        };
        let end_tokens = self.tokens("eos_token_id");
        Ok(ModelArch {
            family,
            hidden,
            inner: self.size(&["intermediate_size", "n_inner"], Some(4 * hidden))?,
            heads,
            kv_heads,
            head_dim,
            context: self.size(
                &["max_position_embeddings", "n_positions", "seq_length"],
                Some(if family == Family::Gpt2 { 1024 } else { 2048 }),
            )?,
            norm: if is_llama { NormKind::RootMeanSquare } else { NormKind::Layer },
            epsilon: self.number(
                &["rms_norm_eps", "layer_norm_eps", "layer_norm_epsilon"],
                Some(if is_llama { 1e-6 } else { 1e-5 }),
            )?,
            activation: self.activation(family)?,
            positions: match family {
                Family::Gpt2 => Positions::Learned,
                Family::Bloom => Positions::Alibi,
                Family::NeoX => self.rotary(head_dim, 0.25)?,
                Family::Llama { .. } => self.rotary(head_dim, 1.0)?,
            },
            residual: match family {
                Family::NeoX if self.flag("use_parallel_residual", true) => Residual::Parallel,
                Family::Bloom if self.flag("apply_residual_connection_post_layernorm", false) => {
                    Residual::Normalised
                }
                _ => Residual::Sequential,
            },
            tied_output: self
                .flag("tie_word_embeddings", matches!(family, Family::Gpt2 | Family::Bloom)),
            start_token: self.tokens("bos_token_id").first().or(end_tokens.first()).copied(),
            end_tokens,
            is_qwen: model_type.starts_with("qwen"),
            layers: (0..depth).map(layer).collect::<Result<_>>()?,
        })
    }

    fn activation(&self, family: Family) -> Result<Activation> {
        let named = self.get(&["hidden_act", "activation_function"]).and_then(Value::as_str);
        Ok(match (family, named) {
            (Family::Bloom, _) | (Family::Gpt2, None) => Activation::GeluTanh,
            (_, Some("gelu_new" | "gelu_fast" | "gelu_pytorch_tanh")) => Activation::GeluTanh,
            (Family::NeoX, None) | (_, Some("gelu")) => Activation::Gelu,
            (_, None | Some("silu" | "swish")) => Activation::Silu,
            (_, Some("relu")) => Activation::Relu,
            (_, Some(other)) => {
                return Err(EngineError::Unsupported(format!("the activation \"{other}\"")));
            }
        })
    }

    fn window(&self, model_type: &str, layer: usize) -> Result<Option<usize>> {
        let slides = match model_type {
            "mistral" => true,
            "qwen2" | "qwen3" if self.flag("use_sliding_window", false) => {
                match self.values["layer_types"][layer].as_str() {
                    Some(kind) => kind == "sliding_attention",
                    None => layer as u64 >= self.values["max_window_layers"].as_u64().unwrap_or(28),
                }
            }
            _ => false,
        };
        let switched_off = self.values.get("sliding_window").is_some_and(Value::is_null);
        (slides && !switched_off).then(|| self.size(&["sliding_window"], Some(4096))).transpose()
    }

    fn rotary(&self, head_dim: usize, usual_share: f32) -> Result<Positions> {
        let values = self.get(&["rope_scaling", "rope_parameters"]).unwrap_or(&Value::Null);
        let rope = Config { values, path: self.path };
        let theta = self.number(&["rope_theta", "rotary_emb_base"], Some(10_000.0))?;
        let share = self.number(&["partial_rotary_factor", "rotary_pct"], Some(usual_share))?;
        let share = rope.number(&["partial_rotary_factor"], Some(share))?;
        let scaling = match rope.get(&["rope_type", "type"]).and_then(Value::as_str) {
            // Dynamic scaling only starts beyond the stated context, where the engine stops.
            None | Some("default" | "dynamic") => RopeScaling::None,
            Some("linear") => RopeScaling::Linear { factor: rope.number(&["factor"], None)? },
            Some("llama3") => RopeScaling::Llama3 {
                factor: rope.number(&["factor"], None)?,
                low: rope.number(&["low_freq_factor"], None)?,
                high: rope.number(&["high_freq_factor"], None)?,
                original_context: rope.number(&["original_max_position_embeddings"], None)?,
            },
            Some(other) => {
                return Err(EngineError::Unsupported(format!("\"{other}\" rope scaling")));
            }
        };
        let dims = (head_dim as f32 * share) as usize;
        if dims == 0 || dims > head_dim || dims % 2 == 1 {
            return Err(EngineError::Unsupported(format!(
                "a rotation of {dims} dimensions in heads of {head_dim}"
            )));
        }
        let theta = rope.number(&["rope_theta"], Some(theta))?;
        Ok(Positions::Rotary { dims, theta, scaling, neighbours: false })
    }

    /// The first of several spellings that has a value.
    fn get(&self, names: &[&str]) -> Option<&Value> {
        names.iter().map(|name| &self.values[name]).find(|value| !value.is_null())
    }

    /// One id, or a list of them.
    fn tokens(&self, name: &str) -> Vec<u32> {
        token_ids(&self.values[name])
    }

    fn flag(&self, name: &str, default: bool) -> bool {
        self.values[name].as_bool().unwrap_or(default)
    }

    fn size(&self, names: &[&str], default: Option<usize>) -> Result<usize> {
        let parse = |value: &Value| {
            value.as_u64().filter(|size| (1..=MAX_SIZE).contains(size)).map(|size| size as usize)
        };
        self.get(names).map_or(default, parse).ok_or_else(|| self.invalid(names))
    }

    fn number(&self, names: &[&str], default: Option<f32>) -> Result<f32> {
        let parse = |value: &Value| {
            value.as_f64().filter(|number| *number > 0.0).map(|number| number as f32)
        };
        self.get(names).map_or(default, parse).ok_or_else(|| self.invalid(names))
    }

    fn invalid(&self, names: &[&str]) -> EngineError {
        let present = names.iter().find(|name| !self.values[name].is_null());
        let name = present.or(names.first()).unwrap_or(&"");
        EngineError::damaged(self.path, format!("\"{name}\" is missing or out of range"))
    }
}

/// From one id, or a list of them.
pub(super) fn token_ids(value: &Value) -> Vec<u32> {
    let ids = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    ids.iter().filter_map(|id| u32::try_from(id.as_u64()?).ok()).collect()
}
