use serde_json::{Value, json};
use viva_launch::data_sets::{DATA_SETS, DataSet, STARTER};
use viva_launch::{Failure, Global, Outcome, data_sets};
use viva_report::{REPORT_VERSION, TextTable};

use crate::terminal;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the data sets that can be named in place of a file
    #[command(after_help = "Example:\n  viva data list")]
    List,
    /// Download data sets, check them, and print where they are kept
    #[command(after_help = "Example:\n  viva data pull xiezhi-specialty-en xiezhi-taxonomy-en")]
    Pull {
        #[arg(value_name = "NAME", required = true)]
        names: Vec<String>,
    },
}

pub fn run(command: Command, global: &Global) -> Outcome {
    match command {
        Command::List if global.json => print_json(DATA_SETS.iter()),
        Command::List => list(),
        Command::Pull { names } => pull(&names, global),
    }
}

fn print_json<'a>(sets: impl Iterator<Item = &'a DataSet>) -> Outcome {
    let describe = |set: &DataSet| {
        json!({
            "name": set.name, "description": set.description, "licence": set.origin.licence, "credit": set.origin.credit, "url": set.url(),
            "checksum": set.checksum.to_string(), "path": set.path().to_string_lossy(), "pulled": set.path().exists(),
        })
    };
    terminal::print_json(
        &json!({"version": REPORT_VERSION, "data_sets": sets.map(describe).collect::<Vec<Value>>()}),
    )
}

fn list() -> Outcome {
    let starter = [
        STARTER,
        "model-written questions, for an exam, a judge or a sandbox",
        env!("CARGO_PKG_LICENSE"),
        "built in",
    ];
    let known = DATA_SETS.iter().map(|set| {
        [
            set.name,
            set.description,
            set.origin.licence,
            if set.path().exists() { "yes" } else { "no" },
        ]
    });
    let table = TextTable {
        title: "Data sets".to_owned(),
        header: ["name", "holds", "licence", "pulled"].map(str::to_owned).into(),
        name_columns: 4,
        rows: std::iter::once(starter)
            .chain(known)
            .map(|row| row.map(str::to_owned).into())
            .collect(),
        notes: vec!["Name one wherever a file is taken; it is pulled on first use. The part before a slash names all its files.".to_owned()],
    };
    terminal::print(|out| terminal::write_table(out, &table))
}

fn pull(names: &[String], global: &Global) -> Outcome {
    let find = |name: &String| {
        let unknown = || {
            Failure::refused(format!(
                "there is no data set \"{name}\" to pull. See `viva data list`"
            ))
        };
        Some(data_sets::members(name)).filter(|sets| !sets.is_empty()).ok_or_else(unknown)
    };
    let sets = names
        .iter()
        .filter(|name| *name != STARTER)
        .map(find)
        .collect::<Outcome<Vec<_>>>()?
        .concat();
    let paths = sets.iter().map(|set| set.pull()).collect::<Outcome<Vec<_>>>()?;
    if global.json {
        return print_json(sets.into_iter());
    }
    terminal::print(|out| paths.iter().try_for_each(|path| writeln!(out, "{}", path.display())))
}
