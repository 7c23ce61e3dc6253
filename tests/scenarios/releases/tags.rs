//! Image tags that are pushed over, so that one revision means other code than it did.

use gatepost::cli::sample_account;
use gatepost_sim::{Fault, Options};
use serde_json::{Value, json};

use crate::world::{World, assert_says, merged, migrate, secs, until, verdict, wait_secs};

pub const LATEST: &str = "repo/web:latest";

/// A world in which `web` is steady on `web:4`, whose image is [`LATEST`].
pub async fn on_latest(options: Options) -> World {
    let world = World::with(options, 0);
    world.ecs("RegisterTaskDefinition", sample_account::web(LATEST));
    world.deployment_end(&world.deploy("web:4")).await;
    world
}

fn keys(changes: Value) -> Value {
    merged(json!({"TaskDefinition": "web:4"}), changes)
}

impl World {
    pub fn digest_served(&self) -> String {
        let tasks = self.started_by("ecs-svc/");
        let task = tasks.iter().rfind(|task| task.last_status == "RUNNING").unwrap();
        task.container("app").digest.clone().unwrap()
    }

    pub fn forced_updates(&self) -> usize {
        let calls = self.sim.calls_to("UpdateService");
        calls.iter().filter(|call| call.request["forceNewDeployment"] == true).count()
    }
}

#[tokio::test(start_paused = true)]
async fn an_unchanged_revision_is_deployed_again_when_its_tag_may_hold_new_code() {
    let (named, no_steps) = (json!({}), json!({"Steps": []}));
    for (changes, is_pushed, reports_digests, expected) in [
        (&named, true, true, 1),
        (&named, false, true, 0),
        (&named, false, false, 1),
        (&no_steps, true, true, 1),
        (&no_steps, false, true, 0),
    ] {
        let world = on_latest(Options { reports_digests, ..Options::default() }).await;
        if is_pushed {
            world.sim.push_image(LATEST);
        }
        let plan = world.plan(keys(changes.clone())).await.unwrap();
        assert_eq!(plan["Services"][0]["Forced"] == true, expected == 1, "{plan}");
        let status = world.release(keys(changes.clone())).await;
        assert_eq!((verdict(&status), &status["Warnings"]), ("SUCCEEDED", &json!([])));
        assert_eq!(world.forced_updates(), expected, "{changes} {is_pushed} {reports_digests}");
        assert_eq!(world.digest_served(), world.sim.image_digest(LATEST));
        assert_eq!(world.web_runs(), "web:4");
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_version_skips_a_step_only_for_the_digest_that_passed_it() {
    for image in [json!(LATEST), Value::Null] {
        let world = on_latest(Options::default()).await;
        let pushed = world.sim.push_image(LATEST);
        let release = || world.release(keys(json!({"Image": image, "Version": "c2"})));
        world.sim.inject(Fault::access_denied("UpdateService").times(1));
        assert_eq!(verdict(&release().await), "AccessDenied");

        assert_eq!(release().await["Steps"][0]["State"], "SKIPPED");
        assert_eq!(world.digest_served(), pushed);
        let pushed = world.sim.push_image(LATEST);
        assert_eq!(release().await["Steps"][0]["State"], "PASSED");
        assert_eq!(world.digest_served(), pushed);
    }
}

#[tokio::test(start_paused = true)]
async fn a_stale_read_of_the_service_does_not_hide_a_moved_tag() {
    for image in [json!(LATEST), Value::Null] {
        let world = World::lagging(200);
        world.ecs("RegisterTaskDefinition", sample_account::web(LATEST));
        wait_secs(300).await;
        world.deployment_end(&world.deploy("web:4")).await;
        let pushed = world.sim.push_image(LATEST);
        let keys = keys(json!({"Image": image, "Command": migrate(0, 1)}));
        assert_eq!(verdict(&world.release(keys).await), "SUCCEEDED");
        assert_eq!(world.digest_served(), pushed);
    }
}

#[tokio::test(start_paused = true)]
async fn a_service_gets_the_digest_that_the_step_ran_though_the_tag_moves_between() {
    let world = World::new();
    let inspected = world.sim.image_digest(LATEST);
    let id = world.start(json!({"Image": LATEST})).await;
    world.running_step().await;
    world.sim.push_image(LATEST);
    let status = world.ended(&id).await;
    assert_eq!((verdict(&status), world.digest_served()), ("SUCCEEDED", inspected.clone()));
    let service = &status["Services"][0];
    assert_eq!(
        (&service["Images"]["app"], &service["Digests"]["app"]),
        (&json!(LATEST), &json!(inspected))
    );
}

#[tokio::test(start_paused = true)]
async fn a_queued_release_keeps_its_digests_and_one_with_other_digests_does_not_join_it() {
    let world = World::new();
    world.start(json!({})).await;
    let (mut ids, mut digests) = (Vec::new(), Vec::new());
    for _ in 0..2 {
        digests.push(world.sim.push_image(LATEST));
        let id = world.start(json!({"Image": LATEST, "Version": "prod"})).await;
        assert_eq!(world.start(json!({"Image": LATEST, "Version": "prod"})).await, id);
        ids.push(id);
    }
    world.sim.push_image(LATEST);
    assert_ne!(ids[0], ids[1]);
    assert_eq!(verdict(&world.ended(&ids[1]).await), "SUCCEEDED");

    assert_eq!((&world.step_digests()[1..], &world.digest_served()), (&digests[..], &digests[1]));
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_bare_family_or_a_forced_deployment_is_refused_once_its_tag_has_moved_and_the_advice_works()
 {
    for changes in [json!({"TaskDefinition": "web"}), keys(json!({"ForceNewDeployment": true}))] {
        let world = World::new();
        world.release(json!({"Image": LATEST})).await;
        assert_eq!(verdict(&world.release(changes.clone()).await), "SUCCEEDED");
        let (old, served) = (world.pinned(LATEST), world.digest_served());
        let pushed = world.sim.push_image(LATEST);

        let advice = [format!("(--image {LATEST})"), format!("--image {old}")];
        assert_says(&world.refusal(changes.clone()).await, &[&advice[0], &advice[1]]);
        for (image, expected) in [(old.as_str(), served), (LATEST, pushed)] {
            let status = world.release(merged(changes.clone(), json!({"Image": image}))).await;
            assert_eq!((verdict(&status), world.digest_served()), ("SUCCEEDED", expected));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_bare_family_is_refused_while_nobody_can_tell_whether_its_tag_has_moved() {
    let world = World::new();
    world.release(json!({"Image": LATEST})).await;
    world.sim.inject(Fault::server_error("BatchGetImage"));

    let refusal = world.refusal(json!({"TaskDefinition": "web"})).await;

    assert_says(&refusal, &["cannot be inspected", &format!("(--image {LATEST})")]);
}

#[tokio::test(start_paused = true)]
async fn a_short_outage_of_ecr_does_not_hide_a_tag_that_moved_during_the_step() {
    let world = World::new();
    let id = world.start(json!({})).await;
    world.running_step().await;
    world.sim.push_image("repo/web:2");
    world.sim.inject(Fault::server_error("BatchGetImage"));
    wait_secs(180).await;
    world.sim.clear_faults();

    assert_eq!(verdict(&world.ended(&id).await), "Conflict");
    assert_eq!(world.web_runs(), "web:1");
}

#[tokio::test(start_paused = true)]
async fn a_container_that_follows_its_tag_and_a_sidecar_get_no_digest_but_the_step_does() {
    let world = World::new();
    world
        .register_web(json!({"versionConsistency": "disabled"}), &[super::sidecar("proxy", false)]);
    let inspected = world.pinned(LATEST);
    let id = world.start(keys(json!({"Image": LATEST}))).await;
    until("the update", async || world.sim.calls_to("UpdateService").pop()).await;
    world.sim.push_image(LATEST);

    assert_eq!(verdict(&world.ended(&id).await), "SUCCEEDED");
    assert_eq!(world.registered_images(&world.web_runs()), [LATEST, "repo/proxy:1"]);
    assert_eq!(world.registered_images(&world.steps()[0].definition)[0], inspected);
}

#[tokio::test(start_paused = true)]
async fn a_step_after_a_forced_deployment_waits_for_the_old_tasks_of_the_same_revision() {
    let world = on_latest(Options::default()).await;
    let old = world.digest_served();
    world.sim.push_image(LATEST);
    world.release(keys(json!({"Image": LATEST, "After": [{"Name": "drop"}]}))).await;
    let mut tasks = world.started_by("ecs-svc/");
    tasks.retain(|task| task.container("app").digest.as_ref() == Some(&old));
    let dropped_at = world.steps()[1].created_at;
    assert_eq!(tasks.iter().filter(|it| it.stopped_at.unwrap() <= dropped_at).count(), 2);
}

#[tokio::test(start_paused = true)]
async fn an_old_revision_that_names_latest_is_no_way_back() {
    let world = on_latest(Options::default()).await;
    world.release(keys(json!({"Image": "repo/web:9f2c"}))).await;
    let pushed = world.sim.push_image(LATEST);
    world.release(keys(json!({}))).await;
    let migrated = world.steps().pop().unwrap().container("app").digest.clone();
    assert_eq!((migrated, world.digest_served()), (Some(pushed.clone()), pushed));
}

#[tokio::test(start_paused = true)]
async fn a_tag_that_moves_back_is_deployed_though_a_stale_read_shows_its_old_tasks() {
    let world = on_latest(Options { read_lag: secs(280), ..Options::default() }).await;
    wait_secs(600).await;
    let first = world.digest_served();
    world.sim.push_image(LATEST);
    world.deployment_end(&world.deploy("web:4")).await;
    world.sim.tag_image(LATEST, &first);
    world.release(keys(json!({"Image": LATEST, "Command": migrate(0, 1)}))).await;
    assert_eq!(world.digest_served(), first);
}

#[tokio::test(start_paused = true)]
async fn a_version_does_not_vouch_for_a_floating_tag_that_a_service_has_yet_to_pull() {
    let world = World::new();
    let release = || world.release(json!({"Image": LATEST, "Version": "c2"}));
    world.sim.inject(Fault::access_denied("UpdateService").times(1));
    release().await;
    world.sim.push_image(LATEST);
    release().await;
    let migrated = world.steps().pop().unwrap().container("app").digest.clone();
    assert_eq!(migrated, Some(world.digest_served()));
}

#[tokio::test(start_paused = true)]
async fn a_digest_that_a_failed_release_never_saw_running_is_not_taken_to_be_live() {
    let world = World::new();
    let (named, other) = (json!({"Steps": []}), "repo/web:3");
    let wanted = world.sim.image_digest("repo/web:2");
    world.sim.inject(Fault::slow_request("UpdateService", secs(2)).times(1));
    let id = world.start(named.clone()).await;
    wait_secs(1).await;
    world.sim.tag_image("repo/web:2", &world.sim.image_digest(other));
    world.web_moves_to("web:2").await;
    world.cancel(&id).await;
    wait_secs(600).await;
    assert_ne!(world.digest_served(), wanted);
    world.sim.tag_image("repo/web:2", &wanted);

    let status = world.release(named).await;

    assert_eq!((verdict(&status), world.digest_served()), ("SUCCEEDED", wanted), "{status}");
}
