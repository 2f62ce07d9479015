//! A suite's card, and the baseline of a suite or a run.

use std::io::Write;
use std::path::Path;

use viva_launch::{Failure, Outcome};
use viva_report::{Card, Suite};
use viva_run::Evaluation;
use viva_store::{Run, Status, Store};

use super::Format;
use crate::output::{protect_inputs, write_output};
use crate::registry::{AllKinds, Visitor, visit};

pub fn export_card(store: &Store, run: &Run, format: Format, out: Option<&Path>) -> Outcome {
    if let Some(path) = out {
        let members = store.members(&store.suite::<viva_report::Gate>(run)?)?;
        members
            .iter()
            .chain([run])
            .try_for_each(|run| protect_inputs(path, &run.provenance.inputs))?;
    }
    let card = || Card::of(store, run, &AllKinds);
    match format {
        Format::Md => write_output(out, |out| Ok(viva_report::write_markdown_card(&card()?, out)?)),
        Format::Junit => write_output(out, |out| Ok(viva_report::write_junit(&card()?, out)?)),
        Format::Html => write_output(out, |out| viva_web::write_html_card(run, &card()?, out)),
        Format::Baseline => export_baseline(store, run, out),
        _ => Err(Failure::refused(format!(
            "{}; or choose the --format md, html, junit or baseline",
            store.foreign(run)
        ))),
    }
}

pub fn export_baseline(store: &Store, run: &Run, out: Option<&Path>) -> Outcome {
    if store.status(&run.id)? != Status::Complete {
        return Err(Failure::refused(format!(
            "run {0} is unfinished, and would make a poor baseline. Finish it with `viva resume {0}`",
            run.id
        )));
    }
    let mut bytes = Vec::new();
    if run.kind == Suite::KIND {
        for member in store.suite::<viva_report::Gate>(run)?.members {
            visit(
                store,
                &store.find(&member.run)?,
                Baseline { name: Some(&member.name), bytes: &mut bytes },
            )?;
        }
    } else {
        visit(store, run, Baseline { name: None, bytes: &mut bytes })?;
    }
    write_output(out, |out: &mut dyn Write| Ok(out.write_all(&bytes)?))
}

struct Baseline<'a> {
    name: Option<&'a str>,
    bytes: &'a mut Vec<u8>,
}

impl Visitor for Baseline<'_> {
    type Output = ();

    fn visit<E: Evaluation>(self, store: &Store, run: &Run, evaluation: &E) -> Outcome {
        if evaluation.measures().is_empty() {
            return Err(Failure::refused(format!(
                "run {} has no score for each item, so nothing can be compared with it. Choose another --format",
                run.id
            )));
        }
        let is_first = self.bytes.is_empty();
        Ok(viva_report::write_baseline((store, run, evaluation), self.name, is_first, self.bytes)?)
    }
}
