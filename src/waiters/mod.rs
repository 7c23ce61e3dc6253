//! Who waits for a release, or for a change to a daemon or a fleet.
//!
//! [`Waiters`] is stored in the record of that work, and has every rule about them:
//!
//! | Rule | Where |
//! |---|---|
//! | Joining | [`Waiters::join`] |
//! | Heartbeats and answers | [`Waiters::due`] |
//! | Giving up on an answer | [`Waiters::record`] |
//! | When the work is no longer wanted | [`Waiters::is_wanted`] |
//!
//! The rules are pure. Only [`send`] does I/O.

mod custom_resource;
mod message;
#[cfg(test)]
mod properties;
mod report;
#[cfg(test)]
mod tests;
mod waiter;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use custom_resource::CustomResource;
pub use message::{Delivery, send};
pub use report::{Report, remove_log_tails};
pub use waiter::Waiter;

use crate::model::{Code, DeploymentArn, DeploymentStatus, Error, digest, elapsed};
use crate::ports::Reply;
use message::{Message, Outcome};

/// Keeps a record, with all of its task tokens, within the table's limit on size.
const MAX_CALLBACKS: usize = 50;
/// Each list in a stored status is cut to this length, so that many statuses fit in one record.
const MAX_STORED_ITEMS: usize = 5;

/// The two numbers in the rules that depend on the kind of work.
#[derive(Clone, Copy)]
pub struct Timing {
    /// The least time between two heartbeats.
    heartbeat: Duration,
    /// How long an answer that does not get through is sent again.
    patience: Duration,
}

impl Timing {
    /// A refused heartbeat is the only sign that an execution has gone, and a release must know
    /// that before it starts anything. So each reconcile sends one. An ended release costs little
    /// to keep open, so its answer is tried for a day.
    pub const RELEASE: Self =
        Self { heartbeat: Duration::ZERO, patience: Duration::from_hours(24) };

    /// While an answer is owed, the cluster is reviewed every few seconds and a deletion cannot
    /// finish. So heartbeats are spaced out, and an answer is tried for only an hour.
    pub const DAEMON_OR_FLEET: Self =
        Self { heartbeat: Duration::from_secs(45), patience: Duration::from_hours(1) };
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Waiters {
    #[serde(rename = "unseen")]
    has_poller: bool,
    /// The task tokens, custom resources and wait conditions that have yet to be answered.
    #[serde(rename = "callers")]
    callbacks: Vec<Waiter>,
    #[serde(rename = "gates")]
    deployments: Vec<DeploymentArn>,
    /// The physical id of each custom resource that has joined, whether answered or not.
    #[serde(rename = "resources")]
    custom_resources: Vec<String>,
    /// The callbacks of requests that a later one has replaced, each with the verdict that it is
    /// owed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    earlier: Vec<(Waiter, Result<(), Error>)>,
    /// The last status of each of those requests that had ended before it was replaced.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    endings: Vec<Ending>,
    /// When each answer that has not got through was first sent, by its waiter's digest.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    unreached: BTreeMap<String, Timestamp>,
    /// Storage format 1 had no `unreached`. It stored only this: when a callback joined a release
    /// that had already ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    joined_late_at: Option<Timestamp>,
    /// When the callbacks of the latest request were last sent anything.
    #[serde(skip_serializing_if = "Option::is_none")]
    heartbeat_at: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Ending {
    /// The digests of the waiters that are owed this status.
    #[serde(rename = "callers")]
    waiters: BTreeSet<String>,
    status: Value,
}

/// What a request is told when another replaces it before it has ended.
pub fn superseded() -> Error {
    Error::new(Code::Superseded, "a later request took this one's place before it had ended")
}

impl Waiters {
    /// Adds `waiter`. To join twice is the same as to join once.
    pub fn join(&mut self, waiter: &Waiter) -> Result<(), Error> {
        fn add<T: PartialEq>(items: &mut Vec<T>, item: T) {
            if !items.contains(&item) {
                items.push(item);
            }
        }
        match waiter {
            Waiter::Poller => self.has_poller = true,
            Waiter::Deployment(arn) => add(&mut self.deployments, arn.clone()),
            Waiter::Task(_)
            | Waiter::TaskWithoutLogs(_)
            | Waiter::CustomResource(_)
            | Waiter::WaitCondition(_) => {
                if self.callbacks.len() >= MAX_CALLBACKS && !self.callbacks.contains(waiter) {
                    let message = format!(
                        "{MAX_CALLBACKS} Step Functions tasks and custom resources already wait \
                         for this result, which is the limit; leave out TaskToken and poll for it"
                    );
                    return Err(Error::unavailable(message));
                }
                add(&mut self.callbacks, waiter.clone());
                self.joined_late_at = None;
            }
        }
        if let Some(id) = waiter.physical_id() {
            add(&mut self.custom_resources, id.to_owned());
        }
        Ok(())
    }

    /// Takes a custom resource away, with no answer.
    pub fn remove_custom_resource(&mut self, physical_id: &str) {
        self.callbacks.retain(|waiter| waiter.physical_id() != Some(physical_id));
        self.custom_resources.retain(|id| id != physical_id);
    }

    pub fn retain_deployments(&mut self, waits: impl FnMut(&DeploymentArn) -> bool) {
        self.deployments.retain(waits);
    }

    /// Makes way for a new request for the same daemon or fleet. `last` is the report on the
    /// request before it. Those who waited for that one get its verdict if it has one, and are
    /// otherwise told that it was superseded.
    pub fn begin_next_request(&mut self, last: Option<Report>) {
        let mut verdict = Err(superseded());
        if let Some(Report { mut status, verdict: Some(ended), .. }) = last {
            let fields = status.as_object_mut().into_iter().flat_map(|fields| fields.values_mut());
            fields.filter_map(Value::as_array_mut).for_each(|list| list.truncate(MAX_STORED_ITEMS));
            let waiters = self.callbacks.iter().map(digest).collect();
            self.endings.push(Ending { waiters, status });
            verdict = ended;
        }
        self.earlier.extend(self.callbacks.drain(..).map(|waiter| (waiter, verdict.clone())));
        (self.has_poller, self.deployments, self.custom_resources) = Default::default();
    }

    /// Whether anybody may still wait for the latest request. A release that nobody wants starts
    /// nothing more. A daemon or a fleet does not ask, since it stays until it is deleted.
    pub fn is_wanted(&self) -> bool {
        self.has_poller || self.has_callbacks() || !self.deployments.is_empty()
    }

    /// Whether the work is wanted, not counting a deployment that ECS has not just shown to be
    /// waiting. `gates` has each deployment that ECS could be asked about.
    pub fn is_surely_wanted(&self, gates: &BTreeMap<DeploymentArn, DeploymentStatus>) -> bool {
        let mut confirmed = self.clone();
        confirmed.retain_deployments(|arn| gates.get(arn) == Some(&DeploymentStatus::UnderWay));
        confirmed.is_wanted()
    }

    /// Whether a callback waits for the latest request.
    pub fn has_callbacks(&self) -> bool {
        !self.callbacks.is_empty()
    }

    /// Whether a callback has yet to be answered, for this request or an earlier one.
    pub fn is_owed_answer(&self) -> bool {
        self.has_callbacks() || !self.earlier.is_empty()
    }

    /// What to send now: to each callback its answer if there is one, and otherwise a heartbeat if
    /// one is due.
    pub fn due(&self, report: &Report, timing: Timing, now: Timestamp) -> Vec<Message> {
        let earlier = self.earlier.iter().filter_map(|(waiter, verdict)| {
            let ending = self.endings.iter().find(|it| it.waiters.contains(&digest(waiter)));
            let status = ending.map_or(&report.status, |ending| &ending.status).clone();
            let theirs = Report { status, verdict: Some(verdict.clone()), ..*report };
            let reply = waiter.reply(&theirs, now)?;
            Some(Message { waiter: waiter.clone(), is_earlier: true, reply })
        });
        let heartbeat_due = self.heartbeat_at.is_none_or(|at| elapsed(at, now) >= timing.heartbeat);
        let latest = self.callbacks.iter().filter_map(|waiter| {
            let reply = waiter.reply(report, now)?;
            let is_due = heartbeat_due || !matches!(reply, Reply::Heartbeat { .. });
            is_due.then(|| Message { waiter: waiter.clone(), is_earlier: false, reply })
        });
        earlier.chain(latest).collect()
    }

    /// Forgets each callback that has its answer, has gone, or has been out of reach for too long.
    /// To record a delivery twice is the same as to record it once.
    pub fn record(&mut self, delivery: &Delivery, timing: Timing) {
        let mut unreached = BTreeMap::new();
        for (Message { waiter, is_earlier, .. }, outcome) in &delivery.outcomes {
            let is_over = match outcome {
                Outcome::Over => true,
                Outcome::StillWaits => false,
                Outcome::AnswerMissed => {
                    let known = self.unreached.get(&digest(waiter)).copied();
                    let since = known.or(self.joined_late_at).unwrap_or(delivery.at);
                    unreached.insert(digest(waiter), since);
                    let gives_up = elapsed(since, delivery.at) >= timing.patience;
                    if gives_up {
                        tracing::error!("gave up answering a caller that cannot be reached");
                    }
                    gives_up
                }
            };
            if is_over && *is_earlier {
                self.earlier.retain(|(other, _)| other != waiter);
            } else if is_over {
                self.callbacks.retain(|other| other != waiter);
            }
        }
        // If every reconcile sends a heartbeat, its time is never read, so storing it would waste a
        // write.
        if !timing.heartbeat.is_zero() && delivery.outcomes.iter().any(|(it, _)| !it.is_earlier) {
            self.heartbeat_at = Some(delivery.at);
        }
        let earlier: BTreeSet<_> = self.earlier.iter().map(|(waiter, _)| digest(waiter)).collect();
        let is_latest = |id: &String| self.callbacks.iter().any(|waiter| digest(waiter) == *id);
        unreached.retain(|id, _| earlier.contains(id) || is_latest(id));
        self.unreached = unreached;
        self.endings.retain(|ending| !ending.waiters.is_disjoint(&earlier));
    }

    /// When the oldest answer that has not got through was first sent.
    pub fn unreached_since(&self) -> Option<Timestamp> {
        self.unreached.values().min().copied()
    }

    /// The times at which callbacks must be answered, even if the work has not ended.
    pub fn deadlines(&self) -> impl Iterator<Item = Timestamp> {
        self.callbacks.iter().filter_map(Waiter::answer_by)
    }

    pub fn deployments(&self) -> &[DeploymentArn] {
        &self.deployments
    }

    /// The physical ids of the custom resources that have asked for the latest request.
    pub fn custom_resources(&self) -> &[String] {
        &self.custom_resources
    }

    /// The physical ids of the custom resources that are about to be told of a success.
    pub fn owed_success(&self, latest_has_succeeded: bool) -> Vec<&str> {
        let latest = self.callbacks.iter().filter(|_| latest_has_succeeded);
        let earlier = self.earlier.iter().filter(|(_, verdict)| verdict.is_ok());
        latest.chain(earlier.map(|(waiter, _)| waiter)).filter_map(Waiter::physical_id).collect()
    }
}
