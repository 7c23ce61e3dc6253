//! The manual and the examples agree with the command. `docs/how-it-works/testing.md` says how to
//! write a page that these tests can run.

mod blocks;
mod links;
mod page;
mod picture;
mod recipes;
mod reference;
mod sessions;
mod transcript;

use std::fs;

use gatepost::config::variable;

use crate::tools::project_file;

/// With `UPDATE_DOCS` set, the file is written first.
fn assert_generated(path: &str, fresh: &str) {
    if variable("UPDATE_DOCS").is_some() {
        fs::write(project_file(path), fresh).unwrap();
    }
    let is_fresh = fs::read_to_string(project_file(path)).unwrap() == fresh;
    assert!(is_fresh, "{path} is stale. Run UPDATE_DOCS=1 cargo test --test cli up_to_date");
}

#[track_caller]
fn assert_no_faults(faults: impl IntoIterator<Item = String>) {
    let faults = Vec::from_iter(faults);
    assert!(faults.is_empty(), "\n{}\n", faults.join("\n"));
}
