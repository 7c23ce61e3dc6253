//! What format 2 adds to daemons.

use gatepost::cli::sample_account::CLUSTER;
use gatepost_sim::{Host, Program};
use serde_json::json;

use super::shop::later;
use super::{assert_kept_in, reopen_format};
use crate::callers::cloudformation::Resource;
use crate::daemons::canaries::{healthy, steered};
use crate::daemons::{GROUP, daemon, fleet};
use crate::world::{Events, World, assert_says, secs, until, wait_secs};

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

#[test]
fn every_record_and_state_has_a_fixture() {
    assert_kept_in(2, r#""sk":""#, "daemon fleet host hold request", "#");
    assert_kept_in(2, r#""sk":""#, "holdings roster sweep review", "\"");
    assert_kept_in(2, "\"", "Watching Canary HandingBack Deploying RolledBack", "\"");
    assert_kept_in(2, "\"", "census", "\":{");
}

#[tokio::test(start_paused = true)]
async fn a_sweep_goes_by_the_last_census_and_finds_what_has_changed_since() {
    let request = || json!({"Action": "PutDaemon", "Spec": daemon(json!({})), "RequestId": "one"});
    let lead_up = async |world: &World| {
        world.api(request()).await;
        wait_secs(200).await;
    };
    let world = reopen_format(2, "daemon-census", |_| {}, lead_up).await;
    world.runner.deliver(Events::Dropped);
    assert_eq!(world.api(request()).await["Generation"], 1);

    let host = world.sim.add_host(CLUSTER, Host::default());
    wait_secs(200).await;

    assert_eq!((world.alive(&host), world.count("StartTask")), (vec!["agent:1".to_owned()], 1));
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_services_rollout_goes_on_from_each_stage_after_its_canary() {
    let scene = |world: &World| {
        world.add_steered_service(json!({}));
        world.register_agent(healthy());
    };
    for (name, moment) in [
        ("daemon-handing-back", r#""HandingBack""#),
        ("daemon-deploying", r#""replaced":["#),
        ("daemon-deployed", r#""Done""#),
    ] {
        let world = reopen_format(2, name, scene, async |world| {
            world.put(steered("agent:2", json!({}))).await;
            world.stores(moment).await;
        })
        .await;
        world.comes_to("STEADY").await;
        world.service_settles_on("agent:2").await;
        assert_eq!(world.count("UpdateService"), usize::from(name == "daemon-handing-back"));
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_revision_that_was_rolled_back_stays_off_the_hosts() {
    let scene = |world: &World| world.register_agent(Program::exits(1, secs(1)));
    let world = reopen_format(2, "daemon-rolled-back", scene, async |world| {
        world.roll_out(json!({})).await;
        world.roll_out(json!({"TaskDefinition": "agent:2"})).await;
    })
    .await;
    wait_secs(400).await;
    assert_eq!(world.daemon().await["State"], "ROLLED_BACK");
    assert!(world.hosts.iter().all(|host| world.alive(host) == ["agent:1"]));
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_stacks_fleet_keeps_its_hold_and_can_be_deleted() {
    let scene = |world: &World| {
        world.add_group();
        later(world, 30, |sim| drop(sim.launch_instance(GROUP, None)));
    };
    let spec = fleet(json!({"LaunchTimeout": 100, "OnLaunchTimeout": "Abandon"}));
    let world = reopen_format(2, "fleet-of-a-stack", scene, async |world| {
        Resource::new(world, "GatepostFleet", "Fleet").create(&spec).await;
        world.put(json!({})).await;
        wait_secs(60).await;
    })
    .await;
    wait_secs(130).await;
    assert_eq!(world.sim.lifecycle_actions()[0].result, Some("ABANDON"));

    let mut resource = Resource::new(&world, "GatepostFleet", "Fleet");
    resource.create(&spec).await;
    assert_eq!(resource.delete(&spec).await["Status"], "SUCCESS");
    assert_eq!(world.sim.hook_names(GROUP).len(), 0);
}
