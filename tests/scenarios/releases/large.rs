//! The widest release stays within a transaction's 100 writes, which the table enforces, and spends
//! no call that it need not.

use futures_util::future::join_all;
use gatepost::cli::sample_account::{self, CLUSTER};
use serde_json::{Value, json};

use super::{job, of_code};
use crate::world::{World, migrate, text, verdict, wait_secs};

fn names(prefix: &str) -> Vec<String> {
    (0..20).map(|index| format!("{prefix}-{index}")).collect()
}

/// Twenty services, each of a family of its own, and twenty more families.
async fn wide() -> World {
    let world = World::new();
    for family in [names("app"), names("cron")].concat() {
        world.register_job(&family, "repo/web:1");
    }
    for name in names("app") {
        world.ecs("CreateService", sample_account::service(&name, &name));
    }
    wait_secs(300).await;
    world
}

async fn released(check: i32) -> (World, Value) {
    let world = wide().await;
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

#[tokio::test(start_paused = true)]
async fn a_rerun_of_twenty_steps_begins_as_twenty_deployments_end() {
    let world = wide().await;
    let after: Vec<_> = names("drop")[1..].iter().map(|name| json!({"Name": name})).collect();
    let keys = json!({
        "Image": "repo/web:5",
        "Version": "5",
        "Rerun": true,
        "Services": names("app"),
        "Steps": [],
        "Checks": [{"Name": "smoke"}],
        "After": after,
    });
    assert_eq!(verdict(&world.release(of_code(keys)).await), "SUCCEEDED");
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn services_are_updated_together_and_no_family_is_listed_or_tried_for_a_routine_change() {
    let world = wide().await;
    for (commit, has_files) in [("5", false), ("6", false), ("7", true), ("8", true)] {
        let file = |name: &String| {
            let mut file = job(name, "repo/web");
            file["containerDefinitions"][0]["environment"] =
                json!([{"name": "SHA", "value": commit}]);
            file
        };
        let files = has_files.then(|| names("app").iter().map(file).collect::<Vec<_>>());
        let image = format!("repo/web:{commit}");
        let keys =
            json!({"Image": image, "Services": names("app"), "Steps": [], "Definitions": files});
        world.sim.clear_calls();

        assert_eq!(verdict(&world.release(of_code(keys)).await), "SUCCEEDED");

        let updates = world.sim.calls_to("UpdateService");
        assert_eq!((updates.len(), updates[0].at), (20, updates[19].at));
        let registered = world.sim.calls_to("RegisterTaskDefinition");
        // Only the first files have something that ECS has not seen: a new variable.
        assert_eq!(
            (
                registered.iter().filter(|it| it.reply.is_ok()).count(),
                world.count("ListTaskDefinitions")
            ),
            (if commit == "7" { 40 } else { 20 }, 0),
        );
    }
}

#[tokio::test(start_paused = true)]
async fn gates_of_one_family_that_come_together_share_their_revisions() {
    let world = World::new();
    let gate =
        |lock| json!({"Image": "repo/web:5", "Services": null, "LaunchLike": "web", "Lock": lock});
    for status in join_all(names("tenant").into_iter().map(|lock| world.release(gate(lock)))).await
    {
        assert_eq!(verdict(&status), "SUCCEEDED");
    }
    // A copy and a revision at most, for each of this world's three controllers.
    assert!(
        world.count("RegisterTaskDefinition") <= 6,
        "{}",
        world.count("RegisterTaskDefinition")
    );
}
