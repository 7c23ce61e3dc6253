//! One release at a time, repeats that join, and outcomes that block.

use futures_util::future::join_all;
use gatepost::model::Code;
use gatepost_sim::{Fault, Program};
use serde_json::{Value, json};

use crate::world::{
    Moment, Trip, World, assert_says, migrate, spec, states, text, until, verdict, wait_secs,
};

#[tokio::test(start_paused = true)]
async fn the_same_input_three_times_runs_one_task_and_one_update() {
    let world = World::new();
    let arn = "arn:aws:ecs:eu-west-1:111122223333";
    let mut ids = Vec::new();
    for changes in [
        json!({"TaskDefinition": "web:3"}),
        json!({"TaskDefinition": "web"}),
        json!({
            "TaskDefinition": format!("{arn}:task-definition/web:3"),
            "Cluster": format!("{arn}:cluster/prod"),
            "Services": [format!("{arn}:service/prod/web")],
        }),
    ] {
        ids.push(
            world.start(crate::world::merged(changes, json!({"Command": migrate(0, 240)}))).await,
        );
        wait_secs(60).await;
    }

    assert!(ids.iter().all(|id| *id == ids[0]), "{ids:?}");
    assert_eq!(verdict(&world.ended(&ids[0]).await), "SUCCEEDED");
    assert_eq!((world.count("RunTask"), world.count("UpdateService")), (1, 1));
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn releases_on_one_lock_run_in_order_and_name_the_holder() {
    let world = World::new();
    let ids = join_all((0..6).map(|n| {
        world.start(
            json!({"Command": migrate(n % 2, 10 + u64::from(n.unsigned_abs())), "Lock": "db"}),
        )
    }))
    .await;

    let waiting = world.status(&ids[3]).await;
    assert_eq!(waiting["State"], "QUEUED");
    assert_says(&waiting["Summary"], &["lock db", &ids[0]]);
    for (n, id) in ids.iter().enumerate() {
        assert_eq!(verdict(&world.ended(id).await), ["SUCCEEDED", "StepFailed"][n % 2]);
    }
    assert_eq!(
        world.steps().iter().map(|task| &task.command[2]).collect::<Vec<_>>(),
        ["10", "11", "12", "13", "14", "15"]
    );
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn two_releases_never_overlap_wherever_a_controller_is_overtaken() {
    for (skip, moment) in (0..40).flat_map(|skip| [(skip, Moment::Before), (skip, Moment::After)]) {
        let world = World::new();
        world.runner.tripwire.arm(Trip {
            operation: None,
            skip,
            moment,
            freeze: Some(crate::world::secs(45)),
        });
        let (a, b) = tokio::join!(
            world.start(json!({"Command": migrate(0, 1)})),
            world.start(json!({"TaskDefinition": "web:3"}))
        );
        wait_secs(12).await;
        world.local.tick();

        assert_eq!(
            (verdict(&world.ended(&a).await), verdict(&world.ended(&b).await)),
            ("SUCCEEDED", "SUCCEEDED")
        );
        assert_eq!((world.steps().len(), world.web_runs().as_str()), (2, "web:3"), "call {skip}");
        assert!(!world.runner.tripwire.is_armed());
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn other_locks_do_not_wait() {
    let world = World::new();
    world.start(json!({"Command": migrate(0, 3000), "Lock": "a"})).await;
    world.ecs("CreateService", gatepost::cli::sample_account::service("jobs", "web:1"));
    let other = world.release(json!({"Lock": "b", "Services": ["jobs"]})).await;
    assert_eq!((verdict(&other), world.steps()[0].last_status), ("SUCCEEDED", "RUNNING"));
}

#[tokio::test(start_paused = true)]
async fn only_the_last_in_the_queue_is_joined() {
    let world = World::new();
    let first = world.start(json!({})).await;
    world.start(json!({"TaskDefinition": "web:3"})).await;
    let third = world.start(json!({})).await;

    assert_ne!(first, third);
    world.ended(&third).await;
    assert_eq!(world.web_runs(), "web:2");
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_request_id_gets_its_release_for_good_and_no_other_spec() {
    let world = World::new();
    let request =
        |changes| json!({"Action": "Release", "RequestId": "build-7", "Spec": spec(changes)});
    let id = world.api(request(json!({"TaskDefinition": "web"}))).await["Id"].clone();
    world.ended(text(&id)).await;
    world.register_web(json!({}), &[]);

    let again = world.api(request(json!({"TaskDefinition": "web"}))).await;
    assert_eq!((&again["Id"], verdict(&again)), (&id, "SUCCEEDED"));
    let error = world.try_api(request(json!({"TaskDefinition": "web:1"}))).await.unwrap_err();
    assert_eq!(error.code, Code::InvalidSpec);
    assert_says(&error, &["build-7", "another spec"]);

    let dry = |changes| crate::world::merged(request(changes), json!({"DryRun": true}));
    assert_eq!(world.try_api(dry(json!({"TaskDefinition": "web:1"}))).await, Err(error));
    let plan = world.api(dry(json!({"TaskDefinition": "web"}))).await;
    assert_says(&plan["Summary"], &["would start nothing", text(&id)]);
    assert_eq!(world.steps().len(), 1);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_hundred_releases_may_wait_and_no_more() {
    let world = World::with(gatepost_sim::Options { rate_limits: false, ..Default::default() }, 0);
    world.runner.set_down(true);
    for n in 0..=100 {
        world.start(json!({"Version": n})).await;
    }
    assert_says(&world.refusal(json!({})).await, &["100 releases wait on the lock prod/web"]);
}

fn resolve(id: &str, verdict: &str) -> Value {
    json!({
        "Action": "ResolveStep",
        "Id": id,
        "Step": "migrate",
        "As": verdict,
        "Reason": "checked the schema",
    })
}

#[tokio::test(start_paused = true)]
async fn a_vanished_task_blocks_the_lock_until_it_is_resolved() {
    for (resolution, state, reruns) in [("passed", "PASSED", 0), ("Failed", "FAILED", 1)] {
        let world = World::new();
        let id = world.start(json!({"Version": "v2"})).await;
        world.sim.vanish_task(&world.running_step().await.arn);
        assert_says(
            &world.try_api(resolve(&id, resolution)).await.unwrap_err(),
            &["is not UNKNOWN"],
        );
        let status = world.ended(&id).await;
        assert_eq!(
            (verdict(&status), states(&status["Steps"])),
            ("OutcomeUnknown", vec!["UNKNOWN"])
        );
        assert_says(&status["Error"]["Message"], &["stays held", "ResolveStep", &id]);

        assert_eq!(world.start(json!({"Version": "v2"})).await, id, "a retry learns the same");
        let next = world.start(json!({"Version": "v2", "StepTimeout": "2h"})).await;
        wait_secs(2 * 3600).await;
        assert_eq!(
            (world.status(&next).await["State"].clone(), world.count("RunTask")),
            (json!("QUEUED"), 1)
        );
        assert_eq!(world.count("UpdateService"), 0);

        world.api(resolve(&id, resolution)).await;
        let resolved = world.api(resolve(&id, resolution)).await;
        assert_eq!((text(&resolved["State"]), states(&resolved["Steps"])), ("FAILED", vec![state]));
        assert_says(&resolved["Steps"][0]["Reason"], &["checked the schema"]);
        let mut another = resolve(&id, resolution);
        another["Reason"] = "a second opinion".into();
        assert_says(&world.try_api(another).await.unwrap_err(), &["nothing to resolve"]);
        assert_eq!(verdict(&world.ended(&next).await), "SUCCEEDED");
        assert_eq!((world.count("RunTask"), world.count("UpdateService")), (1 + reruns, 1));
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_task_that_will_not_stop_blocks_the_lock() {
    let world = World::new();
    world.script_steps(Program::forever().never_stops());
    let status = world.release(json!({"StepTimeout": "2m"})).await;
    let next = world.start(json!({"TaskDefinition": "web:3"})).await;
    wait_secs(3600).await;

    assert_eq!(verdict(&status), "OutcomeUnknown");
    assert_eq!(
        (world.status(&next).await["State"].clone(), world.steps().len()),
        (json!("QUEUED"), 1)
    );
}

#[tokio::test(start_paused = true)]
async fn access_denied_is_reported_as_such_and_the_lock_is_kept() {
    let world = World::new();
    let id = world.start(json!({"Command": migrate(0, 1500)})).await;
    world.running_step().await;
    world.sim.inject(Fault::access_denied("DescribeTasks"));
    let status = world.ended(&id).await;
    assert_eq!((verdict(&status), states(&status["Steps"])), ("AccessDenied", vec!["RUNNING"]));
    assert_says(&status["Summary"], &["DescribeTasks", "keeps the lock"]);

    assert_eq!(verdict(&world.release(json!({"Image": "repo/web:9"})).await), "SUCCEEDED");
    assert_eq!(states(&world.status(&id).await["Steps"]), ["PASSED"]);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_hotfix_ends_the_queue_but_waits_for_a_running_step() {
    let world = World::new();
    let running = world.start(json!({"Command": migrate(0, 300)})).await;
    let queued = world.start(json!({"Version": "queued"})).await;
    world.running_step().await;
    let hotfix = world.start(json!({"TaskDefinition": "web:3", "Supersede": true})).await;
    wait_secs(2).await;
    assert_eq!(
        (verdict(&world.status(&queued).await), verdict(&world.status(&running).await)),
        ("Superseded", "RUNNING")
    );

    assert_eq!(verdict(&world.ended(&hotfix).await), "SUCCEEDED");
    let superseded = world.status(&running).await;
    assert_eq!(
        (verdict(&superseded), states(&superseded["Steps"])),
        ("Superseded", vec!["PASSED"])
    );
    assert_eq!((world.steps().len(), world.count("UpdateService")), (2, 1));
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_hotfix_does_not_wait_for_a_deployment() {
    let world = World::new();
    let deploying = world.start(json!({})).await;
    until("the update", async || world.sim.calls_to("UpdateService").pop()).await;
    let hotfix = world.start(json!({"TaskDefinition": "web:3", "Supersede": true})).await;
    wait_secs(2).await;

    assert_says(
        &world.status(&deploying).await["Summary"],
        &["superseded it", "web was left deploying web:2"],
    );
    // It waits only for the last step's task to stop.
    wait_secs(15).await;
    assert_eq!(world.steps().len(), 2);
    assert_eq!(verdict(&world.ended(&hotfix).await), "SUCCEEDED");
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn the_lock_outlasts_an_update_that_a_paused_invocation_may_still_send() {
    let world = World::new();
    world.runner.tripwire.arm(Trip::freeze(Moment::Before, "UpdateService", 55));
    let first = world.start(json!({"Steps": []})).await;
    wait_secs(2).await;
    world.cancel(&first).await;

    assert_eq!(
        verdict(&world.release(json!({"TaskDefinition": "web:3", "Steps": []})).await),
        "SUCCEEDED"
    );
    wait_secs(120).await;
    assert_eq!((world.count("UpdateService"), world.web_runs().as_str()), (2, "web:3"));
    world.finish().await;
}
