//! What the facts mean, and how to put each thing right. Nothing here does I/O.

pub mod cluster;
pub mod schedules;
pub mod stack;
