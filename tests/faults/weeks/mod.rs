//! A team's weeks: any ordinary action may come next.
//!
//! `team` draws the actions, `releases` and `rollbacks` carry them out, and `diary` and `beliefs`
//! are what the team expects. None of them knows gatepost's rules. `account` reads what is true
//! from the simulator.

mod account;
mod advice;
mod beliefs;
mod diary;
mod jobs;
mod releases;
mod rollbacks;
mod team;

use std::cell::Cell;
use std::future::pending;

use gatepost::cli::sample_account::CLUSTER;

use crate::frame::dice::{chance, seconds};
use crate::frame::{Campaign, Stack};
use crate::releases::others;
use crate::releases::play::Play;
use team::Team;

/// Of every hundred releases and rollbacks. A freeze's refusals are wanted, and do not count.
const MOST_REFUSED: u64 = 10;

#[test]
fn keep_what_a_team_believes_true() {
    let tally = campaign().run();
    let (asked, refused) = (tally.get("request made"), tally.get("request refused"));
    // A seed that is replayed by itself is too small a sample.
    assert!(asked < 200 || refused * 100 <= asked * MOST_REFUSED, "{refused} of {asked} refused");
}

#[test]
fn replay_exactly() {
    campaign().assert_replays();
}

fn campaign() -> Campaign<impl AsyncFn(&Stack) + Sync> {
    let actions = "Release Retry Replay Hotfix LateBuild Push RollBackService RollBackId RollBackTo \
                   FailStack Freeze Terraform CleanUp UpdateByHand";
    let twists = "StepFails Crashes CheckFails AfterFails Cancelled PushedOver Meddled Withdrawn";
    let expected = vec![
        ("layout", "Together Apart OneFamily OneFamilyApart TwoApps"),
        ("tags", "PerCommit Digests Moving"),
        ("strategy", "rolling canary linear blue-green early"),
        ("action", actions),
        ("way", "Image File Revision Family FamilyAndImage Restart"),
        ("twist", twists),
        ("advice", "base ignore-freeze"),
        ("case", "rolled-back rolled-back-again rolled-itself-back replayed-undone outdated"),
    ];
    Campaign { name: "weeks", clusters: &[CLUSTER], quick: 0..120, expected, workload }
}

async fn workload(stack: &Stack) {
    let (play, calm) = (Play::new(stack), Cell::new(false));
    let mut team = Team::new(&play, &calm);
    let storm = async {
        let harm = async {
            if chance(40) {
                others::harm_steps(&play).await;
            }
        };
        tokio::join!(stack.calm_after(seconds(150..=1800)), harm);
        calm.set(true);
        pending::<()>().await;
    };
    tokio::select! {
        biased;
        () = Box::pin(team.work()) => {}
        () = storm => unreachable!(),
        _ = others::operate(&play) => unreachable!(),
    }
}
