//! One file for each group of rows.

pub mod coverage;
pub mod drain;
pub mod history;
pub mod package;
pub mod release;
pub mod steady;
pub mod surge;
