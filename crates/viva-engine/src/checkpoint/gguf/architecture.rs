//! A GGUF file's metadata to a [`ModelArch`], by way of the `config.json` that it stands for.

use serde_json::{Value, json};

use super::Gguf;
use crate::checkpoint::architecture::{ModelArch, Positions, RopeScaling};
use crate::checkpoint::config::shape_of;
use crate::checkpoint::weights::Matrix;
use crate::error::{EngineError, Result};

/// One divisor for each rotary frequency: how a file holds Llama 3's scaling.
const DIVISORS: &str = "rope_freqs.weight";

impl Gguf {
    pub fn shape(&self) -> Result<ModelArch> {
        let architecture = self.metadata["general.architecture"].as_str().unwrap_or("");
        let get = |key: &str| &self.metadata[format!("{architecture}.{key}")];
        let unsupported = |what: &str| Err(EngineError::Unsupported(what.to_owned()));
        let model_type = match architecture {
            "llama" | "qwen2" | "qwen3" | "gpt2" | "bloom" => architecture,
            "gptneox" => "gpt_neox",
            _ => return unsupported(&format!("the GGUF architecture \"{architecture}\"")),
        };
        if self.metadata["general.type"] == "adapter" {
            return unsupported("a LoRA adapter in GGUF");
        } else if get("expert_count").as_u64() > Some(0) {
            return unsupported("a mixture of experts");
        } else if get("attention.causal") == false {
            return unsupported("an embedding model");
        }
        let size = |key: &str| {
            let missing =
                || self.damaged(format!("{architecture}.{key} is missing or out of range"));
            get(key).as_u64().filter(|&size| size > 0).ok_or_else(missing)
        };
        let (hidden, heads) = (size("embedding_length")?, size("attention.head_count")?);
        let head_dim = size("attention.key_length").unwrap_or(hidden / heads);
        let turned = size("rope.dimension_count").unwrap_or(head_dim);
        let factor = get("rope.scaling.factor").as_f64().or(get("rope.scale_linear").as_f64());
        let scaling = match (get("rope.scaling.type").as_str(), factor.filter(|&by| by != 0.0)) {
            (Some("none"), _) | (None | Some("linear"), None) => Value::Null,
            (kind, factor) => json!({"rope_type": kind.unwrap_or("linear"), "factor": factor}),
        };
        let token = |name: &str| &self.metadata[format!("tokenizer.ggml.{name}")];
        let mut ends = token("eos_token_ids").as_array().cloned().unwrap_or_default();
        ends.splice(
            ..0,
            ["eos_token_id", "eot_token_id", "eom_token_id"].map(token).map(Value::clone),
        );
        let config = json!({
            "model_type": model_type,
            "hidden_size": hidden,
            "intermediate_size": size("feed_forward_length")?,
            "num_hidden_layers": size("block_count")?,
            "max_position_embeddings": size("context_length")?,
            "num_attention_heads": heads,
            "num_key_value_heads": get("attention.head_count_kv"),
            "head_dim": head_dim,
            "rms_norm_eps": get("attention.layer_norm_rms_epsilon"),
            "layer_norm_eps": get("attention.layer_norm_epsilon"),
            "rope_theta": get("rope.freq_base"),
            // The half keeps the share from rounding down to a dimension less.
            "partial_rotary_factor": (turned as f64 + 0.5) / head_dim as f64,
            "rope_scaling": scaling,
            "use_parallel_residual": get("use_parallel_residual"),
            // An output layer of its own, where there is one, overrides this.
            "tie_word_embeddings": true,
            "bos_token_id": token("bos_token_id"),
            "eos_token_id": ends,
        });
        let mut shape = shape_of(&config, &self.weights.path)?;
        if let Positions::Rotary { dims, scaling, neighbours, .. } = &mut shape.positions {
            // Converters reorder the queries and keys of this architecture alone.
            *neighbours = architecture == "llama";
            if let Some(tensor) = self.weights.get(DIVISORS) {
                if tensor.shape != [*dims / 2] {
                    return Err(self.damaged(format!("{DIVISORS} does not fit the heads' size")));
                }
                let linear =
                    if let RopeScaling::Linear { factor } = *scaling { factor } else { 1.0 };
                let divisors = Matrix::whole(tensor, *dims / 2, false)?.read_all()?;
                *scaling = RopeScaling::Divisors(divisors.iter().map(|by| by * linear).collect());
            }
        }
        Ok(shape)
    }
}
