//! Rollbacks of format 2 that are under way.

use gatepost::cli::sample_account::CLUSTER;
use gatepost_sim::Fault;
use serde_json::{Value, json};

use super::reopen_format;
use super::shop::{definition, later, of_shop, on_latest, on_v1, push_as_latest, release, spec};
use crate::callers::cloudformation::Resource;
use crate::world::{World, migrate, until, wait_secs};

async fn updates_reach(world: &World, count: usize) {
    until("an update", async || (world.count("UpdateService") >= count).then_some(())).await;
}

#[tokio::test(start_paused = true)]
async fn a_rollback_that_has_only_been_accepted_is_carried_out() {
    let world = reopen_format(2, "rollback-accepted", on_v1, async |world| {
        world.succeeds(release("v2", json!({"Services": ["shop", "worker"]}))).await;
        wait_secs(100).await;
        world.halt().await;
        world.api(of_shop("Rollback")).await;
    })
    .await;
    world.assert_verdicts(&["SUCCEEDED"; 2]).await;
    world.assert_shop_and_cron_on("v1");
    assert_eq!(world.serves("worker"), "v1");
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_rollback_beside_its_rivals_returns_to_the_old_digest_and_they_deploy_nothing() {
    let scene = |world: &World| {
        on_latest(world);
        later(world, 10, |sim| push_as_latest(sim, "v2"));
    };
    let world = reopen_format(2, "rollback-beside-rivals", scene, async |world| {
        wait_secs(20).await;
        world.succeeds(release("latest", json!({"Publish": null}))).await;
        world.api(release("v3", json!({"Command": migrate(0, 200)}))).await;
        world.api(release("v4", json!({}))).await;
        wait_secs(60).await;
        world.api(of_shop("Rollback")).await;
        updates_reach(world, 2).await;
        wait_secs(2).await;
    })
    .await;
    world.assert_verdicts(&["SUCCEEDED", "Superseded", "Superseded", "SUCCEEDED"]).await;
    wait_secs(300).await;
    assert_eq!((world.serves("shop").as_str(), world.count("UpdateService")), ("v1", 0));
    world.finish().await;
}

/// The old revision names `latest`, which has been pushed over, and the rollback does not know.
fn with_a_push_since(world: &World) {
    on_latest(world);
    later(world, 300, |sim| push_as_latest(sim, "v3"));
}

async fn roll_back_to_latest(world: &World) {
    world.succeeds(release("v2", json!({"Publish": null}))).await;
    wait_secs(300).await;
    world.api(of_shop("Rollback")).await;
}

#[tokio::test(start_paused = true)]
async fn a_rollback_to_a_tag_that_has_moved_does_not_succeed_on_what_it_holds_now() {
    for (name, moment) in
        [("rollback-to-a-tag", r#""Beside""#), ("rollback-sent-a-tag", r#""is_ready":true"#)]
    {
        let world = reopen_format(2, name, with_a_push_since, async |world| {
            roll_back_to_latest(world).await;
            world.stores(moment).await;
            if name == "rollback-sent-a-tag" {
                updates_reach(world, 2).await;
                wait_secs(2).await;
            }
        })
        .await;
        world.assert_verdicts(&["SUCCEEDED"; 2]).await;
        assert_eq!([world.serves("shop"), world.schedules("shop")], ["v1"; 2], "{name}");
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_rollback_whose_update_had_no_answer_goes_on() {
    let world = reopen_format(2, "rollback-updating", on_v1, async |world| {
        world.succeeds(release("v2", json!({}))).await;
        wait_secs(100).await;
        world.sim.inject(Fault::lost_reply("UpdateService"));
        world.api(of_shop("Rollback")).await;
        world.stores(r#""unanswered":true"#).await;
    })
    .await;
    world.assert_verdicts(&["SUCCEEDED"; 2]).await;
    world.assert_shop_and_cron_on("v1");
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn what_a_release_spared_as_it_went_back_stays_as_others_left_it() {
    let scene = |world: &World| {
        on_v1(world);
        later(world, 250, |sim| {
            sim.ecs("RegisterTaskDefinition", definition("worker", "v5")).unwrap();
            let update =
                json!({"cluster": CLUSTER, "service": "worker", "taskDefinition": "worker"});
            sim.ecs("UpdateService", update).unwrap();
        });
    };
    let world = reopen_format(2, "release-sparing", scene, async |world| {
        let checks = json!([{"Name": "smoke", "Command": migrate(1, 400)}]);
        let keys =
            json!({"Services": ["shop", "worker"], "Checks": checks, "OnFailure": "Rollback"});
        world.api(release("v2", keys)).await;
        world.stores(r#""spared":true"#).await;
    })
    .await;
    world.assert_verdicts(&["StepFailed"]).await;
    world.assert_shop_and_cron_on("v1");
    assert_eq!([world.serves("worker"), world.schedules("worker")], ["v5"; 2]);
    world.finish().await;
}

fn on(tag: &str) -> Value {
    spec(tag, json!({}))
}

/// A resource that was created on `v2`, and updated to `v3`.
async fn updated(world: &World) -> Resource<'_> {
    let mut resource = Resource::new(world, "GatepostRelease", "Release");
    resource.create(&on("v2")).await;
    resource.update(&on("v2"), &on("v3")).await;
    wait_secs(60).await;
    resource
}

#[tokio::test(start_paused = true)]
async fn a_stack_goes_back_to_its_baseline() {
    let lead_up = async |world: &World| {
        let mut resource = Resource::new(world, "GatepostRelease", "Release");
        resource.create(&on("v2")).await;
        resource.deliver(&resource.request("Update", &on("v2"), &on("v3"))).await;
        updates_reach(world, 2).await;
        wait_secs(2).await;
    };
    let world = reopen_format(2, "resource-deploying", on_v1, lead_up).await;
    let mut resource = Resource::new(&world, "GatepostRelease", "Release");
    let [_create, update] = [(); 2].map(|()| resource.request("Update", &on("v2"), &on("v3")));
    assert_eq!(resource.response(&update).await["Status"], "SUCCESS");
    world.assert_shop_and_cron_on("v3");

    assert_eq!(resource.update(&on("v3"), &on("v2")).await["Status"], "SUCCESS");

    world.assert_shop_and_cron_on("v2");
    assert_eq!(world.count("RunTask"), 0);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_stacks_rollback_is_carried_out_and_answered() {
    let world = reopen_format(2, "resource-going-back", on_v1, async |world| {
        let resource = updated(world).await;
        world.halt().await;
        resource.deliver(&resource.request("Update", &on("v3"), &on("v2"))).await;
    })
    .await;
    let rollback = json!({"RequestId": "Release-3"});
    let response = Resource::new(&world, "GatepostRelease", "Release").response(&rollback).await;
    assert_eq!(response["Status"], "SUCCESS");
    world.assert_shop_and_cron_on("v2");
    assert_eq!(world.count("RunTask"), 0);
    world.finish().await;
}
