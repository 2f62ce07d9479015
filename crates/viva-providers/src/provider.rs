//! The providers: their names, addresses and variables.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Provider {
    OpenAi,
    Azure,
    Anthropic,
    Gemini,
    OpenRouter,
    Vllm,
    SgLang,
    LlamaCpp,
    Ollama,
}

pub(crate) struct Conventions {
    prefix: &'static str,
    pub default_url: Option<&'static str>,
    /// In order of precedence, as are `key_variables`.
    pub url_variables: &'static [&'static str],
    pub key_variables: &'static [&'static str],
    /// What users may leave at the end of the address, and Viva adds itself.
    pub version_path: &'static str,
}

impl Provider {
    pub const ALL: [Self; 9] = [
        Self::OpenAi,
        Self::Azure,
        Self::Anthropic,
        Self::Gemini,
        Self::OpenRouter,
        Self::Vllm,
        Self::SgLang,
        Self::LlamaCpp,
        Self::Ollama,
    ];

    pub fn prefix(self) -> &'static str {
        self.conventions().prefix
    }

    pub fn key_variables(self) -> &'static [&'static str] {
        self.conventions().key_variables
    }

    /// Whether it gives the probability of a text that it did not write.
    pub fn can_score(self) -> bool {
        matches!(self, Self::Vllm | Self::SgLang | Self::LlamaCpp)
    }

    pub(crate) fn is_self_hosted(self) -> bool {
        self.can_score() || self == Self::Ollama
    }

    /// Whether a model of this name is known to reason before it answers.
    pub fn reasons(self, model: &str) -> bool {
        let name = model.rsplit('/').next().unwrap_or(model).to_lowercase();
        let version = |family: &str| {
            let digits = name.strip_prefix(family)?.split(|c: char| !c.is_ascii_digit()).next()?;
            digits.parse::<u32>().ok()
        };
        match self {
            // Azure writes GPT-3.5 as gpt-35.
            Self::OpenAi | Self::Azure | Self::OpenRouter => {
                version("o").is_some()
                    || version("gpt-").is_some_and(|version| (5..35).contains(&version))
            }
            Self::Gemini => !name.starts_with("gemini-2.0") && version("gemini-") >= Some(2),
            Self::Anthropic => claude_version(&name) >= Some(vec![5]),
            _ => false,
        }
    }

    pub(crate) fn conventions(self) -> Conventions {
        let (prefix, default_url, version_path, url_variables, key_variables): (
            _,
            _,
            _,
            &[_],
            &[_],
        ) = match self {
            Self::OpenAi => (
                "openai",
                Some("https://api.openai.com/v1"),
                "",
                &["OPENAI_BASE_URL", "OPENAI_API_BASE"],
                &["OPENAI_API_KEY"],
            ),
            Self::Azure => (
                "azure",
                None,
                "/openai/v1",
                &["AZURE_OPENAI_ENDPOINT"],
                &["AZURE_OPENAI_API_KEY", AZURE_TOKEN],
            ),
            Self::Anthropic => (
                "anthropic",
                Some("https://api.anthropic.com"),
                "/v1",
                &["ANTHROPIC_BASE_URL"],
                &["ANTHROPIC_API_KEY"],
            ),
            Self::Gemini => (
                "gemini",
                Some("https://generativelanguage.googleapis.com"),
                "/v1beta",
                &["GOOGLE_GEMINI_BASE_URL", "GEMINI_BASE_URL"],
                &["GOOGLE_API_KEY", "GEMINI_API_KEY"],
            ),
            Self::OpenRouter => (
                "openrouter",
                Some("https://openrouter.ai/api/v1"),
                "",
                &["OPENROUTER_BASE_URL"],
                &["OPENROUTER_API_KEY"],
            ),
            Self::Vllm => (
                "vllm",
                Some("http://127.0.0.1:8000"),
                "/v1",
                &["VLLM_BASE_URL"],
                &["VLLM_API_KEY"],
            ),
            Self::SgLang => (
                "sglang",
                Some("http://127.0.0.1:30000"),
                "/v1",
                &["SGLANG_BASE_URL"],
                &["SGLANG_API_KEY"],
            ),
            Self::LlamaCpp => (
                "llamacpp",
                Some("http://127.0.0.1:8080"),
                "/v1",
                &["LLAMACPP_BASE_URL"],
                &["LLAMACPP_API_KEY", "LLAMA_API_KEY"],
            ),
            Self::Ollama => (
                "ollama",
                Some("http://127.0.0.1:11434"),
                "/v1",
                &["OLLAMA_HOST"],
                &["OLLAMA_API_KEY"],
            ),
        };
        Conventions { prefix, default_url, url_variables, key_variables, version_path }
    }
}

/// As in `claude-3-7-sonnet` or `claude-opus-4-7`. A date is no part of it.
pub(crate) fn claude_version(model: &str) -> Option<Vec<u8>> {
    let numbers = Vec::from_iter(model.split(['-', '.']).filter_map(|part| part.parse().ok()));
    (!numbers.is_empty()).then_some(numbers)
}

/// Microsoft Entra's token, which travels as a bearer token and not as a key.
pub(crate) const AZURE_TOKEN: &str = "AZURE_OPENAI_AD_TOKEN";
