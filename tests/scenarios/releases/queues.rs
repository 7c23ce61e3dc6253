//! A service takes one release at a time, and remembers its lock.

use gatepost::cli::sample_account;
use serde_json::{Value, json};

use super::of_code;
use crate::world::{World, assert_says, merged, migrate, secs, verdict, wait_secs};

fn world_with_worker() -> World {
    let world = World::new();
    world.register_job("worker", "repo/web:1");
    world.ecs("CreateService", sample_account::service("worker", "worker"));
    world
}

fn of(services: &[&str], changes: Value) -> Value {
    of_code(merged(json!({"Services": services, "Image": "repo/web:5"}), changes))
}

#[tokio::test(start_paused = true)]
async fn two_deploys_of_a_service_on_different_locks_never_overlap() {
    let world = World::new();
    let first = world.start(json!({"Lock": "a", "Command": migrate(0, 600)})).await;
    let second = world.start(json!({"Lock": "b", "TaskDefinition": "web:3"})).await;
    wait_secs(300).await;
    assert_eq!(world.status(&second).await["State"], "QUEUED");

    let first = world.ended(&first).await;
    assert_eq!([verdict(&first), verdict(&world.ended(&second).await)], ["SUCCEEDED"; 2]);
    let ended_at: jiff::Timestamp = serde_json::from_value(first["EndedAt"].clone()).unwrap();
    assert!(ended_at <= world.steps()[1].created_at);
    assert_eq!(world.web_runs(), "web:3");
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_release_leaves_its_services_queue_while_its_lock_still_waits_for_resolve() {
    let world = World::new();
    let id = world.start(json!({"Lock": "a"})).await;
    world.sim.vanish_task(&world.running_step().await.arn);
    assert_eq!(verdict(&world.ended(&id).await), "OutcomeUnknown");

    let other = world.release(json!({"Lock": "b", "TaskDefinition": "web:3"})).await;
    assert_eq!((verdict(&other), world.web_runs().as_str()), ("SUCCEEDED", "web:3"));
    let same = world.start(json!({"Lock": "a", "Version": "next"})).await;
    wait_secs(600).await;
    assert_eq!(world.status(&same).await["State"], "QUEUED");
}

#[tokio::test(start_paused = true)]
async fn the_last_lock_that_a_successful_deploy_stated_is_taken_by_releases_and_gates_with_none() {
    let world = World::new();
    let gate = json!({"Services": null, "LaunchLike": "web"});
    for (lock, code, expected) in [
        (Some("typo"), 1, "prod/web"),
        (Some("db"), 0, "db"),
        (Some("typo"), 1, "db"),
        (None, 0, "db"),
        (Some("new"), 0, "new"),
    ] {
        world.release(json!({"Lock": lock, "Command": migrate(code, 5)})).await;
        for changes in [json!({}), gate.clone()] {
            assert_eq!(world.plan(changes).await.unwrap()["Lock"], expected, "{lock:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn services_that_remember_different_locks_are_refused_until_one_is_stated() {
    let world = world_with_worker();
    for (service, lock) in [("web", "a"), ("worker", "b")] {
        world.release(of(&[service], json!({"Lock": lock}))).await;
    }
    let both = |changes| of(&["web", "worker"], changes);
    assert_says(
        &world.refusal(both(json!({}))).await,
        &["web under \"a\"", "worker under \"b\"", "--lock"],
    );

    assert_eq!(verdict(&world.release(both(json!({"Lock": "b"}))).await), "SUCCEEDED");
    assert_eq!(world.plan(both(json!({}))).await.unwrap()["Lock"], "b");
}

#[tokio::test(start_paused = true)]
async fn releases_with_no_lock_queue_together_only_if_their_steps_have_one_image_and_command() {
    for (changes, expected) in [
        (json!({}), "QUEUED"),
        (json!({"Image": "repo/web:6"}), "RUNNING"),
        (json!({"Command": migrate(0, 31)}), "RUNNING"),
        (json!({"Lock": "other"}), "RUNNING"),
    ] {
        let world = world_with_worker();
        world.start(of(&["web"], json!({}))).await;
        let second = world.start(of(&["worker"], changes.clone())).await;
        assert_eq!(world.status(&second).await["State"], expected, "{changes}");
        assert_eq!(verdict(&world.ended(&second).await), "SUCCEEDED");
        if expected == "QUEUED" {
            world.finish().await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn supersede_ends_a_release_of_its_service_on_another_lock() {
    let world = World::new();
    let old = world.start(json!({"Lock": "a"})).await;
    world.running_step().await;
    world.release(json!({"Lock": "b", "TaskDefinition": "web:3", "Supersede": true})).await;

    assert_eq!(verdict(&world.status(&old).await), "Superseded");
    assert_eq!((world.web_runs().as_str(), world.count("UpdateService")), ("web:3", 1));
}

#[tokio::test(start_paused = true)]
async fn supersede_waits_for_a_check_or_a_later_step_only_if_it_has_a_step_itself() {
    for (key, has_step) in [("Checks", false), ("After", false), ("Checks", true), ("After", true)]
    {
        let world = World::new();
        let long = json!([{"Name": "long", "Command": migrate(0, 1200)}]);
        world.start(json!({"Steps": [], key: long})).await;
        let began = world.running_step().await.created_at;
        let steps = if has_step { Value::Null } else { json!([]) };
        let hotfix = json!({"TaskDefinition": "web:3", "Steps": steps, "Supersede": true});

        assert_eq!(verdict(&world.release(hotfix).await), "SUCCEEDED");
        assert_eq!(world.sim.now() > began + secs(1200), has_step, "{key}");
        wait_secs(1200).await;
        assert_eq!(world.web_runs(), "web:3");
        world.finish().await;
    }
}
