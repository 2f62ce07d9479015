use std::path::{Path, PathBuf};

use serde_json::json;
use viva_files::Source;
use viva_report::{BaselineFile, Imported, REPORT_VERSION};
use viva_store::Store;

use crate::failure::{Failure, Outcome};
use crate::launch::run_name;
use crate::{Global, terminal};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  viva import baseline.jsonl --name last-release")]
pub struct Args {
    /// What `viva export RUN --format baseline` wrote
    file: PathBuf,
    /// A name by which to find the run [default: the file's]
    #[arg(long, value_parser = run_name)]
    name: Option<String>,
}

pub fn run(args: &Args, global: &Global) -> Outcome {
    let imported = import(&args.file, args.name.as_deref(), &global.store)?;
    let runs = || imported.iter().map(|imported| &imported.run);
    if global.json {
        let runs = runs().map(|run| json!({"run": run.id, "name": run.name, "kind": run.measured_kind(), "items": run.items}));
        return terminal::print_json(
            &json!({"version": REPORT_VERSION, "runs": Vec::from_iter(runs)}),
        );
    }
    terminal::print(|out| {
        runs().try_for_each(|run| {
            writeln!(
                out,
                "Run {} ({}) holds {} items.",
                run.id,
                terminal::inert(run.title()),
                run.items
            )
        })
    })
}

pub fn import(path: &Path, name: Option<&str>, store: &Path) -> Outcome<Vec<Imported>> {
    Read::of(path)?.import(name, &Store::create(store)?)
}

/// A baseline's file, not yet in the store.
pub struct Read {
    pub file: BaselineFile,
    name: String,
    sha256: String,
}

impl Read {
    pub fn of(path: &Path) -> Outcome<Self> {
        let source = Source::open(path)?;
        let (name, sha256) =
            (run_name(source.stem()).unwrap_or_else(|_| "baseline".to_owned()), source.sha256());
        let file = BaselineFile::read(&source.into_text()?)
            .map_err(|error| Failure::refused(format!("{}: {error}", path.display())))?;
        Ok(Self { file, name, sha256 })
    }

    pub fn import(self, name: Option<&str>, store: &Store) -> Outcome<Vec<Imported>> {
        Ok(self.file.import(store, name.unwrap_or(&self.name), &self.sha256)?)
    }
}
