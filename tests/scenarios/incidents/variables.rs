//! `SetEnvironment`.

use gatepost::cli::sample_account;
use gatepost_sim::Options;
use serde_json::{Value, json};

use super::{and, of_version};
use crate::releases::tags::{LATEST, on_latest};
use crate::world::{SECRET, World, assert_says, spec, verdict};

fn only(variables: &Value) -> Value {
    json!({"TaskDefinition": null, "Command": null, "SetEnvironment": variables})
}

impl World {
    /// What the variable is in each container of a task of `web`.
    fn variable(&self, name: &str) -> Vec<Option<String>> {
        let task = self.live_tasks("web").remove(0);
        task.containers.iter().map(|it| it.environment.get(name).cloned()).collect()
    }
}

#[tokio::test(start_paused = true)]
async fn it_is_a_release_by_itself_which_keeps_the_version_and_can_be_rolled_back() {
    let world = World::new();
    world.ship(of_version("a1")).await;

    assert_eq!(verdict(&world.release(only(&json!({"MODE": SECRET}))).await), "SUCCEEDED");

    assert_eq!(world.variable("MODE"), [Some(SECRET.to_owned())]);
    assert_eq!(world.live("web").await["Version"], "a1");
    let made = || (world.count("RegisterTaskDefinition"), world.sim.tasks().len());
    let before = made();
    world.release(only(&json!({"MODE": SECRET}))).await;
    assert_eq!(made(), before, "the same value is no change");
    world.release(only(&json!({"MODE": "other"}))).await;
    assert_eq!(world.variable("MODE"), [Some("other".to_owned())]);
    world.rolled_back().await;
    assert_eq!(world.variable("MODE"), [Some(SECRET.to_owned())]);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn it_reaches_the_containers_that_get_an_image_and_the_step_and_no_sidecar() {
    let world = World::new();
    let mut definition = sample_account::web("repo/web:1");
    let containers = definition["containerDefinitions"].as_array_mut().unwrap();
    containers.push(sample_account::container("proxy", "repo/proxy:1"));
    world.ecs("RegisterTaskDefinition", definition);
    world.deployment_end(&world.deploy("web:4")).await;

    let changes = json!({"SetEnvironment": {"SHA": "a1"}, "Container": "app"});
    assert_eq!(verdict(&world.release(and(of_version("a1"), changes)).await), "SUCCEEDED");

    assert_eq!(world.variable("SHA"), [Some("a1".to_owned()), None]);
    assert_eq!(world.steps()[0].container("app").environment["SHA"], "a1");
}

#[tokio::test(start_paused = true)]
async fn alone_it_never_brings_what_has_been_pushed_over_a_tag() {
    let world = on_latest(Options::default()).await;
    let old = world.digest_served();
    world.sim.push_image(LATEST);
    assert_eq!(verdict(&world.release(only(&json!({"MODE": "quiet"}))).await), "SUCCEEDED");
    assert_eq!(world.digest_served(), old);
}

#[tokio::test(start_paused = true)]
async fn a_later_plan_names_a_value_that_it_would_drop_and_only_such_a_plan() {
    let world = World::new();
    world.release(only(&json!({"MODE": SECRET}))).await;
    world.ship(of_version("a1")).await;
    assert_eq!(world.variable("MODE"), [Some(SECRET.to_owned())]);
    let warnings = async |changes| {
        let request = json!({"Action": "Release", "Spec": spec(changes), "DryRun": true});
        world.api(request).await["Warnings"].to_string()
    };

    assert_says(&warnings(json!({"TaskDefinition": "web:2"})).await, &["loses", "MODE"]);
    assert!(!warnings(of_version("b2")).await.contains("MODE"));
    assert!(!warnings(json!({"SetEnvironment": {"MODE": "new"}})).await.contains("MODE"));
}

#[tokio::test(start_paused = true)]
async fn afterwards_base_is_required_only_if_somebody_has_registered_new_settings() {
    let world = World::new();
    world.release(only(&json!({"MODE": "quiet"}))).await;
    let mut definition = sample_account::web("repo/web:9");
    world.ecs("RegisterTaskDefinition", definition.clone());
    world.ship(of_version("a1")).await;

    definition["memory"] = "2048".into();
    world.ecs("RegisterTaskDefinition", definition);
    assert_says(&world.refusal(of_version("b2")).await.message, &["Base", "newer settings"]);
}

#[tokio::test(start_paused = true)]
async fn a_name_that_is_a_secret_of_the_container_is_refused() {
    let world = World::new();
    let mut definition = sample_account::web("repo/web:1");
    definition["executionRoleArn"] = "arn:aws:iam::111122223333:role/execution".into();
    definition["containerDefinitions"][0]["secrets"] =
        json!([{"name": "KEY", "valueFrom": "/key"}]);
    world.ecs("RegisterTaskDefinition", definition);
    let changes = json!({"TaskDefinition": "web:4", "SetEnvironment": {"KEY": SECRET}});
    assert_says(&world.refusal(changes).await.message, &["SetEnvironment", "KEY", "a secret"]);
}
