//! Which back end a model's name means.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use viva_engine::{
    Accelerator, Checkpoint, Engine, EngineError, Hub, Kernels, Precision, Settings, TemplateUse,
};
use viva_model::{Model, ModelError};
use viva_run::Roster;

use crate::commands::{Choices, choice};
use crate::failure::{Failure, Outcome};
use crate::progress::Progress;
use crate::terminal;

const PRECISIONS: Choices<Precision> = &[("f32", Precision::F32), ("bf16", Precision::Bf16)];
const ACCELERATORS: Choices<Accelerator> =
    &[("cpu", Accelerator::Cpu), ("cuda", Accelerator::Cuda), ("metal", Accelerator::Metal)];

#[derive(clap::Args)]
#[command(next_help_heading = "Engine")]
pub struct EngineArgs {
    /// The type in which weights are held [default: f32 on a CPU, bf16 on a GPU]
    #[arg(long, value_parser = choice(PRECISIONS))]
    precision: Option<Precision>,
    /// Where the model runs; a GPU needs the cargo feature of the same name
    #[arg(long, default_value = "cpu", value_parser = choice(ACCELERATORS))]
    accelerator: Accelerator,
}

impl EngineArgs {
    pub fn settings(&self, chat_template: TemplateUse) -> Settings {
        let usual =
            if self.accelerator == Accelerator::Cpu { Precision::F32 } else { Precision::Bf16 };
        Settings {
            precision: self.precision.unwrap_or(usual),
            accelerator: self.accelerator,
            chat_template,
            ..Settings::default()
        }
    }
}

/// What a run keeps of a model, so that it resumes with the very same one.
#[derive(Serialize, Deserialize)]
struct Pin {
    /// As the user spelled it.
    name: String,
    #[serde(flatten)]
    source: Source,
    #[serde(flatten)]
    settings: Settings,
    fingerprint: String,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "source", rename_all = "lowercase")]
pub enum Source {
    Hub { repository: String, revision: String },
    Folder { path: PathBuf },
}

impl Source {
    pub fn of(name: &str) -> Outcome<Self> {
        let path = Path::new(name);
        if let Some(hub_name) = name.strip_prefix("hf:") {
            let (repository, revision) = hub_name.split_once('@').unwrap_or((hub_name, "main"));
            return Ok(Self::Hub {
                repository: repository.to_owned(),
                revision: revision.to_owned(),
            });
        }
        if path.is_dir() {
            return Ok(Self::Folder { path: std::path::absolute(path)? });
        }
        let cause = if name.ends_with(".gguf") {
            EngineError::Unsupported("GGUF files".to_owned()).to_string()
        } else if path.is_file() {
            "this is a file. Name the folder that holds config.json".to_owned()
        } else if name.matches('/').count() == 1
            && !name.contains(':')
            && !name.starts_with(['.', '/'])
        {
            format!("there is no such folder. For the hub's model, write hf:{name}")
        } else {
            "this is neither a folder nor a hub model. Write hf:ORG/NAME, or a folder's path"
                .to_owned()
        };
        Err(Failure::refused(format!("{name}: {cause}")))
    }

    /// Downloads the model if need be, and pins a hub revision to its commit.
    fn open(&mut self) -> Result<Arc<Checkpoint>, EngineError> {
        match self {
            Self::Folder { path } => Checkpoint::open(path),
            Self::Hub { repository, revision } => {
                let snapshot =
                    Hub::from_environment().fetch(repository, revision, &Progress::default())?;
                if let Some(cause) = snapshot.unchecked {
                    terminal::note(format!(
                        "using the cached copy of {repository}, because {cause}"
                    ));
                }
                *revision = snapshot.commit;
                Checkpoint::open(&snapshot.folder)
            }
        }
    }
}

/// Models that have been found and checked. Their weights are read when a stage needs them.
pub struct Models(Vec<(Pin, Arc<Checkpoint>)>);

impl Models {
    pub fn find(names: &[String], settings: Settings) -> Outcome<Self> {
        let pin = |name: &String| {
            Ok(Pin {
                name: name.clone(),
                source: Source::of(name)?,
                settings,
                fingerprint: String::new(),
            })
        };
        Self::open(names.iter().map(pin).collect::<Outcome<_>>()?)
    }

    /// The models of a stored run.
    pub fn find_again(pins: &[Value]) -> Outcome<Self> {
        let pins = pins.iter().map(Pin::deserialize).collect::<Result<_, _>>();
        Self::open(pins.map_err(|error| {
            Failure::refused(format!(
                "the run's record of its models is damaged ({error}). Start a new run"
            ))
        })?)
    }

    fn open(pins: Vec<Pin>) -> Outcome<Self> {
        let kernels = match std::env::var("VIVA_KERNELS").as_deref() {
            Err(_) | Ok("" | "native") => Kernels::Native,
            Ok("portable") => Kernels::Portable,
            Ok("candle") => Kernels::Candle,
            Ok(other) => {
                return Err(Failure::refused(format!(
                    "VIVA_KERNELS is \"{other}\". Set it to native, portable or candle"
                )));
            }
        };
        let open = |mut pin: Pin| {
            pin.settings.kernels = kernels;
            Engine::check(pin.settings)?;
            let checkpoint = pin
                .source
                .open()
                .map_err(|error| Failure::refused(format!("{}: {error}", pin.name)))?;
            if !pin.fingerprint.is_empty() && pin.fingerprint != checkpoint.fingerprint() {
                let message = format!(
                    "{}: its files have changed since the run began. Put the old ones back, or \
                     start a new run",
                    pin.name
                );
                return Err(Failure::refused(message));
            }
            if pin.settings.chat_template == TemplateUse::Auto
                && checkpoint.has_vestigial_template()
            {
                terminal::note(format!(
                    "{} looks like a base model, and gets plain text. --chat-template always \
                     overrides that",
                    pin.name
                ));
            }
            pin.fingerprint = checkpoint.fingerprint().to_owned();
            Ok((pin, checkpoint))
        };
        pins.into_iter().map(open).collect::<Outcome<_>>().map(Self)
    }

    pub fn pins(&self) -> Outcome<Vec<Value>> {
        Ok(self.0.iter().map(|(pin, _)| serde_json::to_value(pin)).collect::<Result<_, _>>()?)
    }
}

#[async_trait]
impl Roster for Models {
    async fn load(&self, name: &str) -> Result<Arc<dyn Model>, ModelError> {
        let unavailable =
            |cause: &dyn std::fmt::Display| ModelError::Unavailable(format!("{name}: {cause}"));
        let (pin, checkpoint) = self
            .0
            .iter()
            .find(|(pin, _)| pin.name == name)
            .ok_or_else(|| unavailable(&"the run names no such model"))?;
        let (checkpoint, settings) = (checkpoint.clone(), pin.settings);
        let loading = tokio::task::spawn_blocking(move || Engine::load(checkpoint, settings));
        let engine = loading
            .await
            .map_err(|error| unavailable(&error))?
            .map_err(|error| unavailable(&error))?;
        Ok(Arc::new(engine))
    }
}
