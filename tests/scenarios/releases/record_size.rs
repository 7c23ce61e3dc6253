//! Whatever is accepted has room in the table to end.

use gatepost::model::Code;
use gatepost::ports::{Commit, Expect, Item, Store, Write};
use gatepost_sim::Program;
use serde_json::{Value, json};

use crate::world::{World, assert_says, secs, spec, text, verdict, wait_secs};

/// Twenty steps that share this many characters of environment, of three bytes each.
fn large(characters: usize) -> Value {
    let steps: Vec<_> = (0..20).map(|index| json!({"Name": format!("tenant-{index}")})).collect();
    json!({"Steps": steps, "Environment": {"NOTICE": "漢".repeat(characters)}, "Timeout": "2h"})
}

/// The most characters that a dry run accepts.
async fn most(world: &World) -> usize {
    let (mut fits, mut too_many) = (0, 6700);
    while too_many - fits > 1 {
        let middle = usize::midpoint(fits, too_many);
        if world.plan(large(middle)).await.is_ok() { fits = middle } else { too_many = middle }
    }
    fits
}

#[tokio::test(start_paused = true)]
async fn a_release_too_large_to_store_is_refused_by_name_in_a_dry_run_too() {
    let world = World::new();
    for error in [world.refusal(large(6700)).await, world.plan(large(6700)).await.unwrap_err()] {
        assert_eq!(error.code, Code::InvalidSpec);
        assert_says(&error, &["Environment: the release would take", "the limit"]);
    }
}

#[tokio::test(start_paused = true)]
async fn the_largest_release_can_fail_in_its_last_step_with_the_longest_log() {
    let world = World::new();
    let launched = std::sync::atomic::AtomicU32::new(0);
    world.sim.on_launch(move |launch| {
        launch.environment.get("NOTICE")?;
        let is_last = launched.fetch_add(1, std::sync::atomic::Ordering::Relaxed) == 19;
        Some(Program::exits(is_last.into(), secs(1)).prints(vec!["\"".repeat(500); 40]))
    });
    let status = world.release(large(most(&world).await)).await;
    assert_eq!((verdict(&status), world.steps().len()), ("StepFailed", 20));
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn callers_cannot_use_up_the_room_that_a_release_needs_to_end() {
    let world = World::new();
    let keys = large(most(&world).await - 100);
    let join = |index: usize| {
        let token = format!("{index:02048}");
        world.try_api(json!({"Action": "Release", "TaskToken": token, "Spec": spec(keys.clone())}))
    };
    let id = join(0).await.unwrap()["Id"].take();
    let mut refusals = Vec::new();
    for index in 1..50 {
        refusals.extend(join(index).await.err());
    }
    assert_says(&refusals[0], &["the release would take"]);
    assert_eq!(verdict(&world.ended(text(&id)).await), "SUCCEEDED");
}

/// Format 1 accepted any record that fitted the table.
#[tokio::test(start_paused = true)]
async fn a_record_that_is_at_the_tables_limit_can_still_time_out() {
    let world = World::new();
    world.runner.set_down(true);
    wait_secs(1).await;
    let id = world.start(large(100)).await;
    let item = world.local.store.items().into_iter().find(|item| item.key.sk == "record").unwrap();
    let padding = "x".repeat(409_450 - item.body.len());
    let body = item.body.replacen('漢', &padding, 1);
    let write = Write::Put(Item { body, ..item.clone() }, Expect::Version(item.version));
    assert_eq!(world.local.store.commit(vec![write]).await, Ok(Commit::Done));
    wait_secs(2 * 3600).await;
    world.runner.set_down(false);

    assert_eq!(verdict(&world.ended(&id).await), "TimedOut");
    assert_eq!(verdict(&world.release(json!({})).await), "SUCCEEDED");
}
