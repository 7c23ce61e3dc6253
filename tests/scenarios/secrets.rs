//! Secrets stay out of logs, statuses and errors.
//!
//! The world looks for the marker in every answer and every log line of every test. These tests
//! plant it wherever it can come in.

use gatepost::app::Function;
use gatepost_sim::{Fault, Program};
use serde_json::json;

use crate::callers::answers;
use crate::world::{SECRET, World, assert_says, migrate, secs, spec, text, verdict, wait_secs};

#[tokio::test(start_paused = true)]
async fn no_path_of_a_release_shows_an_environment_value_or_a_token() {
    let (own, inherited) = (format!("{SECRET}-own"), format!("{SECRET}-inherited"));
    let refusal = |operation, value: &str| {
        Some(Fault::error(operation, "InvalidParameterException", &format!("bad value {value}")))
    };
    for (program, fault, expected) in [
        (Program::exits(0, secs(5)), None, "SUCCEEDED"),
        (
            Program::exits(1, secs(5)).prints([format!("cannot reach {own} or {inherited}")]),
            None,
            "StepFailed",
        ),
        (Program::fails_to_start(format!("invalid variable {own}")), None, "LaunchFailed"),
        (Program::forever(), refusal("RunTask", &own), "LaunchFailed"),
        (Program::forever(), refusal("RegisterTaskDefinition", &inherited), "InvalidSpec"),
    ] {
        let world = World::new();
        world
            .register_web(json!({"environment": [{"name": "INHERITED", "value": inherited}]}), &[]);
        world.script_steps(program);
        if let Some(fault) = fault {
            world.sim.inject(fault);
        }
        let changes =
            json!({"TaskDefinition": "web:4", "Image": "repo/web:5", "Environment": {"OWN": own}});
        let status = world
            .api(json!({"Action": "Release", "TaskToken": SECRET, "Spec": spec(changes)}))
            .await;
        let status = world.ended(text(&status["Id"])).await;
        wait_secs(1).await;

        assert_eq!(verdict(&status), expected);
        if expected == "StepFailed" {
            assert_eq!(status["Error"]["LogTail"], json!(["cannot reach ${OWN} or ${INHERITED}"]));
        }
        let first = world.api(json!({"Action": "GetLogs", "Id": status["Id"]})).await;
        world
            .api(json!({"Action": "GetLogs", "Id": status["Id"], "NextToken": first["NextToken"]}))
            .await;
        world.api(json!({"Action": "ListReleases"})).await;
        let sent = answers(&world.local.replies);
        assert!(sent.len() == 1 && !format!("{sent:?}").contains(SECRET), "{sent:?}");
        assert_says(&world.logs(), &["DEBUG", "called AWS"]);
    }
}

#[tokio::test(start_paused = true)]
async fn no_parse_error_repeats_a_secret() {
    let world = World::new();
    for environment in [
        json!(format!("A={SECRET}")),
        json!([format!("A={SECRET}")]),
        json!({format!("A={SECRET}"): null}),
        json!({format!("A={SECRET}"): ""}),
        json!({"A": [SECRET]}),
        json!([{"name": "A", "valeu": SECRET}]),
        json!([{"name": "A", "value": SECRET}, {"name": "A", "value": SECRET}]),
        json!({"A": SECRET.repeat(1000)}),
    ] {
        world.refusal(json!({"Environment": environment})).await;
    }
    for function in [Function::Api, Function::Controller, Function::CloudFormation] {
        for payload in [
            json!(SECRET),
            json!({"Records": SECRET, "ResponseURL": [SECRET], "TaskToken": [SECRET]}),
        ] {
            world.invoke(function, &payload).await.unwrap_err();
        }
    }
    world.local.deliver(
        &json!({"source": "aws.ecs", "detail-type": "ECS Task State Change", "detail": SECRET}),
    );
    wait_secs(1).await;
    assert_says(&world.logs(), &["is malformed"]);
}

#[tokio::test(start_paused = true)]
async fn a_daemons_problems_show_no_environment_value() {
    let world = World::new();
    world.sim.inject(Fault::error(
        "StartTask",
        "InvalidParameterException",
        &format!("bad value {SECRET}"),
    ));
    world.put(json!({"Environment": {"KEY": SECRET}})).await;
    wait_secs(5).await;
    assert_says(&world.daemon().await["Problems"], &["bad value ${KEY}"]);
}

#[tokio::test(start_paused = true)]
async fn a_log_tail_reaches_its_caller_and_no_functions_log() {
    const LINE: &str = "exiting with 1";
    let world = World::new();
    let request =
        json!({"Action": "Release", "Wait": true, "Spec": spec(json!({"Command": migrate(1, 5)}))});
    let error = world.try_api(request).await.unwrap_err();
    assert!(error.for_caller().ends_with(&format!("Its last lines:\n  migrating\n  {LINE}")));
    // Lambda's runtime logs the second form.
    assert!(!format!("{error} {error:?}").contains(LINE), "{error:?}");

    world.put_hook(&json!({"Command": migrate(1, 5)}));
    let deployment = world.deploy("web:2");
    world.deployment_end(&deployment).await;
    assert_eq!(world.status(&deployment).await["Error"]["LogTail"][1], LINE);
    assert_says(&world.logs(), &["the hook fails the deployment", "exited with 1"]);
    assert!(!world.logs().contains(LINE));
}

#[tokio::test(start_paused = true)]
async fn only_a_run_gives_its_lines_exactly() {
    let world = World::new();
    let id = world.release(json!({})).await["Id"].take();
    for request in [
        json!({"Action": "GetLogs", "Exact": true, "Id": id}),
        json!({"Action": "GetLogs", "Exact": true, "Cluster": "prod", "Name": "agent"}),
    ] {
        assert_says(&world.try_api(request).await.unwrap_err(), &["Exact: is for a run"]);
    }
}
