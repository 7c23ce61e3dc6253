//! Freezing every release in a cluster.

use gatepost::cli::sample_account::CLUSTER;
use gatepost::model::Code;
use serde_json::{Value, json};

use super::{and, of_version};
use crate::world::{World, assert_says, merged, migrate, verdict, wait_secs};

fn freeze(changes: Value) -> Value {
    merged(json!({"Action": "Freeze", "Cluster": CLUSTER, "Reason": "the holidays"}), changes)
}

#[tokio::test(start_paused = true)]
async fn it_refuses_any_lock_and_service_there_and_lets_a_rollback_through_until_it_is_lifted() {
    let world = World::new();
    world.add_worker();
    world.ship(of_version("a1")).await;
    world.api(freeze(json!({"Cluster": "empty"}))).await;
    world.ship(of_version("b2")).await;
    world.api(freeze(json!({}))).await;

    for changes in [json!({}), json!({"Lock": "never-used"}), json!({"Services": ["worker"]})] {
        let error = world.refusal(and(of_version("c3"), changes)).await;
        assert_eq!(error.code, Code::Frozen);
        assert_says(&error.message, &["cluster", "the holidays"]);
    }
    world.rolled_back().await;
    let lifted = world.unfreeze().await;
    assert_says(&lifted, &["cluster"]);
    assert_eq!(world.refusal(of_version("c3")).await.code, Code::Frozen);

    world.api(json!({"Action": "Unfreeze", "Cluster": CLUSTER})).await;
    world.ship(of_version("c3")).await;
}

#[tokio::test(start_paused = true)]
async fn it_ends_what_is_queued_and_leaves_what_is_under_way_to_finish() {
    let world = World::new();
    let first = world.start(and(of_version("a1"), json!({"Command": migrate(0, 300)}))).await;
    let queued = [world.start(of_version("b2")).await, world.start(of_version("c3")).await];
    world.running_step().await;
    assert_says(&world.api(freeze(json!({"DryRun": true}))).await, &[&queued[0], &queued[1]]);
    assert_eq!(verdict(&world.status(&queued[0]).await), "QUEUED");

    assert_eq!(world.api(freeze(json!({}))).await["UnderWay"], first);

    for id in &queued {
        assert_eq!(verdict(&world.ended(id).await), "Frozen");
    }
    assert_eq!(verdict(&world.ended(&first).await), "SUCCEEDED");
    assert_eq!((world.steps().len(), world.image_in("web").as_str()), (1, "repo/web:a1"));
}

#[tokio::test(start_paused = true)]
async fn it_may_last_ninety_days_and_ends_by_itself() {
    let world = World::new();
    assert_says(&world.refused(freeze(json!({"For": "91d"}))).await.message, &["90 days"]);
    let answer = world.api(freeze(json!({"For": "90d", "DryRun": true}))).await;
    assert_says(&answer["Summary"], &["2027-04-15"]);

    world.api(freeze(json!({"For": "10m"}))).await;
    assert_eq!(world.refusal(of_version("a1")).await.code, Code::Frozen);
    wait_secs(601).await;
    world.ship(of_version("a1")).await;
}
