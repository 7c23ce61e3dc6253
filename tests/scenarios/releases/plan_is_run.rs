//! Over generated accounts and specs, a release does just what its dry run said. What it did is
//! taken from the simulator's record.
//!
//! `GATEPOST_SET_UPS=2000` tries more of them.

use std::collections::BTreeMap;

use fastrand::Rng;
use gatepost::cli::sample_account::{self, CLUSTER};
use gatepost::config::variable;
use gatepost_sim::{Program, TaskRecord};
use serde_json::{Value, json};

use super::as_typed;
use crate::world::{World, merged, secs, text, verdict, wait_secs};

const IMAGES: [&str; 4] = ["repo/shop:1", "repo/shop:2", "repo/shop:latest", "repo/shop@sha256:0a"];

fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

/// One of `choices` about once in `odds` times, and otherwise null.
fn maybe(rng: &mut Rng, odds: u32, choices: &Value) -> Value {
    if rng.u32(..odds) == 0 { pick(rng, choices.as_array().unwrap()) } else { Value::Null }
}

fn definition(rng: &mut Rng, on_fargate: bool) -> Value {
    let image = pick(rng, &IMAGES);
    let on = |name, condition| json!([{"containerName": name, "condition": condition}]);
    let mut app = json!({"name": "app", "image": image, "memory": 128});
    app["healthCheck"] = json!({"command": ["CMD", "/health"], "interval": 5});
    app["entryPoint"] = maybe(rng, 3, &json!([["sh", "-c"], ["tini", "--"]]));
    app["cpu"] = maybe(rng, 3, &json!([64, 128]));
    app["environment"] = maybe(rng, 3, &json!([[{"name": "A", "value": "1"}]]));
    let others = [
        json!({"name": "worker", "image": pick(rng, &[image, image, image, "repo/shop:jobs"])}),
        json!({"name": "nginx", "image": "nginx:1", "dependsOn": on("app", "HEALTHY")}),
        json!({"name": "pooler", "image": "pooler:1", "cpu": 64}),
        json!({"name": "logs", "image": "bit:1", "firelensConfiguration": {"type": "fluentbit"}}),
        json!({"name": "init", "image": image, "essential": false}),
    ];
    let mut containers: Vec<_> = others.into_iter().filter(|_| rng.u32(..3) == 0).collect();
    if containers.iter().any(|container| container["name"] == "init") {
        app["dependsOn"] = on("init", "SUCCESS");
    }
    containers.insert(0, app);
    let containers: Vec<_> =
        containers.into_iter().map(|it| merged(json!({"memory": 64}), it)).collect();
    let base = if on_fargate { sample_account::web("") } else { json!({}) };
    merged(base, json!({"family": "shop", "containerDefinitions": containers}))
}

fn stage(world: &World, rng: &mut Rng) {
    world.sim.on_launch(|launch| {
        let ends = launch.awaited || launch.words().starts_with(&["migrate".into()]);
        Some(if ends {
            Program::exits(0, secs(2))
        } else {
            Program::forever().healthy_after(secs(1))
        })
    });
    let on_fargate = rng.bool();
    for _ in 0..3 {
        world.ecs("RegisterTaskDefinition", definition(rng, on_fargate));
    }
    let spot = json!([{"capacityProvider": "FARGATE_SPOT", "weight": 1}]);
    for name in ["shop", "jobs"] {
        let launch = match (on_fargate, rng.bool()) {
            (true, true) => json!({"launchType": null, "capacityProviderStrategy": spot}),
            (true, false) => json!({}),
            (false, _) => json!({"launchType": "EC2", "networkConfiguration": null}),
        };
        let service = sample_account::service(name, &format!("shop:{}", rng.u32(1..=2)));
        world.ecs("CreateService", merged(merged(service, launch), json!({"desiredCount": 1})));
    }
}

fn spec(rng: &mut Rng) -> Value {
    let step = |rng: &mut Rng, name| {
        let keys = json!({
            "TaskDefinition": maybe(rng, 8, &json!(["shop:1", "web:1"])),
            "Cpu": maybe(rng, 6, &json!([128, 256, 512, "1 vCPU"])),
            "Memory": maybe(rng, 5, &json!([128, 512, 1024, "2 GB"])),
            "Sidecars": maybe(rng, 6, &json!([[], [], ["nginx"], ["worker"]])),
            "StopTimeout": maybe(rng, 8, &json!([5, 300])),
        });
        merged(json!({"Name": name}), keys)
    };
    let keys = json!({
        "TaskDefinition": pick(rng, &[json!("shop"), json!("shop:1"), json!("shop:2"), Value::Null]),
        "Image": maybe(rng, 2, &json!(IMAGES)),
        "Services": pick(rng, &[json!(["shop"]), json!(["shop"]), json!(["shop", "jobs"])]),
        "Container": pick(rng, &[json!("app"), json!("app"), json!("app"), json!("init"), Value::Null]),
        "Version": maybe(rng, 2, &json!(["c1"])),
        "ForceNewDeployment": maybe(rng, 10, &json!([true])),
        "LaunchType": maybe(rng, 10, &json!(["EC2", "FARGATE"])),
        "Steps": if rng.u32(..8) == 0 { json!([]) } else { json!([step(rng, "migrate")]) },
        "After": if rng.u32(..5) == 0 { json!([step(rng, "drop")]) } else { Value::Null },
    });
    merged(json!({"Cluster": CLUSTER, "Command": ["migrate", "to head"]}), keys)
}

/// A running task of each service.
fn serving(world: &World) -> BTreeMap<String, TaskRecord> {
    let running = world.sim.tasks().into_iter().filter(|task| task.last_status == "RUNNING");
    running.filter_map(|it| Some((it.group.strip_prefix("service:")?.to_owned(), it))).collect()
}

fn images(task: &TaskRecord) -> BTreeMap<String, String> {
    task.containers.iter().map(|it| (it.name.clone(), it.image.clone())).collect()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

/// Sends `spec` as a dry run and then in earnest. Names the kinds of thing that were compared.
async fn compare(world: &World, spec: &Value) -> Vec<&'static str> {
    let send = |dry| world.try_api(json!({"Action": "Release", "DryRun": dry, "Spec": spec}));
    let (earlier_steps, before) = (world.steps().len(), serving(world));
    let (plan, accepted) = match (send(true).await, send(false).await) {
        (Ok(plan), Ok(accepted)) => (plan, accepted),
        (plan, accepted) => {
            assert_eq!(plan, accepted);
            return vec!["refused"];
        }
    };
    let status = world.ended(text(&accepted["Id"])).await;
    assert_eq!(verdict(&status), "SUCCEEDED", "{status}");
    assert_eq!(accepted["Warnings"], plan["Warnings"]);
    wait_secs(120).await;

    let tasks = world.steps().split_off(earlier_steps);
    let (to_run, to_skip): (Vec<_>, Vec<_>) =
        items(&plan["Steps"]).iter().partition(|step| step["State"] == "PENDING");
    assert_eq!(tasks.len(), to_run.len());
    let mut kinds = vec!["skipped"; to_skip.len()];
    let mut migrated = None;
    for (step, task) in to_run.iter().zip(&tasks) {
        let names: Vec<_> = task.containers.iter().map(|it| &it.name).collect();
        let main = task.containers.iter().find(|it| it.words == ["migrate", "to head"]).unwrap();
        assert_eq!((&json!(names), &json!(main.image)), (&step["Containers"], &step["Image"]));
        migrated = migrated.or((step["Name"] == "migrate").then_some(main));
        kinds.push("ran");
    }

    let after = serving(world);
    for service in items(&plan["Services"]) {
        let name = text(&service["Name"]);
        let (old, new) = (&before[name], &after[name]);
        let changes: Vec<_> =
            items(&plan["Changes"]).iter().filter(|it| it["Subject"] == name).collect();
        let mut promised = images(old);
        for change in changes.iter().filter(|change| change["Field"] == "image") {
            let container = text(&change["Container"]).to_owned();
            match change["To"].as_str() {
                Some(image) => promised.insert(container, as_typed(image).into()),
                None => promised.remove(&container),
            };
        }
        assert_eq!(images(new), promised);

        let (kind, is_deployed) = if text(&plan["Summary"]).contains(&format!("{name} on ")) {
            (if service["Forced"] == true { "forced" } else { "left" }, service["Forced"] == true)
        } else {
            ("moved", true)
        };
        assert_eq!(
            (old.arn != new.arn, old.definition != new.definition),
            (is_deployed, kind == "moved"),
            "{kind}"
        );
        if let Some(step) = migrated.filter(|it| it.image == images(new)["app"]) {
            assert_eq!(new.container("app").digest, step.digest, "{kind}");
        }
        kinds.push(kind);
    }
    kinds
}

#[test]
fn a_release_launches_and_deploys_what_its_dry_run_said_and_refuses_the_same() {
    let set_ups = variable("GATEPOST_SET_UPS").map_or(80, |count| count.parse().unwrap());
    let mut seen = BTreeMap::<_, u32>::new();
    for seed in 0..set_ups {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        runtime.enable_all().start_paused(true).build().unwrap().block_on(async {
            let (world, mut rng) = (World::new(), Rng::with_seed(seed));
            stage(&world, &mut rng);
            wait_secs(180).await;
            let mut sent = spec(&mut rng);
            for _ in 0..3 {
                if rng.u32(..3) == 0 {
                    world.sim.push_image("repo/shop:latest");
                }
                if rng.u32(..10) == 0 {
                    let in_use = world.sim.service_definition(CLUSTER, "shop");
                    world.ecs("DeregisterTaskDefinition", json!({"taskDefinition": in_use}));
                }
                println!("set-up {seed}: {sent}");
                for kind in compare(&world, &sent).await {
                    *seen.entry(kind).or_default() += 1;
                }
                if rng.bool() {
                    sent = spec(&mut rng);
                }
            }
        });
    }
    println!("{seen:?}");
    assert_eq!(seen.len(), 6, "some kind of plan never came up: {seen:?}");
}
