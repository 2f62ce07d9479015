//! `release` and `diff`.

use std::path::{Path, PathBuf};

use serde_json::json;
use viva_bank::files::ReadingArgs;
use viva_bank::{Change, QUESTIONS, Release, diff, files};
use viva_launch::{Failure, Global, Outcome, count};
use viva_model::shortened;
use viva_report::REPORT_VERSION;

use super::Args;
use crate::terminal;

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  viva bank release questions.jsonl --taxonomy wards.json --train seed.jsonl --subsets"
)]
pub struct ReleaseArgs {
    #[command(flatten)]
    banks: Args,
    /// The folder of releases; nothing in an earlier one there is released again
    #[arg(long, short, default_value = "releases", value_name = "DIR")]
    out: PathBuf,
    /// Its own folder's name [default: today's date]
    #[arg(long, value_parser = plain_name)]
    name: Option<String>,
    /// Also leave out what is in this training bank; can be repeated
    #[arg(long, value_name = "BANK")]
    train: Vec<PathBuf>,
    /// Make a corrected edition, which keeps what earlier releases have and stands in their place
    #[arg(long)]
    whole: bool,
    /// Keep these questions, though they look like copies
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    keep: Vec<String>,
    /// The tree of labels, for the counts and the subsets
    #[arg(long, value_name = "FILE")]
    taxonomy: Option<PathBuf>,
    /// Also cut balanced Specialty and Interdiscipline subsets
    #[arg(long)]
    subsets: bool,
    /// The most questions in a subset for each finest label [default: the median label's]
    #[arg(long, value_name = "N", requires = "subsets", value_parser = count(1..))]
    per_label: Option<usize>,
    /// Decides the subsets
    #[arg(long, default_value = "0", value_name = "N")]
    seed: u64,
}

fn plain_name(name: &str) -> Result<String, &'static str> {
    Some(name.to_owned())
        .filter(|name| !name.is_empty() && !name.starts_with('.') && !name.contains(['/', '\\']))
        .ok_or("it must be able to name a folder. Leave out slashes and a leading dot")
}

/// Those that no other supersedes.
fn releases_in(folder: &Path) -> Outcome<Vec<PathBuf>> {
    let mut files = Vec::from_iter(
        std::fs::read_dir(folder)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path().join(QUESTIONS)),
    );
    files.sort();
    let releases =
        files::with_releases(files)?.into_iter().filter(|(_, release)| release.is_some());
    Ok(releases.filter_map(|(file, _)| file.parent().map(Path::to_owned)).collect())
}

pub fn release(args: &ReleaseArgs, global: &Global) -> Outcome {
    let now = jiff::Timestamp::now();
    let name = args.name.clone().unwrap_or_else(|| {
        now.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%Y-%m-%d").to_string()
    });
    let folder = args.out.join(&name);
    if folder.exists() {
        return Err(Failure::refused(format!(
            "{} exists, and a release never changes. Give this one another --name",
            folder.display()
        )));
    }
    let (bank, mut inputs) = files::read_some(&args.banks.banks, &args.banks.reading, "bank")?;
    let taxonomy =
        super::labels::taxonomy(args.taxonomy.as_deref(), &mut inputs)?.unwrap_or_default();
    let (earlier, mut known) = (releases_in(&args.out)?, Vec::new());
    for (what, role, sources) in [
        ("an earlier release", "earlier release", &earlier),
        ("the training bank", "training bank", &args.train),
    ] {
        let (other, read) = files::read(sources, &args.banks.reading, role)?;
        inputs.extend(read);
        known.push((what, other.questions));
    }
    let mut release = Release::new(bank.questions, &known[usize::from(args.whole)..], &args.keep);
    if args.whole {
        release.supersede(
            earlier
                .iter()
                .map(|path| path.file_name().unwrap_or_default().display().to_string())
                .collect(),
            &known[0].1,
        );
    }
    if release.questions.is_empty() {
        return Err(Failure::refused(
            "every question is in an earlier release or the training bank. Add new ones, or give --whole",
        ));
    } else if args.subsets {
        release.cut_subsets(&taxonomy, args.per_label, args.seed);
    }
    let manifest = release
        .write(&folder, (&name, &format!("{now:.3}")), &taxonomy, inputs, bank.turned_down)
        .map_err(|error| {
            Failure::refused(format!(
                "{} cannot be written: {error}. Check --out and the free space",
                folder.display()
            ))
        })?;
    if args.subsets && manifest.files.len() == 1 {
        terminal::warning(
            "no subset was cut, since no question has a label. Use `viva bank label` first",
        );
    }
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
