//! What a registry says of a release's images, and what follows when it says nothing.

use gatepost::model::Code;
use gatepost_sim::{Fault, Image};
use serde_json::{Value, json};

use super::of_code;
use crate::world::{World, assert_says, merged, secs, states, verdict};

#[tokio::test(start_paused = true)]
async fn an_image_that_is_missing_or_has_no_build_for_the_platform_is_not_found_in_a_dry_run_too() {
    let world = World::new();
    world.sim.delete_image("repo/web:typo");
    world.sim.delete_image("repo/web:2");
    for (tag, platform) in [("arm", "linux/arm64"), ("intel", "linux/amd64")] {
        let image = Image { platforms: vec![platform.into()], ..Image::default() };
        world.sim.describe_image(&format!("repo/web:{tag}"), image);
    }
    let arm = json!({"runtimePlatform": {"cpuArchitecture": "ARM64"}});
    world.ecs("RegisterTaskDefinition", merged(super::job("arm", "repo/web:1"), arm));
    let on_arm = |image| json!({"TaskDefinition": "arm", "Image": image, "Services": null, "LaunchLike": "web"});
    for (changes, said) in [
        (json!({"Image": "repo/web:typo"}), "repo/web:typo does not exist"),
        (json!({"Image": "repo/web:typo", "Steps": []}), "repo/web:typo does not exist"),
        (json!({}), "repo/web:2 in web:2 does not exist"),
        (json!({"Image": "repo/web:arm"}), "has no build for linux/x86_64"),
        (on_arm("repo/web:intel"), "has no build for linux/arm64"),
    ] {
        let refusal = world.refusal(changes.clone()).await;
        assert_eq!(refusal.code, Code::NotFound, "{refusal}");
        assert_says(&refusal, &[said]);
        assert_eq!(world.plan(changes).await, Err(refusal));
    }
    assert_eq!(verdict(&world.release(on_arm("repo/web:arm")).await), "SUCCEEDED");
}

#[tokio::test(start_paused = true)]
async fn a_caches_miss_a_denial_an_outage_and_another_registry_are_unknown_and_the_plan_says_why() {
    let world = World::new();
    world.sim.pull_through_cache("repo/hub");
    world.sim.deny_repository("repo/theirs");
    let named = |image| of_code(json!({"Images": {"app": image}}));
    assert_eq!(world.plan(named("repo/web:5")).await.unwrap()["UnknownImages"], Value::Null);
    for (image, why) in [
        ("repo/hub/web:5", "cache"),
        ("repo/theirs:5", "AccessDenied"),
        ("127.0.0.1:1/web:5", "not in a private ECR registry"),
        ("repo/web:5", "ServerException"),
    ] {
        if why == "ServerException" {
            world.sim.inject(Fault::server_error("BatchGetImage"));
        }
        let asked_at = world.sim.now();
        assert_says(&world.plan(named(image)).await.unwrap()["UnknownImages"][image], &[why]);
        assert!(world.sim.now() < asked_at + secs(12), "{image}");

        assert_eq!(verdict(&world.release(named(image)).await), "SUCCEEDED");
        assert_eq!(world.registered_images(&world.web_runs()), [image]);
    }
}

#[tokio::test(start_paused = true)]
async fn an_unknown_image_is_never_skipped_is_always_forced_and_joins_only_with_a_version() {
    let world = World::new();
    world.sim.deny_repository("repo/web");
    let versioned = json!({"Version": "2"});
    let id = world.start(versioned.clone()).await;
    assert_eq!(world.start(versioned.clone()).await, id);
    world.ended(&id).await;

    let again = world.release(versioned).await;
    assert_eq!((states(&again["Steps"]), world.forced_updates()), (vec!["PASSED"], 1));
    let ids = [world.start(json!({})).await, world.start(json!({})).await];
    assert_ne!(ids[0], ids[1]);
    world.ended(&ids[1]).await;
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_typed_digest_spares_an_unknown_image_that_rule() {
    let world = World::new();
    world.sim.deny_repository("repo/web");
    let typed = json!({"Image": world.pinned("repo/web:5")});
    let id = world.start(typed.clone()).await;
    assert_eq!(world.start(typed.clone()).await, id);
    world.ended(&id).await;
    let again = world.release(typed).await;
    assert_eq!((states(&again["Steps"]), world.forced_updates()), (vec!["SKIPPED"], 0));
}

#[tokio::test(start_paused = true)]
async fn an_images_own_entry_point_counts_where_the_definition_has_none() {
    let world = World::new();
    let serve = "IP=$(hostname -i | awk '{print $1}'); exec serve";
    for (tag, words) in [("shell", &["sh", "-c"][..]), ("server", &["sh", "-c", serve])] {
        let entry_point = words.iter().map(ToString::to_string).collect();
        let image = Image { entry_point, ..Image::default() };
        world.sim.describe_image(&format!("repo/web:{tag}"), image);
    }
    let server = json!({"Image": "repo/web:server"});
    assert_says(&world.refusal(server.clone()).await, &["Command: would never run"]);
    world.plan(merged(server, json!({"EntryPoint": ["env"]}))).await.unwrap();

    assert_eq!(verdict(&world.release(json!({"Image": "repo/web:shell"})).await), "SUCCEEDED");
    assert_eq!(world.steps()[0].command, ["migrate 0 30"]);
}
