//! A rollback among other releases: what it ends, and what it waits for.

use gatepost_sim::{Fault, Program};
use serde_json::json;

use super::{LOCK, and, both_services, id};
use crate::world::{
    Moment, Trip, World, assert_says, migrate, secs, states, until, verdict, wait_secs,
};

#[tokio::test(start_paused = true)]
async fn it_waits_for_no_migration_and_ends_the_locks_releases() {
    let world = World::new();
    world.ship(json!({})).await;
    let running = world.start(json!({"TaskDefinition": "web:3", "Command": migrate(0, 900)})).await;
    let queued = world.start(json!({"Image": "repo/web:next"})).await;
    world.running_step().await;

    let accepted = world.roll_back_web().await.unwrap();

    assert_eq!(accepted["Superseded"], json!([running, queued]));
    assert_says(&accepted["Warnings"], &["step migrate", &running, "left to finish"]);
    assert_eq!(verdict(&world.status(&queued).await), "Superseded");
    assert_eq!(verdict(&world.ended(id(&accepted)).await), "SUCCEEDED");
    assert_eq!(states(&world.status(&running).await["Steps"]), ["RUNNING"]);
    wait_secs(900).await;
    let status = world.status(&running).await;
    assert_eq!((verdict(&status), states(&status["Steps"])), ("Superseded", vec!["PASSED"]));
    assert_eq!((world.web_runs().as_str(), world.steps().len()), ("web:1", 1));
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn it_gets_into_a_full_queue_and_empties_it() {
    let world = World::new();
    world.ship(json!({})).await;
    for number in 0..=100 {
        world.start(json!({"Version": number.to_string(), "Command": migrate(0, 300)})).await;
    }
    world.running_step().await;
    assert_eq!(world.rolled_back().await["Superseded"].as_array().unwrap().len(), 101);
    wait_secs(300).await;
    assert_eq!(world.steps().len(), 1);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn it_waits_for_an_update_that_a_paused_invocation_may_still_send() {
    let world = World::new();
    world.ship(json!({})).await;
    world.runner.tripwire.arm(Trip::freeze(Moment::Before, "UpdateService", 45));
    let late = world.start(json!({"TaskDefinition": "web:3", "Steps": []})).await;
    wait_secs(5).await;

    let accepted = world.roll_back(&late).await.unwrap();

    assert_says(&accepted["Summary"], &["waits for an earlier update"]);
    assert_eq!(verdict(&world.ended(id(&accepted)).await), "SUCCEEDED");
    assert_eq!((world.count("UpdateService"), world.web_runs().as_str()), (3, "web:2"));
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn the_releases_later_steps_never_start_wherever_its_controller_is_paused() {
    for skip in 0..30 {
        let world = World::new();
        world
            .sim
            .on_launch(|it| it.command.is_empty().then(|| Program::forever().on_stop(0, secs(25))));
        let bad = world.start(json!({"Steps": [], "After": [{"Name": "drop"}]})).await;
        until("the deployment", async || {
            (world.status(&bad).await["Services"][0]["State"] == "DEPLOYED").then_some(())
        })
        .await;
        let trip = Trip {
            operation: Some("ListTasks"),
            skip,
            moment: Moment::After,
            freeze: Some(secs(20)),
        };
        world.runner.tripwire.arm(trip);
        until("the pause", async || {
            (!world.runner.tripwire.is_armed() || !world.steps().is_empty()).then_some(())
        })
        .await;
        let had_begun = !world.steps().is_empty();

        world.rolled_back().await;

        assert_eq!(world.steps().len(), usize::from(had_begun), "{skip}");
        if had_begun {
            return assert!(skip > 0);
        }
    }
    panic!("the step was never reached");
}

#[tokio::test(start_paused = true)]
async fn a_later_release_waits_for_it_even_with_supersede_and_then_goes_on() {
    for supersedes in [false, true] {
        let world = World::new();
        world.ship(json!({})).await;
        let rollback = world.roll_back_web().await.unwrap();
        let fix = world.start(json!({"TaskDefinition": "web:3", "Supersede": supersedes})).await;
        assert_eq!(verdict(&world.status(&fix).await), "QUEUED");
        assert_eq!(verdict(&world.ended(id(&rollback)).await), "SUCCEEDED");
        assert_eq!(
            (verdict(&world.ended(&fix).await), world.web_runs().as_str()),
            ("SUCCEEDED", "web:3")
        );
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn of_another_locks_releases_only_those_for_its_services_are_ended() {
    let world = World::new();
    world.add_worker();
    let bad = world.ship(json!({})).await;
    let of_web = world.start(json!({"TaskDefinition": "web:3", "Lock": "other"})).await;
    let of_worker = world
        .start(and(
            both_services(),
            json!({"TaskDefinition": "worker", "Services": ["worker"], "Lock": "other"}),
        ))
        .await;
    world.running_step().await;

    let status = world.ended(id(&world.roll_back(id(&bad)).await.unwrap())).await;

    assert_eq!(status["Superseded"], json!([of_web]));
    assert_eq!(verdict(&world.ended(&of_worker).await), "SUCCEEDED");
    assert_eq!(world.web_runs(), "web:1");
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_run_and_the_rollback_of_other_services_go_on() {
    let world = World::new();
    world.add_worker();
    let of_worker = json!({"TaskDefinition": "worker", "Image": "repo/web:new", "Services": ["worker"], "Lock": LOCK});
    let first = world.ship(of_worker).await;
    world.ship(json!({})).await;
    let run =
        json!({"Cluster": "prod", "Service": "web", "Lock": LOCK, "Command": migrate(0, 300)});
    let run = world.api(json!({"Action": "Run", "Spec": run})).await;
    world.sim.inject(Fault::throttle("UpdateService").times(1));

    let other = world.roll_back(id(&first)).await.unwrap();
    world.rolled_back().await;

    for status in [other, run] {
        assert_eq!(verdict(&world.ended(id(&status)).await), "SUCCEEDED");
    }
    assert_eq!([world.runs("web"), world.runs("worker")], ["web:1", "worker:1"]);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn it_puts_back_the_other_services_of_a_release_that_it_ends() {
    let world = World::new();
    world.add_worker();
    let bad = world.ship(json!({})).await;
    let later =
        world.start(and(both_services(), json!({"TaskDefinition": "web:2", "Steps": []}))).await;
    world.updates_reach(3).await;

    let status = world.ended(id(&world.roll_back(id(&bad)).await.unwrap())).await;

    assert_eq!((verdict(&status), &status["Superseded"]), ("SUCCEEDED", &json!([later])));
    assert_eq!([world.runs("web"), world.runs("worker")], ["web:1", "worker:1"]);
    world.finish().await;
}
