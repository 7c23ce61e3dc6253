//! `Checks`, and `OnFailure: Rollback`.

use gatepost_sim::{Fault, Program};
use serde_json::{Value, json};

use super::{and, both_services, check, id, of_image, of_web};
use crate::callers::cloudformation::Resource;
use crate::releases::as_typed;
use crate::world::{
    World, assert_says, merged, migrate, secs, spec, states, text, until, verdict, wait_secs,
};

/// Changes for a release whose check fails, and that then rolls back.
fn failing() -> Value {
    json!({"Checks": check(1), "OnFailure": "Rollback"})
}

impl World {
    async fn begins_to_roll_back(&self, id: &str) {
        until("the rollback", async || {
            (self.status(id).await["Services"][0]["State"] == "ROLLING_BACK").then_some(())
        })
        .await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_check_runs_after_the_deployment_and_before_publish_and_the_later_steps() {
    let world = World::new();
    world.register_job("cron", "repo/web:1");
    let keys = json!({"Image": "repo/web:new", "Checks": check(0), "Publish": ["cron"], "After": [{"Name": "drop"}]});
    let status = world.release(keys).await;

    assert_eq!((verdict(&status), states(&status["Steps"])), ("SUCCEEDED", vec!["PASSED"; 3]));
    let [_, check, after] = &world.steps()[..] else { panic!() };
    let served = world.started_by("ecs-svc/").pop().unwrap();
    let published = world.sim.calls_to("RegisterTaskDefinition").pop().unwrap();
    assert_eq!(
        (as_typed(&check.container("app").image), &published.request["family"]),
        ("repo/web:new", &json!("cron"))
    );
    assert!(
        [
            served.started_at.unwrap(),
            check.created_at,
            check.exited_at().unwrap(),
            published.at,
            after.created_at
        ]
        .is_sorted()
    );
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_check_is_never_skipped_and_spares_no_step_of_its_name() {
    let world = World::new();
    let keys = json!({"Version": "c2", "Checks": check(0)});
    world.release(keys.clone()).await;
    assert_eq!(states(&world.plan(keys.clone()).await.unwrap()["Steps"]), ["SKIPPED", "PENDING"]);
    assert_eq!(states(&world.release(keys).await["Steps"]), ["SKIPPED", "PASSED"]);
    assert_eq!(
        states(&world.release(json!({"Version": "c2", "Steps": check(0)})).await["Steps"]),
        ["PASSED"]
    );
}

#[tokio::test(start_paused = true)]
async fn by_default_a_failed_check_halts_and_leaves_the_service_on_the_new_code() {
    let world = World::new();
    let status = world.release(json!({"Checks": check(1), "After": [{"Name": "drop"}]})).await;
    assert_eq!(
        (verdict(&status), states(&status["Steps"])),
        ("StepFailed", vec!["PASSED", "FAILED", "PENDING"])
    );
    assert_eq!(
        (states(&status["Services"]), world.web_runs().as_str()),
        (vec!["DEPLOYED"], "web:2")
    );
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_failed_check_rolls_the_whole_release_back_before_it_ends_and_the_queue_goes_on() {
    let world = World::new();
    world.add_worker();
    world.register_job("cron", "repo/web:1");
    let keys =
        json!({"Publish": ["cron"], "After": [{"Name": "drop"}], "ForceNewDeployment": true});
    let bad = world.start(and(both_services(), merged(failing(), keys))).await;
    let next = world.start(json!({"Services": null, "LaunchLike": "web"})).await;

    let status = world.ended(&bad).await;

    assert_eq!(
        (verdict(&status), states(&status["Services"])),
        ("StepFailed", vec!["ROLLED_BACK"; 2])
    );
    assert_eq!([world.runs("web"), world.runs("worker")], ["web:1", "worker:1"]);
    assert_eq!(status["Error"]["LogTail"], json!(["migrating", "exiting with 1"]));
    assert_says(
        &status["Error"]["Message"],
        &["check smoke exited with 1", "web is back on web:1", "No migration was undone"],
    );
    assert_says(&status["Summary"], &["cron was not published", "web:5, worker:3"]);
    assert_eq!(world.images_of("web"), ["repo/web:3"], "as its latest revision was");
    for family in ["worker", "cron"] {
        assert_eq!(world.images_of(family), ["repo/web:1"], "{family}");
    }
    assert_eq!(verdict(&world.ended(&next).await), "SUCCEEDED");
    assert_eq!((world.steps().len(), world.count("UpdateService")), (3, 4));
    wait_secs(100).await;
    assert_says(
        &world.refused(of_web("Rollback")).await,
        &["nothing to roll back", "web is on web:1 already"],
    );
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_failed_service_takes_the_others_back_with_it_however_it_fails() {
    for (breaker, limit) in [(Some(true), None), (Some(false), None), (None, Some(2))] {
        let world = World::new();
        world.add_worker();
        let breaker = json!({"deploymentCircuitBreaker": {"enable": breaker.is_some(), "rollback": breaker == Some(true)}});
        world.ecs("UpdateService", json!({"service": "web", "deploymentConfiguration": breaker}));
        world.break_services_on(4);

        let status = world
            .release(and(
                both_services(),
                json!({"OnFailure": "Rollback", "MaxFailedTasks": limit, "Checks": check(0)}),
            ))
            .await;

        assert_eq!(
            (verdict(&status), states(&status["Services"])),
            ("DeploymentFailed", vec!["ROLLED_BACK"; 2])
        );
        assert_eq!([world.runs("web"), world.runs("worker")], ["web:1", "worker:1"]);
        assert_says(&status["Services"][0]["Problem"], &["CannotStartContainerError"]);
        assert_eq!(states(&status["Steps"]), ["PASSED", "PENDING"]);
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_service_that_is_refused_its_update_keeps_the_rest_from_theirs() {
    let world = World::new();
    world.add_worker();
    world.sim.inject(Fault::access_denied("UpdateService").times(1));
    let status = world.release(and(both_services(), json!({"OnFailure": "Rollback"}))).await;
    assert_eq!(
        (verdict(&status), states(&status["Services"])),
        ("AccessDenied", vec!["FAILED", "UNTOUCHED"])
    );
    assert_eq!(
        (world.count("UpdateService"), world.images_of("worker")),
        (1, vec!["repo/web:1".into()])
    );
}

#[tokio::test(start_paused = true)]
async fn a_failed_step_before_or_after_the_update_rolls_nothing_back() {
    let world = World::new();
    let status = world.release(json!({"OnFailure": "Rollback", "Command": migrate(1, 1)})).await;
    assert_eq!((verdict(&status), world.count("UpdateService")), ("StepFailed", 0));
    let status = world.release(json!({"OnFailure": "Rollback", "After": check(1)})).await;
    assert_eq!((verdict(&status), world.web_runs().as_str()), ("StepFailed", "web:2"));
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_check_that_hangs_cannot_start_or_is_lost_rolls_back_too() {
    for (program, expected) in [
        (Program::forever().on_stop(0, secs(1)), "StepTimedOut"),
        (Program::fails_to_start("CannotPullContainerError"), "LaunchFailed"),
        (Program::forever().never_stops(), "OutcomeUnknown"),
    ] {
        let world = World::new();
        world.script_steps(program);
        let status =
            world.release(merged(failing(), json!({"Steps": [], "StepTimeout": 60}))).await;
        assert_eq!((verdict(&status), world.web_runs().as_str()), (expected, "web:1"));
    }
}

#[tokio::test(start_paused = true)]
async fn resolving_a_lost_check_does_not_cut_its_rollback_short() {
    let world = World::new();
    let bad = world.start(merged(failing(), json!({"Steps": []}))).await;
    world.sim.vanish_task(&world.running_step().await.arn);
    world.begins_to_roll_back(&bad).await;
    world.api(json!({"Action": "ResolveStep", "Id": bad, "Step": "smoke", "As": "Failed", "Reason": "gone"})).await;
    assert_eq!(states(&world.ended(&bad).await["Services"]), ["ROLLED_BACK"]);
}

#[tokio::test(start_paused = true)]
async fn somebody_elses_revision_is_left_alone() {
    let world = World::new();
    let bad = world.start(merged(failing(), json!({"Steps": []}))).await;
    world.running_step().await;
    world.deploy("web:3");
    let status = world.ended(&bad).await;
    assert_eq!((states(&status["Services"]), world.web_runs().as_str()), (vec!["FAILED"], "web:3"));
    assert_says(&status["Summary"], &["was left alone"]);
}

#[tokio::test(start_paused = true)]
async fn a_rollback_that_is_cut_short_or_fails_says_so_beside_its_cause() {
    let world = World::new();
    let bad = world.start(failing()).await;
    world.begins_to_roll_back(&bad).await;
    let status = world.cancel(&bad).await;
    assert_eq!(verdict(&status), "Cancelled");
    assert_says(&status["Summary"], &["check smoke exited with 1", "its rollback was cut short"]);

    let world = World::new();
    world.sim.inject(Fault::access_denied("UpdateService").after(1).times(1));
    let status = world.release(failing()).await;
    assert_eq!((verdict(&status), states(&status["Services"])), ("AccessDenied", vec!["FAILED"]));
    assert_says(&status["Summary"], &["check smoke exited with 1", "web could not be put back"]);
    world.rolled_back().await;
    assert_eq!(world.web_runs(), "web:1");
}

#[tokio::test(start_paused = true)]
async fn an_operator_takes_over_a_rollback_that_is_under_way() {
    let world = World::new();
    let bad = world.start(failing()).await;
    world.begins_to_roll_back(&bad).await;
    assert_eq!(text(&world.rolled_back().await["RollbackOf"]), bad);
    assert_eq!(
        (verdict(&world.status(&bad).await), world.web_runs().as_str()),
        ("Superseded", "web:1")
    );
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_hooked_service_goes_back_with_no_step_and_a_stack_follows() {
    let world = World::new();
    let mut resource = Resource::new(&world, "GatepostRelease", "Release");
    let (old, new) =
        (spec(json!({"Steps": []})), spec(merged(failing(), json!({"TaskDefinition": "web:3"}))));
    resource.create(&old).await;
    world.put_hook(&json!({"Command": new["Command"]}));
    assert_eq!(resource.update(&old, &new).await["Status"], "FAILED");
    assert_eq!(world.web_runs(), "web:2");
    let undone = resource.update(&new, &old).await;

    assert_eq!(verdict(&world.status(id(&undone["Data"])).await), "SUCCEEDED");
    assert_eq!((world.web_runs().as_str(), world.steps().len()), ("web:2", 2));
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn the_retry_of_a_release_that_was_cancelled_before_its_check_passed_goes_back_too() {
    let world = World::new();
    let keys = and(of_image("repo/web:bad"), merged(failing(), json!({"Steps": []})));
    let first = world.start(keys.clone()).await;
    world.running_step().await;
    world.cancel(&first).await;
    assert_eq!(world.image_in("web"), "repo/web:bad");

    let retry = world.release(keys).await;

    assert_eq!((verdict(&retry), states(&retry["Services"])), ("StepFailed", vec!["ROLLED_BACK"]));
    assert_eq!(world.web_runs(), "web:1");
    assert_eq!(world.images_of("web"), ["repo/web:3"]);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn supersede_waits_for_a_release_that_is_rolling_itself_back() {
    let world = World::new();
    let bad = world.start(failing()).await;
    world.begins_to_roll_back(&bad).await;

    let fix = world.release(json!({"TaskDefinition": "web:3", "Supersede": true})).await;

    let bad = world.status(&bad).await;
    assert_eq!((verdict(&bad), states(&bad["Services"])), ("StepFailed", vec!["ROLLED_BACK"]));
    assert_eq!((verdict(&fix), world.web_runs().as_str()), ("SUCCEEDED", "web:3"));
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn both_keys_need_services() {
    let world = World::new();
    let gate = json!({"Checks": check(0), "OnFailure": "rollback", "Services": []});
    assert_says(
        &world.refusal(gate).await,
        &["Checks: needs Services", "OnFailure: needs Services"],
    );
}
