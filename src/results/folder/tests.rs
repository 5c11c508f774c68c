//! What the folder promises.
