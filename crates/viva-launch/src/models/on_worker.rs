//! A worker's model, as a submitter knows it.

use serde::{Deserialize, Serialize};
use viva_engine::{Accelerator, Settings, TemplateUse};
use viva_files::InvalidInput;

use super::choice::{Choice, Target};
use super::pin::Source;

#[derive(Serialize, Deserialize)]
pub struct WorkerModel {
    pub(super) source: Source,
    pub(super) fingerprint: String,
}

impl WorkerModel {
    /// All that decides its replies, and nothing of where it is.
    #[cfg(feature = "cluster")]
    pub fn identity(&self) -> String {
        let is_vendors_own = matches!(self.source, Source::Server { is_vendors_own: true, .. });
        serde_json::json!([self.fingerprint, self.source.settings(), is_vendors_own]).to_string()
    }

    /// The run is planned by what the name means here, with the `asked` flags for the engine.
    pub(super) fn check(&self, choice: &Choice, asked: Settings) -> Result<(), InvalidInput> {
        let is_alike = match (&choice.target, &self.source) {
            (Target::Local(_), Source::Hub { .. } | Source::Folder { .. }) => true,
            (
                Target::Provider { provider, model },
                Source::Server { provider: theirs, model: same, .. },
            ) => (provider, model) == (theirs, same),
            (Target::Application, Source::Application { .. }) => true,
            _ => false,
        };
        if !is_alike {
            return Err("the workers have another model under this name. Give it the same `model` in every viva.toml".into());
        }
        let (has, usual) = (self.source.settings(), Settings::default());
        let is_engine = matches!(choice.target, Target::Local(_));
        let differs = asked.chat_template != TemplateUse::Auto
            && asked.chat_template != has.chat_template
            && !matches!(choice.target, Target::Application)
            || is_engine && asked.precision != usual.precision && asked.precision != has.precision
            || is_engine
                && asked.accelerator != Accelerator::Cpu
                && asked.accelerator != has.accelerator;
        if differs {
            return Err("the workers run it with another --precision, --accelerator or --chat-template. Give those flags to `viva worker`".into());
        }
        Ok(())
    }
}
