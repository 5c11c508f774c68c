//! What a saved page's worker calls. `build.rs` makes a crate of this file alone.
//!
//! The worker writes a message where `reserve` says, calls `answer`, and reads the reply in its place.

use std::cell::RefCell;

thread_local!(static BUFFER: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });

#[no_mangle]
pub extern "C" fn reserve(length: usize) -> *mut u8 {
    BUFFER.with_borrow_mut(|buffer| {
        buffer.resize(length, 0);
        buffer.as_mut_ptr()
    })
}

/// Gives the reply's length. `reserve` with that length gives its place.
#[no_mangle]
pub extern "C" fn answer() -> usize {
    BUFFER.with_borrow_mut(|buffer| {
        *buffer = fleetsim::__answer_page(buffer);
        buffer.len()
    })
}
