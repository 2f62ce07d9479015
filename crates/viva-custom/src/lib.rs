//! Evaluations that a user's program defines. `vivavoce` makes the types of `evaluation` public.

mod custom;
mod evaluation;
mod threads;

pub use custom::{CommonArgs, Custom, CustomSpec, SPEC};
pub use evaluation::{Cause, Chat, Evaluation, Item, Measure};
pub use threads::off_thread;
