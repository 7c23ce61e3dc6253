//! What ECS will not start as it was asked to, or not just now.

use gatepost::cli::sample_account::{self, CLUSTER};
use gatepost_sim::{Fault, Host, Options, Program};
use serde_json::json;

use super::counts;
use crate::world::{Events, World, assert_says, secs, text, wait_secs};

const NO_INTERFACE: &str = "Timeout waiting for network interface provisioning to complete.";

fn deregister(world: &World, definition: &str) {
    world.ecs("DeregisterTaskDefinition", json!({"taskDefinition": definition}));
}

fn crash(world: &World, host: &str) {
    world.sim.exit_task(&world.history(host).pop().unwrap().arn, 1);
}

/// Starts a twin of the host's daemon task, as a paused invocation could.
fn start_twin(world: &World, host: &str) {
    let task = world.history(host).pop().unwrap();
    let twin = json!({
        "taskDefinition": task.definition,
        "containerInstances": [host],
        "group": task.group,
        "startedBy": task.started_by,
    });
    world.ecs("StartTask", twin);
}

#[tokio::test(start_paused = true)]
async fn a_deregistered_revision_comes_back_when_the_next_one_fails() {
    let world = World::new();
    world.roll_out(json!({})).await;
    world.register_agent(Program::exits(1, secs(1)));
    deregister(&world, "agent:1");

    assert_eq!(world.roll_out(json!({"TaskDefinition": "agent:2"})).await["State"], "ROLLED_BACK");
    wait_secs(100).await;
    let status = world.daemon().await;
    assert_eq!(counts(&status), [3; 3]);
    assert!(text(&status["TaskDefinition"]).ends_with("/agent:1"));
    let mut alive: Vec<_> = world.hosts.iter().flat_map(|host| world.alive(host)).collect();
    alive.sort();
    assert_eq!(alive, ["agent-gatepost:1", "agent:1", "agent:1"]);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn restarts_and_new_hosts_start_from_a_copy_even_when_that_is_deregistered_too() {
    for spec in [json!({}), json!({"Init": true})] {
        let world = World::new();
        world.roll_out(spec).await;
        let [first, second] = [1, 2].map(|revision| format!("agent-gatepost:{revision}"));
        deregister(&world, "agent:1");
        crash(&world, &world.hosts[0]);
        wait_secs(30).await;
        assert_eq!(world.alive(&world.hosts[0]), std::slice::from_ref(&first));

        deregister(&world, &first);
        let new = world.sim.add_host(CLUSTER, Host::default());
        wait_secs(100).await;
        assert_eq!(world.alive(&new), [second]);
        assert_eq!((counts(&world.daemon().await), world.count("StopTask")), ([4; 3], 0));
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn the_sweep_finds_a_twin_that_runs_from_the_copy() {
    let world = World::new();
    world.roll_out(json!({})).await;
    deregister(&world, "agent:1");
    let host = &world.hosts[0];
    crash(&world, host);
    wait_secs(30).await;
    world.roll_out(json!({"Required": false})).await;
    world.runner.deliver(Events::Dropped);
    start_twin(&world, host);
    wait_secs(130).await;
    assert_eq!(world.alive(host), ["agent-gatepost:1"]);
}

#[tokio::test(start_paused = true)]
async fn a_deregistered_revision_can_be_put_again_and_gone_back_to() {
    let world = World::new();
    world.roll_out(json!({})).await;
    world.register_agent(Program::forever());
    deregister(&world, "agent:1");
    assert_eq!(world.put(json!({})).await["Generation"], 1);

    world.roll_out(json!({"TaskDefinition": "agent:2"})).await;
    assert_eq!(world.roll_out(json!({})).await["State"], "STEADY");
    assert!(world.hosts.iter().all(|host| world.alive(host) == ["agent-gatepost:1"]));
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_restart_does_not_wait_for_its_definition_to_be_read() {
    let world = World::new();
    world.roll_out(json!({})).await;
    world.sim.inject(Fault::throttle("DescribeTaskDefinition"));
    crash(&world, &world.hosts[0]);
    wait_secs(30).await;
    assert_eq!(world.alive(&world.hosts[0]), ["agent:1"]);
}

#[tokio::test(start_paused = true)]
async fn where_ecs_refuses_the_daemon_group_another_is_used_from_then_on() {
    let world = World::with(Options { refuses_daemon_group: true, ..Options::default() }, 3);
    assert_eq!(world.roll_out(json!({})).await["State"], "STEADY");
    assert_eq!(world.put(json!({})).await["Generation"], 1);
    let host = &world.hosts[0];
    crash(&world, host);
    wait_secs(2).await;
    assert_eq!(world.history(host).len(), 2, "its event is known for a daemon's");
    world.register_agent(Program::forever());
    assert_eq!(world.roll_out(json!({"TaskDefinition": "agent:2"})).await["State"], "STEADY");
    assert_eq!(world.roll_out(json!({"Name": "logs"})).await["State"], "STEADY");

    // A drain that took them for apps would wait a quarter of an hour.
    let drain = json!({"containerInstances": [host], "status": "DRAINING"});
    world.ecs("UpdateContainerInstancesState", drain);
    wait_secs(70).await;
    assert_eq!(world.alive(host), [""; 0]);
    let groups = world.history(host).into_iter().map(|task| task.group);
    assert!(groups.eq(["gatepost-agent", "gatepost-agent", "gatepost-agent", "gatepost-logs"]));
    let starts = world.sim.calls_to("StartTask");
    assert_eq!(starts.iter().filter(|call| call.reply.is_err()).count(), 1);
    world.assert_never_doubled();
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_refusal_that_is_not_of_the_group_leaves_the_group_as_it_is() {
    let world = World::new();
    let message = "The security group sg-1 does not exist.";
    world.sim.inject(Fault::error("StartTask", "InvalidParameterException", message).times(1));
    world.roll_out(json!({})).await;
    assert_eq!(world.history(&world.hosts[0])[0].group, "daemon:agent");
}

#[tokio::test(start_paused = true)]
async fn a_transient_fault_of_ecs_is_not_held_against_a_revision() {
    let too_many = "Too many concurrent attempts to create a new revision of the specified family.";
    let limit = "You\u{2019}ve reached the limit on the number of tasks you can run concurrently";
    for fault in [
        None,
        Some(Fault::placement_failure("StartTask", limit)),
        Some(Fault::error(
            "StartTask",
            "ClientException",
            "Tasks provisioning capacity limit exceeded.",
        )),
        Some(Fault::error("RegisterTaskDefinition", "ClientException", too_many)),
    ] {
        let world = World::new();
        world.roll_out(json!({})).await;
        match fault.clone() {
            Some(fault) => world.sim.inject(fault),
            None => world.sim.on_launch(|_| Some(Program::fails_to_start(NO_INTERFACE))),
        }
        world.put(json!({"Init": true})).await;
        // It outlasts `ReadyTimeout`.
        wait_secs(400).await;
        let status = world.daemon().await;
        assert_eq!(status["State"], "ROLLING_OUT", "{fault:?}");
        assert_eq!(status["Problems"].as_array().unwrap().len(), 1);
        assert!(world.count("StartTask") < 25, "{}", world.count("StartTask"));

        world.sim.clear_faults();
        world.sim.on_launch(|_| Some(Program::forever()));
        assert_eq!(world.roll_out(json!({"Init": true})).await["State"], "STEADY", "{fault:?}");
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_rollout_ends_although_such_a_fault_never_passes_and_soon_if_there_is_no_room() {
    for (memory, reason, within) in [(256, NO_INTERFACE, 1300), (1 << 20, "needs 1048576 MiB", 30)]
    {
        let world = World::new();
        world.roll_out(json!({})).await;
        world.register("next", json!({"memory": memory}), Program::fails_to_start(NO_INTERFACE));
        world.put(json!({"TaskDefinition": "next"})).await;
        wait_secs(within).await;
        assert_says(&world.daemon().await, &["ROLLED_BACK", reason]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_container_that_never_started_is_not_given_anothers_exit_code() {
    let relayed = json!({"StopSignal": "QUIT", "EntryPoint": [], "Command": ["serve"]});
    for spec in [relayed, json!({"TaskDefinition": "agent:2"})] {
        let world = World::new();
        let (mut setup, mut agent) = (
            sample_account::container("setup", "setup"),
            sample_account::container("agent", "agent"),
        );
        setup["essential"] = false.into();
        agent["dependsOn"] = json!([{"containerName": "setup", "condition": "SUCCESS"}]);
        let definition = json!({"family": "agent", "containerDefinitions": [setup, agent]});
        world.ecs("RegisterTaskDefinition", definition);
        world.sim.on_launch(|launch| {
            Some(match launch.container.as_str() {
                "agent" => Program::fails_to_start("CannotStartContainerError: no such file"),
                _ => Program::exits(0, secs(0)),
            })
        });
        let status = world.roll_out(spec).await;
        assert_says(&status["Summary"], &["its task did not start", "no such file"]);
    }
}
