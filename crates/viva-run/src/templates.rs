//! Prompts, which are Jinja templates that a run keeps and a user can replace.

use minijinja::syntax::SyntaxConfig;
use minijinja::{AutoEscape, Environment, Error, UndefinedBehavior};
use serde::{Deserialize, Serialize};

/// Steps that one rendering may take, so that a user's template cannot loop for ever.
const FUEL: u64 = 2_000_000;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Template {
    pub name: String,
    pub source: String,
}

impl Template {
    /// A checkout's line ends must not change a prompt.
    pub fn built_in(name: &str, source: &str) -> Self {
        Self { name: name.to_owned(), source: source.replace("\r\n", "\n") }
    }
}

/// A variable that does not exist is an error, and nothing is escaped.
pub fn environment<'a>(
    templates: impl IntoIterator<Item = &'a Template>,
) -> Result<Environment<'static>, Error> {
    let mut environment = Environment::new();
    environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_fuel(Some(FUEL));
    for template in templates {
        environment.add_template_owned(template.name.clone(), template.source.clone())?;
    }
    Ok(environment)
}
