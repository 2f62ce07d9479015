//! What a user can say of the work on banks.

mod jobs;
mod release;

pub use self::jobs::{JobArgs, LabelSpec, TranslateSpec, WriteSpec};
pub use self::release::ReleaseSpec;
