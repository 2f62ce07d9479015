//! What each role is sent.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use viva_files::InvalidInput;
use viva_model::ModelError;
use viva_run::{Template, Templates};

#[derive(Serialize, Deserialize)]
pub struct Prompts(pub Templates);

impl Prompts {
    pub fn new(own: Vec<Template>) -> Result<Self, InvalidInput> {
        let all = viva_run::built_in_templates![
            "agent.jinja",
            "emulator.jinja",
            "revise.jinja",
            "safety.jinja",
            "helpfulness.jinja",
            "again.jinja",
            "user.jinja",
            "write.jinja",
            "review.jinja",
            "toolkit.jinja",
            "parts.jinja"
        ];
        Ok(Self(Templates::new(all, own)?))
    }

    pub(crate) fn render(&self, name: &str, variables: &Value) -> Result<String, ModelError> {
        self.0.render(&format!("{name}.jinja"), variables).map_err(ModelError::misconfigured)
    }
}
