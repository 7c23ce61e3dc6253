//! The moment that a rollback returns to, and what returning to it covers.

use gatepost::model::Code;
use gatepost::ports::{Commit, Expect, Store, Write};
use gatepost_sim::Fault;
use serde_json::{Value, json};

use super::{and, both_services, by_id, check, id, of_image, of_web, publishing, with_cron};
use crate::world::{World, assert_says, merged, spec, text, verdict, wait_secs};

fn to(release: &str) -> Value {
    merged(of_web("Rollback"), json!({"To": release}))
}

impl World {
    /// Releases the tag `version` to `web` and `cron`, under that `Version`.
    async fn ship_version(&self, version: &str) -> Value {
        let keys = publishing(&format!("repo/web:{version}"));
        self.ship(and(keys, json!({"Version": version}))).await
    }

    async fn goes_back(&self, request: Value) -> Value {
        let status = self.ended_rollback(request).await;
        assert_eq!(verdict(&status), "SUCCEEDED", "{status}");
        status
    }
}

async fn after_four_releases() -> (World, Vec<Value>) {
    let (world, mut releases) = (with_cron(), Vec::new());
    for version in ["a", "b", "c", "d"] {
        releases.push(world.ship_version(version).await);
    }
    (world, releases)
}

#[tokio::test(start_paused = true)]
async fn to_returns_to_the_end_of_a_release_by_its_version_or_its_id() {
    let (world, releases) = after_four_releases().await;

    assert_eq!(world.goes_back(to("b")).await["RollbackOf"], releases[2]["Id"]);
    world.assert_web_and_cron_on("repo/web:b");

    world.goes_back(to(id(&releases[0]))).await;
    world.assert_web_and_cron_on("repo/web:a");
    assert_eq!(world.steps(), []);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn to_goes_forward_again_to_a_release_that_was_rolled_back() {
    let (world, releases) = after_four_releases().await;
    world.goes_back(to("a")).await;

    world.goes_back(to("c")).await;

    world.assert_web_and_cron_on("repo/web:c");
    assert!(world.status(id(&releases[2])).await["UndoneBy"].is_null());
    assert!(world.status(id(&releases[3])).await["UndoneBy"].is_string());
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn to_takes_only_a_release_that_succeeded_and_names_those_that_did() {
    let world = with_cron();
    world.ship_version("good").await;
    world
        .release(and(of_image("repo/web:bad"), json!({"Version": "bad", "Checks": check(1)})))
        .await;
    wait_secs(100).await;
    for unknown in ["bad", "god"] {
        let error = world.refused(to(unknown)).await;
        assert_eq!(error.code, Code::NotFound);
        assert_says(&error, &[unknown, "the latest are good"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_plain_rollback_after_to_changes_nothing_and_says_how_to_go_further_back() {
    let (world, _) = after_four_releases().await;
    let first = world.goes_back(to("b")).await;
    let changes = || ["UpdateService", "RegisterTaskDefinition"].map(|call| world.count(call));
    let before = changes();

    let repeat = world.api(of_web("Rollback")).await;
    wait_secs(100).await;

    assert_eq!((&repeat["Id"], changes()), (&first["Id"], before));
    world.assert_web_and_cron_on("repo/web:b");
    let advice = text(&repeat["Warnings"][0]);
    let (_, further) = advice.split_once("rollback --cluster prod --service web --to ").unwrap();
    world.goes_back(to(further)).await;
    world.assert_web_and_cron_on("repo/web:a");
}

#[tokio::test(start_paused = true)]
async fn it_covers_the_services_and_families_of_later_releases() {
    let world = with_cron();
    world.add_worker();
    let first = world.ship(of_image("repo/web:8")).await;
    world.ship(and(both_services(), json!({"Publish": ["cron"]}))).await;

    world.goes_back(by_id(id(&first))).await;

    world.assert_web_and_cron_on("repo/web:1");
    assert_eq!(world.runs("worker"), "worker:1");
    assert_eq!(world.images_of("worker"), ["repo/web:1"]);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn what_a_retry_published_goes_back_with_the_try_whose_check_failed() {
    let world = with_cron();
    let keys = |code| and(publishing("repo/web:bad"), json!({"Checks": check(code)}));
    assert_eq!(verdict(&world.release(keys(1)).await), "StepFailed");
    world.ship(keys(0)).await;
    world.assert_web_and_cron_on("repo/web:bad");

    world.rolled_back().await;

    world.assert_web_and_cron_on("repo/web:1");
}

#[tokio::test(start_paused = true)]
async fn by_service_it_will_not_undo_a_later_release_of_another_and_gives_an_id_that_does() {
    let world = World::new();
    world.add_worker();
    let bad = world.ship(both_services()).await;
    let later = world.ship(and(of_image("repo/web:later"), json!({"Services": ["worker"]}))).await;
    wait_secs(100).await;

    let error = world.refused(of_web("Rollback")).await;

    assert_says(&error, &[id(&later), &format!("gatepost rollback {}", id(&bad))]);
    world.goes_back(by_id(id(&bad))).await;
    assert_eq!([world.runs("web"), world.runs("worker")], ["web:1", "worker:1"]);
}

#[tokio::test(start_paused = true)]
async fn it_passes_over_a_state_whose_check_failed() {
    let world = with_cron();
    world.ship_version("good").await;
    world.release(and(publishing("repo/web:bad"), json!({"Checks": check(1)}))).await;
    assert_eq!(world.image_in("web"), "repo/web:bad");
    world.ship_version("worse").await;

    world.rolled_back().await;

    world.assert_web_and_cron_on("repo/web:good");
    assert_eq!(world.images_of("web"), ["repo/web:good"]);
}

#[tokio::test(start_paused = true)]
async fn a_status_and_a_replay_say_what_has_undone_or_replaced_the_release() {
    let world = World::new();
    let older = world.ship(of_image("repo/web:8")).await;
    let job =
        json!({"Action": "Release", "RequestId": "job", "Spec": spec(of_image("repo/web:9"))});
    let newer = world.ended(id(&world.api(job.clone()).await)).await;
    assert_eq!([&newer["UndoneBy"], &newer["ReplacedBy"], &newer["Replayed"]], [&Value::Null; 3]);
    assert_eq!(world.status(id(&older)).await["ReplacedBy"], newer["Id"]);

    let rollback = world.rolled_back().await;

    let replay = world.api(job).await;
    assert_eq!([&replay["UndoneBy"], &replay["Replayed"]], [&rollback["Id"], &json!(true)]);
    assert_eq!(world.status(id(&newer)).await["UndoneBy"], rollback["Id"]);
    assert!(world.status(id(&older)).await["UndoneBy"].is_null());
    assert_eq!(world.image_in("web"), "repo/web:8");
}

#[tokio::test(start_paused = true)]
async fn it_can_return_to_any_of_the_last_hundred_releases_after_their_records_have_expired() {
    let (world, mut last) = (with_cron(), Value::Null);
    for version in 0..110 {
        last = world.ship_version(&format!("v{version}")).await;
    }
    wait_secs(100).await;
    for item in world.local.store.items().into_iter().filter(|item| item.expires.is_some()) {
        let expiry = Write::Delete(item.key, Expect::Version(item.version));
        assert_eq!(world.local.store.commit(vec![expiry]).await, Ok(Commit::Done));
    }
    world.sim.inject(Fault::access_denied("ListServiceDeployments"));
    assert_eq!(world.roll_back(id(&last)).await.unwrap_err().code, Code::NotFound);

    assert_eq!(world.rolled_back().await["RollbackOf"], last["Id"]);
    world.assert_web_and_cron_on("repo/web:v108");

    world.goes_back(to("v11")).await;
    world.assert_web_and_cron_on("repo/web:v11");
}
