use std::path::{Path, PathBuf};

use serde_json::json;
use viva_launch::{Global, Outcome, run_name};
use viva_report::{Imported, REPORT_VERSION};
use viva_store::Store;

use crate::terminal;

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
    viva_suite::BaselineImport::of(path)?.import(name, &Store::create(store)?)
}
