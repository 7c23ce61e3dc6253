//! `deploy`, and the commands that look at a release or step in.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use gatepost_sim::{Fault, Program};
use serde_json::{Value, json};

use crate::harness::{DEPLOY, Run, Sandbox, Staged, WHERE, canned, offline};

const GATE: &str = "Cluster: prod\nTaskDefinition: web:2\nLaunchLike: web\n";

#[test]
fn a_deploy_from_flags_tells_each_change_once_and_can_be_looked_up_afterwards() {
    let sandbox = Sandbox::start();

    let ran = sandbox
        .run("deploy --cluster prod --service web --image repo/web:9f2c -- echo 'héllo  there'");

    ran.exits(0).says(&["| héllo  there\n", "step migrate passed", "Succeeded", "web is on web:4"]);
    assert_eq!(ran.out.matches("step migrate passed\n").count(), 1, "{}", ran.out);
    assert_eq!((ran.out.matches("héllo").count(), ran.err.trim_end()), (1, WHERE));
    assert!(!ran.out.contains('\u{1b}'));

    let id = ran.id();
    sandbox.run(&format!("status {id}")).exits(0).says(&[
        "SUCCEEDED",
        "PASSED",
        "DEPLOYED",
        "web:1 → 4",
    ]);
    sandbox.run("history").exits(0).says(&["STATE", id, "SUCCEEDED", "web:9f2c; web"]);
    assert_eq!(sandbox.run(&format!("logs {id}")).exits(0).out, "héllo  there\n");
    assert_eq!(sandbox.run(&format!("logs {id} --json")).json()["Lines"], json!(["héllo  there"]));
    sandbox
        .run(&format!("logs {id} --step seed"))
        .exits(2)
        .complains(&["no step \"seed\"; it has migrate"]);
    sandbox.run(&format!("cancel {id}")).exits(0).complains(&["had ended already"]);
}

#[test]
fn a_failed_step_exits_with_1_and_under_json_standard_output_is_the_status_alone() {
    let sandbox = Staged::hurried();

    let ran = sandbox.run(&format!("{DEPLOY} --json -- false"));

    ran.exits(1).complains(&["| false fails", "failed with StepFailed", "web stays on web:1"]);
    assert_eq!(ran.err.matches("false fails").count(), 1, "{}", ran.err);
    let (status, id) = (ran.json(), ran.id());
    assert_eq!(status["Steps"][0]["ExitCode"], 1);
    // A release that has ended may still wait for its task to stop.
    let [later, status] = [sandbox.run(&format!("status {id} --json")).exits(0).json(), status]
        .map(|mut it| {
            it.as_object_mut().unwrap().remove("WaitingFor");
            it
        });
    assert_eq!(later, status);
    sandbox.run(&format!("status {id} --follow")).exits(1).says(&["| false fails"]);
}

#[test]
fn a_dry_run_and_a_refused_request_start_nothing() {
    let sandbox = Sandbox::start();
    let file = format!("{GATE}Services: [web]\nCommand: [migrate]\n");

    let dry = sandbox.command("deploy - --dry-run --task-definition web:3").feed(&file);
    dry.exits(0).says(&["would run step migrate on web:3, then move web from web:1 to web:3"]);
    let bare = sandbox.command("deploy - --dry-run --no-steps").feed(&file);
    bare.exits(0).says(&["would move web"]);

    let second_is_wrong = format!("{file}---\n{}", file.replace("web:2", "web:9"));
    let refused = sandbox.command("deploy -").feed(second_is_wrong);
    refused.exits(2).complains(&["standard input (spec 2): TaskDefinition", "web:9"]);
    let elsewhere = sandbox.command("deploy - --cluster staging --json").feed(&file);
    assert_eq!(elsewhere.exits(2).json()["errorType"], "Gatepost.InvalidSpec");
    sandbox.command("deploy - --image ''").feed(&file).exits(2).complains(&["it is empty"]);
    sandbox.run("status prod").exits(2).complains(&["gatepost status --cluster prod"]);

    assert_eq!(sandbox.run("history --json").exits(0).json(), json!({"Releases": [], "Audit": []}));
}

#[test]
fn a_command_that_no_step_would_run_is_refused() {
    let sandbox = Sandbox::start();
    let deploy = |steps| {
        sandbox
            .command("deploy - --dry-run -- seed")
            .feed(format!("{GATE}Services: [web]\n{steps}\n"))
    };

    for steps in ["Steps: []", "Steps: [{Name: a, Command: [migrate]}]"] {
        deploy(steps).exits(2).complains(&["the command after -- would not run"]);
    }
    for steps in ["Command: [migrate]", "Steps: [{Name: a}]", "Steps: []\nAfter: [{Name: a}]"] {
        deploy(steps).exits(0).says(&["run step"]);
    }
}

#[test]
fn bad_usage_exits_with_2_before_it_needs_an_account() {
    for (line, complaint) in [
        (DEPLOY, "after --; to run none, give --no-steps"),
        ("deploy --service web --image repo/web:2 -- migrate", "give --cluster or a file"),
        ("deploy --cluster prod -- migrate", "--service and --image"),
        ("deploy --cluster prod --service web --image repo/web: -- x", "is not an image"),
        ("deploy no-such-file.yaml", "no-such-file.yaml: cannot be read"),
        ("delete --daemon agent", "--cluster"),
        ("status --cluster prod --follow", "--daemon"),
        ("history --stack a/b", "letters, digits and hyphens"),
        ("history --endpoint-url localhost", "http://"),
        ("history", "no AWS Region"),
    ] {
        offline(line).run().exits(2).complains(&[complaint]);
    }
}

#[test]
fn a_file_of_releases_stops_at_the_first_that_fails() {
    let sandbox = Staged::hurried();
    let file = format!("{GATE}Command: [false]\n---\n{GATE}Command: [true]\n");

    let ran = sandbox.command("deploy -").feed(file);

    ran.exits(1).complains(&["(spec 2) was left out"]);
    assert_eq!(sandbox.run("history --json").json()["Releases"].as_array().unwrap().len(), 1);
}

#[test]
fn a_signal_detaches_and_the_release_goes_on_until_it_is_cancelled() {
    let sandbox = Sandbox::start();
    for signal in ["INT", "TERM"] {
        let mut deploy =
            sandbox.command(&format!("{DEPLOY} --region eu-west-1 -- sleep 3000")).start();
        deploy.until("| simulating");
        deploy.signal(signal);
        let ran = deploy.finish();
        let follow = format!("gatepost status {} --follow --region eu-west-1", ran.id());
        ran.exits(3).complains(&["Detached", &follow, &format!("gatepost cancel {}", ran.id())]);
    }
    let history = sandbox.run("history");
    history.says(&["RUNNING"]);
    let id = history.id();
    let mut follower = sandbox.command(&format!("status {id} --follow")).start();
    let mut reader = sandbox.command(&format!("logs {id} --follow")).start();
    follower.until("| simulating");
    reader.until("simulating `sleep 3000`");

    sandbox.run(&format!("cancel {id}")).exits(0).says(&["FAILED", "Cancelled"]);

    follower.finish().exits(1).complains(&["failed with Cancelled"]);
    assert_eq!(reader.finish().exits(0).out.lines().count(), 1);
}

#[test]
fn a_queue_shows_in_the_cluster_and_history_goes_past_one_page() {
    let sandbox = Sandbox::start();
    let accept =
        |n| sandbox.run(&format!("{DEPLOY} --no-wait -- sleep {n}")).exits(0).id().to_owned();
    let ids: Vec<String> = (3000..3023).map(accept).collect();

    let cluster = sandbox.run("status --cluster prod");
    cluster.exits(0).says(&["Under way", &ids[0], &ids[1], "QUEUED", &ids[22]]);

    let listed = sandbox.run("history --limit 22 --lock prod/web --json").json();
    let listed: Vec<_> =
        listed["Releases"].as_array().unwrap().iter().map(|it| &it["Id"]).collect();
    assert_eq!(json!(listed), json!(ids[1..].iter().rev().collect::<Vec<_>>()));
    sandbox.run("history --lock other").exits(0).says(&["The lock other has no releases."]);
    sandbox.run(&format!("logs {}", ids[1])).exits(0).complains(&["step migrate: It has not run."]);
    let resolve = format!("resolve {} --step migrate --as passed --reason why", ids[0]);
    sandbox.run(&resolve).exits(2).complains(&["is not UNKNOWN"]);
}

#[test]
fn logs_follow_one_step_after_another() {
    let sandbox = Sandbox::start();
    let steps = "Steps: [{Name: a, Command: [echo, one]}, {Name: b, Command: [echo, two]}]";
    let accepted = sandbox.command("deploy - --no-wait").feed(format!("{GATE}{steps}"));

    let ran = sandbox.run(&format!("logs {} --follow", accepted.id()));

    assert_eq!(ran.exits(0).complains(&["==> step a", "==> step b"]).out, "one\ntwo\n");
    assert_eq!(sandbox.run(&format!("logs {} --step a", accepted.id())).out, "one\n");
}

#[test]
fn a_lost_task_exits_with_3_and_the_suggested_command_frees_the_lock() {
    let sandbox = Staged::start();
    let mut deploy = sandbox.command(&format!("{DEPLOY} -- sleep 3000")).start();
    deploy.until("| simulating");

    sandbox.lose_the_step();

    let ran = deploy.finish();
    ran.exits(3).complains(&["failed with OutcomeUnknown", "To free the lock"]);
    let (_, suggestion) = ran.err.rsplit_once("gatepost ").unwrap();
    sandbox.run("status --cluster prod").says(&["prod/web", "FAILED", suggestion]);
    sandbox.run("doctor").exits(1).says(&["problem  prod locks: prod/web is blocked"]);
    let resolved = sandbox.run(&suggestion.replace("OUTCOME", "Passed"));
    resolved
        .exits(0)
        .says(&["was resolved as passed by arn:aws:iam::111122223333:user/sandbox: WHY"]);
    sandbox.skip(120);
    assert!(!sandbox.run("status --cluster prod").exits(0).out.contains("Locks"));
}

#[test]
fn a_long_log_is_streamed_whole_and_its_control_characters_stay_text() {
    let sandbox = Staged::start();
    let mut lines: Vec<_> = (0..2500).map(|number| format!("row {number}")).collect();
    lines.push("\u{1b}]0;title\u{7}\u{1b}[2J\u{9b}\rover".into());
    let program = Program::exits(1, Duration::from_secs(1)).prints(lines);
    sandbox.stage(|sim| sim.on_launch(move |_| Some(program.clone())));

    let ran = sandbox.run(&format!("{DEPLOY} -- migrate"));

    ran.exits(1).says(&[
        "| row 0\n",
        "| row 2499\n",
        r"| \u{1b}]0;title\u{7}\u{1b}[2J\u{9b}\rover",
    ]);
    assert_eq!(ran.out.matches("| row").count(), 2500);
    let logs = sandbox.run(&format!("logs {}", ran.id()));
    assert_eq!(logs.out.lines().count(), 2501);
    assert!(!(ran.out + &logs.out).contains(|c: char| c.is_control() && c != '\n'));
}

#[test]
fn logs_that_cannot_be_read_do_not_change_the_outcome() {
    let sandbox = Staged::start();
    sandbox.stage(|sim| sim.inject(Fault::access_denied("GetLogEvents")));

    let ran = sandbox.command("deploy -").feed(format!("{GATE}Command: [migrate]"));

    assert_eq!(ran.exits(0).err.matches("could not be read").count(), 1, "{}", ran.err);
}

#[test]
fn logs_wait_for_a_line_that_reaches_the_log_after_the_release_has_ended() {
    let sandbox = Staged::start();
    let id = sandbox.run(&format!("{DEPLOY} --no-wait -- sleep 60")).exits(0).id().to_owned();
    let statuses = [10, 200].map(|seconds| {
        sandbox.skip(seconds);
        sandbox.run(&format!("status {id} --json")).json()
    });
    let (looks, reads) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let endpoint = canned::serve(move |_, body| {
        let request: Value = serde_json::from_slice(body).unwrap();
        let answer = if request["Action"] == "GetRelease" {
            statuses[looks.fetch_add(1, Relaxed).min(1)].clone()
        } else {
            let is_third = reads.fetch_add(1, Relaxed) == 2;
            json!({"Lines": Vec::from_iter(is_third.then_some("the last words"))})
        };
        http::Response::new(answer.to_string())
    });

    let ran = sandbox.run(&format!("logs {id} --follow --endpoint-url {endpoint}"));

    ran.exits(0).says(&["the last words"]);
}
