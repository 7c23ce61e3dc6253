//! What the command prints of tasks, plans and answers: exact where it is data, and safe elsewhere.

use std::time::Duration;

use gatepost_sim::Program;
use serde_json::{Value, json};

use crate::daemons::AGENT;
use crate::harness::{APP, DEPLOY, Run, Staged, canned, container};

const RUN: &str = "run --cluster prod --service app";
const SOURCE: &str = "arn:aws:ssm:eu-west-1:111122223333:parameter/shop";

fn app(changes: Value) -> Value {
    let environment = json!([{"name": "TIMEOUT_MS", "value": "300000"}]);
    container(
        "app",
        "repo/shop:1",
        crate::harness::with(json!({"environment": environment}), changes),
    )
}

/// An application whose steps print `lines`, and then exit with `code`.
fn printing(lines: &'static [&str], code: i32) -> Staged {
    let sandbox = Staged::with_app(&[app(json!({}))]);
    let program =
        move || Program::exits(code, Duration::from_secs(1)).prints(lines.iter().copied());
    sandbox.stage(|sim| sim.on_launch(move |it| (!it.command.is_empty()).then(program)));
    sandbox
}

#[test]
fn a_runs_redirected_output_is_exactly_what_the_task_printed() {
    const LINES: [&str; 6] = [
        "13000009",
        "\u{1b}[31mred\u{1b}[0m\ttabbed  ",
        "a,b\r",
        "::x::y ##[z]",
        "pg://u:hunter2@db \u{202e}",
        "10%\r100%",
    ];
    let sandbox = printing(&LINES, 0);
    let ran = sandbox.run(&format!("{RUN} -- report"));
    assert_eq!(ran.exits(0).out, LINES.join("\n") + "\n");
    assert!(!ran.err.contains("warning"), "{}", ran.err);

    // With --json the lines are for people, on standard error.
    let ran = sandbox.run(&format!("{RUN} --json -- report"));
    ran.exits(0).complains(&["1${TIMEOUT_MS}9", "\\::x::y", "pg://u:***@db"]);
}

#[test]
fn a_silent_run_prints_nothing_and_warns_of_nothing() {
    let ran = printing(&[], 0).run(&format!("{RUN} -- report"));
    assert!(ran.exits(0).out.is_empty() && !ran.err.contains("warning"), "{ran:?}");
}

#[test]
fn a_stack_that_cannot_give_exact_output_still_gives_it_and_the_run_says_so() {
    let sandbox = printing(&[], 0);
    let id = sandbox.run(&format!("{RUN} --no-wait -- report")).exits(0).id().to_owned();
    let status = sandbox.follow(&id).json();
    let stack = canned::lambda_with(move |request| match request["Action"].as_str().unwrap() {
        "GetVersion" => Ok(json!({"Version": "0.2.0"})),
        "GetLogs" if request.get("Exact").is_some() => Err(("InvalidSpec", "Exact: unknown key")),
        "GetLogs" if request.get("NextToken").is_some() => {
            Ok(json!({"Lines": [], "NextToken": "1"}))
        }
        "GetLogs" => Ok(json!({"Lines": ["42 orders"], "NextToken": "1"})),
        _ => Ok(status.clone()),
    });
    let ran = sandbox.run(&format!("{RUN} --actor me --endpoint-url {} -- report", stack.endpoint));
    assert_eq!(ran.exits(0).complains(&["may not be exact"]).out, "42 orders\n");
}

#[test]
fn a_log_tail_hides_the_password_in_a_url() {
    let sandbox = printing(&["cannot reach postgres://shop:hunter2@db/shop"], 1);
    let id = sandbox.send(&format!("{APP} --image repo/shop:2 -- migrate"), "");
    let (ran, hidden) = (sandbox.follow(&id), "cannot reach postgres://shop:***@db/shop");
    assert_eq!(ran.exits(1).json()["Error"]["LogTail"], json!([hidden]));
    assert!(!ran.err.contains("hunter2"), "{}", ran.err);
    assert_eq!(sandbox.run(&format!("logs {id}")).exits(0).out, format!("{hidden}\n"));
}

#[test]
fn a_plan_shows_each_command_with_its_secrets_hidden_and_a_status_shows_none() {
    let sandbox = Staged::with_app(&[app(json!({"entryPoint": ["sh", "-c"]}))]);
    let file = "
Environment: {TOKEN: it's secret}
Steps: [{Name: migrate, Command: [migrate, two words, '300000', 'pg://u:hunter2@db']}]
After: [{Name: notify, Command: [notify, it's secret]}]";
    let line = format!("{APP} - --image repo/shop:2");
    sandbox.command(&format!("{line} --dry-run")).feed(file).exits(0).says(&[
        "Step migrate\n  command     migrate 'two words' '${TIMEOUT_MS}' 'pg://u:***@db'\n",
        "Step notify\n  command     notify '${TOKEN}'\n",
    ]);
    let plan = sandbox.command(&format!("{line} --dry-run --json")).feed(file).exits(0).json();
    assert_eq!(plan["Steps"][1]["Command"], json!(["notify", "${TOKEN}"]));
    let status = sandbox.follow(&sandbox.send(&line, file));
    assert!(!status.exits(0).out.contains("two words"), "{}", status.out);
}

#[test]
fn a_plan_shows_where_each_secret_comes_from() {
    let secret =
        |name: &str, path: &str| json!({"name": name, "valueFrom": format!("{SOURCE}/{path}")});
    let sandbox = Staged::with_app(&[app(
        json!({"secrets": [secret("DB", "staging"), secret("KEY", "key")]}),
    )]);
    let added = container("agent", "repo/agent:1", json!({"secrets": [secret("API", "api")]}));
    sandbox.register(
        "app",
        &[app(json!({"secrets": [secret("DB", "prod"), secret("KEY", "key")]})), added],
    );
    let line = format!("{APP} --task-definition app:2 --container app --dry-run -- migrate");
    sandbox.run(&line).exits(0).says(&[
        &format!("secret      DB from {SOURCE}/prod\n"),
        &format!("secret      KEY from {SOURCE}/key\n"),
        &format!("+ secrets.API: {SOURCE}/api\n"),
        &format!("- secrets.DB: {SOURCE}/staging\n    + secrets.DB: {SOURCE}/prod\n"),
    ]);
}

#[test]
fn json_spells_out_what_a_terminal_would_act_on_or_hide() {
    let sandbox = Staged::start();
    let mut status = sandbox.release(&format!("{DEPLOY} -- migrate"));
    let unsafe_text =
        "\u{7f}\u{85}\u{9b}\u{61c}\u{200b}\u{200f}\u{2028}\u{202e}\u{2066}\u{feff}\u{e0041}";
    status["Note"] = format!("é 日本 {unsafe_text}").into();
    let stack = canned::lambda(&status);
    let ran = sandbox.run(&format!("status r-1 --json --endpoint-url {}", stack.endpoint));
    assert_eq!(ran.exits(0).says(&["é 日本 \\u007f", "\\udb40\\udc41"]).json(), status);
    assert!(!ran.out.contains(|c| unsafe_text.contains(c)), "{}", ran.out);
}

#[test]
fn punctuation_in_what_somebody_wrote_breaks_no_line() {
    let sandbox = Staged::start();
    let id = sandbox.send(&format!("{DEPLOY} -- sleep 600"), "");
    let note =
        "Wrong build. Sorry; will send the right one once the tests that it skipped have run";
    sandbox.run(&format!("cancel {id} --note '{note}'")).exits(0);
    sandbox.run(&format!("status {id}")).exits(0).says(&[note]);
    sandbox.follow(&id).exits(1).complains(&[note, "\n  Release again"]);
    sandbox.run("freeze --lock 'a; b' --reason incident").exits(0).says(&["a; b"]);
}

#[test]
fn an_older_stacks_answers_are_shown_whole() {
    let sandbox = Staged::start();
    let mut status = sandbox.follow(&sandbox.send(&format!("{DEPLOY} -- false"), "")).json();
    status.as_object_mut().unwrap().remove("Clauses").unwrap();
    status["Error"].as_object_mut().unwrap().retain(|key, _| key != "Details" && key != "Advice");
    let answered = |answer: &Value, line: &str| {
        sandbox.run(&format!("{line} --endpoint-url {}", canned::lambda(answer).endpoint))
    };
    let (summary, message) =
        (status["Summary"].as_str().unwrap(), status["Error"]["Message"].as_str().unwrap());
    answered(&status, "status r-1 --follow").exits(1).complains(&[message]);
    assert!(message.contains(summary));
    let freeze = json!({"Lock": "db", "Summary": "db is thawed; all is well"});
    answered(&freeze, "unfreeze --lock db --actor me").exits(0).says(&["is thawed; all is well"]);
}

#[test]
fn a_daemons_status_says_what_its_rollout_waits_for() {
    let sandbox = Staged::start();
    let first = sandbox.command("apply - --no-wait --json").feed(AGENT).exits(0).json();
    assert_eq!(first["WaitingFor"], "FIRST_HOST");
    let waits_for =
        || sandbox.run("status --cluster prod --daemon agent --json").json()["WaitingFor"].take();
    sandbox.skip(2);
    assert_eq!(waits_for(), "HOSTS");
    sandbox.skip(120);
    assert_eq!(waits_for(), Value::Null);
}
