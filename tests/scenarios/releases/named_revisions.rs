//! A revision that a request names keeps its tags, so the release checks what they held.

use gatepost_sim::{Fault, Options};
use serde_json::json;

use super::of_code;
use crate::world::{World, assert_says, migrate, secs, states, until, verdict};

#[tokio::test(start_paused = true)]
async fn the_service_gets_that_very_revision_and_the_step_its_inspected_digest() {
    let world = World::new();
    let status = world.release(json!({})).await;

    assert_eq!((verdict(&status), world.web_runs().as_str()), ("SUCCEEDED", "web:2"));
    assert_eq!(world.latest("web"), "web:3");
    assert_eq!(world.registered_images(&world.steps()[0].definition), [world.pinned("repo/web:2")]);
}

#[tokio::test(start_paused = true)]
async fn a_tag_that_moves_before_the_update_is_a_conflict_and_the_service_is_left_alone() {
    let world = World::new();
    let id = world.start(json!({"OnFailure": "Rollback"})).await;
    world.running_step().await;
    world.sim.push_image("repo/web:2");

    let status = world.ended(&id).await;
    assert_eq!((verdict(&status), world.count("UpdateService")), ("Conflict", 0));
    assert_says(&status["Summary"], &["repo/web:2 was pushed over"]);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_tag_is_not_deployed_if_only_an_outage_hides_what_the_step_ran() {
    let world = World::with(Options { reports_digests: false, ..Options::default() }, 0);
    world.sim.inject(Fault::server_error("BatchGetImage"));
    let id = world.start(json!({})).await;
    world.running_step().await;
    world.sim.clear_faults();

    let status = world.ended(&id).await;
    assert_eq!((verdict(&status), world.count("UpdateService")), ("Conflict", 0));
    assert_says(&status["Summary"], &["which digest step migrate ran", "release it again"]);
    assert_eq!(verdict(&world.release(json!({})).await), "SUCCEEDED");
}

#[tokio::test(start_paused = true)]
async fn a_tag_that_moves_before_a_hook_passes_is_a_conflict_and_ecs_goes_back() {
    let world = World::with(Options::default(), 0);
    world.put_hook(&json!({"Command": migrate(0, 30)}));
    let deployment = world.deploy("web:2");
    world.running_step().await;
    world.sim.push_image("repo/web:2");

    assert_eq!(world.deployment_end(&deployment).await, "ROLLBACK_SUCCESSFUL");
    assert_eq!(verdict(&world.status(&deployment).await), "Conflict");
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_wrong_digest_is_a_conflict_that_sets_off_on_failure_and_holds_back_the_later_steps() {
    let world = World::new();
    let old = world.sim.image_digest("repo/web:1");
    world.sim.inject(Fault::slow_request("UpdateService", secs(3)).times(1));
    let id = world.start(json!({"OnFailure": "Rollback", "After": [{"Name": "drop"}]})).await;
    until("the update", async || {
        (states(&world.status(&id).await["Services"]) != ["UNTOUCHED"]).then_some(())
    })
    .await;
    world.sim.push_image("repo/web:2");

    let status = world.ended(&id).await;
    assert_eq!((verdict(&status), world.count("UpdateService")), ("Conflict", 2), "{status}");
    assert_says(&status["Summary"], &["another digest of repo/web:2"]);
    assert_eq!((world.digest_served(), world.steps().len()), (old, 1));
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_move_during_a_check_is_a_conflict_that_publishes_nothing_and_rolls_nothing_back() {
    let world = World::new();
    world.register_job("cron", "repo/web:1");
    let keys = json!({
        "Image": "repo/web:5",
        "Steps": [],
        "Checks": [{"Name": "smoke", "Command": migrate(0, 120)}],
        "Publish": ["cron"],
        "OnFailure": "Rollback",
    });
    let id = world.start(of_code(keys)).await;
    world.running_step().await;
    world.move_web("web:2");

    assert_eq!(verdict(&world.ended(&id).await), "Conflict");
    assert_eq!([world.web_runs(), world.latest("cron")], ["web:2", "cron:1"]);
    world.finish().await;
}
