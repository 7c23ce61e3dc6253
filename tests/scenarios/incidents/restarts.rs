//! `Restart`: new tasks of just what a service runs now.

use gatepost::model::Code;
use gatepost_sim::Options;
use serde_json::{Value, json};

use super::{and, check, id, of_version, restart};
use crate::releases::tags::{LATEST, on_latest};
use crate::world::{Events, World, assert_says, merged, migrate, text, until, verdict, wait_secs};

impl World {
    async fn restarted(&self) -> Value {
        let status = self.ended(id(&self.api(restart()).await)).await;
        assert_eq!(verdict(&status), "SUCCEEDED", "{status}");
        status
    }
}

#[tokio::test(start_paused = true)]
async fn every_task_is_replaced_with_no_step_and_no_new_revision_even_in_a_freeze() {
    for events in [Events::Once, Events::Dropped] {
        let world = World::new();
        let release = world.ship(of_version("a1")).await;
        world.runner.deliver(events);
        world.freeze(json!({})).await;
        world.api(json!({"Action": "Freeze", "Cluster": "prod", "Reason": "the holidays"})).await;
        let (runs, began) = (world.web_runs(), world.sim.now());
        let registered = world.count("RegisterTaskDefinition");

        let status = world.restarted().await;

        assert_eq!(status["Kind"], "Restart");
        let tasks = world.live_tasks("web");
        assert!(tasks.len() == 2 && tasks.iter().all(|task| task.created_at >= began));
        assert_eq!((world.web_runs(), world.count("RegisterTaskDefinition")), (runs, registered));
        assert_eq!((world.steps().len(), world.forced_updates()), (0, 1));
        let web = world.live("web").await;
        assert_eq!([text(&web["Version"]), text(&web["Release"])], ["a1", id(&release)]);
    }
}

#[tokio::test(start_paused = true)]
async fn what_has_been_pushed_over_the_tag_never_runs_and_schedules_keep_the_tag() {
    let world = on_latest(Options::default()).await;
    let (old, pushed) = (world.digest_served(), world.sim.push_image(LATEST));

    assert_says(&world.restarted().await["Warnings"], &["a copy", &old]);

    let has_pushed =
        |task: &gatepost_sim::TaskRecord| task.container("app").digest == Some(pushed.clone());
    assert!(!world.sim.tasks().iter().any(has_pushed));
    assert_eq!(world.registered_images(&world.web_runs()), [format!("{LATEST}@{old}")]);
    assert_eq!(world.registered_images("web"), [LATEST]);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn it_is_refused_if_the_running_digest_is_unknown_or_gone_or_there_is_no_such_service() {
    let world = on_latest(Options { reports_digests: false, ..Options::default() }).await;
    world.sim.push_image(LATEST);
    assert_says(&world.refused(restart()).await.message, &["which digest", LATEST]);

    let error = world.refused(merged(restart(), json!({"Services": ["web", "wbe"]}))).await;
    assert_eq!(error.code, Code::NotFound);
    assert_eq!(world.count("UpdateService"), 0);
}

#[tokio::test(start_paused = true)]
async fn it_goes_ahead_of_a_migration_and_that_release_still_ends_on_its_own_code() {
    // The migration ends during the restart, and then long after it.
    for seconds in [15, 1800] {
        let world = World::new();
        let release =
            world.start(and(of_version("b2"), json!({"Command": migrate(0, seconds)}))).await;
        let queued = world.start(of_version("c3")).await;
        world.running_step().await;

        world.restarted().await;

        assert_eq!(world.status(&release).await["EndedAt"], Value::Null);
        assert_eq!(verdict(&world.ended(&release).await), "SUCCEEDED", "{seconds}");
        assert_eq!(verdict(&world.ended(&queued).await), "SUCCEEDED");
        let updates = world.sim.calls_to("UpdateService");
        let images = updates.iter().map(|it| world.images_of(text(&it.request["taskDefinition"])));
        assert_eq!(
            images.flatten().collect::<Vec<_>>(),
            ["repo/web:1", "repo/web:b2", "repo/web:c3"]
        );
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn it_waits_for_a_release_that_is_deploying_or_checking_and_restarts_what_that_leaves() {
    let world = World::new();
    let release = world.start(and(of_version("b2"), json!({"Checks": check(0)}))).await;
    world.updates_reach(1).await;

    let status = world.restarted().await;

    let released = world.status(&release).await;
    assert_eq!(verdict(&released), "SUCCEEDED");
    let ended: jiff::Timestamp = text(&released["EndedAt"]).parse().unwrap();
    assert!(world.live_tasks("web").iter().all(|task| task.created_at >= ended), "{status}");
    assert_eq!(world.image_in("web"), "repo/web:b2");
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_rollback_undoes_the_release_before_a_restart_and_not_the_restart() {
    let world = on_latest(Options::default()).await;
    world.ship(of_version("a1")).await;
    world.ship(json!({"TaskDefinition": "web:4", "Version": "b2"})).await;
    world.sim.push_image(LATEST);
    let status = world.restarted().await;
    let web = world.live("web").await;
    assert_eq!([&web["Version"], &web["Drift"]], [&json!("b2"), &Value::Null]);

    assert_says(&world.refused(super::by_id(id(&status))).await.message, &["restart"]);
    world.rolled_back().await;
    assert_eq!(world.image_in("web"), "repo/web:a1");
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn new_tasks_that_cannot_start_fail_it_and_a_repeated_request_restarts_once() {
    let world = World::new();
    world.break_services_on(1);
    let request = merged(restart(), json!({"RequestId": "rotation"}));
    let first = world.api(request.clone()).await;
    until("the update", async || (world.forced_updates() == 1).then_some(())).await;
    assert_eq!(world.api(request.clone()).await["Id"], first["Id"]);

    assert_eq!(verdict(&world.ended(id(&first)).await), "DeploymentFailed");

    wait_secs(60).await;
    assert_eq!(world.api(request).await["Id"], first["Id"]);
    assert_eq!(world.forced_updates(), 1);
}
