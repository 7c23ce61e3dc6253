//! The rules of timelines.
