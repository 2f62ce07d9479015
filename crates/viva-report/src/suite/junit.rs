//! A card as JUnit XML: a test case for each evaluation's finishing, and one for each check.

use std::io::{self, Write};

use quick_xml::escape::escape;
use viva_store::Status;

use super::card::Card;
use super::gate::GateVerdict;

struct Case {
    class: String,
    name: String,
    /// `failure`, `error` or `skipped`, unless it passed.
    element: Option<&'static str>,
    message: String,
}

pub fn write_junit(card: &Card, out: &mut dyn Write) -> io::Result<()> {
    let suite = card.name.as_ref().unwrap_or(&card.run);
    let finishes = card.evaluations.iter().map(|column| Case {
        class: format!("{suite}.{}", column.name),
        name: format!("{} finishes", column.name),
        element: (column.status != Status::Complete).then_some("error"),
        message: format!("run {} is {}: {}", column.run, column.status, column.counts),
    });
    let checks = card.gates.iter().map(|check| Case {
        class: format!("{suite}.{}", check.evaluation.as_deref().unwrap_or("all")),
        name: check.title(),
        element: match check.verdict {
            GateVerdict::Passed => None,
            GateVerdict::Failed => Some("failure"),
            GateVerdict::Skipped | GateVerdict::Pending => Some("skipped"),
        },
        message: check.detail.clone(),
    });
    let cases = Vec::from_iter(finishes.chain(checks));
    let [failures, errors, skipped] = ["failure", "error", "skipped"]
        .map(|element| cases.iter().filter(|case| case.element == Some(element)).count());
    let (name, tests) = (text(suite), cases.len());
    let totals =
        format!(r#"name="{name}" tests="{tests}" failures="{failures}" errors="{errors}""#);
    writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    writeln!(out, "<testsuites {totals}>\n  <testsuite {totals} skipped=\"{skipped}\">")?;
    for case in &cases {
        let [class, name, message] = [&case.class, &case.name, &case.message].map(|raw| text(raw));
        let content = match case.element {
            Some(element) => format!(r#"<{element} message="{message}">{message}</{element}>"#),
            None => format!("<system-out>{message}</system-out>"),
        };
        writeln!(out, r#"    <testcase classname="{class}" name="{name}">{content}</testcase>"#)?;
    }
    writeln!(out, "  </testsuite>\n</testsuites>")
}

/// XML has no way to write most control codes.
fn text(raw: &str) -> String {
    let is_barred =
        |character: char| character.is_control() || matches!(character, '\u{fffe}' | '\u{ffff}');
    escape(raw.replace(is_barred, " ")).into_owned()
}
