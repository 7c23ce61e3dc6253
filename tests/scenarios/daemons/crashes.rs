//! The controller may die at any call of a launch, a rollout or a drain.

use std::collections::BTreeSet;

use gatepost_sim::{Options, Program};
use serde_json::json;

use super::gap;
use crate::world::{Moment, Trip, World, secs};

/// Runs `story` once for each call that it makes, and kills the controller there. `story` gets the
/// instance of a ready host, and asserts its outcome.
async fn die_everywhere(must_include: &[&str], story: impl AsyncFn(&World, &str)) {
    let mut died_at = BTreeSet::new();
    for (skip, moment) in (0..).flat_map(|skip| [(skip, Moment::Before), (skip, Moment::After)]) {
        let world = World::with(Options::default(), 0);
        world.sim.on_launch(|_| Some(Program::forever().healthy_after(secs(1))));
        world.put(json!({"Rollout": {"MinReady": 1}})).await;
        world.add_fleet(json!({"OnLaunchTimeout": "Abandon"})).await;
        let (instance, _) = world.scale_out().await;
        let tripwire = &world.runner.tripwire;
        let before = tripwire.calls().len();
        tripwire.arm(Trip { operation: None, skip, moment, freeze: None });
        println!("killing {moment:?} call {skip}");
        story(&world, &instance).await;
        if tripwire.is_armed() {
            break;
        }
        world.assert_never_doubled();
        died_at.insert(tripwire.calls()[before + skip].clone());
    }
    for call in must_include {
        assert!(died_at.contains(*call), "{call} is not among {died_at:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_launch_survives_a_death_at_every_call() {
    die_everywhere(&["StartTask", "PutAttributes", "CompleteLifecycleAction"], async |world, _| {
        let (instance, host) = world.scale_out().await;
        let [task] = &world.history(&host)[..] else { panic!() };
        assert!(gap(task.healthy_at, world.completed(&instance).ended_at) >= 0.0);
        assert!(world.is_marked(&host));
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_rollout_survives_a_death_at_every_call() {
    die_everywhere(&["DeleteAttributes", "StopTask", "StartTask"], async |world, instance| {
        world.register_agent(Program::forever().healthy_after(secs(1)));
        let status =
            world.roll_out(json!({"TaskDefinition": "agent:2", "Rollout": {"MinReady": 1}})).await;
        assert_eq!(status["State"], "STEADY", "{status}");
        assert_eq!(world.alive(&world.host_of(instance)), ["agent:2"]);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_drain_survives_a_death_at_every_call() {
    let calls =
        ["UpdateContainerInstancesState", "ListTasks", "StopTask", "CompleteLifecycleAction"];
    die_everywhere(&calls, async |world, instance| {
        let host = world.host_of(instance);
        let app = world.start_app(&host, Program::exits(0, secs(3)));
        world.sim.terminate_instance(instance);
        world.reaches(instance, "Terminated").await;
        let [task] = &world.history(&host)[..] else { panic!() };
        assert_eq!(task.stop_code, Some("UserInitiated"));
        assert!(gap(world.task(&app).stopped_at, task.stopping_at) >= 0.0);
        assert!(gap(task.stopped_at, world.completed(instance).ended_at) >= 0.0);
    })
    .await;
}
