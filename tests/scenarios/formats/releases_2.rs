//! What format 2 adds to releases.

use serde_json::{Value, json};

use super::reopen_format;
use crate::releases::{job, sidecar};
use crate::world::{World, assert_says, merged, migrate, states, text, until, verdict, wait_secs};

async fn last_release(world: &World) -> Value {
    let listed = world.api(json!({"Action": "ListReleases"})).await;
    world.ended(text(&listed["Releases"][0]["Id"])).await
}

#[tokio::test(start_paused = true)]
async fn a_step_that_runs_from_a_copy_leads_to_a_new_revision() {
    let worker = merged(sidecar("worker", false), json!({"image": "repo/web:4"}));
    let scene = |world: &World| world.register_web(json!({}), std::slice::from_ref(&worker));
    let world = reopen_format(2, "release-unpublished", scene, async |world| {
        let keys = json!({"TaskDefinition": "web:4", "Image": "repo/web:new", "Memory": 1024});
        world.start(merged(keys, json!({"Version": "${SHA}"}))).await;
        world.running_step().await;
    })
    .await;
    let status = last_release(&world).await;
    assert_eq!((verdict(&status), world.web_runs().as_str()), ("SUCCEEDED", "web:5"));
    assert_eq!(status["Steps"][0]["Containers"], json!(["app"]));
    assert_says(&status["Warnings"], &["${SHA}"]);
    assert_eq!(world.definition("web:5")["containerDefinitions"][1]["image"], "repo/web:new");
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_release_of_the_tag_that_its_service_names_deploys_what_that_holds() {
    let world = reopen_format(
        2,
        "release-of-a-tag",
        |_| {},
        async |world| {
            world.runner.set_down(true);
            wait_secs(1).await;
            world.start(json!({"TaskDefinition": null, "Image": "repo/web:1", "Steps": []})).await;
        },
    )
    .await;
    let pushed = world.sim.push_image("repo/web:1");
    assert_eq!(verdict(&last_release(&world).await), "SUCCEEDED");
    assert_eq!(world.digest_served(), pushed);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn passes_and_withdrawals_are_found_under_their_keys() {
    let gate = |definition: &str, version: Option<&str>| json!({"TaskDefinition": definition, "Version": version, "Services": [], "LaunchLike": "web"});
    let world = reopen_format(
        2,
        "release-passes",
        |_| {},
        async |world| {
            world.release(gate("web:1", Some("v1"))).await;
            world.release(gate("web:2", Some("v2"))).await;
            world.release(gate("web:3", Some("v3"))).await;
            world
                .start(merged(gate("web:2", Some("v2")), json!({"Rerun": true, "Timeout": 1})))
                .await;
            wait_secs(2).await;
        },
    )
    .await;
    for (keys, state) in [
        (gate("web:1", Some("v1")), "SKIPPED"),
        (gate("web:1", None), "SKIPPED"),
        (gate("web:2", Some("v2")), "PENDING"),
        (gate("web:2", None), "PENDING"),
    ] {
        assert_eq!(states(&world.plan(keys.clone()).await.unwrap()["Steps"]), [state], "{keys}");
    }
}

#[tokio::test(start_paused = true)]
async fn given_definitions_are_found_beside_their_release() {
    let world = reopen_format(
        2,
        "release-given",
        |_| {},
        async |world| {
            let keys = json!({
                "TaskDefinition": null,
                "Image": "repo/web:5",
                "Images": {"job": "repo/job:5"},
                "Definitions": [job("cron", "repo/job")],
                "Publish": ["cron"],
                "MaxFailedTasks": 3,
                "CaptureLogs": true,
            });
            world.start(keys.clone()).await;
            world
                .start(merged(
                    keys,
                    json!({"Images": {"job": "repo/job:6"}, "TaskDefinition": "web"}),
                ))
                .await;
            // The first has its verdict and has updated its service, and its task lingers.
            until("the update", async || world.sim.calls_to("UpdateService").pop()).await;
        },
    )
    .await;
    assert_eq!(verdict(&last_release(&world).await), "SUCCEEDED");
    assert_eq!(
        [world.images_of("cron:1"), world.images_of("cron:2")],
        [["repo/job:5"], ["repo/job:6"]]
    );
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_release_that_rolls_itself_back_on_a_frozen_lock_goes_on_and_its_events_follow() {
    let world = reopen_format(
        2,
        "release-going-back",
        |_| {},
        async |world| {
            world.sim.fail_entries(usize::MAX);
            let check = json!([{"Name": "smoke", "Command": migrate(1, 1)}]);
            world.start(json!({"Checks": check, "OnFailure": "Rollback"})).await;
            world.start(json!({"TaskDefinition": "web:3"})).await;
            world.freeze(json!({"Actor": "on-call"})).await;
            let second = async || world.sim.calls_to("UpdateService").into_iter().nth(1);
            until("the way back", second).await;
        },
    )
    .await;
    wait_secs(400).await;
    assert_eq!(world.digest_served(), world.sim.image_digest("repo/web:1"));
    assert_says(&world.refusal(json!({})).await, &["frozen by on-call: an outage"]);
    assert_says(&json!(world.sim.published()), &["QUEUED", "Frozen", "ROLLED_BACK"]);
    world.finish().await;
}
