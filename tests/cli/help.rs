//! The help and the usage errors, as a newcomer meets them.

use crate::harness::{Run, offline};

#[test]
fn the_short_help_of_every_command_fits_a_screen() {
    let top = offline("--help").run();
    let names = top.out.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let names: Vec<_> = names.filter(|it| it.starts_with(|c: char| c.is_lowercase())).collect();
    assert!(names.contains(&"deploy") && names.contains(&"exec"), "{names:?}");
    for name in names.into_iter().filter(|it| !["gatepost", "help"].contains(it)).chain([""]) {
        let help = offline(&format!("{name} -h")).run();
        let lines = help.exits(0).out.lines();
        assert!(lines.clone().count() <= 24, "{}", help.out);
        assert!(lines.clone().all(|line| line.chars().count() <= 100), "{}", help.out);
    }
}

#[test]
fn a_wrong_flag_gets_no_tip_that_would_not_help() {
    for line in ["deploy --env A=b", "status --tail", "run --image x -- true", "logs --lines 5"] {
        let error = offline(line).run();
        assert!(!error.exits(2).err.contains("use '-- "), "{}", error.err);
        assert!(!error.err.contains("Usage:"), "{}", error.err);
    }
    offline("status --servce web").run().exits(2).complains(&["--service"]);
}
