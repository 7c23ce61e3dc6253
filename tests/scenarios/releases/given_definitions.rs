//! Task definitions that a spec gives in full.

use gatepost::cli::sample_account;
use gatepost::model::Code;
use gatepost_sim::{Fault, Program};
use serde_json::{Value, json};

use super::{job, of_code};
use crate::world::{SECRET, World, assert_says, merged, migrate, spec, states, verdict};

/// `web` as a file has it, with none of the defaults that ECS fills in.
fn web(image: &str, key: &str) -> Value {
    let mut definition = merged(sample_account::web(image), json!({"cpu": "0.25 vCPU"}));
    let app = &mut definition["containerDefinitions"][0];
    app["environment"] = json!([{"name": "KEY", "value": key}, {"name": "A", "value": "1"}]);
    app["portMappings"] = json!([{"containerPort": 80}]);
    definition
}

fn giving(definition: Value, changes: Value) -> Value {
    of_code(merged(json!({"Definitions": Value::Array(vec![definition])}), changes))
}

#[tokio::test(start_paused = true)]
async fn the_step_and_the_service_get_the_definition_with_the_image_on_top() {
    let world = World::new();
    let keys = giving(web("repo/web", SECRET), json!({"Image": "repo/web:5"}));
    let plan = world.plan(keys.clone()).await.unwrap();
    let fields: Vec<_> =
        plan["Changes"].as_array().unwrap().iter().map(|it| &it["Field"]).collect();
    assert_eq!(fields, ["environment.A", "environment.KEY", "image", "portMappings"]);

    let status = world.release(keys).await;

    assert_eq!((verdict(&status), world.web_runs().as_str()), ("SUCCEEDED", "web:4"));
    for task in [world.steps().pop(), world.started_by("ecs-svc/").pop()] {
        let app = task.unwrap().container("app").clone();
        assert_eq!((app.image.as_str(), app.environment["KEY"].as_str()), ("repo/web:5", SECRET));
    }
    assert!(status["TaskDefinition"].as_str().unwrap().ends_with("/web:4"));
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_failed_step_leaves_the_family_alone_and_its_output_hides_the_files_values() {
    let world = World::new();
    world.script_steps(Program::exits(1, crate::world::secs(5)).prints([format!("key {SECRET}")]));
    let status = world.release(giving(web("repo/web:5", SECRET), json!({}))).await;

    assert_eq!(status["Error"]["LogTail"], json!(["key ${KEY}"]));
    assert_eq!((world.latest("web").as_str(), world.web_runs().as_str()), ("web:3", "web:1"));
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn an_unchanged_file_registers_and_deploys_nothing_and_a_changed_variable_does_both() {
    let world = World::new();
    let release = |key| giving(web("repo/web:5", key), json!({"Version": "5"}));
    world.release(release("one")).await;
    let before = (world.count("RegisterTaskDefinition"), world.started_by("ecs-svc/").len());

    assert_eq!(world.plan(release("one")).await.unwrap()["Changes"], json!([]));
    assert_eq!(states(&world.release(release("one")).await["Steps"]), ["SKIPPED"]);
    assert_eq!((world.count("RegisterTaskDefinition"), world.started_by("ecs-svc/").len()), before);

    // The variable could name another database.
    assert_eq!(states(&world.release(release("two")).await["Steps"]), ["PASSED"]);
    assert_eq!(world.web_runs(), "web:5");
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn each_queued_release_keeps_its_own_definition() {
    let world = World::new();
    let mut ids = Vec::new();
    for key in ["one", "two", "two"] {
        ids.push(world.start(giving(web("repo/web:5", key), json!({}))).await);
    }
    assert!(ids[0] != ids[1] && ids[1] == ids[2]);
    world.ended(&ids[1]).await;
    let keys: Vec<_> =
        world.steps().iter().map(|it| it.container("app").environment["KEY"].clone()).collect();
    assert_eq!(keys, ["one", "two"]);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_definition_that_only_ecs_refuses_stops_the_release_before_its_first_step() {
    let world = World::new();
    let refusal = format!("Invalid setting {SECRET}");
    world.sim.inject(Fault::error("RegisterTaskDefinition", "ClientException", &refusal));
    let cron = merged(web("repo/web:5", SECRET), json!({"family": "cron"}));
    let status = world.release(json!({"Definitions": [cron], "Publish": ["cron"]})).await;

    assert_eq!((verdict(&status), world.steps().len()), ("InvalidSpec", 0));
    assert_says(&status["Summary"], &["the definition of cron", "Invalid setting ${KEY}"]);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_definition_is_not_silently_passed_over_and_replaces_no_named_revision() {
    let world = World::new();
    let (web, cron) = (web("repo/web:5", "${TYPO}"), job("cron", "repo/web:5"));
    for (changes, expected) in [
        (
            json!({"Definitions": [web]}),
            "TaskDefinition: names a revision, but Definitions replaces that family",
        ),
        (
            of_code(json!({"Definitions": [web, web]})),
            "Definitions[1].family: is another definition's",
        ),
        (giving(cron.clone(), json!({})), "Services[0]: web:1 would get nothing"),
        (giving(json!("web.json"), json!({})), "only the gatepost command reads paths"),
        (giving(job("web-gatepost", "a"), json!({})), "is for gatepost's own copies"),
    ] {
        assert_says(&world.refusal(changes).await, &[expected]);
    }
    let web = merged(web, json!({"aNewerField": true}));
    let plan = world
        .plan(json!({"TaskDefinition": "web", "Definitions": [web, cron], "Publish": ["cron"]}))
        .await;
    assert_says(
        &plan.unwrap()["Warnings"],
        &["likely to refuse the definition of cron", "has aNewerField"],
    );
}

#[tokio::test(start_paused = true)]
async fn a_file_with_no_tag_takes_any_tags_but_not_that_of_another_program_or_none() {
    let world = World::new();
    world.register_job("cron", "repo/web:1");
    let release =
        |image| giving(web("repo/web", "a"), json!({"Image": image, "Publish": ["cron"]}));
    for image in ["repo/web:sha-9f2c", "repo/web:sha-7e1d"] {
        assert_eq!(verdict(&world.release(release(image)).await), "SUCCEEDED");
    }
    world.register_job("proxy", "repo/web:nginx-1");
    let with_proxy = merged(release("repo/web:sha-1a"), json!({"Publish": ["proxy"]}));
    assert_says(&world.refusal(of_code(with_proxy)).await, &["either of two containers"]);

    let refusal = world.refusal(giving(web("repo/web", "a"), json!({}))).await;
    assert_says(&refusal, &["has no tag", "write repo/web:latest"]);
}

/// One of exactly `bytes` bytes.
fn of_size(family: &str, bytes: usize) -> Value {
    let mut definition = job(family, "repo/web:5");
    definition["containerDefinitions"][0]["environment"] = json!([{"name": "A", "value": ""}]);
    let room = bytes - definition.to_string().len();
    definition["containerDefinitions"][0]["environment"][0]["value"] = "x".repeat(room).into();
    definition
}

#[tokio::test(start_paused = true)]
async fn twenty_definitions_at_the_limit_are_released_and_one_byte_more_is_refused() {
    let world = World::new();
    let families: Vec<_> = (0..20).map(|index| format!("job-{index}")).collect();
    let twenty = |bytes| {
        let definitions: Vec<_> = families.iter().map(|family| of_size(family, bytes)).collect();
        json!({"Definitions": definitions, "Publish": families, "Command": migrate(0, 5)})
    };
    let error = world.refusal(twenty(65_537)).await;
    assert_eq!(error.code, Code::InvalidSpec);
    assert_says(
        &error,
        &["Definitions[19]: has 65537 bytes, and a task definition's limit is 64 KiB"],
    );

    let limit = 65_536 - "@".len() - world.sim.image_digest("repo/web:5").len();
    assert_says(&world.refusal(twenty(limit + 1)).await, &["with its images' digests", "65537"]);

    // The smaller ones leave room for the copy that ECS checks first.
    for (bytes, revision) in [(limit, 1), (limit - 36, 2)] {
        let request = json!({"Action": "Release", "Wait": true, "Spec": spec(twenty(bytes))});
        assert_eq!(verdict(&world.api(request).await), "SUCCEEDED");
        assert!(
            families.iter().all(|family| world.latest(family) == format!("{family}:{revision}"))
        );
    }
    let items = world.local.store.items();
    let apart: Vec<_> =
        items.iter().filter(|item| item.key.sk.starts_with("definition#")).collect();
    assert!(apart.len() == 40 && apart.iter().all(|item| item.expires.is_some()));
    world.finish().await;
}
