//! Records as JSON lines or CSV, a report as Markdown, and both in other tools' formats.

mod eee;
mod inspect;
mod model_run;

use std::io::{self, Write};

use serde::Serialize;
use serde_json::Value;

pub use self::eee::Eee;
pub use self::inspect::write_inspect;
pub use self::model_run::{ModelRun, slug};
use crate::evaluation::Evaluation;
use crate::grid::{Detail, Grid, grids};
use crate::report::Report;
use crate::store::{Records, StoreError};

#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Write(#[from] io::Error),
}

pub fn write_json_line(out: &mut dyn Write, line: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, line)?;
    writeln!(out)
}

pub fn write_json_lines(
    records: impl Iterator<Item = Result<impl Serialize, StoreError>>,
    out: &mut dyn Write,
) -> Result<(), ExportError> {
    for record in records {
        write_json_line(out, &record?)?;
    }
    Ok(())
}

pub fn write_json_list(
    records: impl Iterator<Item = Result<impl Serialize, StoreError>>,
    out: &mut dyn Write,
) -> Result<(), ExportError> {
    write!(out, "[")?;
    for (index, record) in records.enumerate() {
        writeln!(out, "{}", if index == 0 { "" } else { "," })?;
        serde_json::to_writer(&mut *out, &record?).map_err(io::Error::from)?;
    }
    Ok(writeln!(out, "\n]")?)
}

pub fn write_csv<E: Evaluation>(
    records: Records<'_, E::Outcome>,
    out: &mut dyn Write,
) -> Result<(), ExportError> {
    // Without a byte-order mark, Excel takes the file for the system's legacy encoding.
    write!(out, "\u{feff}")?;
    let unwrapped = |error: csv::Error| match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    };
    let columns = [&["id", "subject"], E::COLUMNS, &["unscored"]].concat();
    let mut writer = csv::Writer::from_writer(out);
    writer.write_record(&columns).map_err(unwrapped)?;
    for record in records {
        let record = record?;
        let mut fields = serde_json::to_value(&record).map_err(io::Error::from)?;
        fields["unscored"] =
            record.unscored.map(|cause| format!("{}: {}", cause.reason, cause.detail)).into();
        writer
            .write_record(columns.iter().map(|column| spreadsheet_cell(&fields[column])))
            .map_err(unwrapped)?;
    }
    Ok(writer.flush()?)
}

/// Text that a spreadsheet would run as a formula gets the apostrophe that keeps it text.
fn spreadsheet_cell(value: &Value) -> String {
    let is_formula = |text: &str| {
        text.trim_start().starts_with(['=', '+', '-', '@'])
            && !text.parse().is_ok_and(f64::is_finite)
    };
    match value {
        Value::Null => String::new(),
        Value::String(text) if is_formula(text) => format!("'{text}"),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

pub fn write_markdown(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let name =
        report.name.as_ref().map(|name| format!(" ({})", markdown_text(name))).unwrap_or_default();
    writeln!(
        out,
        "# Viva {} {}{name}\n\nThe run is {}: {}.",
        report.kind, report.run, report.status, report.counts
    )?;
    write_markdown_tables(&grids(report, Detail::Full), &report.warnings, out)?;
    writeln!(out, "\n## Settings\n")?;
    for input in &report.provenance.inputs {
        writeln!(out, "- {}: {}", input.role, markdown_text(&input.name))?;
    }
    for (name, value) in report
        .provenance
        .settings
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_, value)| !value.is_null())
    {
        writeln!(
            out,
            "- {name}: {}",
            markdown_text(&value.as_str().map_or_else(|| value.to_string(), str::to_owned))
        )?;
    }
    writeln!(out, "- viva: {}", report.provenance.viva)
}

pub fn write_markdown_tables(
    grids: &[Grid],
    warnings: &[String],
    out: &mut dyn Write,
) -> io::Result<()> {
    for grid in grids {
        let line = |cells: &[String]| {
            cells.iter().map(|cell| format!("| {} ", markdown_text(cell))).collect::<String>() + "|"
        };
        let rule: String = (0..grid.header.len())
            .map(|column| if column < grid.name_columns { "| --- " } else { "| --: " })
            .collect();
        writeln!(out, "\n## {}\n\n{}\n{rule}|", markdown_text(&grid.title), line(&grid.header))?;
        grid.rows.iter().try_for_each(|row| writeln!(out, "{}", line(row)))?;
        grid.notes.iter().try_for_each(|note| writeln!(out, "\n{}", markdown_text(note)))?;
    }
    if !warnings.is_empty() {
        writeln!(out, "\n## Warnings\n")?;
        warnings.iter().try_for_each(|warning| writeln!(out, "- {}", markdown_text(warning)))?;
    }
    Ok(())
}

fn markdown_text(text: &str) -> String {
    let mut escaped = String::new();
    let mut previous = ' ';
    for character in text.chars() {
        match character {
            '<' => escaped.push_str("&lt;"),
            '&' => escaped.push_str("&amp;"),
            // Inside a word an underscore is no emphasis.
            '_' if previous.is_alphanumeric() => escaped.push('_'),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' => {
                escaped.extend(['\\', character])
            }
            _ if character.is_control() => escaped.push(' '),
            _ => escaped.push(character),
        }
        previous = character;
    }
    escaped
}
