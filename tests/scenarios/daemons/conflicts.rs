//! A DAEMON service that somebody else moves while gatepost is about to.

use gatepost::cli::sample_account::CLUSTER;
use gatepost::model::Code;
use gatepost_sim::{Fault, Program};
use serde_json::json;

use super::canaries::{crashing, healthy, steered};
use super::daemon;
use crate::world::{World, assert_says, secs, until, wait_secs};

/// A service on `agent:1`, with `agent:2` running `program`, and a healthy `agent:3`.
async fn world_with(lag: u64, program: Program) -> World {
    let world = World::lagging(lag).with_steered_service(json!({})).await;
    world.register_agent(program);
    world.register_agent(healthy());
    world
}

impl World {
    fn move_by_hand(&self, definition: &str) {
        self.ecs("UpdateService", json!({"service": "agent", "taskDefinition": definition}));
    }

    async fn has_a_canary_of(&self, definition: &str) {
        until("a canary", async || self.tasks_of(definition).pop()).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_daemon_service_that_is_updated_by_hand_during_its_canary_is_left_alone() {
    // A sweep comes during the long canary, and none need come during the short one.
    for (lag, min_ready) in [(0, 5), (0, 300), (20, 60)] {
        let world = world_with(lag, healthy()).await;
        let spec = daemon(steered("agent:2", json!({"Rollout": {"MinReady": min_ready}})));
        let put = world.try_api(json!({"Action": "PutDaemon", "Spec": spec, "Wait": true}));
        let meddle = async {
            world.has_a_canary_of("agent:2").await;
            world.move_by_hand("agent:3");
        };

        let error = tokio::join!(put, meddle).0.unwrap_err();

        assert_eq!(error.code, Code::Conflict);
        world.service_settles_on("agent:3").await;
        wait_secs(600).await;
        assert_says(
            &world.daemon().await,
            &["HALTED", "something else moved its service to agent:3"],
        );
        assert_eq!((world.count("UpdateService"), world.marked_hosts()), (0, 3));

        assert_eq!(world.roll_out(steered("agent:2", json!({}))).await["State"], "STEADY");
        world.service_settles_on("agent:2").await;
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn so_is_one_that_is_put_back_on_its_previous_revision() {
    let world = world_with(0, healthy()).await;
    world.roll_out(steered("agent:2", json!({}))).await;
    world.put(steered("agent:3", json!({}))).await;
    world.has_a_canary_of("agent:3").await;

    world.move_by_hand("agent:1");

    assert_says(&world.comes_to("HALTED").await, &["moved its service to agent:1"]);
    world.service_settles_on("agent:1").await;
}

#[tokio::test(start_paused = true)]
async fn an_update_that_waits_out_a_fault_does_not_undo_a_move_made_meanwhile() {
    for operation in ["UpdateService", "DescribeServices"] {
        let world = world_with(0, healthy()).await;
        world.put(steered("agent:2", json!({}))).await;
        world.has_a_canary_of("agent:2").await;
        world.sim.inject(Fault::server_error(operation));
        wait_secs(200).await;
        assert_eq!(world.sim.service_definition(CLUSTER, "agent"), "agent:1", "{operation}");

        world.sim.clear_faults();
        world.move_by_hand("agent:3");

        world.comes_to("HALTED").await;
        world.service_settles_on("agent:3").await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_rollback_does_not_undo_a_move_either() {
    let world = world_with(0, healthy()).await;
    world.sim.on_launch(|launch| {
        let is_services = launch.started_by.as_ref().is_some_and(|by| by.starts_with("ecs-svc/"));
        (launch.revision == 2 && is_services).then(crashing)
    });
    world.put(steered("agent:2", json!({}))).await;
    until("the update", async || (world.count("UpdateService") == 1).then_some(())).await;
    world.sim.inject(Fault::server_error("UpdateService"));
    world.comes_to("ROLLED_BACK").await;
    wait_secs(10).await;

    world.sim.clear_faults();
    world.move_by_hand("agent:3");

    world.comes_to("HALTED").await;
    world.service_settles_on("agent:3").await;
}

#[tokio::test(start_paused = true)]
async fn a_change_that_keeps_the_revision_or_gives_the_wanted_one_is_no_conflict() {
    for change in [
        json!({"service": "agent", "forceNewDeployment": true}),
        json!({"service": "agent", "taskDefinition": "agent:2"}),
    ] {
        let world = world_with(0, Program::forever().healthy_after(secs(20))).await;
        world.put(steered("agent:2", json!({}))).await;
        world.has_a_canary_of("agent:2").await;

        world.ecs("UpdateService", change);

        world.comes_to("STEADY").await;
        world.service_settles_on("agent:2").await;
    }
}
