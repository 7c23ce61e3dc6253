//! What format 2 adds to daemons.

use gatepost::cli::sample_account::CLUSTER;
use serde_json::json;

use super::reopen_format;
use crate::daemons::canaries::{healthy, steered};
use crate::world::{World, assert_says, until, wait_secs};

#[tokio::test(start_paused = true)]
async fn a_canary_that_is_on_trial_leads_to_one_update() {
    let scene = |world: &World| {
        world.add_steered_service(json!({}));
        world.register_agent(healthy());
    };
    let world = reopen_format(2, "daemon-canary", scene, async |world| {
        world.put(steered("agent:2", json!({"MaxUnready": 1, "Rollout": {"MinReady": 60}}))).await;
        let is_running = || world.tasks_of("agent:2").pop().and_then(|task| task.healthy_at);
        until("a canary", async || is_running()).await;
        wait_secs(15).await;
    })
    .await;
    world.comes_to("STEADY").await;
    world.service_settles_on("agent:2").await;
    assert_eq!((world.started_by("gatepost/daemon/").len(), world.count("UpdateService")), (1, 1));
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_host_that_is_making_room_is_given_back() {
    let world = reopen_format(
        2,
        "daemon-making-room",
        |world| world.fill_hosts(0),
        async |world| {
            world.put(json!({"MakeRoom": true})).await;
            let is_draining = |host: &&String| world.sim.host_status(host) == "DRAINING";
            until("a drain", async || world.hosts.iter().find(is_draining)).await;
            wait_secs(3).await;
        },
    )
    .await;
    assert_says(&world.cluster().await["Drains"], &["MakeRoom"]);
    world.comes_to("HALTED").await;
    assert!(world.hosts.iter().all(|host| world.sim.drain_history(host).len() == 2));
}

#[tokio::test(start_paused = true)]
async fn a_restart_goes_on_from_the_host_that_it_had_reached() {
    let world = reopen_format(
        2,
        "daemon-restarting",
        |_| {},
        async |world| {
            world.roll_out(json!({})).await;
            world
                .api(json!({"Action": "RestartDaemon", "Cluster": CLUSTER, "Name": "agent"}))
                .await;
            until("the second host", async || (world.count("StartTask") == 3).then_some(())).await;
            wait_secs(1).await;
        },
    )
    .await;
    world.comes_to("STEADY").await;
    assert!(world.hosts.iter().all(|host| world.history(host).len() == 2));
    world.finish().await;
}
