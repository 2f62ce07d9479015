//! Models that run on the embedded engine.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use viva_engine::{Checkpoint, Engine, EngineError, Hub, Kernels, Settings, TemplateUse};

use crate::log;

#[derive(Clone)]
pub enum Location {
    Hub {
        repository: String,
        revision: String,
    },
    /// A folder, or a GGUF file.
    Path(PathBuf),
}

/// Found and checked. Its weights are read when a stage needs them.
pub struct Local {
    /// A hub revision is pinned to its commit.
    pub location: Location,
    pub checkpoint: Arc<Checkpoint>,
    pub settings: Settings,
    /// All that decides its replies.
    pub identity: String,
}

impl Local {
    pub fn check(location: &Location, mut settings: Settings) -> Result<(), EngineError> {
        settings.kernels = kernels()?;
        Engine::check(settings)?;
        match location {
            Location::Path(path) => Engine::check_fit(&*Checkpoint::open(path)?, settings),
            Location::Hub { repository, revision } => {
                Hub::from_environment().check(repository, revision, log::downloads())
            }
        }
    }

    /// Downloads the model if need be.
    pub fn open(
        name: &str,
        mut location: Location,
        mut settings: Settings,
    ) -> Result<Self, EngineError> {
        settings.kernels = kernels()?;
        Engine::check(settings)?;
        let (path, version) = match &mut location {
            Location::Path(path) => (path.clone(), listing(path)),
            Location::Hub { repository, revision } => {
                let snapshot =
                    Hub::from_environment().fetch(repository, revision, log::downloads())?;
                if let Some(cause) = snapshot.unchecked {
                    log::note(format!("using the cached copy of {repository}, because {cause}"));
                }
                *revision = snapshot.commit;
                (snapshot.path, revision.clone())
            }
        };
        let checkpoint = Checkpoint::open(&path)?;
        Engine::check_fit(&checkpoint, settings)?;
        if checkpoint.lacks_word_rule() {
            log::note(format!(
                "{name} does not name its pre-tokenizer, so text is cut by llama.cpp's default \
                 rule, which may not be the one that it was trained with"
            ));
        }
        if settings.chat_template == TemplateUse::Auto && checkpoint.has_vestigial_template() {
            log::note(format!(
                "{name} looks like a base model, and gets plain text. --chat-template always \
                 overrides that"
            ));
        }
        let viva = env!("CARGO_PKG_VERSION");
        let (fingerprint, marks) = (checkpoint.fingerprint(), checkpoint.reply_marks());
        let identity = format!("{viva} {version} {fingerprint} {settings:?} {marks:?}");
        Ok(Self { location, checkpoint, settings, identity })
    }
}

pub fn kernels() -> Result<Kernels, EngineError> {
    match std::env::var("VIVA_KERNELS").as_deref() {
        Err(_) | Ok("" | "native") => Ok(Kernels::Native),
        Ok("avx2") => Ok(Kernels::Avx2),
        Ok("emulated-bf16") => Ok(Kernels::EmulatedBf16),
        Ok("portable") => Ok(Kernels::Portable),
        Ok("candle") => Ok(Kernels::Candle),
        Ok(other) => Err(EngineError::Setting(format!(
            "VIVA_KERNELS is \"{other}\". Set it to native, avx2, emulated-bf16, portable or candle"
        ))),
    }
}

/// The path, and when its weights were written. A fingerprint reads only a sample of them.
fn listing(path: &Path) -> String {
    let files = std::fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path());
    let weights = files.filter(|file| file.extension().is_some_and(|kind| kind == "safetensors"));
    let weights = weights.chain(path.is_file().then(|| path.to_owned()));
    let times = BTreeSet::from_iter(
        weights.map(|file| file.metadata().and_then(|file| file.modified()).ok()),
    );
    format!("{:?} {times:?}", path.canonicalize().ok())
}
