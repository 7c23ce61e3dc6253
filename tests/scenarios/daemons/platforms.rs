//! Hosts that cannot run a daemon, and revisions that have no host to be tried on.

use gatepost::cli::sample_account::CLUSTER;
use gatepost_sim::{Host, Options};
use serde_json::{Value, json};

use super::canaries::{crashing, healthy};
use super::{counts, daemon};
use crate::world::{World, assert_says, wait_secs};

fn host_with(attribute: &str, value: &str) -> Host {
    Host { attributes: [(attribute.into(), value.into())].into(), ..Host::default() }
}

fn for_processor(processor: &str) -> Value {
    json!({"runtimePlatform": {"cpuArchitecture": processor, "operatingSystemFamily": "LINUX"}})
}

#[tokio::test(start_paused = true)]
async fn hosts_of_another_platform_and_managed_instances_are_left_out_and_counted() {
    let world = World::new();
    let managed =
        Host { managed: true, capacity_provider: Some("managed".into()), ..Host::default() };
    let others =
        [host_with("ecs.cpu-architecture", "arm64"), host_with("ecs.os-type", "windows"), managed];
    let others = others.map(|host| world.sim.add_host(CLUSTER, host));
    world.register_agent_with(&for_processor("X86_64"), healthy());

    let status = world.roll_out(json!({"TaskDefinition": "agent:2"})).await;

    assert_says(&status, &["STEADY", "ready on 3 of 3 hosts, leaving out 3"]);
    assert_eq!((&status["LeftOut"], world.count("StartTask")), (&json!(3), 1));
    assert!(others.iter().all(|host| world.is_marked(host) && world.history(host).is_empty()));
    let hosts = world.api(json!({"Action": "ListHosts", "Cluster": CLUSTER})).await;
    assert_says(
        &hosts,
        &[
            "LEFT_OUT",
            "it is arm64, and agent:2 is for x86_64",
            "it is windows",
            "ECS Managed Instances",
        ],
    );
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_definition_that_names_no_platform_is_for_every_host() {
    let world = World::new();
    world.sim.add_host(CLUSTER, host_with("ecs.os-type", "windows"));

    assert_eq!(counts(&world.roll_out(json!({})).await), [4, 4, 4]);
}

#[tokio::test(start_paused = true)]
async fn a_revision_that_no_host_can_run_fails_and_stops_nothing() {
    let world = World::new();
    world.roll_out(json!({})).await;
    world.register_agent_with(&for_processor("ARM64"), healthy());

    let status = world.roll_out(json!({"TaskDefinition": "agent:2"})).await;

    assert_says(&status, &["ROLLED_BACK", "no host can run agent:2", "it is x86_64"]);
    wait_secs(200).await;
    assert_eq!((world.count("StopTask"), world.marked_hosts()), (0, 3));

    // Once it has passed on a host that can run it, the others are left out.
    world.sim.add_host(CLUSTER, host_with("ecs.cpu-architecture", "arm64"));
    wait_secs(30).await;
    world.roll_out(json!({"TaskDefinition": "agent:2"})).await;
    wait_secs(200).await;
    assert_says(&world.daemon().await, &["STEADY", "ready on 1 of 1 hosts, leaving out 3"]);
    assert!(world.hosts.iter().all(|host| world.alive(host).is_empty()));
}

#[tokio::test(start_paused = true)]
async fn a_revision_whose_constraints_no_host_meets_is_refused() {
    let world = World::new();
    world.roll_out(json!({})).await;
    let constraint = json!({"type": "memberOf", "expression": "attribute:gpu exists"});
    world.register_agent_with(&json!({"placementConstraints": [constraint]}), healthy());

    let refusal = world.refuses("PutDaemon", daemon(json!({"TaskDefinition": "agent:2"}))).await;

    assert_says(&refusal, &["no host meets the constraints of agent:2"]);
}

#[tokio::test(start_paused = true)]
async fn a_revision_that_had_no_host_is_tried_on_the_first_and_rolled_back_if_it_fails() {
    for (program, state, definition) in
        [(crashing(), "ROLLED_BACK", "agent:1"), (healthy(), "STEADY", "agent:2")]
    {
        let world = World::with(Options::default(), 1);
        world.roll_out(json!({})).await;
        world.sim.remove_host(&world.hosts[0]);
        wait_secs(70).await;
        world.register_agent(program);
        assert_says(
            &world.roll_out(json!({"TaskDefinition": "agent:2"})).await,
            &["STEADY", "agent:2 is untried"],
        );

        let host = world.sim.add_host(CLUSTER, Host::default());
        wait_secs(400).await;

        assert_eq!(world.daemon().await["State"], state);
        assert_eq!(
            (world.alive(&host), world.is_marked(&host)),
            (vec![definition.to_owned()], true)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn an_untried_first_revision_is_nothing_to_go_back_to() {
    let world = World::with(Options::default(), 0);
    world.register_agent(crashing());
    world.roll_out(json!({"TaskDefinition": "agent:2"})).await;
    world.roll_out(json!({})).await;
    let host = world.sim.add_host(CLUSTER, Host::default());
    wait_secs(130).await;

    let status = world.roll_out(json!({"TaskDefinition": "agent:2"})).await;

    assert_says(&status, &["ROLLED_BACK", "go back to agent:1"]);
    assert_eq!(world.history(&host)[0].definition, "agent:1");
}
