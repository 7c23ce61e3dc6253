//! `CaptureLogs`, for steps whose own log driver gatepost cannot read.

use gatepost_sim::Options;
use serde_json::{Value, json};

use super::sidecar;
use crate::world::{World, assert_says, merged, migrate, verdict};

fn firelens() -> Value {
    json!({"logConfiguration": {"logDriver": "awsfirelens", "options": {"Name": "datadog"}}})
}

/// Registers `web:4` with a log router, and an `app` and another container that have these changes.
fn world_with(app: Value, other: Value) -> World {
    let world = World::with(Options { refuses_idle_log_router: true, ..Options::default() }, 0);
    let router = json!({"firelensConfiguration": {"type": "fluentbit"}});
    let others = [merged(sidecar("router", true), router), merged(sidecar("other", false), other)];
    world.register_web(app, &others);
    world
}

#[tokio::test(start_paused = true)]
async fn a_step_under_firelens_shows_its_output_and_the_service_keeps_its_own_driver() {
    let world = world_with(firelens(), json!({}));
    let on = |code, capture| json!({"TaskDefinition": "web:4", "Command": migrate(code, 5), "CaptureLogs": capture});
    assert_says(
        &world.release(on(1, false)).await["Error"]["Message"],
        &["FireLens", "CaptureLogs"],
    );

    let status = world.release(on(1, true)).await;
    assert_eq!(status["Error"]["LogTail"], json!(["migrating", "exiting with 1"]));
    assert_says(&status["Error"]["Message"], &["the log group /gatepost/gatepost/steps"]);
    assert_says(&status["Warnings"], &["web:4 has no executionRoleArn"]);

    assert_eq!(verdict(&world.release(on(0, true)).await), "SUCCEEDED");
    assert_eq!(world.web_runs(), "web:4");
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn the_router_stays_in_a_steps_task_exactly_while_something_there_logs_to_it() {
    let worker = merged(firelens(), json!({"image": "repo/web:4"}));
    for (app, other, capture, expected) in [
        (firelens(), json!({}), false, json!(["app", "router", "other"])),
        (firelens(), json!({}), true, json!(["app", "other"])),
        (firelens(), firelens(), true, json!(["app", "router", "other"])),
        (json!({}), worker, false, json!(["app"])),
    ] {
        let world = world_with(app, other);
        let status =
            world.release(json!({"TaskDefinition": "web:4", "CaptureLogs": capture})).await;
        assert_eq!((verdict(&status), &status["Steps"][0]["Containers"]), ("SUCCEEDED", &expected));
    }
}
