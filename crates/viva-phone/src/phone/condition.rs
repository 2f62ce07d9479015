//! The conditions of AppAgent's ablation.

use serde::{Deserialize, Serialize};

use crate::app_docs::Origin;

/// A row of AppAgent's Table 1.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Condition {
    Coordinates,
    Tags,
    Explored,
    Demonstrated,
    Written,
}

impl Condition {
    pub const NAMED: &[(&str, Self)] = &[
        ("coordinates", Self::Coordinates),
        ("tags", Self::Tags),
        ("explored", Self::Explored),
        ("demonstrated", Self::Demonstrated),
        ("written", Self::Written),
    ];

    pub(super) fn name(self) -> &'static str {
        Self::NAMED[self as usize].0
    }

    pub(super) fn documents(self) -> Option<Origin> {
        match self {
            Self::Coordinates | Self::Tags => None,
            Self::Explored => Some(Origin::Explored),
            Self::Demonstrated => Some(Origin::Demonstrated),
            Self::Written => Some(Origin::Written),
        }
    }
}
