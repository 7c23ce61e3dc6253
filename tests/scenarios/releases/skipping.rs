//! A step with no `RunIfChanged` is skipped in two cases, and no others.

use gatepost::cli::sample_account;
use gatepost_sim::Fault;
use serde_json::{Value, json};

use super::sidecar;
use crate::world::{World, assert_says, merged, migrate, text, verdict, wait_secs};

/// The state of the one step of each release in turn.
async fn run(world: &World, releases: Value) -> Vec<String> {
    let mut states = Vec::new();
    for changes in releases.as_array().unwrap() {
        states.push(text(&world.release(changes.clone()).await["Steps"][0]["State"]).to_owned());
    }
    assert_eq!(world.steps().len(), states.iter().filter(|state| *state != "SKIPPED").count());
    states
}

#[tokio::test(start_paused = true)]
async fn an_unpinned_repeat_runs_again() {
    let world = World::new();
    assert_eq!(run(&world, json!([{}, {}])).await, ["PASSED", "PASSED"]);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_version_that_has_passed_is_skipped_unless_anything_about_the_step_differs() {
    let world = World::new();
    let network = |subnets: Value, groups: Value| json!({"AwsvpcConfiguration": {"Subnets": subnets, "SecurityGroups": groups}});
    let version = |changes| merged(json!({"Version": "9f2c"}), changes);
    world.release(version(json!({}))).await;
    for (changes, expected) in [
        (json!({}), "SKIPPED"),
        (json!({"Cpu": 512, "Memory": 1024, "StepTimeout": 99, "Init": true}), "SKIPPED"),
        (json!({"TaskDefinition": "web:3"}), "PENDING"),
        (json!({"Image": "repo/web:other"}), "PENDING"),
        (json!({"Rerun": true}), "PENDING"),
        (json!({"ForceNewDeployment": true}), "PENDING"),
        (json!({"Version": "77aa"}), "PENDING"),
        (json!({"Lock": "other"}), "PENDING"),
        (json!({"Environment": {"TENANT": "b"}}), "PENDING"),
        (json!({"Command": migrate(0, 31)}), "PENDING"),
        (json!({"EntryPoint": ["bundle", "exec"]}), "PENDING"),
        (json!({"Steps": [{"Name": "renamed"}]}), "PENDING"),
        (
            json!({"NetworkConfiguration": network(json!(["subnet-b"]), json!(["sg-0c2d"]))}),
            "PENDING",
        ),
        (json!({"NetworkConfiguration": network(json!(["subnet-0a1b"]), json!([]))}), "PENDING"),
    ] {
        let plan = world.plan(version(changes.clone())).await.unwrap();
        assert_eq!(plan["Steps"][0]["State"], expected, "{changes}");
    }
    world.finish().await;
}

/// Whether the step would be skipped for `definition`, once it has passed for `passed`.
async fn is_same_task(version: Option<&str>, passed: &Value, definition: Value) -> bool {
    let world = World::new();
    let keys = |definition: Value| {
        let registered = world.ecs("RegisterTaskDefinition", definition);
        json!({
            "TaskDefinition": registered["taskDefinition"]["taskDefinitionArn"],
            "Container": "app",
            "Version": version,
            "Lock": "db",
            "Services": null,
            "LaunchLike": "web",
        })
    };
    assert_eq!(verdict(&world.release(keys(passed.clone())).await), "SUCCEEDED");
    world.plan(keys(definition)).await.unwrap()["Steps"][0]["State"] == "SKIPPED"
}

#[tokio::test(start_paused = true)]
async fn a_task_is_the_same_only_if_it_runs_the_same_code_against_the_same_database() {
    let mut passed = sample_account::web("repo/web:4");
    passed["containerDefinitions"] = json!([
        {"name": "app", "image": "repo/web:4", "dependsOn": [{"containerName": "vault", "condition": "START"}]},
        sidecar("vault", false),
        sidecar("pooler", false),
    ]);
    let variable = json!([{"name": "DB", "value": "tenant-b"}]);
    for (container, field, value, expected) in [
        (None, "family", json!("other"), true),
        (None, "memory", json!("1024"), true),
        (
            Some(0),
            "logConfiguration",
            sample_account::container("", "")["logConfiguration"].take(),
            true,
        ),
        (Some(2), "image", json!("repo/pooler:2"), true),
        (None, "taskRoleArn", json!("arn:aws:iam::111122223333:role/b"), false),
        (Some(0), "environment", variable.clone(), false),
        (Some(0), "secrets", json!([{"name": "DB", "valueFrom": "tenant-b"}]), false),
        (
            Some(0),
            "environmentFiles",
            json!([{"type": "s3", "value": "arn:aws:s3:::b/b.env"}]),
            false,
        ),
        (Some(0), "entryPoint", json!(["env"]), false),
        (Some(0), "workingDirectory", json!("/tenant-b"), false),
        (Some(1), "image", json!("repo/vault:2"), false),
        (Some(2), "environment", variable, false),
    ] {
        let mut changed = passed.clone();
        match container {
            Some(index) => changed["containerDefinitions"][index][field] = value,
            None => changed[field] = value,
        }
        let found = is_same_task(Some("9f2c"), &passed, changed).await;
        assert_eq!(found, expected, "{container:?} {field}");
    }
}

#[tokio::test(start_paused = true)]
async fn code_that_comes_from_another_containers_volume_needs_a_digest_too() {
    for (code, expected) in [("repo/code:1", false), ("repo/code@sha256:0c", true)] {
        let mut definition = sample_account::web("");
        definition["containerDefinitions"] = json!([
            {"name": "app", "image": "php@sha256:0a", "volumesFrom": [{"sourceContainer": "code"}]},
            {"name": "code", "image": code, "essential": false},
        ]);
        assert_eq!(is_same_task(None, &definition, definition.clone()).await, expected, "{code}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_revision_pinned_by_digest_is_skipped() {
    let world = World::new();
    world.register_web(json!({"image": "repo/web@sha256:0a1b"}), &[]);
    let pinned = json!({"TaskDefinition": "web:4"});
    assert_eq!(run(&world, json!([pinned, pinned])).await, ["PASSED", "SKIPPED"]);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn going_back_skips_once_and_says_why() {
    let world = World::new();
    let first = world.release(json!({"TaskDefinition": "web:3"})).await;
    let back = world.release(json!({"TaskDefinition": "web:1"})).await;
    assert_says(
        &back["Steps"][0]["Reason"],
        &["repo/web:1 goes back from repo/web:3", text(&first["Id"]), "Rerun"],
    );
    assert_eq!((world.steps().len(), world.web_runs().as_str()), (1, "web:1"));

    assert_eq!(
        world.release(json!({"TaskDefinition": "web:2"})).await["Steps"][0]["State"],
        "PASSED"
    );
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn only_a_plain_return_to_code_that_was_live_is_going_back() {
    let world = World::new();
    world.register_web(json!({"image": "repo/web:1", "memory": 300}), &[]);
    let elsewhere = json!([{"name": "DATABASE", "value": "new"}]);
    world.register_web(json!({"image": "repo/web:1", "environment": elsewhere}), &[]);
    world.ecs("CreateService", sample_account::service("jobs", "web:1"));
    world.release(json!({"TaskDefinition": "web:3"})).await;
    let jobs_forward = json!(["web", {"Name": "jobs", "TaskDefinition": "web:2"}]);
    let back = |changes| merged(json!({"TaskDefinition": "web:1"}), changes);
    for (changes, expected) in [
        (json!({}), "SKIPPED"),
        (json!({"TaskDefinition": "web:2"}), "PENDING"),
        (json!({"Version": "v1"}), "PENDING"),
        (json!({"Image": "repo/web:1"}), "PENDING"),
        (json!({"Services": jobs_forward}), "PENDING"),
        (json!({"Environment": {"TENANT": "b"}}), "PENDING"),
        (json!({"Services": [], "LaunchLike": "web"}), "SKIPPED"),
        (json!({"TaskDefinition": "web:4"}), "SKIPPED"),
        (json!({"TaskDefinition": "web:5"}), "PENDING"),
    ] {
        let plan = world.plan(back(changes.clone())).await.unwrap();
        assert_eq!(plan["Steps"][0]["State"], expected, "{changes}");
    }
    // A revision's number says nothing of its code.
    world.sim.push_image("repo/web:1");
    assert_eq!(world.release(back(json!({}))).await["Steps"][0]["State"], "PASSED");
}

#[tokio::test(start_paused = true)]
async fn a_gate_goes_back_only_to_code_that_went_live_after_it() {
    for (is_deployed, expected) in [(true, "SKIPPED"), (false, "PASSED")] {
        let world = World::new();
        let gate = |name| json!({"TaskDefinition": name, "Services": [], "LaunchLike": "web"});
        for name in ["web:2", "web:3"] {
            world.release(gate(name)).await;
            if is_deployed {
                world.deployment_end(&world.deploy(name)).await;
            }
        }
        assert_eq!(world.release(gate("web:2")).await["Steps"][0]["State"], expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_deployment_that_was_rolled_back_or_cannot_be_read_is_no_evidence() {
    for (is_broken, is_denied, expected) in
        [(true, false, "PASSED"), (false, true, "PASSED"), (false, false, "SKIPPED")]
    {
        let world = World::new();
        if is_broken {
            world.break_services_on(2);
        }
        for definition in ["web:2", "web:1"] {
            wait_secs(60).await;
            world.deployment_end(&world.deploy(definition)).await;
        }
        if is_denied {
            world.sim.inject(Fault::access_denied("ListServiceDeployments"));
        }
        world.release(json!({"TaskDefinition": "web:3"})).await;
        let back = world.release(json!({"TaskDefinition": "web:2"})).await;
        assert_eq!(back["Steps"][0]["State"], expected, "{is_broken} {is_denied}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_rerun_left_halfway_is_not_excused_by_going_back() {
    let world = World::new();
    world.release(json!({"TaskDefinition": "web:3"})).await;
    let id = world.start(json!({"TaskDefinition": "web:1", "Rerun": true})).await;
    world.running_step().await;
    world.cancel(&id).await;
    let again = world.release(json!({"TaskDefinition": "web:1"})).await;
    assert_eq!(again["Steps"][0]["State"], "PASSED");
}

#[tokio::test(start_paused = true)]
async fn a_release_can_go_back_from_an_image_and_to_one() {
    let world = World::new();
    let releases =
        json!([{"Image": "repo/web:4"}, {"Image": "repo/web:5"}, {"TaskDefinition": "web:4"}]);
    assert_eq!(run(&world, releases).await, ["PASSED", "PASSED", "SKIPPED"]);
}

#[tokio::test(start_paused = true)]
async fn a_digest_that_gatepost_appended_skips_nothing_and_one_that_was_typed_does() {
    let world = World::new();
    let (appended, typed) =
        (json!({"TaskDefinition": "web:4"}), json!({"Image": world.pinned("repo/web:5")}));
    let releases = json!([{"Image": "repo/web:4"}, appended, appended, typed, typed]);
    assert_eq!(run(&world, releases).await, ["PASSED", "PASSED", "PASSED", "PASSED", "SKIPPED"]);
}

#[tokio::test(start_paused = true)]
async fn neither_a_failure_nor_another_family_excuses_a_step() {
    let world = World::new();
    world.sim.on_launch(|launch| {
        (launch.image == "repo/web:3")
            .then(|| gatepost_sim::Program::exits(1, crate::world::secs(1)))
    });
    let states = run(
        &world,
        json!([
            {"TaskDefinition": "web:3", "Version": "bad"},
            {"TaskDefinition": "web:3", "Version": "bad"},
            {"TaskDefinition": "web:2"},
            {"TaskDefinition": "agent:1", "Services": null, "LaunchType": "EC2", "Lock": "prod/web"},
        ]),
    );
    assert_eq!(states.await, ["FAILED", "FAILED", "PASSED", "PASSED"]);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn ended_releases_expire_after_90_days_and_passes_never_do() {
    let world = World::new();
    let id = world.start(json!({"Version": "9f2c"})).await;
    assert!(world.local.store.items().iter().all(|item| item.expires.is_none()));
    world.ended(&id).await;

    let days = |item: &gatepost::ports::Item| {
        item.expires.map(|at| (at.duration_since(world.sim.now()).as_hours() + 1) / 24)
    };
    let items = world.local.store.items();
    let of = |part: &str| -> Vec<_> {
        items.iter().filter(|item| format!("{:?}", item.key).contains(part)).map(days).collect()
    };
    assert_eq!(of("pass#"), [None; 4]);
    assert_eq!(of("timeline#").into_iter().max(), Some(None));
    assert_eq!(of(&id).into_iter().flatten().collect::<Vec<_>>(), [90; 3]);
}
