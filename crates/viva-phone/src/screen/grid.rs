//! Numbered cells, for what has no tag. Drawing and aiming take the same cell's bounds.

use super::{Bounds, Point};

/// Across the shorter side. A screen of 1080 × 2400 gets AppAgent's 9 × 20.
const CELLS_ACROSS: i64 = 9;
const MAX_CELLS_ALONG: i64 = 30;

#[derive(Clone, Copy)]
pub struct Grid {
    screen: Bounds,
    pub columns: i64,
    pub rows: i64,
}

/// So many quarters across and down a cell.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Part(i64, i64);

impl Part {
    pub const NAMES: [&str; 9] = [
        "center",
        "top-left",
        "top",
        "top-right",
        "left",
        "right",
        "bottom-left",
        "bottom",
        "bottom-right",
    ];

    /// A name that says no side means the centre.
    pub fn named(name: &str) -> Self {
        let name = name.to_lowercase();
        let along =
            |first, last| 2 - i64::from(name.contains(first)) + i64::from(name.contains(last));
        Self(along("left", "right"), along("top", "bottom"))
    }
}

impl Grid {
    pub fn over(screen: Bounds) -> Self {
        let shorter = screen.width().min(screen.height()).max(1);
        let cells =
            |side: i64| ((side * CELLS_ACROSS + shorter / 2) / shorter).clamp(1, MAX_CELLS_ALONG);
        Self { screen, columns: cells(screen.width()), rows: cells(screen.height()) }
    }

    pub fn cells(self) -> usize {
        (self.columns * self.rows) as usize
    }

    /// Cells count from 1, row by row.
    pub fn cell(self, number: usize) -> Option<Bounds> {
        let index = number.checked_sub(1).filter(|&index| index < self.cells())? as i64;
        let x = |column: i64| self.screen.width() * column / self.columns;
        let y = |row: i64| self.screen.height() * row / self.rows;
        let (column, row) = (index % self.columns, index / self.columns);
        Some([x(column), y(row), x(column + 1), y(row + 1)].into())
    }

    pub fn cell_at(self, point: Point) -> usize {
        let point = self.screen.nearest_to(point);
        (1..=self.cells())
            .find(|&number| self.cell(number).is_some_and(|cell| cell.contains(point)))
            .unwrap_or(1)
    }

    pub fn point(self, number: usize, Part(across, down): Part) -> Option<Point> {
        Some(self.cell(number)?.at_quarters(across, down))
    }
}
