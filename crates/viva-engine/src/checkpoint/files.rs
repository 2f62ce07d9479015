//! The files of a model's folder.

use std::path::Path;

use serde_json::Value;

use crate::error::{EngineError, Result};

pub(crate) const CONFIG_FILE: &str = "config.json";
pub(crate) const GENERATION_FILE: &str = "generation_config.json";
pub(crate) const ADAPTER_FILE: &str = "adapter_config.json";
pub(crate) const TOKENIZER_FILE: &str = "tokenizer.json";
pub(crate) const TOKENIZER_CONFIG_FILE: &str = "tokenizer_config.json";
pub(crate) const SPECIAL_TOKENS_FILE: &str = "special_tokens_map.json";
pub(crate) const TEMPLATE_FILE: &str = "chat_template.jinja";
/// Tokenising takes about a hundred times a text's size in memory.
pub(super) const MAX_TEXT_BYTES: usize = 4 << 20;

pub(crate) fn read_json(path: &Path) -> Result<Value> {
    let bytes = std::fs::read(path).map_err(|error| EngineError::damaged(path, error))?;
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    serde_json::from_slice(text).map_err(|error| EngineError::damaged(path, error))
}

/// As [`read_json`], but null where the file does not exist.
pub(crate) fn read_optional_json(path: &Path) -> Result<Value> {
    if path.exists() { read_json(path) } else { Ok(Value::Null) }
}
