//! Deleting the fleet and the daemons while instances come and go. It must leave nothing behind.

use futures_util::future::join_all;
use gatepost::cli::sample_account::CLUSTER;
use serde_json::json;

use super::play::{GROUP, Play, Trouble};
use super::tasks_in;
use crate::frame::dice::{chance, linger, pick, seconds};
use crate::support::secs;

pub async fn workload(play: &Play<'_>) {
    let story = async {
        play.put_everything().await;
        join_all((0..fastrand::usize(1..=3)).map(|_| begin_to_leave(play))).await;
        if chance(50) {
            play.sim.launch_instance(GROUP, chance(50).then(|| seconds(1..=200)));
        }
        // What begins too late for a read to show may meet a hook that is being deleted.
        tokio::time::sleep(play.stack.read_lag).await;
        linger(1..=60).await;
        play.insist(
            &json!({"Action": "DeleteFleet", "Cluster": CLUSTER, "AutoScalingGroup": GROUP}),
        )
        .await;
        for group in play.groups.iter().rev() {
            linger(0..=60).await;
            let name = group.split_once(':').unwrap().1;
            play.insist(&json!({"Action": "DeleteDaemon", "Cluster": CLUSTER, "Name": name})).await;
        }
    };
    tokio::join!(play.stack.calm_after(seconds(300..=900)), story);
    play.stack.converge(secs(2 * 3600), || left_behind(play)).await;
    super::checks::after_teardown(play);
    play.stack.count("case teardown");
}

/// Launches an instance, which may then begin to leave its group.
async fn begin_to_leave(play: &Play<'_>) {
    let instance = play.sim.launch_instance(GROUP, Some(seconds(1..=40)));
    play.reaches(&instance, "InService").await;
    if chance(75) {
        play.begin(pick(&[Trouble::ScaleIn, Trouble::WarmPool, Trouble::WarmPool]), &instance);
    }
}

fn left_behind(play: &Play) -> Option<String> {
    let sim = play.sim;
    let kinds = ["daemon#", "fleet#", "host#", "hold#"];
    let mut items = play.stack.local.store.items().into_iter();
    let record = items.find(|item| kinds.iter().any(|kind| item.key.sk.starts_with(kind)));
    let mut tasks = tasks_in(sim).into_iter();
    let task = tasks.find(|task| task.group.starts_with("daemon:") && task.stopped_at.is_none());
    let mut instances = sim.lifecycle_actions().into_iter().map(|action| action.instance);
    let drained = instances
        .find(|it| sim.host_of(it).is_some_and(|host| sim.host_status(&host) == "DRAINING"));
    let hook = sim.hook_names(GROUP).pop();
    record.map(|it| format!("{it:?}")).or(task.map(|it| format!("{it:?}"))).or(drained).or(hook)
}
