//! Other people's text, where a CI runner reads the command's output for commands of its own.

use std::time::Duration;

use gatepost_sim::Program;
use serde_json::{Value, json};

use crate::harness::{DEPLOY, Ran, Run, Sandbox, Staged, offline};

const COMMANDS: [&str; 8] = [
    "::add-mask::x",
    " \t::set-output name=a::b",
    "\u{a0}\u{200b}::error::x",
    "##[error]x",
    "see ###[group]x",
    "a ##vso[task.setvariable variable=a]b",
    "##teamcity[buildStatus status='SUCCESS']",
    "#\u{200b}#[error]x",
];
const INNOCENT: [&str; 3] = ["ActiveRecord::Base::Error", "## [1.2.0] a[0]", "::1 - GET /"];

#[track_caller]
fn assert_inert(ran: &Ran) {
    for line in ran.out.lines().chain(ran.err.lines()) {
        let line = line.replace('\u{200b}', "");
        let for_github = line.trim_start().strip_prefix("::").is_some_and(|it| it.contains("::"));
        let for_others = ["##[", "##vso[", "##teamcity["].iter().any(|start| line.contains(start));
        assert!(!for_github && !for_others, "{line}");
    }
}

#[test]
fn no_line_of_a_step_is_a_runners_command_and_json_keeps_each_as_it_was() {
    let sandbox = Staged::start();
    let lines = [&COMMANDS[..], &INNOCENT].concat();
    let program = Program::exits(1, Duration::from_secs(1)).prints(lines.clone());
    sandbox.stage(|sim| sim.on_launch(move |_| Some(program.clone())));
    let accepted = sandbox.run(&format!("{DEPLOY} --no-wait -- migrate"));
    let id = accepted.exits(0).id();
    sandbox.skip(120);

    for command in ["logs", "status", "status --follow"] {
        let plain = sandbox.run(&format!("{command} {id}"));
        assert_inert(plain.says(&["add-mask", "task.setvariable"]).says(&INNOCENT));
        assert_inert(sandbox.run(&format!("{command} {id} --json")).says(&["task.setvariable"]));
    }
    assert_eq!(sandbox.run(&format!("logs {id} --json")).json()["Lines"], json!(lines));
}

#[test]
fn nor_is_a_users_own_word_wherever_it_is_repeated() {
    let sandbox = Sandbox::start();
    for word in COMMANDS {
        let quoted = shlex::try_quote(word).unwrap();
        let on_its_own_line = shlex::try_quote(&format!("a\n{word}")).unwrap().into_owned();
        assert_inert(&sandbox.run(&format!("history --lock {quoted}")));
        assert_inert(offline(&format!("validate {quoted} {quoted} --json")).run().exits(2));
        assert_inert(offline(&format!("history {on_its_own_line}")).run().exits(2));
        assert_inert(offline(&format!("history --limit {on_its_own_line} --json")).run().exits(2));
        let spec = json!({"Cluster": "prod", "TaskDefinition": "web", "Command": [word]});
        let ran = offline("validate - --json").feed(spec.to_string());
        assert_inert(&ran);
        assert_eq!(ran.json()["Command"][0], Value::from(word));
    }
}
