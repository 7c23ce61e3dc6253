//! Drains off the usual way: in an outage, of a task with several containers, and for a new root
//! volume.

use gatepost::cli::sample_account;
use gatepost_sim::{Fault, Options, Program};
use serde_json::{Value, json};

use super::drains::one_host;
use super::gap;
use crate::support::wire::intercept;
use crate::world::{Events, Moment, Trip, World, merged, secs, wait_secs};

#[tokio::test(start_paused = true)]
async fn a_host_that_outlives_a_spot_warning_in_an_outage_of_ecs_gets_its_daemon_back() {
    for outage in [100, 300, 600] {
        let world = World::new();
        world.roll_out(json!({})).await;
        let host = &world.hosts[0];
        world.sim.inject(Fault::server_error("*"));
        world.sim.warn_spot_stop(&world.sim.instance_id(host));
        wait_secs(outage).await;
        world.sim.set_agent_connected(host, true);
        world.sim.clear_faults();
        wait_secs(200).await;
        world.sim.set_agent_connected(host, true);
        wait_secs(600).await;

        assert_eq!(world.sim.host_status(host), "ACTIVE", "{outage}");
        assert_eq!((world.alive(host).len(), world.is_marked(host)), (1, true), "{outage}");
        assert_eq!(world.cluster().await["Drains"], json!([]));
    }
}

#[tokio::test(start_paused = true)]
async fn a_drain_allows_for_containers_that_stop_one_after_another() {
    let container = |name: &str, more: Value| {
        merged(merged(sample_account::container(name, name), json!({"stopTimeout": 100})), more)
    };
    let after =
        |name, condition| json!({"dependsOn": [{"containerName": name, "condition": condition}]});
    let router = json!({"firelensConfiguration": {"type": "fluentbit"}});
    let sender = json!({"logConfiguration": {"logDriver": "awsfirelens"}});
    for (containers, allowed) in [
        (vec![container("a", json!({})), container("b", json!({}))], 115.0),
        (
            vec![
                container("c", json!({})),
                container("a", after("b", "START")),
                container("b", after("c", "START")),
            ],
            315.0,
        ),
        (vec![container("a", json!({"links": ["b"]})), container("b", json!({}))], 215.0),
        (vec![container("a", sender), container("logs", router)], 215.0),
        (
            vec![
                container("a", after("init", "SUCCESS")),
                container("init", json!({"essential": false})),
            ],
            115.0,
        ),
    ] {
        let world = World::with(Options::default(), 0);
        world
            .sim
            .on_launch(|launch| (launch.container == "init").then(|| Program::exits(0, secs(1))));
        world.ecs(
            "RegisterTaskDefinition",
            json!({"family": "set", "containerDefinitions": containers}),
        );
        world.roll_out(json!({"TaskDefinition": "set"})).await;
        world.add_fleet(json!({})).await;
        let (instance, host) = world.scale_out().await;
        // With no agent its task is never seen to stop, so the drain takes all that it allows.
        world.sim.set_agent_connected(&host, false);
        world.sim.terminate_instance(&instance);
        world.reaches(&instance, "Terminated").await;

        let action = world.completed(&instance);
        let waited = gap(action.began_at, action.ended_at);
        assert!((allowed..allowed + 15.0).contains(&waited), "{waited} for {allowed}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_sweep_drains_an_instance_that_waits_for_a_new_root_volume() {
    let (world, instance, host) = one_host(Options::default(), json!({})).await;
    world.runner.set_down(true);
    world.runner.deliver(Events::Dropped);
    wait_secs(30).await;
    // The terminate hook holds it as for a scale-in, but Auto Scaling names the state otherwise.
    let wire = intercept(world.sim.http_client(), |call| async {
        let mut response = call.send().await?;
        let body = String::from_utf8(response.body().bytes().unwrap().to_vec()).unwrap();
        *response.body_mut() = body.replace("Terminating:", "ReplacingRootVolume:").into();
        response.headers_mut().remove("content-length");
        Ok(response)
    });
    world.sim.terminate_instance(&instance);
    world.under_controller(world.local.ports(), wire, world.reaches(&instance, "Terminated")).await;

    assert!(gap(world.history(&host)[0].stopped_at, world.completed(&instance).ended_at) >= 0.0);
}

#[tokio::test(start_paused = true)]
async fn a_spot_warning_outlives_the_invocation_that_got_it() {
    for operation in ["ListContainerInstances", "DescribeContainerInstances", "Commit"] {
        let (world, instance, host) = one_host(Options::default(), json!({})).await;
        world.runner.tripwire.arm(Trip::kill(Moment::Before, operation));
        let warned_at = world.sim.now();

        world.sim.warn_spot(&instance);
        wait_secs(119).await;

        assert!(!world.runner.tripwire.is_armed());
        assert!(gap(warned_at, world.sim.drain_history(&host)[0].0) < 15.0, "{operation}");
        assert_eq!(world.history(&host)[0].stop_code, Some("UserInitiated"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_host_that_was_set_draining_while_it_could_not_be_read_comes_back_too() {
    let world = World::new();
    world.roll_out(json!({})).await;
    let host = &world.hosts[0];
    world.sim.inject(Fault::server_error("DescribeContainerInstances"));
    world.sim.warn_spot_stop(&world.sim.instance_id(host));
    wait_secs(130).await;
    assert_eq!(world.sim.host_status(host), "DRAINING");

    world.sim.clear_faults();
    world.sim.set_agent_connected(host, true);
    wait_secs(500).await;

    assert_eq!((world.sim.host_status(host).as_str(), world.is_marked(host)), ("ACTIVE", true));
}

#[tokio::test(start_paused = true)]
async fn a_start_that_is_held_up_and_then_hidden_by_the_longest_lag_is_not_sent_again() {
    let world = World::with(Options { read_lag: secs(299), ..Options::default() }, 1);
    world.runner.deliver(Events::Dropped);
    world.runner.tripwire.arm(Trip::freeze(Moment::Before, "StartTask", 50));
    world.sim.inject(Fault::lost_reply("StartTask").times(1));

    world.put(json!({})).await;
    wait_secs(1200).await;

    assert_eq!(world.history(&world.hosts[0]).len(), 1);
}
