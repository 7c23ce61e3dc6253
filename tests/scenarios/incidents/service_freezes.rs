//! Freezes that name a service, and so hold both it and its lock.

use gatepost::model::Code;
use serde_json::{Value, json};

use super::{LOCK, and, of_image, of_web};
use crate::world::{World, assert_says, merged, migrate, verdict};

fn release_of(service: &str, lock: Option<&str>) -> Value {
    and(of_image("repo/web:new"), json!({"Services": [service], "Lock": lock}))
}

impl World {
    async fn freeze_service(&self, service: &str) -> Value {
        self.api(merged(of_web("Freeze"), json!({"Service": service, "Reason": "an outage"}))).await
    }

    async fn unfreeze_service(&self, service: &str) -> Value {
        self.api(merged(of_web("Unfreeze"), json!({"Service": service}))).await
    }

    async fn is_frozen(&self, service: &str, lock: Option<&str>) -> bool {
        let error = self.plan(release_of(service, lock)).await.err();
        error.inspect(|error| assert_eq!(error.code, Code::Frozen, "{error}")).is_some()
    }
}

/// `web` and `worker` both remember the lock `db`.
async fn on_one_lock() -> World {
    let world = World::new();
    world.add_worker();
    for service in ["web", "worker"] {
        world.ship(release_of(service, Some("db"))).await;
    }
    world
}

#[tokio::test(start_paused = true)]
async fn a_service_that_has_never_been_released_can_be_frozen() {
    let world = World::new();
    let answer = world.freeze_service("web").await;
    assert_eq!((&answer["Lock"], &answer["Warnings"]), (&json!(LOCK), &json!([])));
    assert_eq!(world.refusal(json!({})).await.code, Code::Frozen);
    assert_eq!(world.freezes_in("prod").await.len(), 1);

    world.unfreeze_service("web").await;

    world.ship(json!({})).await;
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn it_holds_the_service_under_any_lock_and_its_lock_for_any_service() {
    let world = on_one_lock().await;
    world.freeze_service("web").await;
    for (service, lock, expected) in [
        ("web", None, true),
        ("web", Some("other"), true),
        ("worker", None, true),
        ("worker", Some("other"), false),
    ] {
        assert_eq!(world.is_frozen(service, lock).await, expected, "{service} {lock:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn it_ends_a_release_that_waits_for_the_service_under_another_lock() {
    let world = World::new();
    let running = world.start(json!({"Command": migrate(0, 120)})).await;
    let queued = world.start(json!({"TaskDefinition": "web:3", "Lock": "other"})).await;

    assert_eq!(world.freeze_service("web").await["Ended"], json!([queued]));

    assert_eq!(verdict(&world.ended(&running).await), "SUCCEEDED");
    assert_eq!(verdict(&world.ended(&queued).await), "Frozen");
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn unfreezing_a_service_leaves_a_freeze_that_named_its_lock() {
    let world = on_one_lock().await;
    world.freeze(json!({"Lock": "db"})).await;
    world.freeze_service("web").await;

    assert_says(&world.unfreeze_service("web").await["Warnings"], &["Another freeze still holds"]);

    assert!(world.is_frozen("web", None).await);
    assert!(!world.is_frozen("web", Some("other")).await);
}

#[tokio::test(start_paused = true)]
async fn unfreezing_a_service_frees_the_lock_that_was_frozen_though_it_has_another_now() {
    let world = on_one_lock().await;
    world.freeze_service("web").await;
    world.ship(json!({"Lock": "other", "IgnoreFreeze": true})).await;

    assert_eq!(world.unfreeze_service("web").await["Lock"], "db");

    assert!(!world.is_frozen("worker", None).await);
    assert_eq!(world.freezes_in("prod").await.len(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_lock_stays_frozen_until_both_of_its_frozen_services_are_unfrozen() {
    let world = on_one_lock().await;
    for service in ["web", "worker"] {
        assert_eq!(world.freeze_service(service).await["Warnings"], json!([]));
    }

    world.unfreeze_service("web").await;
    assert!(world.is_frozen("web", None).await && world.is_frozen("worker", Some("other")).await);
    assert!(!world.is_frozen("web", Some("other")).await);

    world.unfreeze_service("worker").await;
    assert!(!world.is_frozen("web", None).await && !world.is_frozen("worker", None).await);
    assert_eq!(world.freezes_in("prod").await.len(), 0);
}
