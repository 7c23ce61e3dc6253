//! Time limits, and cancelling.

use gatepost_sim::Program;
use serde_json::json;

use crate::world::{World, assert_says, migrate, secs, states, until, verdict, wait_secs};

#[tokio::test(start_paused = true)]
async fn a_long_migration_outlasts_many_invocations_and_passes() {
    let world = World::new();
    let status = world.release(json!({"Command": migrate(0, 25 * 60), "StepTimeout": "40m"})).await;
    assert_eq!((verdict(&status), world.count("RunTask")), ("SUCCEEDED", 1));
    assert!(world.count("DescribeTasks") < 40, "one chain of wake-ups, a minute apart");
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_step_past_its_timeout_is_stopped_and_its_exit_0_is_no_pass() {
    let world = World::new();
    world.script_steps(Program::forever().on_stop(0, secs(1)).prints(["waiting for a table lock"]));
    let status = world
        .release(json!({"StepTimeout": "1h", "Steps": [{"Name": "slow", "Timeout": 100}]}))
        .await;

    assert_eq!(
        (verdict(&status), &status["Error"]["LogTail"]),
        ("StepTimedOut", &json!(["waiting for a table lock"]))
    );
    let task = &world.steps()[0];
    assert_eq!(task.stopping_at.unwrap().duration_since(task.created_at).as_secs(), 100);
    assert_eq!(world.count("UpdateService"), 0);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_release_past_its_time_leaves_its_step_to_end_and_updates_nothing() {
    let world = World::new();
    let id =
        world.start(json!({"Command": migrate(0, 600), "Timeout": "2m", "Version": "v2"})).await;
    let status = world.ended(&id).await;
    assert_eq!((verdict(&status), states(&status["Steps"])), ("TimedOut", vec!["RUNNING"]));
    wait_secs(700).await;

    assert_eq!(states(&world.status(&id).await["Steps"]), ["PASSED"]);
    assert_eq!((world.count("StopTask"), world.count("UpdateService")), (0, 0));
    let retry = world.release(json!({"Command": migrate(0, 600), "Version": "v2"})).await;
    assert_eq!(states(&retry["Steps"]), ["SKIPPED"]);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn time_in_the_queue_counts() {
    let world = World::new();
    let holder = world.start(json!({"Command": migrate(0, 600)})).await;
    let status = world.release(json!({"TaskDefinition": "web:3", "Timeout": 90})).await;
    assert_eq!(verdict(&status), "TimedOut");
    assert_says(&status["Summary"], &[&holder]);

    world.ended(&holder).await;
    assert_eq!(world.steps().len(), 1);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn cancelling_stops_the_step_and_a_retry_runs_anew() {
    let world = World::new();
    let id = world.start(json!({"Command": migrate(0, 300)})).await;
    world.running_step().await;
    assert_eq!(verdict(&world.cancel(&id).await), "Cancelled");
    let retry = world.release(json!({"Command": migrate(0, 300)})).await;

    assert_eq!((verdict(&retry), world.steps()[0].stop_code), ("SUCCEEDED", Some("UserInitiated")));
    assert_eq!(states(&world.status(&id).await["Steps"]), ["FAILED"]);
    assert_eq!(verdict(&world.cancel(retry["Id"].as_str().unwrap()).await), "SUCCEEDED");
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn ending_a_release_leaves_its_deployment_running() {
    let world = World::new();
    let id = world.start(json!({"After": [{"Name": "later"}]})).await;
    until("the update", async || world.sim.calls_to("UpdateService").pop()).await;
    wait_secs(1).await;
    assert_eq!(states(&world.cancel(&id).await["Services"]), ["DEPLOYING"]);
    wait_secs(300).await;
    assert_eq!((world.web_runs().as_str(), world.steps().len()), ("web:2", 1));
    world.finish().await;
}
