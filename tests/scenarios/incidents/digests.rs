//! Going back to the very code that a service ran, though its tag has been pushed over.

use gatepost::cli::sample_account;
use gatepost_sim::{Fault, Options};
use serde_json::json;

use super::{and, both_services, check, id, of_image, of_web};
use crate::callers::cloudformation::Resource;
use crate::releases::tags::{LATEST, on_latest};
use crate::world::{World, assert_says, merged, migrate, secs, spec, states, verdict, wait_secs};

impl World {
    /// Whether a task of `web` has started on `digest` since the first `skip`.
    fn has_served_since(&self, skip: usize, digest: &str) -> bool {
        let tasks = self.started_by("ecs-svc/");
        tasks[skip..].iter().any(|task| task.container("app").digest.as_deref() == Some(digest))
    }
}

#[tokio::test(start_paused = true)]
async fn a_release_of_a_tag_that_was_pushed_over_goes_back_to_the_old_digest() {
    let mut changed = sample_account::web(LATEST);
    changed["memory"] = "1024".into();
    for changes in [
        json!({"TaskDefinition": "web:4"}),
        json!({"TaskDefinition": "web:4", "Image": LATEST, "Steps": []}),
        json!({"TaskDefinition": "web:4", "ForceNewDeployment": true, "Steps": []}),
        json!({"TaskDefinition": "web", "Definitions": [changed]}),
    ] {
        let world = on_latest(Options::default()).await;
        let (old, bad) = (world.digest_served(), world.sim.push_image(LATEST));
        world.release(changes.clone()).await;
        let tasks_before = world.started_by("ecs-svc/").len();

        assert_eq!(world.rolled_back().await["Services"][0]["Digests"]["app"], old);

        assert_eq!(world.digest_served(), old, "{changes}");
        assert!(!world.has_served_since(tasks_before, &bad), "{changes}");
        assert_eq!(
            world.registered_images("web"),
            [format!("{LATEST}@{old}")],
            "schedules go back too"
        );
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn what_has_been_pushed_over_the_old_tag_since_the_release_never_runs() {
    for read_lag in [0, 120] {
        let world = on_latest(Options { read_lag: secs(read_lag), ..Options::default() }).await;
        wait_secs(300).await;
        let old = world.digest_served();
        world.ship(json!({"TaskDefinition": "web:2"})).await;
        let pushed = world.sim.push_image(LATEST);

        world.rolled_back().await;

        assert_eq!(world.digest_served(), old, "{read_lag}");
        assert!(!world.has_served_since(0, &pushed), "{read_lag}");
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_tag_that_has_not_moved_needs_no_copy_whichever_digest_ecs_records() {
    for tasks_give_build_digests in [false, true] {
        let world = on_latest(Options { tasks_give_build_digests, ..Options::default() }).await;
        world.ship(json!({"TaskDefinition": "web:2"})).await;
        assert_eq!(world.rolled_back().await["Warnings"], json!([]));
        assert_eq!(world.web_runs(), "web:4");
    }
}

#[tokio::test(start_paused = true)]
async fn the_old_digest_comes_from_the_tasks_where_history_cannot_be_read() {
    let world = on_latest(Options::default()).await;
    world.sim.inject(Fault::access_denied("ListServiceDeployments"));
    let old = world.digest_served();
    world.ship(json!({"TaskDefinition": "web:2"})).await;
    world.sim.push_image(LATEST);
    world.rolled_back().await;
    assert_eq!(world.digest_served(), old);
}

#[tokio::test(start_paused = true)]
async fn a_known_move_with_no_old_digest_is_refused() {
    let world = on_latest(Options { reports_digests: false, ..Options::default() }).await;
    let old = world.pinned(LATEST);
    world.sim.push_image(LATEST);
    world.ship(json!({"TaskDefinition": "web:4", "Image": LATEST})).await;
    wait_secs(100).await;
    assert_says(
        &world.refused(of_web("Rollback")).await,
        &["web cannot go back", "nothing tells which digest", "--no-steps --image", LATEST],
    );

    world.ship(json!({"TaskDefinition": null, "Image": old, "Steps": []})).await;
    assert_eq!(world.registered_images(&world.web_runs()), [old]);
}

#[tokio::test(start_paused = true)]
async fn a_service_goes_back_to_a_tag_that_another_service_had_in_an_earlier_bad_release() {
    let world = World::with(Options { reports_digests: false, ..Options::default() }, 0);
    world.add_worker();
    world.release(and(both_services(), json!({"Steps": [], "Checks": check(1)}))).await;
    let mut mended = sample_account::web("repo/web:new");
    mended["containerDefinitions"][0]["environment"] = json!([{"name": "POOL", "value": "20"}]);
    world.ecs("RegisterTaskDefinition", mended);
    world.move_web("web:5");
    wait_secs(300).await;
    world.ship(and(both_services(), json!({"Image": "repo/web:later"}))).await;

    world.rolled_back().await;

    assert_eq!([world.runs("web"), world.runs("worker")], ["web:5", "worker:1"]);
}

#[tokio::test(start_paused = true)]
async fn a_tag_that_may_have_moved_and_has_no_old_digest_is_warned_of() {
    let world = on_latest(Options { reports_digests: false, ..Options::default() }).await;
    world.ship(json!({"TaskDefinition": "web:2"})).await;
    assert_says(&world.rolled_back().await["Warnings"], &["whatever that tag holds now"]);
}

#[tokio::test(start_paused = true)]
async fn a_failed_check_of_a_tag_goes_back_to_the_old_digest_or_says_that_it_cannot() {
    for reports_digests in [true, false] {
        let world = on_latest(Options { reports_digests, ..Options::default() }).await;
        let old = world.digest_served();
        world.sim.push_image(LATEST);
        let keys = json!({"TaskDefinition": "web:4", "Image": LATEST, "OnFailure": "Rollback"});
        let checks = json!({"Checks": [{"Name": "smoke", "Command": migrate(1, 1)}]});

        let status = world.release(merged(keys, checks)).await;

        if reports_digests {
            assert_eq!(
                (states(&status["Services"]), world.digest_served()),
                (vec!["ROLLED_BACK"], old)
            );
        } else {
            assert_eq!(
                (states(&status["Services"]), verdict(&status)),
                (vec!["DEPLOYED"], "StepFailed")
            );
            assert_says(
                &status["Error"]["Message"],
                &["check smoke exited with 1", "cannot go back"],
            );
        }
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_run_gets_the_digest_that_the_service_runs_and_not_what_has_been_pushed_since() {
    for reports_digests in [true, false] {
        let world = on_latest(Options { reports_digests, ..Options::default() }).await;
        world.sim.push_image(LATEST);
        let status = world.ended(id(&world.start_run(json!({})).await)).await;
        let ran = world.steps()[0].container("app").digest.clone().unwrap();
        assert_eq!(ran == world.digest_served(), reports_digests);
        assert_eq!(
            status["Warnings"].to_string().contains("whatever that tag holds"),
            !reports_digests
        );
        assert_eq!(world.latest("web"), "web:4");
    }
}

#[tokio::test(start_paused = true)]
async fn the_bare_family_does_not_release_the_old_digest_again_in_place_of_the_fix() {
    let world = on_latest(Options::default()).await;
    let pipeline = json!({"TaskDefinition": "web", "ForceNewDeployment": true});
    world.sim.push_image(LATEST);
    world.ship(pipeline.clone()).await;
    world.rolled_back().await;
    let fix = world.sim.push_image(LATEST);
    wait_secs(100).await;

    assert_says(
        &world.refusal(pipeline.clone()).await,
        &["web:5 to stay on the old code", "web:4 for the code that was released last"],
    );

    world.ship(merged(pipeline.clone(), json!({"Image": LATEST}))).await;
    assert_eq!(world.digest_served(), fix);
    world.ship(pipeline).await;
}

#[tokio::test(start_paused = true)]
async fn a_stacks_rollback_goes_back_to_the_old_digest_too() {
    let world = on_latest(Options::default()).await;
    let mut resource = Resource::new(&world, "GatepostRelease", "Release");
    let old = spec(json!({"TaskDefinition": "web:4", "Steps": []}));
    let new = merged(old.clone(), json!({"Image": LATEST}));
    resource.create(&old).await;
    let (good, bad) = (world.digest_served(), world.sim.push_image(LATEST));
    resource.update(&old, &new).await;
    assert_eq!(world.digest_served(), bad);

    resource.update(&new, &old).await;

    assert_eq!(world.digest_served(), good);
}

#[tokio::test(start_paused = true)]
async fn a_good_release_of_the_old_tag_to_another_service_of_the_family_is_no_reason_to_stay() {
    let world = World::with(Options { reports_digests: false, ..Options::default() }, 0);
    world.ecs("CreateService", sample_account::service("admin", "web:1"));
    let of_admin = json!({"Services": ["admin"], "Base": "Service"});
    world.ship(and(of_image("repo/web:1"), of_admin)).await;
    world.ecs("RegisterTaskDefinition", sample_account::web("repo/web:9"));

    let bad = json!({"TaskDefinition": "web", "Checks": check(1), "OnFailure": "Rollback"});
    let status = world.release(bad).await;

    assert_eq!((verdict(&status), world.web_runs().as_str()), ("StepFailed", "web:1"), "{status}");
}
