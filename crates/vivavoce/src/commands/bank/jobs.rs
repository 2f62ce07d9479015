//! Runs `write`, `translate` and `label`, and writes out their questions.

use viva_bank::spec::{JobArgs, LabelSpec};
use viva_bank::{BankJob, Labelled};
use viva_launch::{Executor, Failure, Global, Outcome, Spec};
use viva_store::Store;

use crate::output::write_output;
use crate::start::start;
use crate::terminal;

fn save(
    mut questions: Vec<Labelled>,
    (args, least_certain): (&JobArgs, Option<usize>),
    global: &Global,
) -> Outcome {
    let path = args.out.as_deref();
    if let Some(most) = least_certain {
        questions.sort_by(|left, right| left.certainty().total_cmp(&right.certainty()));
        questions.truncate(most);
    }
    if questions.is_empty() {
        terminal::warning(
            "no question was kept. Read the replies with `viva view`, or try a stronger model",
        );
    }
    if global.json && path.is_none() {
        return terminal::print_json(&questions);
    }
    write_output(path, |out| viva_report::write_json_lines(questions.iter().map(Ok), out))?;
    path.inspect(|path| {
        terminal::note(format!("questions in {}: {}", path.display(), questions.len()))
    });
    Ok(())
}

/// `least_certain` keeps only so many of the questions.
pub fn run(
    spec: &impl Spec<Evaluation = BankJob>,
    (args, least_certain): (&JobArgs, Option<usize>),
    global: &Global,
    executor: &Executor,
) -> Outcome {
    let (launch, job) = spec.plan(global)?;
    let run = start(launch, &job, executor).map_err(|failure| match failure {
        Failure::Stopped(cause) => Failure::Stopped(format!(
            "{cause}; `viva export RUN --format bank` then gives the questions"
        )),
        other => other,
    })?;
    let Some(run) = run else { return Ok(()) };
    let questions =
        job.kept_questions(Store::open(&global.store)?.records(&run)).collect::<Result<_, _>>()?;
    save(questions, (args, least_certain), global)
}

pub fn label(spec: &LabelSpec, global: &Global, executor: &Executor) -> Outcome {
    match spec.by_labeller()? {
        Some(questions) => save(questions, (&spec.job, spec.least_certain), global),
        None => run(spec, (&spec.job, spec.least_certain), global, executor),
    }
}
