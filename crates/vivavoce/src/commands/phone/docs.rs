use serde_json::json;
use viva_phone::Shelf;
use viva_run::REPORT_VERSION;

use super::device::{AppArgs, manual};
use crate::failure::{Failure, Outcome};
use crate::inputs::Inputs;
use crate::{Global, terminal};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  viva phone docs --app Amazon --docs AppAgent/apps --save apps")]
pub struct Args {
    /// Write them into the app's file in this folder, where they can be edited
    #[arg(long, visible_alias = "out", short = 'o', value_name = "DIR")]
    save: Option<std::path::PathBuf>,
    #[command(flatten)]
    app: AppArgs,
}

pub fn run(args: &Args, global: &Global) -> Outcome {
    let (name, mut inputs) = (args.app.name()?, Inputs::default());
    let manual = manual(&Shelf::of(&args.app.docs, name)?, &mut inputs)?;
    if manual.is_empty() {
        return Err(Failure::refused(format!(
            "{} has no documents for {name}. Check --docs, or make some with `viva phone explore`",
            args.app.docs.display()
        )));
    }
    if let Some(folder) = &args.save {
        let shelf = Shelf::of(folder, name)?;
        shelf.keep(&manual)?;
        terminal::note(format!("the documents are in {}", shelf.file.display()));
    }
    if global.json {
        terminal::print_json(
            &json!({"version": REPORT_VERSION, "notes": manual.notes, "elements": manual.entries, "rejected": inputs.rejected}),
        )?;
    } else if args.save.is_none() {
        terminal::print(|out| {
            manual
                .notes
                .iter()
                .try_for_each(|note| writeln!(out, "{}\n", terminal::inert_lines(note)))?;
            manual.entries.iter().try_for_each(|entry| {
                writeln!(out, "{}", terminal::inert(entry.name()))?;
                entry.documents().try_for_each(|(slot, text)| {
                    writeln!(out, "  {slot}: {}", terminal::inert(text))
                })
            })
        })?;
    }
    if inputs.rejected > 0 { Err(Failure::Check) } else { Ok(()) }
}
