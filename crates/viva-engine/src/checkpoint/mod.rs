//! A model's files, checked and understood, with the weights still on disk.

mod architecture;
mod config;
mod encoding;
mod files;
pub(crate) mod gguf;
mod layout;
mod names;
mod safetensors;
pub(crate) mod weights;

use std::path::Path;
use std::sync::Arc;

use sha2::{Digest, Sha256};
use viva_model::ModelError;

use self::files::MAX_TEXT_BYTES;
pub(crate) use self::files::{
    ADAPTER_FILE, CONFIG_FILE, GENERATION_FILE, SPECIAL_TOKENS_FILE, TEMPLATE_FILE,
    TOKENIZER_CONFIG_FILE, TOKENIZER_FILE, read_json, read_optional_json,
};
pub(crate) use self::safetensors::{INDEX_FILE, SINGLE_FILE, shard_names};
use crate::chat::ChatTemplate;
use crate::error::{EngineError, Result};
use crate::tokens::{Split, Vocabulary};
pub(crate) use architecture::{Activation, ModelArch, NormKind, Positions, Residual, RopeScaling};
pub(crate) use config::read_shape;
pub(crate) use encoding::Encoding;
pub use gguf::is_gguf;
pub(crate) use layout::{NormSource, Parts, Projection};
pub(crate) use weights::Matrix;

pub struct Checkpoint {
    pub(crate) shape: ModelArch,
    pub(crate) parts: Parts<Projection, NormSource>,
    pub(crate) vocabulary: Vocabulary,
    pub(crate) chat: Option<ChatTemplate>,
    lacks_word_rule: bool,
    fingerprint: String,
}

impl Checkpoint {
    /// Finds every fault that can be found without reading the weights whole. `path` is a folder
    /// or a GGUF file.
    pub fn open(path: &Path) -> Result<Arc<Self>> {
        if is_gguf(path) || gguf::has_extension(path) && !path.is_dir() {
            Self::open_gguf(path)
        } else {
            Self::open_folder(path)
        }
        .map(Arc::new)
    }

    fn open_gguf(path: &Path) -> Result<Self> {
        let file = gguf::Gguf::open(path)?;
        let shape = file.shape()?;
        let parts = layout::find_parts(&shape, &file.weights)?;
        let vocabulary = Vocabulary::new(file.tokenizer()?, shape.start_token, path)?;
        let compile =
            |source| ChatTemplate::compile(source, path, &file.named_tokens(), &shape, &vocabulary);
        let chat = file.chat_template().map(compile).transpose()?;

        let mut fingerprint = Sha256::new_with_prefix(file.metadata.to_string());
        file.weights.sample(&mut fingerprint)?;
        let fingerprint = hex::encode(fingerprint.finalize());
        Ok(Self {
            shape,
            parts,
            vocabulary,
            chat,
            lacks_word_rule: file.lacks_word_rule(),
            fingerprint,
        })
    }

    fn open_folder(folder: &Path) -> Result<Self> {
        if !folder.join(CONFIG_FILE).exists() {
            return Err(without_config(folder));
        }
        let mut shape = read_shape(&folder.join(CONFIG_FILE))?;
        let generation = read_optional_json(&folder.join(GENERATION_FILE))?;
        for token in config::token_ids(&generation["eos_token_id"]) {
            shape.end_tokens.extend((!shape.end_tokens.contains(&token)).then_some(token));
        }
        let weights = self::safetensors::open(folder)?;
        let parts = layout::find_parts(&shape, &weights)?;
        let vocabulary = Vocabulary::open(folder, shape.start_token)?;
        let chat = ChatTemplate::open(folder, &shape, &vocabulary)?;

        let mut fingerprint = Sha256::new();
        for name in
            [CONFIG_FILE, TOKENIZER_FILE, TOKENIZER_CONFIG_FILE, SPECIAL_TOKENS_FILE, TEMPLATE_FILE]
        {
            fingerprint.update(std::fs::read(folder.join(name)).unwrap_or_default());
        }
        weights.sample(&mut fingerprint)?;
        let fingerprint = hex::encode(fingerprint.finalize());
        Ok(Self { shape, parts, vocabulary, chat, lacks_word_rule: false, fingerprint })
    }

    /// Whether this is a GGUF file that fails to say how its text is cut into words.
    pub fn lacks_word_rule(&self) -> bool {
        self.lacks_word_rule
    }

    /// Whether this is a base model that ships a chat template all the same.
    pub fn has_vestigial_template(&self) -> bool {
        self.chat.as_ref().is_some_and(|chat| chat.is_vestigial)
    }

    /// A digest of the configuration, the tokenizer and a sample of every tensor.
    pub fn fingerprint(&self) -> &str {
        &self.fingerprint
    }

    /// How its replies begin and end, which the fingerprint does not cover.
    pub fn reply_marks(&self) -> String {
        format!("{:?} {:?}", self.chat.as_ref().map(|chat| &chat.marks), self.shape.end_tokens)
    }

    pub(crate) fn known_tokens(&self) -> usize {
        self.parts.tokens.weight.rows()
    }

    /// The tokens of a request, if the model can take them.
    pub(crate) fn tokenise(
        &self,
        prompt: &str,
        continuations: &[String],
    ) -> Result<Split, ModelError> {
        if prompt.len() + continuations.iter().map(String::len).sum::<usize>() > MAX_TEXT_BYTES {
            let limit = MAX_TEXT_BYTES >> 20;
            return Err(ModelError::Unanswerable(format!(
                "the request holds more than {limit} MiB of text. Shorten it"
            )));
        }
        let split = self
            .vocabulary
            .split(prompt, continuations)
            .map_err(|error| ModelError::Unanswerable(error.to_string()))?;
        let longest = split.continuations.iter().map(Vec::len).max().unwrap_or(0);
        // A continuation's last token is predicted without being fed, so it takes no position.
        let needed = split.context.len() + longest.saturating_sub(1);
        if needed > self.shape.context {
            return Err(ModelError::overflow(needed, self.shape.context));
        }
        let known = self.known_tokens();
        let mut tokens = split.continuations.iter().flatten().chain(&split.context);
        if let Some(token) = tokens.find(|&&token| token as usize >= known) {
            return Err(ModelError::Unanswerable(format!(
                "the tokenizer gives token {token}, and the model knows only {known}. Use the \
                 tokenizer that it was trained with"
            )));
        }
        Ok(split)
    }
}

pub(crate) fn without_config(folder: &Path) -> EngineError {
    match read_json(&folder.join(ADAPTER_FILE)) {
        Ok(adapter) => EngineError::Adapter {
            base: adapter["base_model_name_or_path"].as_str().unwrap_or("BASE").to_owned(),
        },
        Err(_) => EngineError::File {
            path: folder.to_owned(),
            cause: format!("there is no {CONFIG_FILE} here"),
            remedy: "Name the folder that `save_pretrained` wrote, or a GGUF file itself",
        },
    }
}
