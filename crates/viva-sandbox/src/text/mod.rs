//! What models write: labelled fields, JSON with slips in it, and grammars that prevent slips.

pub(crate) mod grammar;
mod json;
mod labels;

pub(crate) use self::json::first_object;
pub(crate) use self::labels::{Labelled, says_none};
