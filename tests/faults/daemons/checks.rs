//! The promises, against the simulator's own record.

use std::collections::{BTreeMap, BTreeSet};

use gatepost::model::READY_ATTRIBUTE;
use gatepost_sim::{ActionRecord, TaskRecord};
use jiff::{SignedDuration, Timestamp};

use super::outcome::is_bad;
use super::play::{BAD, DRAIN_TIMEOUT, LAUNCH_TIMEOUT, Play, READY_TIMEOUT, Trouble};
use super::tasks_in;
use crate::frame::MOST_SKEW;
use crate::support::text;

/// A daemon's default stop timeout, and the time that ECS is given to tear it down.
const TIME_TO_STOP: i64 = 45;

struct Record<'a> {
    play: &'a Play<'a>,
    tasks: Vec<TaskRecord>,
    /// Each task's first StopTask that took effect, and its reason.
    stops: BTreeMap<String, (Timestamp, String)>,
    /// The most that two functions' clocks differ.
    skew: i64,
}

pub fn check(play: &Play) {
    let record = Record::of(play);
    record.one_each();
    record.max_unavailable();
    record.bad_revision();
    for task in &record.tasks {
        record.stop(task);
    }
    for action in play.sim.lifecycle_actions() {
        record.hook(&action);
    }
}

/// Deleting a hook abandons the launches that it holds, and cuts its drains short.
pub fn after_teardown(play: &Play) {
    let record = Record::of(play);
    record.one_each();
    for action in play.sim.lifecycle_actions().iter().filter(|action| !action.timed_out) {
        assert_eq!(action.result, Some("CONTINUE"), "{action:?}");
        if action.hook == "gatepost-terminate" {
            record.apps_end(action, &play.sim.host_of(&action.instance).unwrap());
        }
    }
}

fn after(time: Timestamp, seconds: impl Into<i64>) -> Timestamp {
    time + SignedDuration::from_secs(seconds.into())
}

fn ready_at(task: &TaskRecord) -> Option<Timestamp> {
    if task.group == "daemon:agent" { task.healthy_at } else { task.started_at }
}

fn is_alive(task: &TaskRecord, at: Timestamp) -> bool {
    task.created_at <= at && task.stopped_at.is_none_or(|stopped| stopped > at)
}

impl<'p> Record<'p> {
    fn of(play: &'p Play<'p>) -> Self {
        let calls =
            play.sim.calls_to("StopTask").into_iter().rev().filter(|call| call.reply.is_ok());
        let stops = calls.map(|call| {
            let [task, reason] = ["task", "reason"].map(|key| text(&call.request[key]).to_owned());
            (task, (call.at, reason))
        });
        Self {
            play,
            tasks: tasks_in(play.sim),
            stops: stops.collect(),
            skew: 2 * MOST_SKEW.as_secs().cast_signed() + 1,
        }
    }

    fn on<'a>(&'a self, host: &'a str, group: &'a str) -> impl Iterator<Item = &'a TaskRecord> {
        self.tasks
            .iter()
            .filter(move |task| task.host.as_deref() == Some(host) && task.group == group)
    }

    fn trouble(&self, host: &str) -> Option<(Timestamp, Trouble)> {
        self.play.troubles.borrow().get(host).copied()
    }

    /// Promise 1.
    fn one_each(&self) {
        for task in self.tasks.iter().filter(|task| task.group.starts_with("daemon:")) {
            let earlier = self
                .on(task.host.as_ref().unwrap(), &task.group)
                .take_while(|other| other.arn != task.arn);
            for other in earlier {
                assert!(!is_alive(other, task.created_at), "two at once: {other:#?}\n{task:#?}");
                if other.stop_code == Some("EssentialContainerExited") {
                    self.play.stack.count("case restart");
                }
            }
        }
    }

    /// Promise 6, among the hosts that nothing else had taken down.
    fn max_unavailable(&self) {
        let mut outages = Vec::new();
        for task in self.tasks.iter().filter(|task| task.definition != BAD) {
            let Some((from, _)) =
                self.stops.get(&task.arn).filter(|(_, why)| why.contains("replaced"))
            else {
                continue;
            };
            let host = task.host.as_ref().unwrap();
            // After a failure, a host may take the next revision without waiting for a turn.
            if self
                .on(host, &task.group)
                .any(|other| other.definition == BAD && other.created_at < task.created_at)
            {
                continue;
            }
            let next = self
                .on(host, &task.group)
                .filter(|next| next.created_at > task.created_at)
                .find_map(ready_at);
            let limits = [
                next,
                self.trouble(host).map(|trouble| trouble.0),
                Some(after(*from, READY_TIMEOUT - 100)),
            ];
            outages.push((host, *from..limits.into_iter().flatten().min().unwrap()));
            self.play.stack.count(
                if self.on(host, &task.group).any(|next| next.definition == BAD) {
                    "case rollback"
                } else {
                    "case rollout"
                },
            );
        }
        for (_, outage) in &outages {
            let down = outages.iter().filter(|(_, other)| other.contains(&outage.start));
            let down = down.map(|(host, _)| host).collect::<BTreeSet<_>>().len();
            assert!(
                down <= self.play.max_unavailable,
                "{down} hosts were down at once: {outages:?}"
            );
        }
    }

    /// Promise 6: it never passes, even where there is no host to try it on.
    fn bad_revision(&self) {
        let passed = self.play.stack.writes().into_iter().find(|(_, item)| {
            item.key.sk == "daemon#agent"
                && is_bad(&serde_json::from_str::<serde_json::Value>(&item.body).unwrap()["good"])
        });
        assert_eq!(passed, None, "the bad revision became the good one");
    }

    /// Promises 4, 5 and 7.
    fn stop(&self, task: &TaskRecord) {
        let Some((at, why)) =
            self.stops.get(&task.arn).filter(|_| task.stop_code == Some("UserInitiated"))
        else {
            return;
        };
        assert!(task.group.starts_with("daemon:"), "a stranger was stopped: {task:#?}");
        let host = task.host.as_ref().unwrap();
        if why.contains("replaced") {
            let marks = self.play.sim.attribute_history(host, READY_ATTRIBUTE);
            assert_eq!(
                marks.iter().rfind(|mark| mark.0 <= *at).and_then(|mark| mark.1.as_ref()),
                None,
                "marked at a planned stop: {task:#?}"
            );
        } else if why.contains("draining") {
            self.drain_order(task, host, *at);
        } else {
            assert!(why.contains("another task"), "{why}: {task:#?}");
        }
    }

    fn drain_order(&self, task: &TaskRecord, host: &str, at: Timestamp) {
        let (since, trouble) = self.trouble(host).unwrap();
        let (allowed, case) = match trouble {
            // Events tell the time in whole seconds.
            Trouble::Spot => (59, "spot-drain"),
            Trouble::Draining => (DRAIN_TIMEOUT.into(), "outside-drain"),
            Trouble::ScaleIn | Trouble::WarmPool => (DRAIN_TIMEOUT.into(), "ordered-drain"),
            Trouble::Crash | Trouble::Disconnection | Trouble::Loss => {
                panic!("no drain was due: {task:#?}")
            }
        };
        let app = self.on(host, "family:app").next().unwrap();
        let apps_end =
            app.stopped_at.unwrap_or(Timestamp::MAX).min(after(since, allowed - self.skew));
        assert!(apps_end <= at, "stopped before the app: {task:#?}\n{app:#?}");
        self.play
            .stack
            .count(format!("case {}", if is_alive(app, at) { "drain-deadline" } else { case }));

        let last_call =
            if trouble == Trouble::Spot { after(since, 109 - self.skew) } else { Timestamp::MAX };
        let patience = after(apps_end, TIME_TO_STOP - self.skew).min(last_call);
        let needed = task.group == "daemon:agent"
            && self
                .on(host, "daemon:logs")
                .any(|logs| is_alive(logs, at) && logs.created_at < since);
        assert!(!needed || patience <= at, "stopped before the daemon that needs it: {task:#?}");
    }

    /// Promises 4, 5 and 8.
    fn hook(&self, action: &ActionRecord) {
        let (Some(at), Some(_)) = (action.ended_at, action.result) else { return };
        if action.timed_out {
            return assert!(
                self.play.stack.weather.has_struck(crate::frame::Mishap::ControllerOutage),
                "{action:?} timed out"
            );
        }
        let host = self.play.sim.host_of(&action.instance);
        let earlier = self
            .play
            .sim
            .lifecycle_actions()
            .iter()
            .filter(|other| other.instance == action.instance && other.began_at < action.began_at)
            .count();
        let is_warming = earlier == 0 && self.play.warmed.borrow().contains(&action.instance);
        if action.hook == "gatepost-terminate" {
            self.termination(action, &host.unwrap(), at);
        } else if !is_warming && at < after(action.began_at, i64::from(LAUNCH_TIMEOUT) - self.skew)
        {
            let host = host.unwrap_or_else(|| panic!("{action:?} never registered"));
            for group in &self.play.groups {
                let was_ready = self
                    .on(&host, group)
                    .filter_map(ready_at)
                    .any(|ready| (action.began_at..=at).contains(&ready));
                assert!(was_ready, "{action:?} ended before {group} was ready");
            }
            let is_back = self
                .trouble(&host)
                .is_some_and(|(since, trouble)| trouble == Trouble::WarmPool && since < at);
            self.play.stack.count(if is_back { "case warm-return" } else { "case ready-launch" });
        }
    }

    /// When the host's app stopped or ran out of time, which its terminate hook must have
    /// outlasted.
    fn apps_end(&self, action: &ActionRecord, host: &str) -> Timestamp {
        let app = self.on(host, "family:app").next().unwrap();
        let deadline = after(action.began_at, i64::from(DRAIN_TIMEOUT) - self.skew);
        let end = app.stopped_at.unwrap_or(Timestamp::MAX).min(deadline);
        assert!(Some(end) <= action.ended_at, "{action:?} ended before {app:#?}");
        end
    }

    fn termination(&self, action: &ActionRecord, host: &str, at: Timestamp) {
        let apps_end = self.apps_end(action, host);
        for group in self.play.groups.iter().filter(|group| group.starts_with("daemon:")) {
            let left = self
                .on(host, group)
                .any(|task| is_alive(task, at) && task.created_at < action.began_at);
            assert!(
                !left || after(apps_end, TIME_TO_STOP - self.skew) <= at,
                "{action:?} ended before {group} had stopped"
            );
        }
    }
}
