//! `release` and `diff`.

use std::path::PathBuf;

use serde_json::json;
use viva_bank::files::ReadingArgs;
use viva_bank::spec::ReleaseSpec;
use viva_bank::{Change, diff, files};
use viva_launch::{Global, Outcome};
use viva_model::shortened;
use viva_report::REPORT_VERSION;

use crate::terminal;

pub fn release(args: &ReleaseSpec, global: &Global) -> Outcome {
    let (folder, manifest) = args.release()?;
    if global.json {
        return terminal::print_json(
            &json!({"version": REPORT_VERSION, "release": folder.to_string_lossy(), "manifest": manifest}),
        );
    }
    terminal::print(|out| {
        writeln!(out, "The release is in {}.", folder.display())?;
        manifest
            .files
            .iter()
            .try_for_each(|(file, listed)| writeln!(out, "{:>8}  in {file}", listed.questions))?;
        manifest
            .removed
            .iter()
            .try_for_each(|(reason, count)| writeln!(out, "{count:>8}  removed: {reason}"))
    })
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  viva bank diff releases/2026-01-15 questions.jsonl")]
pub struct DiffArgs {
    /// A release, or any bank
    old: PathBuf,
    /// Another
    new: PathBuf,
    #[command(flatten)]
    reading: ReadingArgs,
}

pub fn show_diff(args: &DiffArgs, global: &Global) -> Outcome {
    let read = |path: &PathBuf| files::read_some(std::slice::from_ref(path), &args.reading, "bank");
    let (old, new) = (read(&args.old)?.0.questions, read(&args.new)?.0.questions);
    let changes = diff(&old, &new);
    let [added, removed, changed] = ["added", "removed", "changed"]
        .map(|kind| changes.iter().filter(|change| change.change == kind).count());
    let unchanged = new.len() - added - changed;
    if global.json {
        let counts =
            json!({"added": added, "removed": removed, "changed": changed, "unchanged": unchanged});
        return terminal::print_json(
            &json!({"version": REPORT_VERSION, "counts": counts, "changes": changes}),
        );
    }
    terminal::print(|out| {
        for Change { change, fields, old, new } in &changes {
            let Some(question) = new.or(*old) else { continue };
            writeln!(
                out,
                "{change:<7}  {}",
                terminal::inert(&format!("{}  {}", question.id, shortened(&question.question, 80)))
            )?;
            fields.iter().try_for_each(|field| {
                writeln!(
                    out,
                    "         {field}: {}",
                    terminal::inert(&format!("{} → {}", json!(old)[field], json!(new)[field]))
                )
            })?;
        }
        writeln!(out, "{added} added, {removed} removed, {changed} changed, {unchanged} unchanged")
    })
}
