//! What models write: JSON with slips in it, and grammars that prevent slips.

pub(crate) mod grammar;
mod json;

pub(crate) use self::json::first_object;
