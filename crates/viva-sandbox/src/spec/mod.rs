//! What a user can say of each kind of sandbox run.

mod authoring;
mod play;
mod serve;
mod verdicts;

pub use self::authoring::{ToolkitSpec, WriteSpec};
pub use self::play::SandboxSpec;
pub use self::serve::ServeSpec;
pub use self::verdicts::{CalibrateSpec, GradeSpec, ImportSpec};
