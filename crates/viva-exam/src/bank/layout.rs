//! A table's rows to drafts: by field names, under a header, or in MMLU's bare layout.

use viva_files::{Cell, Content, Row, Table};

use super::columns::{Columns, is_question};
use super::draft::Draft;

/// How many rows are searched for a header.
const LEADING_ROWS: usize = 50;

#[derive(Default)]
pub(super) struct Drafts {
    pub drafts: Vec<Draft>,
    /// Each with its line.
    pub rejections: Vec<(u64, String)>,
    /// Lines above the table.
    pub titles: Vec<u64>,
    /// How many columns were taken for options, in a table without a header.
    pub options_by_position: Option<usize>,
}

impl Drafts {
    fn add(&mut self, line: u64, draft: Result<Draft, String>) {
        match draft {
            Ok(draft) => self.drafts.push(draft),
            Err(message) => self.rejections.push((line, message)),
        }
    }
}

/// How the rows of a grid are read.
struct Grid {
    columns: Columns,
    /// How many leading rows come before the header, or before the first question.
    titles: usize,
    header: Option<Vec<Cell>>,
    width: usize,
}

/// The error says why the table is no bank.
pub(super) fn read(table: Table<'_>) -> Result<Drafts, String> {
    let leading: Vec<Row> = (&mut *table.rows).take(LEADING_ROWS).collect();
    let has_records = leading.iter().any(|row| matches!(row.content, Content::Fields(_)));
    let grid = if has_records { None } else { Some(find_grid(&leading)?) };

    let bare = grid.as_ref().filter(|grid| grid.header.is_none());
    let options_by_position = bare.map(|grid| grid.columns.answer - grid.columns.question - 1);
    let mut drafts = Drafts { options_by_position, ..Drafts::default() };
    let mut known_names = KnownNames::default();
    let mut saw_question = grid.is_some();
    for (index, Row { line, content }) in leading.into_iter().chain(table.rows).enumerate() {
        match (content, &grid) {
            (_, Some(grid)) if index < grid.titles => drafts.titles.push(line),
            (Content::Broken(message), _) => drafts.add(line, Err(message)),
            (Content::Fields(fields), _) => {
                saw_question = saw_question || fields.iter().any(|(name, _)| is_question(name));
                let columns = known_names.columns(&fields);
                drafts.add(
                    line,
                    columns.and_then(|columns| {
                        Draft::new(line, columns, |column| Some(&fields.get(column)?.1))
                    }),
                );
            }
            // Files joined end to end repeat their header.
            (Content::Cells(cells), Some(grid)) if grid.header.as_ref() == Some(&cells) => {}
            (Content::Cells(cells), Some(grid)) => {
                drafts.add(line, grid.draft(line, &cells, table.is_spreadsheet))
            }
            (Content::Cells(_), None) => {
                drafts.add(
                    line,
                    Err("a list, where other rows are objects. Write it as they are written"
                        .to_owned()),
                )
            }
        }
    }
    match drafts.rejections.first() {
        Some((line, message)) if !saw_question => Err(format!("line {line}: {message}")),
        _ => Ok(drafts),
    }
}

/// A record nearly always has the field names of the one before, and recognising them is slow.
#[derive(Default)]
struct KnownNames(Option<(Vec<String>, Result<Columns, String>)>);

impl KnownNames {
    fn columns(&mut self, fields: &[(String, Cell)]) -> Result<&Columns, String> {
        let names = || fields.iter().map(|(name, _)| name.as_str());
        self.0.take_if(|(known, _)| !names().eq(known.iter()));
        let (_, columns) = self.0.get_or_insert_with(|| {
            (
                names().map(str::to_owned).collect(),
                Columns::by_name(names()).map_err(|unknown| unknown.cause),
            )
        });
        columns.as_ref().map_err(String::clone)
    }
}

impl Grid {
    fn draft(&self, line: u64, cells: &[Cell], is_spreadsheet: bool) -> Result<Draft, String> {
        let width = filled_span(cells).end;
        let is_shifted = match self.header {
            Some(_) => width > self.width && !is_spreadsheet,
            None => width != self.width,
        };
        if is_shifted {
            return Err(format!(
                "the row has {width} cells where {} are expected. Put quotation marks round text that holds the separator, and leave no cell out",
                self.width
            ));
        }
        Draft::new(line, &self.columns, |column| cells.get(column))
    }
}

fn filled_span(cells: &[Cell]) -> std::ops::Range<usize> {
    let first = cells.iter().position(|cell| !cell.is_empty()).unwrap_or(0);
    first..cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
}

fn find_grid(leading: &[Row]) -> Result<Grid, String> {
    let rows = || {
        leading.iter().enumerate().filter_map(|(index, row)| match &row.content {
            Content::Cells(cells) => Some((index, cells)),
            _ => None,
        })
    };
    let mut faulty_header = None;
    for (index, cells) in rows() {
        match Columns::by_name(cells.iter().map(|cell| cell.text().unwrap_or(""))) {
            Ok(columns) => {
                return Ok(Grid {
                    columns,
                    titles: index,
                    header: Some(cells.clone()),
                    width: cells.len(),
                });
            }
            Err(unknown) if unknown.is_header && faulty_header.is_none() => {
                faulty_header = Some(format!("line {}: {}", leading[index].line, unknown.cause));
            }
            Err(_) => {}
        }
    }
    if let Some(cause) = faulty_header {
        return Err(cause);
    }

    let spans: Vec<_> = rows().map(|(_, cells)| filled_span(cells)).collect();
    let usual = spans
        .iter()
        .filter(|span| span.len() >= 4)
        .max_by_key(|span| spans.iter().filter(|other| other == span).count());
    // Numbers in the first column would be ids, which this layout does not have.
    let looks_right = |span: &&std::ops::Range<usize>| {
        let fits = |cells: &[Cell]| {
            let texts: Vec<&str> = cells
                .get(span.start..span.end)
                .unwrap_or(&[])
                .iter()
                .filter_map(Cell::text)
                .collect();
            matches!(&texts[..], [question, options @ .., answer] if question.parse::<f64>().is_err() && (answer.chars().count() <= 3 || options.contains(answer)))
        };
        2 * rows().filter(|(_, cells)| fits(cells)).count()
            >= spans.iter().filter(|other| other.len() > 1).count()
    };
    match (usual.filter(looks_right), leading.first()) {
        (Some(span), _) => {
            let titles = leading.iter().take_while(|row| matches!(&row.content, Content::Cells(cells) if filled_span(cells).len() < 3)).count();
            Ok(Grid {
                columns: Columns::by_position(span.clone()),
                titles,
                header: None,
                width: span.end,
            })
        }
        (None, Some(Row { line, content: Content::Broken(message) })) => {
            Err(format!("line {line}: {message}"))
        }
        (None, Some(_)) => {
            Err("no header was recognised. Begin with a row such as `question,A,B,C,D,answer`"
                .to_owned())
        }
        (None, None) => Err("the file is empty. Add some questions".to_owned()),
    }
}
