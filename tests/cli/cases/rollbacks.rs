//! A rollback returns to a moment, with the schedules too.

use serde_json::{Value, json};

use super::{FAILING_CHECK, ROLLBACK, app, deploy, digest_of, error_code, image, shop, shop_on};
use crate::harness::Staged;

fn id(status: &Value) -> &str {
    status["Id"].as_str().unwrap()
}

#[test]
fn undoing_the_first_of_two_releases_takes_the_schedule_back_past_both() {
    let sandbox = shop();
    let [first, _] = ["2", "3"].map(|tag| sandbox.release(&deploy(tag, "--publish cron -- true")));
    sandbox.assert_all_on("3");

    sandbox.outcome(&format!("rollback {}", id(&first)), "").exits(0);

    sandbox.assert_all_on("1");
}

#[test]
fn a_schedule_that_only_the_retry_published_goes_back_with_its_service() {
    let sandbox = shop();
    let line = deploy("2", "- --publish cron -- migrate");
    sandbox.outcome(&line, FAILING_CHECK).exits(1);
    sandbox.outcome(&line, &FAILING_CHECK.replace("false", "true")).exits(0);
    sandbox.assert_all_on("2");

    sandbox.outcome(ROLLBACK, "").exits(0);

    sandbox.assert_all_on("1");
}

#[test]
fn a_schedule_on_latest_is_pinned_back_to_the_digest_that_it_had() {
    let sandbox = shop_on("latest");
    let old = sandbox.digest("latest");
    sandbox.release(&deploy("latest", "--publish cron -- migrate"));
    assert_ne!(sandbox.scheduled("cron"), old);

    sandbox.outcome(ROLLBACK, "").exits(0);

    assert_eq!([digest_of(&sandbox.serving("app")), sandbox.scheduled("cron")], [old.as_str(); 2]);
}

#[test]
fn a_family_that_the_release_created_is_named_as_a_failure_and_the_service_goes_back() {
    let sandbox = shop();
    let report = json!({"family": "report", "containerDefinitions": [app("2", "old")]});
    let file = json!({"Definitions": [report], "Publish": ["report"]}).to_string();
    sandbox.outcome(&deploy("2", "- -- migrate"), &file).exits(0);

    let ran = sandbox.outcome(ROLLBACK, "");

    ran.exits(1).complains(&["the family report was created by the release"]);
    sandbox.assert_all_on("1");
}

#[test]
fn a_rollback_is_refused_if_the_release_replaced_the_services_first_deployment() {
    let sandbox = Staged::start();
    // Terraform creates the service before any image has been pushed.
    sandbox.register("app", &[app("0", "old")]);
    sandbox.stage(|sim| sim.delete_image(&image("0")));
    sandbox.start_service(&json!({
        "cluster": "prod", "serviceName": "app", "taskDefinition": "app", "desiredCount": 1,
    }));
    sandbox.skip(60);
    let found = sandbox.ecs("DescribeServices", json!({"cluster": "prod", "services": ["app"]}));
    assert_eq!(found["services"][0]["deployments"][0]["rolloutState"], "IN_PROGRESS");
    sandbox.release(&deploy("2", "--no-steps"));

    for flags in ["--dry-run", "--no-wait"] {
        let ran = sandbox.run(&format!("{ROLLBACK} {flags}"));
        ran.exits(2).complains(&["app has no earlier deployment that succeeded"]);
    }
    assert_eq!(sandbox.serving("app").definition, "app:2");
}

#[test]
fn a_worker_on_latest_that_has_never_had_a_task_does_not_hold_the_web_service_back() {
    let sandbox = shop_on("latest");
    sandbox.register("worker", &[app("latest", "old")]);
    sandbox.create_service("worker", json!({"desiredCount": 0}));
    let old = sandbox.digest("latest");
    sandbox.release(&deploy("latest", "--service worker -- migrate"));
    assert_ne!(digest_of(&sandbox.serving("app")), old);

    sandbox.outcome(ROLLBACK, "").exits(0);

    let of_worker = sandbox.scheduled(&sandbox.runs("worker"));
    assert_eq!([digest_of(&sandbox.serving("app")), of_worker], [old.as_str(); 2]);
}

#[test]
fn the_family_goes_back_when_the_circuit_breaker_rolls_a_crashing_image_back() {
    let sandbox = shop();

    let ran = sandbox.outcome(&deploy("2-crash", "-- migrate"), "");

    assert_eq!(error_code(ran.exits(1)), "DeploymentFailed");
    assert_eq!(sandbox.serving("app").definition, "app:1");
    assert_eq!(sandbox.scheduled("app"), sandbox.digest("1"));
}

#[test]
fn an_after_step_runs_again_once_its_release_has_been_rolled_back() {
    let sandbox = shop();
    let release = || {
        let line = deploy("2", "- --version c2 -- migrate");
        sandbox.outcome(&line, "After: [{Name: backfill, Command: [backfill]}]").exits(0);
    };
    release();
    sandbox.outcome(ROLLBACK, "").exits(0);

    release();

    let ran: Vec<_> = sandbox.steps().iter().map(|task| task.command.join(" ")).collect();
    assert_eq!(ran, ["migrate", "backfill", "backfill"]);
}

#[test]
fn a_replay_of_a_release_that_was_undone_fails_and_another_request_id_deploys() {
    let sandbox = shop();
    let line = |job| deploy("2", &format!("--request-id {job} --publish cron -- migrate"));
    sandbox.release(&line("job-1"));
    let rollback = sandbox.outcome(ROLLBACK, "").exits(0).json();

    let replay = sandbox.run(&line("job-1"));

    replay.exits(1).complains(&[&format!("was undone by {}", id(&rollback)), "--request-id"]);
    assert!(!replay.out.contains("app is on app:2"), "{}", replay.out);
    sandbox.assert_all_on("1");
    sandbox.release(&line("job-2"));
    sandbox.assert_all_on("2");
}

#[test]
fn a_repeated_rollback_changes_nothing_and_its_advice_goes_further_back() {
    let sandbox = shop();
    for tag in ["2", "3", "4"] {
        sandbox.release(&deploy(tag, "--publish cron -- migrate"));
    }
    sandbox.outcome(ROLLBACK, "").exits(0);

    let again = sandbox.run(ROLLBACK);

    again.exits(0);
    sandbox.assert_all_on("3");
    let (_, advice) = again.err.split_once("To go further back, run: gatepost ").unwrap();
    sandbox.outcome(advice.lines().next().unwrap(), "").exits(0);
    sandbox.assert_all_on("2");
}
