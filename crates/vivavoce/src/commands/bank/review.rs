//! The viewer, with a page on which a person goes through a file of questions.

use std::path::PathBuf;

use viva_bank::Review;
use viva_launch::{Executor, Failure, Global, Outcome};

use crate::commands::view;

#[derive(clap::Args)]
#[group(skip)]
#[command(after_help = "Example:\n  viva bank review questions.jsonl")]
pub struct Args {
    /// JSON lines, as `write`, `label` and `convert` give them; each decision is saved in it at once
    file: PathBuf,
    #[command(flatten)]
    view: view::Args,
}

pub fn run(args: &Args, global: &Global, executor: &Executor) -> Outcome {
    view::serve(
        &args.view,
        Some(Review::open(&args.file).map_err(Failure::refused)?),
        global,
        executor,
    )
}
