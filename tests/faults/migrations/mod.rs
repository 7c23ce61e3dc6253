//! A team's releases over time, judged by what its databases hold.
//!
//! Nothing here knows when gatepost skips a step. Code needs migrations, a task that runs to its
//! end applies them, and a service must not be given code that its database is not ready for.

mod checks;
pub mod code;
pub mod databases;
mod episodes;
mod pipeline;
mod scene;

use std::future::pending;

use crate::frame::dice::{chance, seconds};
use crate::frame::{Campaign, Stack};
use crate::releases::others;
use crate::releases::play::Play;
use pipeline::Pipeline;
use scene::Scene;

#[test]
fn keep_databases_ahead_of_their_code() {
    campaign().run();
}

#[test]
fn replay_exactly() {
    campaign().assert_replays();
}

fn campaign() -> Campaign<impl AsyncFn(&Stack) + Sync> {
    let layouts = "OneService SharedLock TwoClusters TenantsByVariable TenantsBySecret \
                   TenantsInOneFamily TenantsByStepVariable TenantsByStepCommand";
    let episodes = "Forward Repeat Hotfix GoBack Abandon HalfRerun Deregister PushOver GoBackToMovedTag NoNews \
                    Gates";
    let cases = "shell-entry-point rolled-back-hotfix rerun-stopped-halfway moved-tag-deployed \
                 spared-repeat spared-going-back reused-version pushed-during-step \
                 back-to-moved-tag spared-no-news";
    let expected = vec![
        ("layout", layouts),
        ("tags", "PerCommit Digests Moving"),
        ("episode", episodes),
        ("case", cases),
    ];
    Campaign { name: "migrations", clusters: &scene::CLUSTERS, quick: 0..80, expected, workload }
}

async fn workload(stack: &Stack) {
    let play = Play::new(stack);
    let pipeline = Pipeline::new(&play, Scene::set_up(stack));
    let storm = async {
        let harm = async {
            if chance(50) {
                others::harm_steps(&play).await;
            }
        };
        tokio::join!(stack.calm_after(seconds(150..=1200)), harm);
        pipeline.calm.set(true);
        pending::<()>().await;
    };
    tokio::select! {
        biased;
        () = episodes::play_some(&pipeline) => checks::check(&pipeline),
        () = storm => unreachable!(),
        _ = others::operate(&play) => unreachable!(),
    }
}
