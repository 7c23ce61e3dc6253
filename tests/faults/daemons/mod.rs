//! Rollouts, scaling, drains and deletions, judged by the promises in
//! `docs/how-it-works/daemons.md`.

mod checks;
mod outcome;
mod play;
mod teardown;

use futures_util::future::join_all;

use gatepost::cli::sample_account::CLUSTER;
use gatepost_sim::{Sim, TaskRecord};

use crate::frame::dice::{chance, seconds};
use crate::frame::{Campaign, Stack};
use crate::support::secs;
use play::Play;

#[test]
fn keep_their_promises() {
    campaign().run();
}

#[test]
fn a_paused_controller_does_not_drain_a_host_that_has_since_come_back() {
    campaign().assert_clean(4050);
}

#[test]
fn replay_exactly() {
    campaign().assert_replays();
}

fn campaign() -> Campaign<impl AsyncFn(&Stack) + Sync> {
    let waits = "Answer Backoff Need Agent Read Match Readiness Service Apps Daemons \
        Reactivation";
    let cases = "restart rollout rollback ordered-drain drain-deadline spot-drain outside-drain \
        warm-return ready-launch teardown";
    Campaign {
        name: "daemons",
        clusters: &[CLUSTER],
        quick: 0..80,
        expected: vec![("wait", waits), ("case", cases)],
        workload,
    }
}

async fn workload(stack: &Stack) {
    let play = Play::new(stack);
    if chance(15) {
        return teardown::workload(&play).await;
    }
    let story = async {
        play.put_everything().await;
        let lives = join_all((0..fastrand::usize(2..=4)).map(|_| play.instance_life()));
        tokio::join!(lives, play.rollouts());
    };
    tokio::join!(stack.calm_after(seconds(200..=700)), story);
    stack.converge(secs(2 * 3600), || outcome::rolling(&play)).await;
    if outcome::needs_its_owner(&play) {
        play.put_agent("agent:2").await;
    }
    stack.converge(secs(2 * 3600), || outcome::unsettled(&play)).await;
    checks::check(&play);
}

/// Every task. A daemon's is given the group `daemon:<Name>` even where ECS refused that one, so
/// that the checks know it by one name.
fn tasks_in(sim: &Sim) -> Vec<TaskRecord> {
    let mut tasks = sim.tasks();
    for task in &mut tasks {
        if let Some(name) = task.group.strip_prefix("gatepost-") {
            task.group = format!("daemon:{name}");
        }
    }
    tasks
}
