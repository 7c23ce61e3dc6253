//! The `gatepost` binary's demo.

#![allow(clippy::unwrap_used)]

use std::process::Command;

#[test]
fn the_demo_tells_its_story_with_no_environment_at_all() {
    let output =
        Command::new(env!("CARGO_BIN_EXE_gatepost")).arg("demo").env_clear().output().unwrap();
    assert!(output.status.success(), "{output:?}");

    let story = String::from_utf8(output.stdout).unwrap();
    let mut rest = story.as_str();
    for next in [
        "step migrate passed; web is on web:2",
        "step migrate exited with 1; web stays on web:2",
        "| PG::UniqueViolation",
        "the service web runs web:2",
        "ready on 3 of 3 hosts",
        "running tasks: 1; gatepost.ready: true",
        "its task exited with 137",
        "ready on 4 of 4 hosts",
    ] {
        rest =
            rest.split_once(next).unwrap_or_else(|| panic!("{next:?} is missing from:\n{story}")).1;
    }
}
