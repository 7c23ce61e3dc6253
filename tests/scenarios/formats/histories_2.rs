//! Releases of format 2 that have ended: the first rollback after an upgrade must work.

use gatepost::cli::sample_account::CLUSTER;
use gatepost::model::Code;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until};

use super::reopen_format;
use super::shop::{definition, later, of_shop, on_latest, on_v1, push_as_latest, release};
use crate::world::{World, assert_says, merged, secs, states, text, wait_secs};

/// What a pipeline sends for a commit.
fn job(tag: &str) -> Value {
    let options = json!({"RequestId": format!("job-{tag}"), "Actor": "ci", "Note": "merged"});
    merged(release(tag, json!({"Version": tag, "Lock": "db"})), options)
}

async fn ship(world: &World, tags: &[&str]) {
    for tag in tags {
        world.succeeds(job(tag)).await;
    }
    wait_secs(400).await;
}

async fn three_releases() -> World {
    let lead_up = async |world: &World| ship(world, &["v2", "v3", "v4"]).await;
    reopen_format(2, "history-of-images", on_v1, lead_up).await
}

#[tokio::test(start_paused = true)]
async fn rollbacks_go_back_through_the_releases_of_images_with_their_schedule() {
    let world = three_releases().await;
    let ended = world.endings().await;
    assert_eq!((text(&ended[0]["Version"]), text(&ended[0]["Actor"])), ("v2", "ci"));

    assert_eq!(world.succeeds(of_shop("Rollback")).await["RollbackOf"], ended[2]["Id"]);
    world.assert_shop_and_cron_on("v3");

    world.succeeds(json!({"Action": "Rollback", "Id": ended[1]["Id"]})).await;
    world.assert_shop_and_cron_on("v2");
    assert_eq!(world.count("RunTask"), 0);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_request_id_gets_its_release_and_no_other_spec_may_use_it() {
    let world = three_releases().await;
    assert_eq!(world.api(job("v3")).await["Id"], world.endings().await[1]["Id"]);
    let other = merged(job("v5"), json!({"RequestId": "job-v3"}));
    assert_eq!(world.try_api(other).await.unwrap_err().code, Code::InvalidSpec);
    world.assert_shop_and_cron_on("v4");
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn the_next_release_follows_on_and_can_be_rolled_back() {
    let world = three_releases().await;
    assert_eq!(states(&world.succeeds(job("v5")).await["Steps"]), ["PASSED"]);
    world.assert_shop_and_cron_on("v5");
    world.succeeds(of_shop("Rollback")).await;
    world.assert_shop_and_cron_on("v4");
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_rollback_finds_the_code_that_latest_held_before_it_was_pushed_over() {
    let scene = |world: &World| {
        on_latest(world);
        later(world, 100, |sim| push_as_latest(sim, "v2"));
        later(world, 700, |sim| push_as_latest(sim, "v3"));
    };
    let world = reopen_format(2, "history-of-latest", scene, async |world| {
        let start = Instant::now();
        for after in [110, 710] {
            sleep_until(start + secs(after)).await;
            world.succeeds(release("latest", json!({}))).await;
        }
        wait_secs(400).await;
    })
    .await;
    assert_eq!(world.serves("shop"), "v3");
    world.succeeds(of_shop("Rollback")).await;
    assert_eq!([world.serves("shop"), world.schedules("shop"), world.schedules("cron")], ["v2"; 3]);
    world.finish().await;
}

fn page() -> Value {
    merged(of_shop("Rollback"), json!({"RequestId": "page-1"}))
}

async fn rolled_back() -> World {
    reopen_format(2, "history-rolled-back", on_v1, async |world| {
        ship(world, &["v2", "v3"]).await;
        world.succeeds(page()).await;
        wait_secs(400).await;
    })
    .await
}

#[tokio::test(start_paused = true)]
async fn a_rollback_that_is_repeated_goes_no_further_back() {
    let world = rolled_back().await;
    let ended = world.endings().await;
    assert_eq!(ended[2]["RollbackOf"], ended[1]["Id"]);
    assert_eq!(world.api(page()).await["Id"], ended[2]["Id"]);

    world.succeeds(of_shop("Rollback")).await;

    world.assert_shop_and_cron_on("v2");
    assert_eq!((world.count("UpdateService"), world.count("RegisterTaskDefinition")), (0, 0));
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_later_rollback_does_not_return_to_what_was_rolled_back() {
    let world = rolled_back().await;
    world.succeeds(job("v4")).await;
    world.succeeds(of_shop("Rollback")).await;
    world.assert_shop_and_cron_on("v2");
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_rollback_gives_the_service_its_old_settings_and_leaves_terraforms_in_the_schedule() {
    let variables = json!([{"name": "POOL", "value": "20"}]);
    let scene = |world: &World| {
        on_v1(world);
        for family in ["shop", "cron"] {
            let mut changed = definition(family, "v2");
            changed["containerDefinitions"][0]["environment"] = variables.clone();
            later(world, 400, |sim| drop(sim.ecs("RegisterTaskDefinition", changed).unwrap()));
        }
    };
    let world = reopen_format(2, "history-with-terraform", scene, async |world| {
        ship(world, &["v2"]).await;
        world.succeeds(release("v3", json!({"TaskDefinition": "shop", "Lock": "db"}))).await;
        wait_secs(400).await;
    })
    .await;
    let has_them =
        |name: &str| world.definition(name)["containerDefinitions"][0]["environment"] == variables;
    let live = || world.sim.service_definition(CLUSTER, "shop");
    assert!(has_them(&live()));

    world.succeeds(of_shop("Rollback")).await;

    world.assert_shop_and_cron_on("v2");
    assert_eq!([has_them(&live()), has_them("cron")], [false, true]);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_release_whose_check_failed_is_rolled_back() {
    let world = reopen_format(2, "history-failed-check", on_v1, async |world| {
        ship(world, &["v2"]).await;
        let checks = json!([{"Name": "smoke", "Command": ["migrate", "1", "1"]}]);
        world.api(release("v3", json!({"Checks": checks, "Lock": "db"}))).await;
        wait_secs(600).await;
    })
    .await;
    world.assert_verdicts(&["SUCCEEDED", "StepFailed"]).await;
    assert_eq!(world.serves("shop"), "v3");
    world.succeeds(of_shop("Rollback")).await;
    world.assert_shop_and_cron_on("v2");
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_freeze_that_was_made_by_service_holds_until_it_is_lifted_the_same_way() {
    let world = reopen_format(2, "freeze-by-service", on_v1, async |world| {
        ship(world, &["v2"]).await;
        let why = json!({"Reason": "the sale", "For": "12h", "Actor": "on-call"});
        world.api(merged(of_shop("Freeze"), why)).await;
    })
    .await;
    assert_eq!(world.try_api(job("v3")).await.unwrap_err().code, Code::Frozen);
    assert_says(&world.cluster().await["Freezes"], &["the sale", "on-call"]);

    world.api(of_shop("Unfreeze")).await;

    world.succeeds(job("v3")).await;
    world.assert_shop_and_cron_on("v3");
    world.finish().await;
}
