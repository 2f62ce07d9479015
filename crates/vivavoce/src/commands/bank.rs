use std::collections::HashSet;
use std::path::PathBuf;

use serde_json::json;
use viva_run::REPORT_VERSION;

use crate::banks::{self, ReadingArgs};
use crate::failure::{Failure, Outcome};
use crate::{Global, terminal};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Count a bank's questions and name every problem; exits 1 if there is one
    #[command(after_help = "Example:\n  viva bank check quiz.xlsx")]
    Check(Args),
    /// Print banks as JSON lines: id, question, options, answer, labels
    #[command(after_help = "Example:\n  viva bank convert mmlu/test > mmlu.jsonl")]
    Convert(Args),
}

#[derive(clap::Args)]
pub struct Args {
    /// Files, folders or known data sets; - reads standard input
    #[arg(value_name = "BANK", required = true)]
    banks: Vec<PathBuf>,
    #[command(flatten)]
    reading: ReadingArgs,
}

pub fn run(command: Command, global: &Global) -> Outcome {
    match command {
        Command::Check(args) => check(&args, global),
        Command::Convert(args) => convert(&args, global),
    }
}

fn convert(args: &Args, global: &Global) -> Outcome {
    let (bank, _) = banks::read_some(&args.banks, &args.reading, "bank")?;
    if bank.rejected() > 0 {
        terminal::warning(format!(
            "questions converted: {}; rows rejected: {}",
            bank.questions.len(),
            bank.rejected()
        ));
    }
    if global.json {
        return terminal::print_json(&bank.questions);
    }
    terminal::print(|out| {
        bank.questions.iter().try_for_each(|question| viva_run::write_json_line(out, question))
    })
}

fn check(args: &Args, global: &Global) -> Outcome {
    let (bank, files) = banks::read(&args.banks, &args.reading, "bank")?;
    let labels: HashSet<&String> =
        bank.questions.iter().flat_map(|question| &question.labels).collect();
    let printed = if global.json {
        terminal::print_json(&json!({
            "version": REPORT_VERSION, "run": null, "kind": "bank", "status": "complete",
            "counts": {
                "items": bank.questions.len(), "scored": 0, "unscored": 0, "rejected": bank.rejected(),
                "files": files.len(), "labels": labels.len(), "problems": bank.problems.len(),
            },
            "metrics": [], "usage": [], "warnings": bank.notes, "problems": bank.problems,
        }))
    } else {
        terminal::print(|out| {
            writeln!(
                out,
                "files      {}\nquestions  {}\nlabels     {}",
                files.len(),
                bank.questions.len(),
                labels.len()
            )?;
            writeln!(out, "problems   {}\nrejected   {}", bank.problems.len(), bank.rejected())
        })
    };
    if bank.problems.is_empty() && !bank.questions.is_empty() {
        printed
    } else {
        Err(Failure::Check)
    }
}
