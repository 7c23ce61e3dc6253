//! The `gatepost.ready` attribute.

use gatepost_sim::{Host, Program};
use serde_json::json;

use super::counts;
use crate::world::{Events, World, assert_says, secs, until, wait_secs};

#[tokio::test(start_paused = true)]
async fn a_host_is_marked_only_once_its_daemon_is_healthy_and_counts_only_after_min_ready() {
    let world = World::new();
    world.register_agent(Program::forever().healthy_after(secs(60)));
    world.put(json!({"TaskDefinition": "agent:2", "Rollout": {"MinReady": "2m"}})).await;
    wait_secs(60).await;
    assert!(!world.is_marked(&world.hosts[0]));
    wait_secs(30).await;
    assert!(world.is_marked(&world.hosts[0]));
    assert_eq!(counts(&world.daemon().await), [3, 3, 0]);
    wait_secs(125).await;
    assert_eq!(
        (counts(&world.daemon().await), world.daemon().await["State"].clone()),
        ([3; 3], json!("STEADY"))
    );
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn without_a_health_check_running_is_ready() {
    let world = World::new();
    world.ecs(
        "RegisterTaskDefinition",
        json!({
            "family": "plain",
            "containerDefinitions": [gatepost::cli::sample_account::container("a", "a")],
        }),
    );
    world.put(json!({"TaskDefinition": "plain"})).await;
    wait_secs(4).await;
    assert!(world.is_marked(&world.hosts[0]));
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_host_is_unmarked_while_its_daemon_is_down() {
    let world = World::new();
    world.roll_out(json!({})).await;
    let host = &world.hosts[0];
    world.sim.exit_task(&world.history(host)[0].arn, 0);
    wait_secs(3).await;
    assert!(!world.is_marked(host) && world.is_marked(&world.hosts[1]));
    wait_secs(30).await;
    assert!(world.is_marked(host));
    world.assert_never_doubled();
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_failed_health_check_is_acted_on_within_a_sweep() {
    let world = World::new();
    world.roll_out(json!({})).await;
    world.runner.deliver(Events::Dropped);
    let host = &world.hosts[0];
    world.sim.set_health(&world.history(host)[0].arn, false);
    let failed_at = world.sim.now();
    until("the stop", async || world.history(host)[0].stopping_at).await;
    assert!(world.sim.now() <= failed_at + secs(62) && !world.is_marked(host));

    until("a new task", async || world.history(host).get(1).cloned()).await;
    assert_says(&world.daemon().await["Problems"], &["failed its health check"]);
    world.assert_never_doubled();
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_new_daemon_takes_nothing_from_a_ready_host_but_gates_a_new_one() {
    let world = World::new();
    world.roll_out(json!({})).await;
    world.register_agent(Program::forever().healthy_after(secs(100)));
    world.put(json!({"Name": "second", "TaskDefinition": "agent:2"})).await;
    let new = world.sim.add_host("prod", Host::default());
    wait_secs(90).await;
    assert!(!world.is_marked(&new));
    wait_secs(60).await;
    assert!(world.is_marked(&new));
    assert_eq!(world.count("DeleteAttributes"), 0);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn an_optional_daemon_gates_nothing() {
    let world = World::new();
    world.register_agent(Program::exits(1, secs(1)));
    world.put(json!({})).await;
    world.put(json!({"Name": "extra", "TaskDefinition": "agent:2", "Required": "false"})).await;
    wait_secs(100).await;
    assert!(
        world.hosts.iter().all(|host| world.is_marked(host))
            && world.count("DeleteAttributes") == 0
    );
}

#[tokio::test(start_paused = true)]
async fn an_attribute_that_somebody_removes_or_forges_is_put_right() {
    let world = World::new();
    let sick = world.hosts[1].clone();
    world.sim.on_launch(move |launch| {
        (launch.host.as_ref() == Some(&sick)).then(|| Program::fails_to_start("no"))
    });
    world.roll_out(json!({})).await;
    let attribute = |host| {
        json!({
            "attributes": [{"name": "gatepost.ready", "value": "true", "targetId": host}],
        })
    };
    world.ecs("DeleteAttributes", attribute(&world.hosts[0]));
    world.ecs("PutAttributes", attribute(&world.hosts[1]));
    wait_secs(61).await;
    assert!(world.is_marked(&world.hosts[0]) && !world.is_marked(&world.hosts[1]));
}

#[tokio::test(start_paused = true)]
async fn a_daemon_starts_only_once_what_it_needs_is_ready() {
    let world = World::with(gatepost_sim::Options::default(), 0);
    world.register_agent(Program::forever().healthy_after(secs(40)));
    world.put(json!({"Name": "network", "TaskDefinition": "agent:2"})).await;
    world.put(json!({"Needs": "network"})).await;
    let host = world.sim.add_host("prod", Host::default());
    wait_secs(120).await;

    let [network, agent] = &world.history(&host)[..] else { panic!() };
    assert!(
        network.group == "daemon:network"
            && agent.created_at >= network.started_at.unwrap() + secs(40)
    );
    assert!(world.is_marked(&host));
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_task_of_an_overtaken_revision_still_waits_for_its_health_check() {
    let world = World::new();
    world.sim.on_launch(|_| Some(Program::forever().healthy_after(secs(200))));
    world.put(json!({})).await;
    wait_secs(5).await;
    world.put(json!({"Environment": {"A": "1"}})).await;
    for _ in 0..150 {
        wait_secs(1).await;
        assert!(world.hosts.iter().all(|host| !world.is_marked(host)));
    }
}
