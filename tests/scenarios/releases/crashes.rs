//! The controller may die at any call.

use serde_json::json;

use crate::world::{Moment, Trip, World, migrate, spec, verdict};

/// Kills the controller at each call of a release in turn, and returns the calls that it died at.
async fn die_everywhere(exit_code: i32, expected: &str) -> Vec<String> {
    let mut died_at = Vec::new();
    for (skip, moment) in (0..).flat_map(|skip| [(skip, Moment::Before), (skip, Moment::After)]) {
        let world = World::new();
        world.runner.tripwire.arm(Trip { operation: None, skip, moment, freeze: None });
        let request = json!({
            "Action": "Release",
            "TaskToken": "token",
            "Spec": spec(json!({"Command": migrate(exit_code, 5)})),
        });
        let id = world.api(request).await["Id"].as_str().unwrap().to_owned();
        let status = world.ended(&id).await;
        if world.runner.tripwire.is_armed() {
            break;
        }
        let call = world.runner.tripwire.calls()[skip].clone();
        let place = format!("killed {moment:?} call {skip}, {call}");

        assert_eq!(verdict(&status), expected, "{place}");
        let [step] = &world.steps()[..] else { panic!("{place}: {:?}", world.steps()) };
        let updates = world.sim.calls_to("UpdateService");
        assert_eq!(updates.len(), usize::from(exit_code == 0), "{place}");
        assert!(updates.iter().all(|update| step.exited_at().unwrap() <= update.at), "{place}");
        let replies = world.local.replies.clone();
        world.finish().await;
        assert_eq!(crate::callers::answers(&replies).len(), 1, "{place}");
        died_at.push(call);
    }
    died_at
}

#[tokio::test(start_paused = true)]
async fn a_passing_release_survives_a_death_at_every_call() {
    let died_at = die_everywhere(0, "SUCCEEDED").await;
    for call in [
        "Get",
        "Commit",
        "SendMessage",
        "Reply",
        "RunTask",
        "DescribeTasks",
        "DescribeServices",
        "UpdateService",
    ] {
        assert!(died_at.iter().any(|name| name == call), "{call}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_failing_release_survives_a_death_at_every_call() {
    assert!(die_everywhere(1, "StepFailed").await.iter().any(|name| name == "GetLogEvents"));
}
