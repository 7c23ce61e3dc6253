//! Which hosts get a daemon, and which clusters may have one.

use std::collections::BTreeSet;

use gatepost::cli::sample_account::{self, CLUSTER};
use gatepost_sim::{Fault, Host, Options, Program};
use serde_json::json;

use super::{counts, daemon};
use crate::world::{World, assert_says, merged, secs, wait_secs};

const GPU: &str = "attribute:gpu == yes";

fn add_host(world: &World, attributes: &[&str]) -> String {
    let attributes = attributes.iter().map(|name| ((*name).to_owned(), "yes".to_owned())).collect();
    world.sim.add_host(CLUSTER, Host { attributes, ..Host::default() })
}

#[tokio::test(start_paused = true)]
async fn only_hosts_that_match_where_and_the_definition_get_a_task_and_the_rest_are_ready() {
    let world = World::with(
        Options { start_task_checks_member_of: false, read_lag: secs(20), ..Options::default() },
        0,
    );
    let constraints = json!({
        "placementConstraints": [{"type": "memberOf", "expression": "attribute:big exists"}],
    });
    world.ecs("RegisterTaskDefinition", merged(sample_account::agent("agent"), constraints));
    world
        .roll_out(json!({
            "TaskDefinition": "agent:2",
            "Where": "attribute:gpu == yes or attribute:tpu exists",
        }))
        .await;
    let hosts = [&["gpu", "big"][..], &["gpu"], &["big"], &[]]
        .map(|attributes| add_host(&world, attributes));
    wait_secs(150).await;

    assert_eq!(hosts.each_ref().map(|host| world.history(host).len()), [1, 0, 0, 0]);
    assert!(hosts.iter().all(|host| world.is_marked(host)));
    let marked_at = world.sim.attribute_history(&hosts[0], "gatepost.ready")[0].0;
    assert!(world.history(&hosts[0])[0].healthy_at.unwrap() <= marked_at);
    assert_eq!(counts(&world.daemon().await), [1, 1, 1]);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_host_gains_and_loses_the_daemon_with_its_attributes_but_never_through_a_failed_read() {
    // A sweep lists the hosts that match or the others, whichever are fewer.
    for matching in [1, 5] {
        let world = World::new();
        let hosts: Vec<_> = (0..matching).map(|_| add_host(&world, &["gpu"])).collect();
        let (had, gets) = (&hosts[0], &world.hosts[0]);
        world.roll_out(json!({"Where": GPU})).await;
        world.sim.inject(Fault::throttle("ListContainerInstances"));
        world.ecs("DeleteAttributes", json!({"attributes": [{"name": "gpu", "targetId": had}]}));
        let gpu = json!({"name": "gpu", "value": "yes", "targetId": gets});
        world.ecs("PutAttributes", json!({"attributes": [gpu]}));
        wait_secs(200).await;
        assert_eq!((world.count("StopTask"), world.count("StartTask")), (0, 1));

        world.sim.clear_faults();
        wait_secs(200).await;
        assert_eq!((world.alive(had).len(), world.alive(gets).len()), (0, 1));
        assert_eq!(world.sim.attribute_history(had, "gatepost.ready").len(), 1);
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_sweep_lists_the_smaller_side_of_a_filter() {
    for (matching, listed) in [(1, 1), (7, 3)] {
        let world = World::new();
        (0..matching).for_each(|_| drop(add_host(&world, &["gpu"])));
        world.roll_out(json!({"Where": GPU})).await;
        world.sim.clear_calls();
        wait_secs(120).await;

        let mut calls = world.sim.calls_to("ListContainerInstances");
        calls.retain(|call| call.request.get("filter").is_some());
        let sizes = calls
            .into_iter()
            .map(|call| call.reply.unwrap()["containerInstanceArns"].as_array().unwrap().len());
        assert_eq!(sizes.collect::<Vec<_>>(), [listed; 2]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_bad_or_circular_expression_is_refused() {
    let world = World::new();
    let ready = "attribute:gatepost.ready == true";
    let constraints = json!({"placementConstraints": [{"type": "memberOf", "expression": ready}]});
    world.ecs("RegisterTaskDefinition", merged(sample_account::agent("agent"), constraints));
    for (changes, why) in [
        (json!({"Where": "attribute:gpu = = yes"}), "InvalidSpec: Where: ECS refuses it"),
        (
            json!({"Where": "attribute:a exists) or (attribute:b exists"}),
            "Where: has brackets that",
        ),
        (json!({"Where": ready}), "Where: names gatepost.ready"),
        (
            json!({"TaskDefinition": "agent:2"}),
            "TaskDefinition: has a constraint that names gatepost.ready",
        ),
    ] {
        assert_says(&world.refuses("PutDaemon", daemon(changes)).await, &[why]);
    }
}

#[tokio::test(start_paused = true)]
async fn under_managed_scaling_a_task_definition_is_refused_and_a_service_accepted() {
    let world = World::new();
    let managed = json!({
        "autoScalingGroupArn": "arn:group",
        "managedScaling": {"status": "ENABLED"},
        "managedTerminationProtection": "ENABLED",
    });
    world.ecs(
        "CreateCapacityProvider",
        json!({"name": "hosts", "autoScalingGroupProvider": managed}),
    );
    world.ecs(
        "PutClusterCapacityProviders",
        json!({
            "cluster": CLUSTER,
            "capacityProviders": ["FARGATE", "hosts"],
            "defaultCapacityProviderStrategy": [],
        }),
    );
    world.add_daemon_service();

    assert_says(
        &world.refuses("PutDaemon", daemon(json!({}))).await,
        &["managed scaling (hosts)", "name it in Service"],
    );
    assert_eq!(
        world.roll_out(json!({"TaskDefinition": null, "Service": "agent"})).await["State"],
        "STEADY"
    );
    assert_eq!(
        world.roll_out(json!({"Name": "own", "AllowManagedScaling": true})).await["State"],
        "STEADY"
    );
}

#[tokio::test(start_paused = true)]
async fn a_proxy_on_a_fixed_port_upgrades_and_no_waiting_app_takes_its_room() {
    let world = World::lagging(10);
    let port = json!({"portMappings": [{"containerPort": 80, "hostPort": 80}], "memory": 2000});
    for _ in 0..2 {
        world.register("proxy", port.clone(), Program::forever().on_stop(0, secs(20)));
    }
    world.roll_out(json!({"TaskDefinition": "proxy:1"})).await;
    // It wants more tasks than there is room for, so it takes whatever is freed on a ready host.
    world.register("app", json!({"memory": 2000}), Program::forever());
    let ready = json!([{"type": "memberOf", "expression": "attribute:gatepost.ready == true"}]);
    world.ecs(
        "CreateService",
        json!({
            "serviceName": "app",
            "taskDefinition": "app",
            "desiredCount": 20,
            "launchType": "EC2",
            "placementConstraints": ready,
        }),
    );

    assert_eq!(world.roll_out(json!({"TaskDefinition": "proxy:2"})).await["State"], "STEADY");
    assert!(world.hosts.iter().all(|host| world.alive(host) == ["proxy:2"]));
    assert_eq!(world.sim.tasks().iter().filter(|task| task.group == "service:app").count(), 9);
    assert_eq!(world.count("StartTask"), 1 + 3);
    world.finish().await;
}

/// Each filter that was sent, once, with no instance ids.
fn filters_sent(world: &World) -> BTreeSet<String> {
    let calls = world.sim.calls_to("ListContainerInstances");
    let filters = calls.iter().filter_map(|call| call.request["filter"].as_str());
    let without_ids = |filter: &str| match filter.split_once(']') {
        Some((_, rest)) if filter.starts_with("ec2InstanceId") => format!("IDS{rest}"),
        _ => filter.to_owned(),
    };
    filters.map(without_ids).collect()
}

#[tokio::test(start_paused = true)]
async fn ecs_is_asked_at_the_put_about_each_filter_that_it_will_be_sent() {
    let either = "attribute:gpu exists or attribute:tpu exists";
    let constraints = json!({"placementConstraints": [{"type": "memberOf", "expression": either}]});
    for (changes, expression, joined) in [
        (json!({"Where": GPU}), GPU.to_owned(), GPU.to_owned()),
        (json!({"Where": format!("({either})")}), either.to_owned(), format!("({either})")),
        (json!({"TaskDefinition": "agent:2"}), either.to_owned(), format!("({either})")),
        (
            json!({"TaskDefinition": "agent:2", "Where": GPU}),
            format!("{GPU} and ({either})"),
            format!("({GPU} and ({either}))"),
        ),
    ] {
        let world = World::new();
        world.ecs(
            "RegisterTaskDefinition",
            merged(sample_account::agent("agent"), constraints.clone()),
        );
        world
            .api(json!({"Action": "PutDaemon", "Spec": daemon(changes.clone()), "DryRun": true}))
            .await;
        let checked = filters_sent(&world);
        world.put(changes).await;
        wait_secs(100).await;
        (0..5).for_each(|_| drop(add_host(&world, &["gpu"])));
        wait_secs(130).await;

        assert_eq!(filters_sent(&world), checked);
        for filter in [format!("not({expression})"), format!("IDS and {joined}"), expression] {
            assert!(checked.contains(&filter), "{filter} is not in {checked:#?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_long_filter_is_sent_within_ecss_limit_or_refused_at_the_put() {
    let world = World::with(Options::default(), 45);
    let long = |length| format!("attribute:a != {}", "x".repeat(length));
    for length in [900, 1200] {
        let constraints = json!([{"type": "memberOf", "expression": long(length)}]);
        let definition =
            merged(sample_account::agent("agent"), json!({"placementConstraints": constraints}));
        world.ecs("RegisterTaskDefinition", definition);
    }
    let on = |definition| json!({"TaskDefinition": definition, "Where": long(800)});
    assert_says(&world.refuses("PutDaemon", daemon(on("agent:3"))).await, &["limit is 2000"]);
    assert_eq!(counts(&world.roll_out(on("agent:2")).await), [45; 3]);
    let calls = world.sim.calls_to("ListContainerInstances");
    assert!(
        calls.iter().filter_map(|call| call.request["filter"].as_str()).all(|it| it.len() <= 2000)
    );
}
