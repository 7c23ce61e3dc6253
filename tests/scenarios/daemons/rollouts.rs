//! Replacing a daemon's revision.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use gatepost::model::Code;
use gatepost_sim::{Host, Options, Program};
use serde_json::{Value, json};

use super::{counts, daemon};
use crate::world::{Events, World, assert_says, secs, text, until, wait_secs};

async fn covered(hosts: usize, options: Options) -> World {
    let world = World::with(options, hosts);
    world.roll_out(json!({})).await;
    world
}

fn next(rollout: Value) -> Value {
    let mut changes = json!({"TaskDefinition": "agent:2"});
    changes["Rollout"] = rollout;
    changes
}

impl World {
    /// The most hosts that were without a healthy daemon at once, after a planned stop.
    pub fn most_down(&self) -> usize {
        let mut changes = Vec::new();
        for host in &self.hosts {
            let history = self.history(host);
            for (index, task) in history
                .iter()
                .enumerate()
                .filter(|(_, task)| task.stop_code == Some("UserInitiated"))
            {
                if task.healthy_at.is_some() {
                    changes.push((task.stopping_at.unwrap(), 1));
                    changes.extend(
                        history[index + 1..]
                            .iter()
                            .find_map(|later| later.healthy_at)
                            .map(|at| (at, -1)),
                    );
                }
            }
        }
        changes.sort();
        let down = changes.iter().scan(0, |down: &mut isize, (_, change)| {
            *down += change;
            Some(down.unsigned_abs())
        });
        down.max().unwrap_or(0)
    }

    fn hosts_on(&self, definition: &str) -> usize {
        self.hosts.iter().filter(|host| self.alive(host) == [definition]).count()
    }

    fn hosts_that_tried(&self, definition: &str) -> usize {
        self.hosts
            .iter()
            .filter(|host| self.history(host).iter().any(|task| task.definition == definition))
            .count()
    }
}

#[tokio::test(start_paused = true)]
async fn racing_controllers_and_lagging_reads_never_double_a_task_or_pass_max_unavailable() {
    for (events, lag) in
        [(Events::Once, 0), (Events::DoubledAndShuffled, 10), (Events::Dropped, 30)]
    {
        let world = covered(20, Options { read_lag: secs(lag), ..Options::default() }).await;
        world.runner.deliver(events);
        world.register_agent(Program::forever());
        let status = world.roll_out(next(json!({"MaxUnavailable": "20%"}))).await;

        assert_eq!(
            (text(&status["State"]), counts(&status), world.hosts_on("agent:2")),
            ("STEADY", [20; 3], 20)
        );
        assert_eq!(world.most_down(), 4, "{events:?}");
        world.assert_never_doubled();
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn the_canary_stays_ready_for_min_ready_before_the_rest_begin_and_new_hosts_get_the_good_revision()
 {
    let world = covered(4, Options::default()).await;
    world.register_agent(Program::forever());
    world.put(next(json!({"MaxUnavailable": 4, "MinReady": "3m"}))).await;
    wait_secs(100).await;
    let new = world.sim.add_host("prod", Host::default());
    wait_secs(70).await;
    assert_eq!(
        (world.hosts_that_tried("agent:2"), world.alive(&new)),
        (1, vec!["agent:1".to_owned()])
    );

    wait_secs(400).await;
    assert_eq!((world.hosts_on("agent:2"), world.alive(&new)), (4, vec!["agent:2".to_owned()]));
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_bad_revision_gets_no_further_than_its_canary_and_is_rolled_back() {
    for (program, said) in [
        (Program::exits(1, secs(1)), "exited with 1"),
        (Program::exits(1, secs(25)), "exited with 1"),
        (Program::forever().never_healthy(), "health"),
        (Program::forever().healthy_after(secs(3000)), "not ready within 5m"),
        (Program::fails_to_start("CannotPullContainerError"), "CannotPullContainerError"),
    ] {
        let world = covered(10, Options::default()).await;
        world.register_agent(program);
        let request = json!({
            "Action": "PutDaemon",
            "Wait": true,
            "Spec": daemon(next(json!({"MinReady": 30, "MaxUnavailable": 5}))),
        });
        let error = world.try_api(request).await.unwrap_err();
        assert_eq!(error.code, Code::RolloutFailed);
        assert_says(&error, &["agent:2 failed on i-", said, "go back to agent:1"]);
        wait_secs(120).await;

        let status = world.daemon().await;
        assert_eq!((text(&status["State"]), counts(&status)), ("ROLLED_BACK", [10; 3]));
        assert_eq!((world.hosts_that_tried("agent:2"), world.hosts_on("agent:1")), (1, 10));
        world.assert_never_doubled();
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_revision_that_fails_after_its_canary_is_taken_off_every_host() {
    let world = covered(6, Options::default()).await;
    world.register_agent(Program::forever());
    let launches = std::sync::atomic::AtomicU32::new(0);
    world.sim.on_launch(move |launch| {
        (launch.revision == 2 && launches.fetch_add(1, std::sync::atomic::Ordering::Relaxed) >= 3)
            .then(|| Program::exits(1, secs(1)))
    });
    assert_eq!(world.roll_out(next(json!({}))).await["State"], "ROLLED_BACK");
    wait_secs(400).await;
    assert_eq!(
        (world.hosts_that_tried("agent:2"), world.hosts_on("agent:1"), world.most_down()),
        (4, 6, 1)
    );
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_halted_rollout_touches_no_more_hosts_until_it_is_put_again() {
    let world = covered(5, Options::default()).await;
    world.register_agent(Program::exits(1, secs(1)));
    assert_eq!(world.roll_out(next(json!({"OnFailure": "halt"}))).await["State"], "HALTED");
    wait_secs(900).await;
    assert_eq!((world.hosts_that_tried("agent:2"), world.hosts_on("agent:1")), (1, 4));

    world.register_agent(Program::forever());
    assert_eq!(world.roll_out(json!({"TaskDefinition": "agent:3"})).await["State"], "STEADY");
    assert_eq!((world.hosts_on("agent:3"), world.most_down()), (5, 1));
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_first_revision_that_runs_nowhere_fails_and_its_fix_rolls_out() {
    let world = World::new();
    world.register_agent(Program::exits(1, secs(1)));
    let status = world.roll_out(json!({"TaskDefinition": "agent:2"})).await;
    assert_eq!(status["State"], "HALTED");
    assert_says(&status["Summary"], &["no earlier revision"]);

    assert_eq!(
        (world.roll_out(json!({})).await["State"].clone(), world.hosts_on("agent:1")),
        (json!("STEADY"), 3)
    );
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_failed_revision_that_is_put_again_is_judged_by_its_new_tasks() {
    let cases =
        [(false, "Halt", "HALTED"), (true, "Halt", "HALTED"), (true, "Rollback", "ROLLED_BACK")];
    for (has_good, on_failure, failed) in cases {
        let world = if has_good { covered(3, Options::default()).await } else { World::new() };
        world.register_agent(Program::forever());
        let mended = Arc::new(AtomicBool::new(false));
        let is_mended = mended.clone();
        world.sim.on_launch(move |launch| {
            let fails = launch.revision == 2 && !is_mended.load(Ordering::Relaxed);
            fails.then(|| Program::fails_to_start("its secret is missing"))
        });
        let spec = next(json!({"OnFailure": on_failure}));
        assert_eq!(world.roll_out(spec.clone()).await["State"], failed);
        assert_eq!(world.roll_out(spec.clone()).await["State"], failed);

        mended.store(true, Ordering::Relaxed);
        assert_eq!(world.roll_out(spec).await["State"], "STEADY", "{has_good} {on_failure}");
        assert_eq!(world.hosts_on("agent:2"), 3);
        assert!(world.most_down() <= 1);
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_good_revision_that_has_gone_bad_everywhere_can_be_replaced() {
    let world = covered(3, Options::default()).await;
    world.sim.on_launch(|launch| (launch.revision == 1).then(|| Program::exits(1, secs(1))));
    world.started_by("gatepost/daemon/").iter().for_each(|task| world.sim.exit_task(&task.arn, 1));
    wait_secs(600).await;
    world.register_agent(Program::forever());
    assert_eq!(
        (world.roll_out(next(json!({}))).await["State"].clone(), world.hosts_on("agent:2")),
        (json!("STEADY"), 3)
    );
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn sick_and_disconnected_hosts_neither_hold_up_nor_fail_a_rollout() {
    let world = covered(5, Options::default()).await;
    let sick = world.hosts[0].clone();
    world.register_agent(Program::forever());
    world.sim.on_launch(move |launch| {
        (launch.host.as_ref() == Some(&sick)).then(|| Program::exits(1, secs(1)))
    });
    world.sim.exit_task(&world.history(&world.hosts[0])[0].arn, 1);
    world.sim.set_agent_connected(&world.hosts[1], false);
    wait_secs(130).await;

    let status = world.roll_out(next(json!({}))).await;
    assert_eq!((text(&status["State"]), counts(&status)), ("DEGRADED", [5, 4, 3]));
    world.sim.set_agent_connected(&world.hosts[1], true);
    wait_secs(180).await;
    assert_eq!(world.alive(&world.hosts[1]), ["agent:2"]);
}

#[tokio::test(start_paused = true)]
async fn a_repeat_replaces_nothing_and_a_new_environment_replaces_all() {
    let world = covered(3, Options::default()).await;
    assert_eq!(world.put(json!({})).await["State"], "STEADY");
    world.roll_out(json!({"Rollout": {"MinReady": 5}})).await;
    assert_eq!(world.count("StopTask"), 0);

    world
        .roll_out(json!({
            "Environment": {"LEVEL": "debug"},
            "Command": ["agent", "-v"],
            "Tags": {"team": "a"},
        }))
        .await;
    assert!(world.hosts.iter().all(|host| world.history(host)[1].command == ["agent", "-v"]));
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn deleting_stops_the_tasks_unless_they_are_to_be_kept_for_a_later_put() {
    for keep_tasks in [false, true] {
        let world = covered(3, Options::default()).await;
        let name = json!({"Cluster": "prod", "Name": "agent"});
        let act = |action| crate::world::merged(name.clone(), action);
        assert_eq!(
            world
                .api(act(json!({
                    "Action": "DeleteDaemon",
                    "KeepTasks": keep_tasks,
                })))
                .await["State"],
            "DELETING"
        );
        until("the deletion", async || {
            world.try_api(act(json!({"Action": "GetDaemon"}))).await.err()
        })
        .await;
        assert_eq!(world.hosts_on("agent:1"), if keep_tasks { 3 } else { 0 });

        world.roll_out(json!({})).await;
        assert_eq!(world.started_by("gatepost/daemon/").len(), if keep_tasks { 3 } else { 6 });
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_first_task_gets_the_whole_ready_timeout_however_long_its_host_has_waited() {
    let world = World::with(Options::default(), 1);
    world.sim.on_launch(|_| Some(Program::forever().healthy_after(secs(100))));
    world.sim.set_agent_connected(&world.hosts[0], false);
    world.put(json!({})).await;
    wait_secs(600).await;
    world.sim.set_agent_connected(&world.hosts[0], true);
    wait_secs(30).await;
    assert_eq!((world.count("StartTask"), &world.daemon().await["Problems"]), (1, &json!([])));
}
