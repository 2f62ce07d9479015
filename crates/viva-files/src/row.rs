/// The longest row that is read.
pub(crate) const MAX_ROW_BYTES: usize = 1 << 20;
/// How deep lists and maps may nest inside a row.
pub(crate) const MAX_DEPTH: usize = 16;

#[derive(Clone, Debug, PartialEq)]
pub enum Cell {
    Empty,
    Text(String),
    /// A value that the file types as a number, spelled as it was written or displayed.
    Number(String),
    List(Vec<Cell>),
    Map(Vec<(String, Cell)>),
    /// What stands in place of a value, such as a spreadsheet's `#REF!`.
    Unreadable(String),
}

impl Cell {
    /// The trimmed text of a single value; empty for an empty cell.
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Empty => Some(""),
            Self::Text(text) | Self::Number(text) => Some(text.trim_matches(is_blank)),
            Self::List(_) | Self::Map(_) | Self::Unreadable(_) => None,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.text() == Some("")
    }
}

fn is_blank(character: char) -> bool {
    character.is_whitespace() || matches!(character, '\0' | '\u{200b}' | '\u{feff}')
}

#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    /// A row of a grid, which may be a title, a header or data.
    Cells(Vec<Cell>),
    /// A record whose fields are named.
    Fields(Vec<(String, Cell)>),
    /// Why the row cannot be read, with the remedy.
    Broken(String),
}

impl Content {
    pub(crate) fn too_long() -> Self {
        let limit = MAX_ROW_BYTES >> 20;
        Self::Broken(format!("the row is longer than {limit} MiB. Shorten or remove it"))
    }

    pub(crate) fn is_blank(&self) -> bool {
        matches!(self, Self::Cells(cells) if cells.iter().all(Cell::is_empty))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    /// The line on which the row starts, or its number in a sheet; from 1.
    pub line: u64,
    pub content: Content,
}

/// The rows of a file, or of one of its sheets. Blank rows are left out.
pub struct Table<'a> {
    pub sheet: Option<&'a str>,
    /// Cells have addresses, so a stray separator cannot have shifted them.
    pub is_spreadsheet: bool,
    pub rows: &'a mut dyn Iterator<Item = Row>,
}
