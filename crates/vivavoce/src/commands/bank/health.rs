//! `check --run`: what several models' answers say of the questions.

use serde_json::json;
use viva_exam::{Exam, Unanimous};
use viva_launch::{Failure, Global, Outcome};
use viva_model::shortened;
use viva_report::REPORT_VERSION;
use viva_run::Evaluation;
use viva_store::Store;

use crate::terminal;

pub fn run(reference: &str, global: &Global) -> Outcome {
    let store = Store::open(&global.store)?;
    let run = store.find(reference)?;
    let exam = (run.kind == Exam::KIND)
        .then(|| viva_run::load_evaluation::<Exam>(&store, &run))
        .transpose()?;
    let exam = exam.filter(|exam| exam.models() > 1).ok_or_else(|| {
        Failure::refused(format!(
            "run {} is no exam of several models. Run one with --model for each",
            run.id
        ))
    })?;
    let (agreed, questions) = exam.unanimous(store.records(&run.id))?;
    let (easy, suspect): (Vec<_>, Vec<_>) =
        agreed.into_iter().partition(|question| question.chosen == question.answer);
    let models = exam.models();
    if global.json {
        terminal::print_json(&json!({
            "version": REPORT_VERSION, "run": run.id, "kind": "bank", "status": "complete",
            "counts": {"items": questions, "scored": questions, "unscored": 0, "rejected": 0, "models": models, "problems": suspect.len()},
            "metrics": [], "usage": [], "warnings": [], "all_right": easy, "likely_wrong_keys": suspect,
        }))?;
    } else {
        terminal::print(|out| {
            for (title, list) in [
                ("All are right, so these tell them apart no more", &easy),
                ("All choose another option, so the key may be wrong", &suspect),
            ] {
                writeln!(
                    out,
                    "{title} ({} of {questions} questions, {models} models)",
                    list.len()
                )?;
                for Unanimous { id, question, answer, chosen } in list {
                    let dispute = if answer == chosen {
                        String::new()
                    } else {
                        format!("  key: {answer}; chosen: {chosen}")
                    };
                    writeln!(
                        out,
                        "  {}",
                        terminal::inert(&format!("{id}  {}{dispute}", shortened(question, 80)))
                    )?;
                }
            }
            Ok(())
        })?;
    }
    if suspect.is_empty() { Ok(()) } else { Err(Failure::Check) }
}
