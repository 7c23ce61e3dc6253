//! The widest release stays within a transaction's 100 writes, which the table enforces.

use gatepost::cli::sample_account::{self, CLUSTER};
use serde_json::{Value, json};

use super::of_code;
use crate::world::{World, migrate, text, verdict, wait_secs};

fn names(prefix: &str) -> Vec<String> {
    (0..20).map(|index| format!("{prefix}-{index}")).collect()
}

/// Releases twenty services, each of a family of its own, and twenty more families.
async fn released(check: i32) -> (World, Value) {
    let world = World::new();
    for family in [names("app"), names("cron")].concat() {
        world.register_job(&family, "repo/web:1");
    }
    for name in names("app") {
        world.ecs("CreateService", sample_account::service(&name, &name));
    }
    wait_secs(300).await;
    let keys = json!({
        "Image": "repo/web:5",
        "Services": names("app"),
        "Publish": names("cron"),
        "Checks": [{"Name": "smoke", "Command": migrate(check, 5)}],
        "After": [{"Name": "drop"}],
        "OnFailure": "Rollback",
    });
    let status = world.release(of_code(keys)).await;
    (world, status)
}

#[track_caller]
fn assert_all_on(world: &World, image: &str) {
    let live = names("app").into_iter().map(|name| world.sim.service_definition(CLUSTER, &name));
    for definition in live.chain(names("app")).chain(names("cron")) {
        assert_eq!(world.images_of(&definition), [image], "{definition}");
    }
}

#[tokio::test(start_paused = true)]
async fn twenty_services_and_twenty_schedules_are_released_and_rolled_back() {
    let (world, status) = released(0).await;
    assert_eq!(verdict(&status), "SUCCEEDED", "{}", status["Summary"]);
    assert_all_on(&world, "repo/web:5");

    let rollback = world.api(json!({"Action": "Rollback", "Id": status["Id"]})).await;
    assert_eq!(verdict(&world.ended(text(&rollback["Id"])).await), "SUCCEEDED");
    assert_all_on(&world, "repo/web:1");
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn twenty_services_and_their_families_go_back_when_a_check_fails() {
    let (world, status) = released(1).await;
    assert_eq!(verdict(&status), "StepFailed", "{}", status["Summary"]);
    assert_all_on(&world, "repo/web:1");
    world.finish().await;
}
