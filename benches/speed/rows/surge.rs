//! A fleet that grows by 500 hosts in a minute, while a release runs.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::sleep;

use crate::report::Report;
use crate::scene::{self, DAEMONS, GROUP};
use crate::stack::Stack;

const HOSTS: u32 = 500;
/// From an instance's launch event to its joining the cluster.
const BOOT: Duration = Duration::from_secs(30);
/// The release begins with the first join, and this has its migration end amid the last.
const MIGRATION_SECONDS: u64 = 25;

pub async fn run(report: &mut Report) {
    let calm = Stack::steady(&scene::account(10).await.0).await;
    let usual = release(&calm).await;
    report.retire(calm);

    let stack = Stack::steady(&scene::account(10).await.0).await;
    let (joined, taken) = tokio::join!(scale_out(&stack), release(&stack));
    for (instance, _) in &joined {
        stack.reaches(instance, "InService").await;
    }
    let waits = waits(&stack, &joined);
    report.retire(stack);

    let most = waits[waits.len() * 99 / 100 - 1];
    let what = "500 hosts joining in 60 s: from joining to the last StartTask, for 99%";
    report.row(what, format!("{most:.1} s"), "15 s", most <= 15.0);
    // It can be sooner, since its polls fall at other times.
    let late = (taken - usual).max(0.0);
    report.row("A release meanwhile is late by", format!("{late:.1} s"), "5 s", late <= 5.0);
}

async fn release(stack: &Stack) -> f64 {
    sleep(BOOT).await;
    stack.release(scene::release(MIGRATION_SECONDS)).await
}

/// Gives each instance, and when it joins.
async fn scale_out(stack: &Stack) -> Vec<(String, Timestamp)> {
    let mut joined = Vec::new();
    for _ in 0..HOSTS {
        joined.push((stack.sim.launch_instance(GROUP, Some(BOOT)), stack.sim.now() + BOOT));
        sleep(Duration::from_mins(1) / HOSTS).await;
    }
    joined
}

/// For each host, the seconds until all of its daemons had been started. Shortest first.
fn waits(stack: &Stack, joined: &[(String, Timestamp)]) -> Vec<f64> {
    let mut starts = BTreeMap::<_, Vec<Timestamp>>::new();
    for task in stack.sim.tasks() {
        starts.entry(task.host).or_default().push(task.created_at);
    }
    let wait = |(instance, at): &(String, Timestamp)| {
        let starts = &starts[&stack.sim.host_of(instance)];
        assert_eq!(starts.len(), DAEMONS.len());
        scene::seconds(*at, *starts.last().unwrap())
    };
    let mut waits: Vec<f64> = joined.iter().map(wait).collect();
    waits.sort_by(f64::total_cmp);
    waits
}
