//! Releases, runs, rollbacks and freezes from every caller, judged by the promises in
//! `docs/how-it-works/releases.md`.

mod callers;
mod checks;
mod history;
mod on_call;
pub mod others;
pub mod play;
pub mod resource;
mod scene;

use futures_util::FutureExt;
use futures_util::future::{LocalBoxFuture, join_all};
use gatepost::cli::sample_account::CLUSTER;

use crate::frame::dice::{chance, pick, seconds};
use crate::frame::{Campaign, Stack};
use crate::support::secs;
use history::History;
use play::Play;

#[test]
fn keep_their_promises() {
    campaign().run();
}

#[test]
fn replay_exactly() {
    campaign().assert_replays();
}

fn campaign() -> Campaign<impl AsyncFn(&Stack) + Sync> {
    let waits = "Turn Aws Hook Relaunch Unanswered Task Lingering Logs Deployment \
                 OldTasks ResolveStep Callers";
    let verdicts = "SUCCEEDED LaunchFailed StepFailed StepInterrupted StepTimedOut OutcomeUnknown \
                    DeploymentFailed Superseded TimedOut Cancelled Frozen";
    let cases = "join replayed-launch second-attempt pinned-repeat skip-after-pass \
                 skip-for-old-code step-after-update stack-rollback gated-deployment exit-0-after-stop \
                 early-update max-failed-tasks published check rolled-itself-back \
                 rollback rollback-ends-release rollback-stops-after-step refused-rollback \
                 refused-as-frozen frozen-out let-through-freeze";
    let expected = vec![
        ("wait", waits),
        ("verdict", verdicts),
        ("case", cases),
        ("kind", "Deploy Run Rollback"),
    ];
    Campaign { name: "releases", clusters: &[CLUSTER], quick: 0..320, expected, workload }
}

async fn workload(stack: &Stack) {
    let play = Play::new(stack);
    let (has_resource, has_hook) = (chance(25), chance(30));
    scene::set_up(&play, has_resource, has_hook);

    let mut actors: Vec<LocalBoxFuture<()>> = Vec::new();
    // Callers that start at the same moment race for the lock.
    let starts = [seconds(0..=5), seconds(0..=100), seconds(0..=250)];
    let mut orders: Vec<_> =
        (0..fastrand::usize(1..=4)).map(|_| play.order(scene::release(has_hook))).collect();
    if chance(25) {
        orders.push(play.order(scene::run()));
    }
    for order in &orders {
        for _ in 0..pick(&[1, 1, 1, 2]) {
            let start = tokio::time::sleep(pick(&starts));
            let (play, order) = (&play, order.clone());
            actors.push(start.then(move |()| callers::any(play, order)).boxed_local());
        }
    }
    if has_resource {
        actors.push(resource::life(&play).boxed_local());
    }
    if has_hook {
        actors.push(others::deploy_through_hook(&play).boxed_local());
    }
    for _ in 0..pick(&[0, 0, 1, 1, 2]) {
        actors.push(on_call::roll_back(&play).boxed_local());
    }
    if chance(25) {
        actors.push(on_call::freeze(&play).boxed_local());
    }
    if chance(20) {
        actors.push(others::move_service(&play).boxed_local());
    }
    if chance(50) {
        actors.push(others::harm_steps(&play).boxed_local());
    }

    let story = async {
        let (calm_at, _) = tokio::join!(stack.calm_after(seconds(150..=600)), join_all(actors));
        stack.converge(secs(2 * 3600), || play.unsettled()).await;
        // Somebody runs an old job again.
        if chance(40) {
            callers::any(&play, pick(&orders)).await;
            stack.converge(secs(2 * 3600), || play.unsettled()).await;
        }
        if chance(15) {
            callers::probe(&play).await;
        }
        stack.converge(secs(300), || play.unpublished()).await;
        // A hook that an outage held up may have begun a release in the meantime.
        while play.unsettled().is_some() {
            stack.converge(secs(2 * 3600), || play.unsettled()).await;
            stack.converge(secs(300), || play.unpublished()).await;
        }
        calm_at
    };
    let calm_at = tokio::select! {
        biased;
        calm_at = story => calm_at,
        _ = others::operate(&play) => unreachable!(),
    };
    checks::check(&History::read(&play, calm_at).await);
}
