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
        "check smoke exited with 1",
        "web is back on web:2",
        "the service web runs web:2",
        "web   2/2    v6",
        "rollback --to v2",
        "the service web runs web:2",
        "web   2/2    v2",
        "ready on 3 of 3 hosts",
        "running tasks: 1; gatepost.ready: true",
        "its task exited with 137",
        "ready on 4 of 4 hosts",
        "Pending:Wait; its host is not registered",
        "Pending:Wait; its host is ACTIVE, and runs [agent:1]",
        "InService; its host is ACTIVE and ready",
        "its hosts go back to agent:1",
        "hosts that ever ran agent:2: 1",
        "Terminating:Wait; its host is DRAINING, and runs [agent:1, report:1]",
        "Terminating:Wait; its host is DRAINING, and runs [agent:1]",
        "DRAINING, and runs []",
        "Terminated",
    ] {
        rest =
            rest.split_once(next).unwrap_or_else(|| panic!("{next:?} is missing from:\n{story}")).1;
    }
}
