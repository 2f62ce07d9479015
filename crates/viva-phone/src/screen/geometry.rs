//! Points and rectangles.

use serde::{Deserialize, Serialize};

/// Far beyond any screen, and small enough that sums and products cannot overflow.
const FARTHEST: i64 = 1_000_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Point {
    pub x: i64,
    pub y: i64,
}

impl Point {
    pub fn is_within(self, distance: i64, other: Self) -> bool {
        (self.x - other.x).pow(2) + (self.y - other.y).pow(2) <= distance.pow(2)
    }
}

/// The right and bottom edges lie outside it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "[i64; 4]", into = "[i64; 4]")]
pub struct Bounds {
    pub left: i64,
    pub top: i64,
    pub right: i64,
    pub bottom: i64,
}

impl From<[i64; 4]> for Bounds {
    fn from(edges: [i64; 4]) -> Self {
        let [left, top, right, bottom] = edges.map(|edge| edge.clamp(-FARTHEST, FARTHEST));
        Self { left, top, right, bottom }
    }
}

impl From<Bounds> for [i64; 4] {
    fn from(bounds: Bounds) -> Self {
        [bounds.left, bounds.top, bounds.right, bounds.bottom]
    }
}

impl Bounds {
    pub fn width(self) -> i64 {
        self.right - self.left
    }

    pub fn height(self) -> i64 {
        self.bottom - self.top
    }

    pub fn area(self) -> i64 {
        self.width().max(0) * self.height().max(0)
    }

    /// So many quarters along each axis.
    pub fn at_quarters(self, across: i64, down: i64) -> Point {
        Point { x: self.left + self.width() * across / 4, y: self.top + self.height() * down / 4 }
    }

    pub fn centre(self) -> Point {
        self.at_quarters(2, 2)
    }

    pub fn contains(self, Point { x, y }: Point) -> bool {
        (self.left..self.right).contains(&x) && (self.top..self.bottom).contains(&y)
    }

    /// Without area if they do not meet.
    pub fn clipped(self, to: Self) -> Self {
        let (left, top) = (self.left.max(to.left), self.top.max(to.top));
        Self { left, top, right: self.right.min(to.right), bottom: self.bottom.min(to.bottom) }
    }

    pub fn grown(self, by: i64) -> Self {
        [self.left - by, self.top - by, self.right + by, self.bottom + by].into()
    }

    pub fn nearest_to(self, Point { x, y }: Point) -> Point {
        Point { x: x.min(self.right - 1).max(self.left), y: y.min(self.bottom - 1).max(self.top) }
    }
}
