//! One file for each group of rows.

pub mod command;
pub mod coverage;
pub mod crowd;
pub mod day;
pub mod drain;
pub mod grants;
pub mod growth;
pub mod history;
pub mod inspection;
pub mod package;
pub mod plan;
pub mod race;
pub mod release;
pub mod steady;
pub mod surge;
pub mod sweep;
pub mod traffic;
pub mod wide;
