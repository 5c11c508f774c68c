//! The server's rules: what it admits, who waits, which node serves, and how many there are.

pub(crate) mod autoscale;
pub(crate) mod backlog;
pub(crate) mod cache;
pub(crate) mod codel;
pub(crate) mod health;
pub(crate) mod limit;
pub(crate) mod node_scaler;
pub(crate) mod rotation;
