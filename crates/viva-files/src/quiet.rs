//! Decoders can panic on damaged files. That is caught, and kept off the terminal.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

/// `None` if it panicked.
pub(crate) fn quietly<T>(read: impl FnOnce() -> T) -> Option<T> {
    thread_local!(static CONTAINING: Cell<bool> = const { Cell::new(false) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !CONTAINING.get() {
                usual(info);
            }
        }));
    });
    CONTAINING.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(read));
    CONTAINING.set(false);
    outcome.ok()
}
