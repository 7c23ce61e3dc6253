//! A step is skipped in two cases, and no others.

use serde_json::{Value, json};

use crate::world::{World, assert_says, migrate, text};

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
    let states = run(
        &world,
        json!([
            {"Version": "9f2c"},
            {"Version": "9f2c", "TaskDefinition": "web:3"},
            {"Version": "9f2c", "TaskDefinition": "web:3", "Rerun": true},
            {"Version": "77aa", "TaskDefinition": "web:3"},
            {"Version": "9f2c", "Lock": "other"},
            {"Version": "9f2c", "Environment": {"TENANT": "b"}},
            {"Version": "9f2c", "Command": migrate(0, 31)},
            {"Version": "9f2c", "Steps": [{"Name": "renamed"}]},
        ]),
    );
    assert_eq!(
        states.await,
        ["PASSED", "SKIPPED", "PASSED", "PASSED", "PASSED", "PASSED", "PASSED", "PASSED"]
    );
    world.finish().await;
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
    world.release(json!({"TaskDefinition": "web:3"})).await;
    let back = world.release(json!({"TaskDefinition": "web:1"})).await;
    assert_says(&back["Steps"][0]["Reason"], &["web:1 goes back from web:3"]);
    assert_eq!((world.steps().len(), world.web_runs().as_str()), (1, "web:1"));

    assert_eq!(
        world.release(json!({"TaskDefinition": "web:2"})).await["Steps"][0]["State"],
        "PASSED"
    );
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn neither_a_failure_nor_another_family_excuses_a_step() {
    let world = World::new();
    world.sim.on_launch(|launch| {
        (launch.revision == 3).then(|| gatepost::sim::Program::exits(1, crate::world::secs(1)))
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
    assert_eq!(of("pass#"), [None, None]);
    assert_eq!(of(&id), [Some(90); 3]);
}
