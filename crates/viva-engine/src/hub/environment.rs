//! The variables that the hub's own clients read.

use std::path::PathBuf;
use std::time::Duration;

#[derive(Clone)]
pub struct Hub {
    pub(super) endpoint: String,
    pub(super) cache: PathBuf,
    pub(super) token: Option<String>,
    pub(super) offline: bool,
    pub(super) listing_patience: Duration,
    pub(super) download_patience: Duration,
}

impl Hub {
    pub fn from_environment() -> Self {
        let home = path("HF_HOME").unwrap_or_else(|| {
            let caches = path("XDG_CACHE_HOME").unwrap_or_else(|| home_folder().join(".cache"));
            caches.join("huggingface")
        });
        let saved_token = || {
            std::fs::read_to_string(path("HF_TOKEN_PATH").unwrap_or_else(|| home.join("token")))
                .ok()
        };
        let token =
            text("HF_TOKEN").or_else(|| text("HUGGING_FACE_HUB_TOKEN")).or_else(saved_token);
        token.iter().for_each(|token| viva_model::secrets::register(token.trim()));
        let endpoint = text("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".to_owned());
        Self {
            endpoint: endpoint.trim_end_matches('/').to_owned(),
            cache: path("HF_HUB_CACHE")
                .or_else(|| path("HUGGINGFACE_HUB_CACHE"))
                .unwrap_or_else(|| home.join("hub")),
            token: token
                .map(|token| token.trim().to_owned())
                .filter(|token| !token.is_empty() && !is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN")),
            offline: is_on("HF_HUB_OFFLINE") || is_on("TRANSFORMERS_OFFLINE"),
            listing_patience: seconds("HF_HUB_ETAG_TIMEOUT", 10),
            download_patience: seconds("HF_HUB_DOWNLOAD_TIMEOUT", 30),
        }
    }

    /// For the user; it does not hold the token.
    pub fn describe(&self) -> String {
        let token = if self.token.is_some() { "with" } else { "without" };
        let offline = if self.offline { ", offline" } else { "" };
        format!("models are kept in {}; {token} a token{offline}", self.cache.display())
    }
}

fn home_folder() -> PathBuf {
    std::env::home_dir().unwrap_or_default()
}

fn text(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn path(name: &str) -> Option<PathBuf> {
    let path = PathBuf::from(std::env::var_os(name).filter(|value| !value.is_empty())?);
    Some(path.strip_prefix("~").map_or_else(|_| path.clone(), |rest| home_folder().join(rest)))
}

fn is_on(name: &str) -> bool {
    text(name).is_some_and(|value| {
        matches!(value.to_ascii_uppercase().as_str(), "1" | "ON" | "YES" | "TRUE")
    })
}

fn seconds(name: &str, default: u64) -> Duration {
    Duration::from_secs(
        text(name).and_then(|value| value.parse().ok()).unwrap_or(default).clamp(1, 3600),
    )
}
