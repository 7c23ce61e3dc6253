//! The live display, on a pseudo-terminal of 80 columns.

use std::process::{Command, Stdio};

use console::{measure_text_width, strip_ansi_codes};

use crate::daemons::AGENT;
use crate::harness::{BINARY, DEPLOY, Ran, Sandbox, WHERE};

const ON_A_TERMINAL: &str = "
import os, pty, sys
script = 'stty columns 80 rows 24; exec \"$@\"'
sys.exit(os.waitstatus_to_exitcode(pty.spawn(['/bin/sh', '-c', script, 'sh', *sys.argv[1:]])))
";

fn on_a_terminal(sandbox: &Sandbox, line: &str, variables: &[&str]) -> Ran {
    let command = sandbox.command(line);
    let set = command
        .get_envs()
        .map(|(name, value)| format!("{}={}", name.display(), value.unwrap().display()));
    let mut python = Command::new("python3");
    python.args(["-c", ON_A_TERMINAL, "env", "-i", "TERM=xterm"]).args(set).args(variables);
    python.arg(BINARY).args(command.get_args()).stdin(Stdio::null()).output().unwrap().into()
}

/// What is left on the terminal. Every row that is erased must have fitted on one line.
fn left_behind(output: &str) -> Vec<String> {
    let mut rows: Vec<String> = Vec::new();
    for (index, piece) in output.split("\r\u{1b}[").enumerate() {
        let (count, text) =
            if index == 0 { ("0", piece) } else { piece.split_once("A\u{1b}[J").unwrap() };
        for row in rows.split_off(rows.len() - count.parse::<usize>().unwrap()) {
            assert!(measure_text_width(&row) < 80, "{row}");
        }
        rows.extend(strip_ansi_codes(text).lines().map(str::to_owned));
    }
    rows
}

fn has_colour(output: &str) -> bool {
    output.contains("\u{1b}[0m")
}

#[test]
fn a_release_is_redrawn_in_place_and_leaves_its_log_and_its_result() {
    let sandbox = Sandbox::start();
    let file = tempfile::NamedTempFile::new().unwrap();
    let name = "x".repeat(64);
    let spec = format!(
        "Cluster: prod\nTaskDefinition: web:2\nLaunchLike: web\n\
         Steps: [{{Name: {name}, Command: [echo, hi]}}]"
    );
    std::fs::write(&file, spec).unwrap();

    let ran = on_a_terminal(&sandbox, &format!("deploy '{}'", file.path().display()), &[]);

    assert!(has_colour(&ran.exits(0).says(&["A\u{1b}[J", "RUN"]).out));
    let rows = left_behind(&ran.out);
    assert_eq!(rows[2..4], ["      | hi".to_owned(), format!("  ✓ step {name}  PASSED")]);
    assert!(!rows.concat().contains("running"), "{rows:#?}");
}

#[test]
fn a_rollout_fills_a_bar_and_no_color_is_honoured() {
    let sandbox = Sandbox::start();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, AGENT).unwrap();

    let ran =
        on_a_terminal(&sandbox, &format!("apply '{}'", file.path().display()), &["NO_COLOR=1"]);

    assert!(!has_colour(&ran.exits(0).says(&["░"]).out));
    let bar = format!("  ✓ {} ready on 3 of 3 hosts", "█".repeat(24));
    assert_eq!(left_behind(&ran.out), [WHERE, "Applying daemon agent in prod", &bar]);
}

#[test]
fn in_ci_nothing_is_redrawn_even_on_a_terminal() {
    let ran = on_a_terminal(&Sandbox::start(), &format!("{DEPLOY} -- false"), &["CI=true"]);

    assert!(!ran.exits(1).says(&["step migrate exited with 1"]).out.contains("\u{1b}[J"));
}

#[test]
fn on_a_terminal_a_runs_output_is_made_safe() {
    let line = "run --cluster prod --service web -- echo '\u{1b}[2Jpg://u:hunter2@db'";
    let ran = on_a_terminal(&Sandbox::start(), line, &[]);
    ran.exits(0).says(&["\\u{1b}[2Jpg://u:***@db"]);
}
