//! Callers that wait on a task token.

use std::sync::Arc;

use async_trait::async_trait;
use gatepost::model::{Fault, FaultKind};
use gatepost::ports::{Ports, Replies, Reply};
use serde_json::{Value, json};

use super::answers;
use crate::world::{World, migrate, secs, spec, states, text, verdict, wait_secs};

async fn start(world: &World, token: &str, changes: Value) -> String {
    let request = json!({"Action": "Release", "TaskToken": token, "Spec": spec(changes)});
    text(&world.api(request).await["Id"]).to_owned()
}

#[tokio::test(start_paused = true)]
async fn a_caller_gets_heartbeats_while_queued_and_running_and_then_the_status() {
    let world = World::new();
    world.start(json!({"Command": migrate(0, 400)})).await;
    let id = start(&world, "token", json!({"TaskDefinition": "web:3", "Command": migrate(0, 400)}))
        .await;
    let status = world.ended(&id).await;
    wait_secs(1).await;

    let received = world.local.replies.received();
    assert!(
        received.len() > 10 && received.windows(2).all(|pair| pair[1].0 - pair[0].0 < secs(120))
    );
    let [Reply::TaskSuccess { output, .. }] = &answers(&world.local.replies)[..] else { panic!() };
    assert_eq!(serde_json::from_str::<Value>(output).unwrap(), status);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_caller_that_repeats_an_old_request_is_told_of_the_rollback_that_undid_it() {
    let world = World::new();
    let mut request = json!({"Action": "Release", "RequestId": "once", "Spec": spec(json!({}))});
    world.ended(text(&world.api(request.clone()).await["Id"])).await;
    let rollback = world.rolled_back().await;

    request["TaskToken"] = "redriven".into();
    world.api(request).await;
    wait_secs(1).await;

    let [Reply::TaskSuccess { output, .. }] = &answers(&world.local.replies)[..] else { panic!() };
    assert_eq!(serde_json::from_str::<Value>(output).unwrap()["UndoneBy"], rollback["Id"]);
}

/// The example's `RequestId`, as Step Functions would work it out.
fn example_id(redrives: u32) -> String {
    let example: Value =
        serde_saphyr::from_str(include_str!("../../../examples/step-functions.yaml")).unwrap();
    let state =
        &example["Resources"]["StateMachine"]["Properties"]["Definition"]["States"]["Release"];
    // Both names are as long as Step Functions allows.
    let name = "n".repeat(80);
    let execution =
        format!("arn:aws-us-gov:states:us-gov-west-1:111122223333:execution:{name}:{name}");
    let expression = text(&state["Parameters"]["Payload"]["RequestId.$"])
        .replace("$$.Execution.Id", &execution)
        .replace("$$.Execution.RedriveCount", &redrives.to_string());
    let Some((format, values)) =
        expression.strip_prefix("States.Format('").and_then(|it| it.split_once("', "))
    else {
        return expression;
    };
    let values = values.trim_end_matches(')').split(", ");
    values.fold(format.into(), |id: String, value| id.replacen("{}", value, 1))
}

#[tokio::test(start_paused = true)]
async fn a_redrive_of_the_example_releases_again_and_a_retry_does_not() {
    let world = World::new();
    let mut migrations = Vec::new();
    for redrives in [0, 0, 1] {
        let failing = spec(json!({"Command": migrate(1, 5)}));
        let request =
            json!({"Action": "Release", "RequestId": example_id(redrives), "Spec": failing});
        world.ended(text(&world.api(request).await["Id"])).await;
        wait_secs(60).await;
        migrations.push(world.steps().len());
    }
    assert_eq!(migrations, [1, 1, 2]);
}

#[tokio::test(start_paused = true)]
async fn every_caller_of_a_failed_release_gets_an_error_that_catch_can_match() {
    let world = World::new();
    let failing = json!({"Command": migrate(1, 30)});
    let id = start(&world, "first", failing.clone()).await;
    start(&world, "second", failing).await;
    world.ended(&id).await;
    wait_secs(1).await;

    let answers = answers(&world.local.replies);
    assert_eq!((answers.len(), world.steps().len()), (2, 1));
    for answer in answers {
        let Reply::TaskFailure { error, cause, .. } = answer else { panic!() };
        assert_eq!(error, "Gatepost.StepFailed");
        assert_eq!(
            serde_json::from_str::<Value>(&cause).unwrap()["Error"]["LogTail"][1],
            "exiting with 1"
        );
    }
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_retry_with_a_new_token_is_answered_although_its_release_has_ended() {
    let world = World::new();
    for token in ["first", "second"] {
        let status = world
            .api(json!({
                "Action": "Release",
                "RequestId": "run-1",
                "TaskToken": token,
                "Spec": spec(json!({})),
            }))
            .await;
        world.ended(text(&status["Id"])).await;
        wait_secs(1).await;
    }
    assert_eq!((answers(&world.local.replies).len(), world.steps().len()), (2, 1));
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_release_whose_callers_have_all_gone_starts_nothing_more() {
    let world = World::new();
    let id = start(&world, "token", json!({})).await;
    world.running_step().await;
    wait_secs(29).await;
    world.local.replies.close("token");
    wait_secs(300).await;

    let status = world.status(&id).await;
    assert_eq!((verdict(&status), states(&status["Steps"])), ("Cancelled", vec!["PASSED"]));
    assert_eq!((world.count("StopTask"), world.count("UpdateService")), (0, 0));
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_release_goes_on_while_anybody_wants_it() {
    let world = World::new();
    let id = start(&world, "token", json!({})).await;
    world.start(json!({})).await;
    world.local.replies.close("token");
    assert_eq!(verdict(&world.ended(&id).await), "SUCCEEDED");
    world.finish().await;
}

struct Throttled;

#[async_trait]
impl Replies for Throttled {
    async fn send(&self, _: &Reply) -> Result<(), Fault> {
        Err(Fault::new(FaultKind::Throttled, "SendTaskSuccess", "Rate exceeded"))
    }
}

#[tokio::test(start_paused = true)]
async fn a_caller_that_comes_days_after_the_end_is_not_given_up_at_the_first_fault() {
    let world = World::new();
    let mut request = json!({"Action": "Release", "RequestId": "run-1", "Spec": spec(json!({}))});
    world.ended(text(&world.api(request.clone()).await["Id"])).await;
    tokio::time::advance(secs(48 * 3600)).await;
    wait_secs(5).await;

    world.runner.set_down(true);
    wait_secs(1).await;
    request["TaskToken"] = "redriven".into();
    world.api(request).await;
    let ports = Ports { replies: Arc::new(Throttled), ..world.local.ports() };
    world.local.serve_batch(&world.local.app(ports, world.sim.http_client())).await;
    world.runner.set_down(false);
    wait_secs(120).await;

    assert_eq!(answers(&world.local.replies).len(), 1);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_catch_learns_why_a_whole_applications_deployment_failed() {
    let world = World::new();
    world.break_services_on(4);
    let keys = json!({
        "TaskDefinition": null,
        "Images": {"app": "repo/web:5"},
        "Definitions": [crate::releases::job("cron", "repo/web:5")],
        "Publish": ["cron"],
        "MaxFailedTasks": 1,
    });
    world.ended(&start(&world, "token", keys).await).await;
    wait_secs(1).await;

    let [Reply::TaskFailure { error, cause, .. }] = &answers(&world.local.replies)[..] else {
        panic!()
    };
    let status: Value = serde_json::from_str(cause).unwrap();
    assert_eq!(error, "Gatepost.DeploymentFailed");
    assert_eq!(
        status["Services"][0]["Problem"],
        "a new task did not start: CannotStartContainerError"
    );
    assert_eq!(status["Families"], json!([{"Name": "cron"}]));
    world.finish().await;
}
