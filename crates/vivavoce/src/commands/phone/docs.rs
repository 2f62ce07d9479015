use serde_json::json;
use viva_launch::{Failure, Global, Inputs, Outcome};
use viva_phone::DocsFolder;
use viva_phone::spec::{AppArgs, read_docs};
use viva_report::REPORT_VERSION;

use crate::terminal;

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
    let docs = read_docs(&DocsFolder::of(&args.app.docs, name)?, &mut inputs)?;
    if docs.is_empty() {
        return Err(Failure::refused(format!(
            "{} has no documents for {name}. Check --docs, or make some with `viva phone explore`",
            args.app.docs.display()
        )));
    }
    if let Some(folder) = &args.save {
        let docs_folder = DocsFolder::of(folder, name)?;
        docs_folder.keep(&docs)?;
        terminal::note(format!("the documents are in {}", docs_folder.file.display()));
    }
    if global.json {
        terminal::print_json(
            &json!({"version": REPORT_VERSION, "notes": docs.notes, "elements": docs.entries, "rejected": inputs.rejected}),
        )?;
    } else if args.save.is_none() {
        terminal::print(|out| {
            docs.notes
                .iter()
                .try_for_each(|note| writeln!(out, "{}\n", terminal::inert_lines(note)))?;
            docs.entries.iter().try_for_each(|entry| {
                writeln!(out, "{}", terminal::inert(entry.name()))?;
                entry.documents().try_for_each(|(slot, text)| {
                    writeln!(out, "  {slot}: {}", terminal::inert(text))
                })
            })
        })?;
    }
    if inputs.rejected > 0 { Err(Failure::Check) } else { Ok(()) }
}
