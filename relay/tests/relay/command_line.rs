//! What is refused, and how.

use std::process::Command;

use crate::process::{RELAY, outcome, relay, sh};

#[test]
fn a_typo_is_refused_with_the_nearest_name() {
    for (typo, nearest) in [
        ("SIGTRM", "TERM"),
        ("qiut", "QUIT"),
        ("ABORT", "ABRT"),
        ("sighub", "HUP"),
        ("USER2", "USR2"),
    ] {
        let (code, message) = outcome(&mut relay(typo, &sh("exit 0")));
        assert_eq!(code, 125, "{typo}");
        let expected = format!("'{typo}' is not a stop signal. Did you mean SIG{nearest}?");
        assert!(message.contains(&expected), "{message}");
    }
}

#[test]
fn any_other_name_is_refused_with_the_choices() {
    for name in ["", "SIG", "3", "STOP", "SIGSIGQUIT", "QUIT "] {
        let (code, message) = outcome(&mut relay(name, &sh("exit 0")));
        assert_eq!(code, 125, "{name}");
        assert!(message.contains("The choices are HUP, INT, QUIT,"), "{message}");
    }
}

#[test]
fn a_malformed_command_line_is_refused_with_the_usage() {
    let lines: [&[&str]; 11] = [
        &[],
        &["--", "true"],
        &["--signal", "--", "true"],
        &["--signal", "QUIT", "sh", "true"],
        &["--signal", "QUIT", "--"],
        &["--signal", "QUIT", "--from", "9", "--", "true"],
        &["--signal", "QUIT", "--from", "INT", "--", "true"],
        &["--signal", "QUIT", "--from", "--", "true"],
        &["--install"],
        &["--install", ""],
        &["--install", "/dev/null/a", "b"],
    ];
    for line in lines {
        let (code, message) = outcome(Command::new(RELAY).args(line));
        assert_eq!(code, 125, "{line:?}");
        assert!(message.contains("Usage:"), "{message}");
    }
}

#[test]
fn help_and_version_are_printed() {
    let version = concat!("gatepost-relay ", env!("CARGO_PKG_VERSION"));
    for (option, start) in [("--help", "Usage:"), ("--version", version)] {
        let output = Command::new(RELAY).arg(option).output().unwrap();
        assert!(
            output.status.success() && output.stdout.starts_with(start.as_bytes()),
            "{output:?}"
        );
    }
}

#[test]
fn control_characters_in_a_message_are_shown_as_text() {
    let word = "/dev/null/\u{1b}[2J\r\n\u{9b}";
    let lines: [&[&str]; 4] = [
        &[word],
        &["--install", word],
        &["--signal", word, "--", "true"],
        &["--signal", "QUIT", "--", word],
    ];
    for line in lines {
        let (_, message) = outcome(Command::new(RELAY).args(line));
        assert!(message.contains(r"'/dev/null/\u{1b}[2J\r\n\u{9b}'"), "{message:?}");
    }
}
