use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use serde_json::json;
use viva_files::Source;
use viva_run::{Evaluation, ExportError, REPORT_VERSION, Run, Status, Store, report};

use super::runs::RunArg;
use crate::failure::{Failure, Outcome};
use crate::kinds::{Visitor, visit};
use crate::{Global, terminal};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  viva export latest --format csv --out results.csv")]
pub struct Args {
    #[command(flatten)]
    run: RunArg,
    /// [default: the extension of --out, else jsonl]
    #[arg(long)]
    format: Option<Format>,
    /// The file to write [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    out: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// One JSON line for each item
    Jsonl,
    /// One row for each item, for a spreadsheet
    Csv,
    /// The report as Markdown
    Md,
}

pub fn run(args: &Args, global: &Global) -> Outcome {
    let out = args.out.as_deref().filter(|out| *out != Path::new("-"));
    let format = match (args.format, out.and_then(Path::extension).map(OsStr::to_string_lossy)) {
        (Some(format), _) => format,
        (None, None) => Format::Jsonl,
        (None, Some(extension)) => clap::ValueEnum::from_str(&extension, true).map_err(|_| {
            Failure::refused(format!(
                "there is no export to .{extension}. End the name in .jsonl, .csv or .md, or \
                 give --format"
            ))
        })?,
    };
    if global.json && out.is_none() && format != Format::Jsonl {
        return Err(Failure::refused(
            "--json keeps standard output for one JSON document. Give the export a file with --out",
        ));
    }
    visit(&global.store, &args.run.run, Export { format, out, json: global.json })
}

/// Whether the file holds one of the run's own inputs.
fn is_input(path: &Path, run: &Run) -> bool {
    let digest =
        path.is_file().then(|| Source::open(path).ok()).flatten().map(|source| source.sha256());
    run.provenance.inputs.iter().any(|input| Some(&input.sha256) == digest.as_ref())
}

struct Export<'a> {
    format: Format,
    out: Option<&'a Path>,
    json: bool,
}

impl Visitor for Export<'_> {
    fn visit<E: Evaluation>(self, store: &Store, run: &Run, evaluation: &E) -> Outcome {
        if let Some(path) = self.out.filter(|path| is_input(path, run)) {
            return Err(Failure::refused(format!(
                "{} is one of the run's inputs, and would be lost. Export to another name",
                path.display()
            )));
        }
        let status = store.status(&run.id)?;
        if status != Status::Complete {
            terminal::warning(format!(
                "the run is {status}, so the export holds only what is done"
            ));
        }
        let write = |out: &mut dyn Write| {
            let mut out = BufWriter::new(out);
            match self.format {
                Format::Jsonl if self.json && self.out.is_none() => {
                    viva_run::write_json_list::<E>(store.records(&run.id), &mut out)?
                }
                Format::Jsonl => viva_run::write_json_lines::<E>(store.records(&run.id), &mut out)?,
                Format::Csv => viva_run::write_csv::<E>(store.records(&run.id), &mut out)?,
                Format::Md => viva_run::write_markdown(&report(store, run, evaluation)?, &mut out)?,
            }
            Ok(out.flush()?)
        };
        let written = match self.out {
            Some(path) => write_whole(path, write),
            None => write(&mut io::stdout().lock()),
        };
        match (written, self.out) {
            (Err(ExportError::Store(error)), _) => Err(error.into()),
            (Err(ExportError::Write(error)), None) => Err(terminal::output_failure(&error)),
            (Err(ExportError::Write(error)), Some(path)) => Err(Failure::refused(format!(
                "{} cannot be written: {error}. Check its folder and the free space",
                path.display()
            ))),
            (Ok(()), Some(path)) if self.json => terminal::print_json(
                &json!({"version": REPORT_VERSION, "run": run.id, "out": path.to_string_lossy()}),
            ),
            (Ok(()), _) => Ok(()),
        }
    }
}

/// A failed export leaves an earlier file of that name as it was.
fn write_whole(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> Result<(), ExportError>,
) -> Result<(), ExportError> {
    // Renaming over a link or a device would replace it.
    if path.symlink_metadata().is_ok_and(|existing| !existing.is_file()) {
        return write(&mut File::create(path)?);
    }
    let folder =
        path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let mut draft = tempfile::Builder::new().make_in(folder, |draft| File::create_new(draft))?;
    write(draft.as_file_mut())?;
    draft.persist(path).map_err(io::Error::from)?;
    Ok(())
}
