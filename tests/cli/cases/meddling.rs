//! Somebody else moves a service while gatepost is at work.

use gatepost_sim::Sim;
use serde_json::json;

use super::{ROLLBACK, app, db_of, deploy, digest_of, error_code, image, shop};
use crate::harness::{Run, Staged};

#[test]
fn settings_that_are_deployed_by_hand_during_a_step_stay_and_the_next_release_has_them() {
    let sandbox = shop();
    let line = deploy("2", "-- sleep 60");
    let id = sandbox.send(&line, "");
    sandbox.skip_until_a_step_sleeps();

    sandbox.register("app", &[app("1", "new")]);
    sandbox.move_by_hand("app", "app:2");

    assert_eq!(error_code(sandbox.follow(&id).exits(1).complains(&["app:2"])), "Conflict");
    assert_eq!(sandbox.serving("app").definition, "app:2");
    assert_eq!(sandbox.definition("app")["revision"], 2);

    sandbox.release(&line);
    let task = sandbox.serving("app");
    assert_eq!((db_of(&task), digest_of(&task)), ("new", sandbox.digest("2")));
}

#[test]
fn nothing_is_published_if_somebody_puts_the_service_back_during_a_check() {
    let sandbox = shop();
    let check = "Checks: [{Name: smoke, Command: [sleep, '60']}]";
    let id = sandbox.send(&deploy("2", "- --publish cron -- migrate"), check);
    sandbox.skip_until_a_step_sleeps();

    sandbox.move_by_hand("app", "app:1");

    let ran = sandbox.follow(&id);
    assert_eq!(error_code(ran.exits(1)), "Conflict");
    assert!(!ran.err.contains("app is on app:2"), "{}", ran.err);
    sandbox.assert_all_on("1");
}

#[test]
fn a_repeated_rollback_that_finds_the_bad_revision_back_is_refused_and_works_by_id() {
    let sandbox = shop();
    let bad = sandbox.release(&deploy("2", "--no-steps"))["Id"].as_str().unwrap().to_owned();
    let first = sandbox.run(&format!("{ROLLBACK} --no-wait")).exits(0).id().to_owned();
    while sandbox.run(&format!("status {first} --json")).json()["EndedAt"].is_null() {
        sandbox.skip(5);
    }

    sandbox.move_by_hand("app", "app:2");

    let by_id = format!("rollback {bad}");
    sandbox.run(ROLLBACK).exits(2).complains(&["app:2", &by_id]);
    assert_eq!(sandbox.runs("app"), "app:2");
    sandbox.outcome(&by_id, "").exits(0);
    sandbox.assert_all_on("1");
}

#[test]
fn a_daemon_service_that_is_updated_by_hand_during_its_canary_is_left_alone() {
    let sandbox = Staged::start();
    let mut definition = gatepost::cli::sample_account::agent(&image("4"));
    definition["family"] = "log-agent".into();
    sandbox.ecs("RegisterTaskDefinition", definition);
    let apply = |revision: u8| {
        let spec = format!(
            "{{Cluster: elastic, Name: logs, Service: log-agent, \
             TaskDefinition: 'log-agent:{revision}', Rollout: {{MinReady: 60s}}}}"
        );
        sandbox.command("apply - --no-wait").feed(spec).exits(0);
    };
    apply(1);
    sandbox.skip(200);
    apply(4);
    sandbox.skip_until_running(|task| task.definition == "log-agent:4");

    let update =
        json!({"cluster": "elastic", "service": "log-agent", "taskDefinition": "log-agent:3"});
    sandbox.ecs("UpdateService", update);
    sandbox.skip(400);

    let ran = sandbox.run("status --cluster elastic --daemon logs --follow");
    ran.exits(1).complains(&["something else moved its service to log-agent:3"]);
    let mut tasks = sandbox.stage(Sim::tasks);
    tasks.retain(|task| task.definition.starts_with("log-agent") && task.stopping_at.is_none());
    assert_eq!(tasks.iter().map(|it| &it.definition).collect::<Vec<_>>(), ["log-agent:3"; 2]);
}
