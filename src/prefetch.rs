//! A hint for the processor. Each `touch` method gives some word of its item, to be read here.

/// Reads what will soon be needed in one tight loop, so that the cache misses overlap.
pub(crate) fn read_ahead(words: impl Iterator<Item = u64>) {
    std::hint::black_box(words.fold(0, u64::wrapping_add));
}
