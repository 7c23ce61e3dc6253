//! What is in a step's task, and how large it is.

use gatepost::cli::sample_account;
use serde_json::{Value, json};

use super::sidecar;
use crate::world::{World, assert_says, merged, verdict};

fn after(name: &str) -> Value {
    json!({"dependsOn": [{"containerName": name, "condition": "START"}]})
}

/// A release of a family for the hosts, whose first container runs the step.
fn on_hosts(world: &World, containers: &[Value], changes: Value) -> Value {
    let sized = |container: &Value| merged(json!({"memory": 64}), container.clone());
    let containers: Vec<_> = containers.iter().map(sized).collect();
    world.ecs(
        "RegisterTaskDefinition",
        json!({"family": "app", "containerDefinitions": containers}),
    );
    let keys =
        json!({"TaskDefinition": "app", "Services": [], "LaunchType": "EC2", "Container": "app"});
    merged(keys, changes)
}

#[tokio::test(start_paused = true)]
async fn a_task_keeps_what_the_step_needs_and_drops_what_serves_or_repeats_the_app() {
    let named = |name, changes| merged(sidecar(name, true), changes);
    let containers = [
        named(
            "app",
            json!({"links": ["cache:redis"], "volumesFrom": [{"sourceContainer": "assets"}]}),
        ),
        named("cache", after("config")),
        named("config", json!({})),
        named("assets", json!({"image": "repo/app:1"})),
        named("router", json!({"firelensConfiguration": {"type": "fluentbit"}})),
        named("nginx", json!({"links": ["app"]})),
        named("exporter", after("nginx")),
        named("worker", json!({"image": "repo/app:1"})),
        named("pooler", json!({})),
        named("monitor", after("worker")),
    ];
    for (sidecars, more) in [
        (Value::Null, &["pooler", "monitor"][..]),
        (json!([]), &[]),
        (json!(["exporter"]), &["nginx", "exporter"]),
    ] {
        let world = World::new();
        let status =
            world.release(on_hosts(&world, &containers, json!({"Sidecars": sidecars}))).await;
        assert_eq!(verdict(&status), "SUCCEEDED", "{status}");
        let ran: Vec<_> =
            world.steps().remove(0).containers.into_iter().map(|it| it.name).collect();
        assert_eq!(ran, [&["app", "cache", "config", "assets", "router"], more].concat());
        assert_eq!(status["Steps"][0]["Containers"], json!(ran));
    }
}

#[tokio::test(start_paused = true)]
async fn a_proxy_stays_and_waits_for_nothing_that_the_step_will_never_do() {
    let world = World::new();
    let mut definition = sample_account::web("repo/web:4");
    definition["proxyConfiguration"] = json!({"type": "APPMESH", "containerName": "envoy"});
    definition["containerDefinitions"] = json!([
        merged(sidecar("app", true), json!({"healthCheck": {"command": ["CMD", "/health"]}})),
        merged(
            sidecar("envoy", false),
            json!({"dependsOn": [{"containerName": "app", "condition": "HEALTHY"}]})
        ),
    ]);
    world.ecs("RegisterTaskDefinition", definition);
    let gate =
        json!({"TaskDefinition": "web:4", "Services": null, "LaunchLike": "web", "Sidecars": []});
    assert_eq!(verdict(&world.release(gate).await), "SUCCEEDED");
    let step = world.steps().remove(0);
    assert_eq!(step.container("envoy").started_at, step.container("app").started_at);
}

#[tokio::test(start_paused = true)]
async fn cpu_and_memory_lift_the_containers_limits_by_what_the_others_leave() {
    let pooler = merged(sidecar("pooler", false), json!({"cpu": 128, "memory": 100}));
    for (own, expected) in [
        (json!({"cpu": 64, "memory": 128}), json!([896, 1948, null])),
        (json!({"memory": 128, "memoryReservation": 64}), json!([null, 2048, null])),
        (json!({"memory": null, "memoryReservation": 3000}), json!([null, null, 1948])),
    ] {
        let world = World::new();
        let mut app = merged(sidecar("app", true), own.clone());
        app["memory"] = own["memory"].clone();
        let size = json!({"Cpu": "1 vCPU", "Memory": "2GB"});
        let status = world.release(on_hosts(&world, &[app, pooler.clone()], size)).await;
        assert_eq!(verdict(&status), "SUCCEEDED", "{status}");
        let task = &world.sim.calls_to("RunTask")[0].request["overrides"];
        let limits =
            ["cpu", "memory", "memoryReservation"].map(|key| &task["containerOverrides"][0][key]);
        assert_eq!(
            (json!(limits), &task["cpu"], &task["memory"]),
            (expected, &json!("1024"), &json!("2048"))
        );
    }
}

#[tokio::test(start_paused = true)]
async fn one_image_is_not_put_into_services_that_run_different_programs() {
    for (container, image, is_refused) in [
        ("jobs", "repo/web:9", false),
        ("app", "repo/web:beta", false),
        ("nginx", "repo/web:nginx-1", true),
    ] {
        let world = World::new();
        let containers = [sample_account::container(container, image)];
        let other = json!({"family": "other", "containerDefinitions": containers});
        world.ecs("RegisterTaskDefinition", merged(sample_account::web(""), other));
        world.ecs("CreateService", sample_account::service("other", "other:1"));
        let plan = world.plan(json!({"Services": ["web", "other"], "Image": "repo/web:10"})).await;
        assert_eq!(plan.is_err(), is_refused, "{image}");
        plan.err().inspect(|refusal| assert_says(refusal, &["nginx in other:1", "Images"]));
    }
}
