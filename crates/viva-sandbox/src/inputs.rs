//! Reads cases, toolkits, prompts and stored episodes for the sandbox's commands.

use std::path::PathBuf;

use viva_launch::{Failure, Inputs, Outcome, templates};

use crate::{Case, DOCUMENT_EXTENSIONS, Library, Prompts, Toolkit};

pub fn inputs() -> Inputs {
    Inputs {
        extensions: Some(DOCUMENT_EXTENSIONS),
        starter: Some(crate::starter),
        ..Inputs::default()
    }
}

/// Either list may hold both. Only the cases of the first are taken.
pub fn read(
    cases: &[PathBuf],
    toolkits: &[PathBuf],
    inputs: &mut Inputs,
) -> Outcome<(Vec<Case>, Vec<Toolkit>)> {
    let (mut library, mut more) = (Library::default(), Library::default());
    inputs.read(cases, "set of cases", |source| library.read(source))?;
    let others = Vec::from_iter(toolkits.iter().filter(|path| !cases.contains(path)));
    inputs.read(&others, "set of toolkits", |source| more.read(source))?;
    library.toolkits.splice(..0, more.toolkits);
    let (cases, rejections) = library.take_cases();
    inputs.reject(&rejections);
    Ok((cases, library.toolkits))
}

/// All of them, if no name is given.
pub fn named(mut cases: Vec<Case>, names: &[String]) -> Outcome<Vec<Case>> {
    if let Some(name) = names.iter().find(|&name| cases.iter().all(|case| case.name != *name)) {
        return Err(Failure::refused(format!(
            "there is no usable case named {name}. See which there are with `viva sandbox check --json`"
        )));
    }
    cases.retain(|case| names.is_empty() || names.contains(&case.name));
    if cases.is_empty() {
        return Err(Failure::refused(
            "there is no case to play. Name a file that has some, or mend what is named above",
        ));
    }
    Ok(cases)
}

#[derive(clap::Args)]
pub struct PromptArgs {
    /// A Jinja template that replaces the built-in prompt of the same file name; can be repeated
    #[arg(long = "template", value_name = "FILE")]
    templates: Vec<PathBuf>,
}

impl PromptArgs {
    pub fn prompts(&self, inputs: &mut Inputs) -> Outcome<Prompts> {
        let prompts = Prompts::new(templates(&self.templates)?)?;
        inputs.note_prompts(&prompts.0, !self.templates.is_empty());
        Ok(prompts)
    }
}
