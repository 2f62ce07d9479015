//! One row as a question whose answer is not yet matched to an option.

use viva_files::{Cell, InvalidInput, invalid};

use super::answer_format::{AnswerFormat, letter};
use super::columns::{Columns, Options};
use super::{Origin, cells};

const MAX_OPTIONS: usize = 1000;

pub(super) struct Draft {
    pub line: u64,
    pub id: Option<String>,
    pub subject: Option<String>,
    pub question: String,
    /// Empty texts hold the places of options that the row lacks.
    pub options: Vec<String>,
    pub answer: String,
    /// How the layout says that answers are written.
    pub convention: Option<AnswerFormat>,
    pub labels: Vec<String>,
    pub origin: Option<Box<Origin>>,
}

impl Draft {
    pub fn new<'a>(
        line: u64,
        columns: &Columns,
        cell: impl Fn(usize) -> Option<&'a Cell>,
    ) -> Result<Self, InvalidInput> {
        let cell = |column| cell(column).unwrap_or(&Cell::Empty);
        let optional = |column: Option<usize>| {
            cell(column?).text().filter(|text| !text.is_empty()).map(str::to_owned)
        };
        let required = |cell: &Cell, what: &str| match cells::text(cell, what)? {
            text if text.is_empty() => {
                Err(invalid!("the {what} is empty. Fill it in, or remove the row"))
            }
            text => Ok(text),
        };

        let question = required(cell(columns.question), "question")?;
        let answer_cell = match cell(columns.answer) {
            Cell::List(entries) if entries.len() == 1 => &entries[0],
            other => other,
        };
        let answer = required(answer_cell, "answer")?;
        if let Some(other) = optional(columns.other_answer)
            && letter(&other).zip(letter(&answer)).is_some_and(|(other, ours)| other != ours)
        {
            return Err(invalid!(
                "two columns give the answer, as {answer} and as {other}. Rename the one that \
                 is not the key"
            ));
        }
        let (options, convention) = match &columns.options {
            Options::Together { column, called_choices } => {
                let is_hub_export = *called_choices && matches!(answer_cell, Cell::Number(_));
                (cells::options(cell(*column))?, is_hub_export.then_some(AnswerFormat::From0))
            }
            Options::Apart { columns, first_number } => (
                columns
                    .iter()
                    .map(|&column| cells::text(cell(column), "option"))
                    .collect::<Result<_, _>>()?,
                first_number.map(|first| {
                    if first == 0 { AnswerFormat::From0 } else { AnswerFormat::From1 }
                }),
            ),
            Options::WrongOnly(columns) => {
                let mut options = vec![answer.clone()];
                for &column in columns {
                    match cell(column) {
                        list if columns.len() == 1 => options.extend(cells::options(list)?),
                        wrong => options.push(cells::text(wrong, "option")?),
                    }
                }
                // Demonstrations show options in this order, and the right one must not always lead.
                options.sort();
                (options, Some(AnswerFormat::Text))
            }
        };
        if options.len() > MAX_OPTIONS {
            return Err(invalid!("the question has more than {MAX_OPTIONS} options. Remove some"));
        }
        if options.iter().all(|option| {
            option.is_empty() || Some(option) == options.iter().find(|first| !first.is_empty())
        }) {
            return Err(
                "the question has fewer than two different options. Give each a column, or \
                 part them with line breaks or |"
                    .into(),
            );
        }

        let subject = optional(columns.subject);
        let mut labels =
            columns.subject.map(|column| cells::labels(cell(column), false)).unwrap_or_default();
        for label in columns
            .labels
            .iter()
            .flat_map(|&(column, commas_part)| cells::labels(cell(column), commas_part))
        {
            if !labels.contains(&label) {
                labels.push(label);
            }
        }
        labels.shrink_to_fit();
        let question = match optional(columns.passage) {
            Some(passage) => format!("{passage}\n{question}"),
            None => question,
        };
        // A column of whole numbers gains decimals on its way through some tools.
        let whole = |id: String| {
            id.strip_suffix(".0")
                .filter(|id| id.parse::<u64>().is_ok())
                .map(str::to_owned)
                .unwrap_or(id)
        };
        Ok(Self {
            line,
            id: optional(columns.id).map(whole),
            subject,
            question,
            options,
            answer,
            convention,
            labels,
            origin: columns.origin.and_then(|column| Origin::of_cell(cell(column))),
        })
    }
}
