//! Ctrl-C and SIGTERM, for the commands that keep what they have.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

pub(super) fn flag() -> &'static AtomicBool {
    &INTERRUPTED
}

/// From now on the first Ctrl-C sets this flag, and the second ends the program.
pub(super) fn watch() -> &'static AtomicBool {
    // Without a handler, the first ends it.
    _ = ctrlc::set_handler(|| {
        if INTERRUPTED.swap(true, Relaxed) {
            std::process::exit(130);
        }
    });
    flag()
}
