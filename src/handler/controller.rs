//! The `controller` function: reduces a batch of messages to the things that they name, and
//! reconciles each once.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use aws_lambda_events::sqs::{SqsBatchResponse, SqsEvent};
use futures_util::future::join_all;
use serde::Deserialize;
use serde_json::{Value, json};

use super::trigger::Trigger;
use super::{in_time, malformed};
use crate::cluster::{review, sweep};
use crate::context::Context;
use crate::daemon::Hints;
use crate::daemon::reconcile::{backlog, reconcile_hosts};
use crate::daemon::record::daemon_of_task;
use crate::fleet::{StoredFleets, holds, spot};
use crate::model::{ClusterArn, Error, Fault, HoldHint, ReleaseId, Task, TaskStatus, to_json};
use crate::ports::Wake;
use crate::{outbox, release};

/// A tick sweeps this many clusters itself, and queues the rest, since all of its sweeps share one
/// budget of ECS reads.
const SWEPT_AT_ONCE: usize = 4;
/// The time that is kept at the end of an invocation, to report which messages failed.
const RESERVE: Duration = Duration::from_secs(2);

/// Takes a batch from the queue, or one bare event.
pub async fn handle(cx: &Context, payload: &str) -> Result<Value, Error> {
    let payload: Value =
        serde_json::from_str(payload).map_err(|error| malformed("the event", &error))?;
    if payload.get("Records").is_none() {
        let failures = run(cx, vec![Trigger::read(&payload, cx)]).await;
        return failures.into_values().next().map_or(Ok(json!({})), Err);
    }
    let batch = SqsEvent::deserialize(payload).map_err(|error| malformed("the batch", &error))?;
    let triggers = batch.records.iter().map(|message| {
        let body = serde_json::from_str(message.body.as_deref().unwrap_or_default());
        Trigger::read(&body.map_err(|error| malformed("the message", &error))?, cx)
    });
    let triggers: Vec<_> = triggers.collect();
    // The next sweep makes up for a tick or a wake-up, sooner than the queue would. An event may
    // know what ECS has forgotten, and a message that cannot be read belongs among the dead
    // letters.
    let worth_keeping: Vec<bool> = triggers
        .iter()
        .map(|trigger| !matches!(trigger, Ok(Trigger::Tick | Trigger::Wake(_))))
        .collect();
    let mut response = SqsBatchResponse::default();
    for (index, error) in run(cx, triggers).await {
        let id = batch.records[index].message_id.clone().unwrap_or_default();
        tracing::error!(%error, message_id = id, "a message was not handled");
        if worth_keeping[index] {
            response.add_failure(id);
        }
    }
    Ok(to_json(response))
}

/// Returns the error of each trigger that had one, by index.
async fn run(cx: &Context, triggers: Vec<Result<Trigger, Error>>) -> BTreeMap<usize, Error> {
    let warnings = triggers.iter().filter_map(|trigger| match trigger {
        Ok(Trigger::Spot(instance, reclaim_at)) => Some((instance.clone(), *reclaim_at)),
        _ => None,
    });
    spot::repeat_later(cx, warnings.collect()).await;
    let mut failures = BTreeMap::new();
    let mut agenda = Agenda::default();
    for (index, trigger) in triggers.into_iter().enumerate() {
        if let Err(error) =
            in_time(cx, RESERVE, async { Ok(agenda.add(cx, index, trigger?).await?) }).await
        {
            failures.insert(index, error);
        }
    }
    // Side by side, so that a slow reconcile holds up no other.
    let reconciles = agenda.0.into_iter().map(|(topic, mut job)| async move {
        let triggers = std::mem::take(&mut job.triggers);
        let result = in_time(cx, RESERVE, async { Ok(topic.reconcile(cx, job).await?) }).await;
        result.err().map(|error| (triggers, error))
    });
    for (triggers, error) in join_all(reconciles).await.into_iter().flatten() {
        failures.extend(triggers.into_iter().map(|index| (index, error.clone())));
    }
    failures
}

/// What one reconcile looks at.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Topic {
    Release(ReleaseId),
    Hosts(ClusterArn),
    Backlog(ClusterArn),
    Holds(ClusterArn),
    Spot(ClusterArn),
    Review(ClusterArn),
    Sweep(ClusterArn, Option<u64>),
    Outbox,
}

impl Topic {
    async fn reconcile(&self, cx: &Context, job: Job) -> Result<(), Fault> {
        match self {
            Self::Release(id) => release::reconcile(cx, id, job.news).await,
            Self::Hosts(cluster) => {
                reconcile_hosts(cx, cluster, &job.hints.that_may_be_put_off(), &StoredFleets).await
            }
            Self::Backlog(cluster) => {
                reconcile_hosts(cx, cluster, &backlog::take(cx, cluster).await?, &StoredFleets)
                    .await
            }
            Self::Holds(cluster) => holds::reconcile(cx, cluster, job.hold_hints).await,
            Self::Spot(cluster) => spot::warn(cx, cluster, &job.warnings).await,
            Self::Review(cluster) => review::review(cx, cluster).await,
            Self::Sweep(cluster, slice) => sweep::sweep(cx, cluster, *slice).await,
            Self::Outbox => {
                outbox::publish(cx, "").await;
                Ok(())
            }
        }
    }
}

#[derive(Default)]
struct Job {
    /// The indexes of the triggers that named the topic.
    triggers: BTreeSet<usize>,
    news: release::News,
    hints: Hints,
    hold_hints: Vec<HoldHint>,
    warnings: spot::Warnings,
}

#[derive(Default)]
struct Agenda(BTreeMap<Topic, Job>);

impl Agenda {
    fn job(&mut self, index: usize, topic: Topic) -> &mut Job {
        let job = self.0.entry(topic).or_default();
        job.triggers.insert(index);
        job
    }

    async fn add(&mut self, cx: &Context, index: usize, trigger: Trigger) -> Result<(), Fault> {
        match trigger {
            Trigger::Wake(Wake::Release(id)) => _ = self.job(index, Topic::Release(id)),
            Trigger::Wake(Wake::Backlog(cluster)) => _ = self.job(index, Topic::Backlog(cluster)),
            Trigger::Wake(Wake::Review(cluster)) => _ = self.job(index, Topic::Review(cluster)),
            Trigger::Wake(Wake::Outbox) => _ = self.job(index, Topic::Outbox),
            Trigger::Wake(Wake::Sweep { cluster, slice }) => {
                _ = self.job(index, Topic::Sweep(cluster, slice))
            }
            Trigger::Wake(Wake::Hosts { cluster, hosts }) => {
                let hints = &mut self.job(index, Topic::Hosts(cluster)).hints;
                for host in hosts {
                    hints.reread(host);
                }
            }
            Trigger::Host(cluster, host) => {
                self.job(index, Topic::Hosts(cluster)).hints.add_host(host)
            }
            Trigger::Hold(cluster, hint) => {
                self.job(index, Topic::Holds(cluster)).hold_hints.push(hint)
            }
            Trigger::Spot(instance, reclaim_at) => {
                self.add_warnings(cx, index, [(instance, reclaim_at)].into());
            }
            Trigger::Wake(Wake::Spot(warnings)) => self.add_warnings(cx, index, warnings),
            Trigger::Task(task) => self.add_task(cx, index, *task).await?,
            Trigger::Deployment(services) => {
                // The rule takes every service of the account.
                let ours = |cluster| cx.config.clusters.contains(&cluster);
                for service in services.iter().filter(|service| service.cluster().is_none_or(ours))
                {
                    if let Some(id) = release::release_deploying(cx, service).await? {
                        self.job(index, Topic::Release(id)).news.a_deployment_ended = true;
                    }
                }
            }
            Trigger::Tick => self.add_tick(cx, index).await?,
        }
        Ok(())
    }

    fn add_warnings(&mut self, cx: &Context, index: usize, mut warnings: spot::Warnings) {
        // A warning whose time has passed is dropped: by then the instance has gone, or has been
        // started again.
        warnings.retain(|_, reclaim_at| cx.now() < *reclaim_at);
        for cluster in cx.config.clusters.iter().filter(|_| !warnings.is_empty()) {
            self.job(index, Topic::Spot(cluster.clone())).warnings.extend(warnings.clone());
        }
    }

    async fn add_tick(&mut self, cx: &Context, index: usize) -> Result<(), Fault> {
        for (position, cluster) in cx.config.clusters.iter().cloned().enumerate() {
            if position < SWEPT_AT_ONCE {
                self.job(index, Topic::Sweep(cluster, None));
            } else {
                cx.wake_now(&Wake::Sweep { cluster, slice: None }).await;
            }
        }
        self.job(index, Topic::Outbox);
        for id in release::overdue(cx).await? {
            self.job(index, Topic::Release(id));
        }
        Ok(())
    }

    async fn add_task(&mut self, cx: &Context, index: usize, task: Task) -> Result<(), Fault> {
        let has_ended = task.status == TaskStatus::Stopped
            || task.containers.iter().any(|container| task.has_exited(container));
        let release = match task.service() {
            Some(service) if task.has_failed() => release::release_deploying(cx, &service).await?,
            _ => release::release_of_task(&task).filter(|_| has_ended),
        };
        // A service's task on a host may be a daemon's, which only the cluster's records can tell.
        if daemon_of_task(&task).is_some() || (task.service().is_some() && task.host.is_some()) {
            self.job(index, Topic::Hosts(task.cluster.clone())).hints.add_task(task.clone());
        }
        if let Some(id) = release {
            self.job(index, Topic::Release(id)).news.tasks.push(task);
        }
        Ok(())
    }
}
