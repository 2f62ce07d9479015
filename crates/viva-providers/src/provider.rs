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

/// The wire format of its chats.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Api {
    OpenAi,
    Anthropic,
    Gemini,
    Ollama,
}

/// How it gives the probability of a text that it did not write.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ScoringApi {
    Vllm,
    SgLang,
    LlamaCpp,
}

/// All in which providers differ. No other file asks which provider it has.
pub(crate) struct Conventions {
    prefix: &'static str,
    pub api: Api,
    pub scoring: Option<ScoringApi>,
    pub default_url: Option<&'static str>,
    /// What users may leave at the end of the address, and Viva adds itself.
    pub version_path: &'static str,
    /// In order of precedence, as are the other lists of variables.
    pub url_variables: &'static [&'static str],
    pub key_variables: &'static [&'static str],
    /// With an `api-version`, a model is reached as a deployment.
    pub api_version_variables: &'static [&'static str],
    /// `None` for a bearer token.
    pub key_header: Option<&'static str>,
    /// `${NAME}` stands for a variable, without which the header is left out.
    pub headers: &'static [(&'static str, &'static str)],
    /// It passes requests on to other hosts.
    pub is_router: bool,
    pub takes_thinking_budget: bool,
    /// Its `top_k` for no limit, and its name for the penalty on repetition.
    pub neutral_sampling: (i32, &'static str),
    /// A stop text also ends its reasoning.
    pub stops_in_reasoning: bool,
}

const USUAL: Conventions = Conventions {
    prefix: "",
    api: Api::OpenAi,
    scoring: None,
    default_url: None,
    version_path: "/v1",
    url_variables: &[],
    key_variables: &[],
    api_version_variables: &[],
    key_header: None,
    headers: &[],
    is_router: false,
    takes_thinking_budget: false,
    neutral_sampling: (-1, "repetition_penalty"),
    stops_in_reasoning: true,
};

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
        self.conventions().scoring.is_some()
    }

    pub fn takes_thinking_budget(self) -> bool {
        self.conventions().takes_thinking_budget
    }

    /// Whether its reasoning models take no temperature or top_p.
    pub fn fixes_sampling(self) -> bool {
        self.conventions().api == Api::OpenAi && !self.is_self_hosted()
    }

    pub(crate) fn is_self_hosted(self) -> bool {
        self.can_score() || self == Self::Ollama
    }

    pub(crate) fn conventions(self) -> Conventions {
        match self {
            Self::OpenAi => Conventions {
                prefix: "openai",
                default_url: Some("https://api.openai.com/v1"),
                url_variables: &["OPENAI_BASE_URL", "OPENAI_API_BASE"],
                key_variables: &["OPENAI_API_KEY"],
                version_path: "",
                headers: &[
                    ("openai-organization", "${OPENAI_ORG_ID}"),
                    ("openai-project", "${OPENAI_PROJECT_ID}"),
                ],
                ..USUAL
            },
            Self::Azure => Conventions {
                prefix: "azure",
                url_variables: &["AZURE_OPENAI_ENDPOINT"],
                key_variables: &["AZURE_OPENAI_API_KEY", AZURE_TOKEN],
                version_path: "/openai/v1",
                api_version_variables: &["OPENAI_API_VERSION", "AZURE_OPENAI_API_VERSION"],
                key_header: Some("api-key"),
                ..USUAL
            },
            Self::Anthropic => Conventions {
                prefix: "anthropic",
                default_url: Some("https://api.anthropic.com"),
                url_variables: &["ANTHROPIC_BASE_URL"],
                key_variables: &["ANTHROPIC_API_KEY"],
                api: Api::Anthropic,
                key_header: Some("x-api-key"),
                headers: &[("anthropic-version", "2023-06-01")],
                takes_thinking_budget: true,
                ..USUAL
            },
            Self::Gemini => Conventions {
                prefix: "gemini",
                default_url: Some("https://generativelanguage.googleapis.com"),
                url_variables: &["GOOGLE_GEMINI_BASE_URL", "GEMINI_BASE_URL"],
                key_variables: &["GOOGLE_API_KEY", "GEMINI_API_KEY"],
                api: Api::Gemini,
                version_path: "/v1beta",
                key_header: Some("x-goog-api-key"),
                takes_thinking_budget: true,
                ..USUAL
            },
            Self::OpenRouter => Conventions {
                prefix: "openrouter",
                default_url: Some("https://openrouter.ai/api/v1"),
                url_variables: &["OPENROUTER_BASE_URL"],
                key_variables: &["OPENROUTER_API_KEY"],
                version_path: "",
                is_router: true,
                takes_thinking_budget: true,
                ..USUAL
            },
            Self::Vllm => Conventions {
                prefix: "vllm",
                default_url: Some("http://127.0.0.1:8000"),
                url_variables: &["VLLM_BASE_URL"],
                key_variables: &["VLLM_API_KEY"],
                scoring: Some(ScoringApi::Vllm),
                takes_thinking_budget: true,
                ..USUAL
            },
            Self::SgLang => Conventions {
                prefix: "sglang",
                default_url: Some("http://127.0.0.1:30000"),
                url_variables: &["SGLANG_BASE_URL"],
                key_variables: &["SGLANG_API_KEY"],
                scoring: Some(ScoringApi::SgLang),
                ..USUAL
            },
            Self::LlamaCpp => Conventions {
                prefix: "llamacpp",
                default_url: Some("http://127.0.0.1:8080"),
                url_variables: &["LLAMACPP_BASE_URL"],
                key_variables: &["LLAMACPP_API_KEY", "LLAMA_API_KEY"],
                scoring: Some(ScoringApi::LlamaCpp),
                neutral_sampling: (0, "repeat_penalty"),
                stops_in_reasoning: false,
                ..USUAL
            },
            Self::Ollama => Conventions {
                prefix: "ollama",
                default_url: Some("http://127.0.0.1:11434"),
                url_variables: &["OLLAMA_HOST"],
                key_variables: &["OLLAMA_API_KEY"],
                api: Api::Ollama,
                ..USUAL
            },
        }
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
}

/// As in `claude-3-7-sonnet` or `claude-opus-4-7`. A date is no part of it.
pub(crate) fn claude_version(model: &str) -> Option<Vec<u8>> {
    let numbers = Vec::from_iter(model.split(['-', '.']).filter_map(|part| part.parse().ok()));
    (!numbers.is_empty()).then_some(numbers)
}

/// Microsoft Entra's token, which travels as a bearer token and not as a key.
pub(crate) const AZURE_TOKEN: &str = "AZURE_OPENAI_AD_TOKEN";
