//! A step's verdict comes at its container's exit. The next task and the lock wait for its task.

use gatepost::model::Code;
use gatepost_sim::Program;
use serde_json::json;

use super::sidecar;
use crate::world::{Events, World, assert_says, migrate, secs, states, until, verdict, wait_secs};

#[tokio::test(start_paused = true)]
async fn a_service_is_updated_while_the_task_lingers_and_the_next_step_waits_for_it() {
    let world = World::new();
    let status = world.release(json!({"Steps": [{"Name": "one"}, {"Name": "two"}]})).await;

    assert_eq!(verdict(&status), "SUCCEEDED");
    let ([one, two], update) = (&world.steps()[..], &world.sim.calls_to("UpdateService")[0]) else {
        panic!()
    };
    assert!(one.stopped_at.unwrap() <= two.created_at);
    assert!(
        two.exited_at().unwrap() <= update.at && update.at + secs(13) < two.stopped_at.unwrap()
    );
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_gate_ends_at_the_exit_and_keeps_its_lock_until_the_task_has_stopped() {
    for (code, expected) in [(0, "SUCCEEDED"), (1, "StepFailed")] {
        let world = World::new();
        let gate = json!({"Services": null, "LaunchLike": "web", "Command": migrate(code, 30)});
        assert_eq!(verdict(&world.release(gate).await), expected);
        assert_eq!(world.steps()[0].last_status, "DEPROVISIONING");

        let next = world.start(json!({})).await;
        assert_eq!(world.status(&next).await["State"], "QUEUED");
        assert_eq!(verdict(&world.ended(&next).await), "SUCCEEDED");
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_lingering_task_is_waited_out_with_no_event_and_when_ecs_forgets_it() {
    for vanishes in [false, true] {
        let world = World::new();
        world.release(json!({"Services": null, "LaunchLike": "web"})).await;
        world.runner.deliver(Events::Dropped);
        if vanishes {
            world.sim.vanish_task(&world.steps()[0].arn);
        }
        assert_eq!(verdict(&world.release(json!({})).await), "SUCCEEDED");
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_sidecar_that_never_stops_keeps_the_lock_until_somebody_resolves_its_step() {
    let world = World::new();
    world.register_web(json!({}), &[sidecar("pooler", false)]);
    world.sim.on_launch(|it| (it.container == "pooler").then(|| Program::forever().never_stops()));
    let gate = json!({"TaskDefinition": "web:4", "Services": null, "LaunchLike": "web"});
    let id = world.start(gate).await;
    assert_eq!(verdict(&world.ended(&id).await), "SUCCEEDED");
    let next = world.start(json!({})).await;
    let resolve = |outcome| json!({"Action": "ResolveStep", "Id": id, "Step": "migrate", "As": outcome, "Reason": "its host is gone"});
    assert_eq!(world.try_api(resolve("Passed")).await.unwrap_err().code, Code::InvalidSpec);
    assert_eq!(world.cluster().await["Locks"][0]["Blocked"], false);

    wait_secs(3600).await;
    assert_eq!(world.cluster().await["Locks"][0]["Blocked"], true);
    assert_eq!(world.status(&next).await["State"], "QUEUED");
    assert_says(
        &world.status(&id).await["Summary"],
        &["exited with 0, but its task has not stopped"],
    );
    assert_says(&world.try_api(resolve("Failed")).await.unwrap_err(), &["has not failed"]);

    assert_eq!(states(&world.api(resolve("Passed")).await["Steps"]), ["PASSED"]);
    until("the next step", async || world.steps().get(1).cloned()).await;
}
