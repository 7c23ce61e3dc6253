//! The `controller` function: reduces a batch of messages to the things that they name, and runs
//! one pass over each.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use aws_lambda_events::sqs::{SqsBatchResponse, SqsEvent};
use futures_util::future::join_all;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::event::Cue;
use super::{in_time, malformed};
use crate::context::Context;
use crate::daemon::pass::{backlog, holds, hosts, review, spot, sweep};
use crate::daemon::{self, Hints};
use crate::model::{
    ClusterArn, Error, Fault, InstanceId, ReleaseId, Sighting, Task, TaskStatus, to_json,
};
use crate::ports::Wake;
use crate::release;

/// A tick sweeps this many clusters itself, and queues the rest, since they share one pace.
const SWEPT_AT_ONCE: usize = 4;
const RESERVE: Duration = Duration::from_secs(2);

/// Takes a batch from the queue, or one bare event.
pub async fn handle(cx: &Context, payload: &str) -> Result<Value, Error> {
    let payload: Value =
        serde_json::from_str(payload).map_err(|error| malformed("the event", &error))?;
    if payload.get("Records").is_none() {
        let failures = run(cx, vec![Cue::read(&payload, cx)]).await;
        return failures.into_values().next().map_or(Ok(json!({})), Err);
    }
    let batch = SqsEvent::deserialize(payload).map_err(|error| malformed("the batch", &error))?;
    let cues = batch.records.iter().map(|message| {
        let body = serde_json::from_str(message.body.as_deref().unwrap_or_default());
        Cue::read(&body.map_err(|error| malformed("the message", &error))?, cx)
    });
    let cues: Vec<_> = cues.collect();
    // The next sweep makes up for a tick or a wake-up, sooner than the queue would. An event may
    // know what ECS has forgotten, and a message that cannot be read belongs among the dead
    // letters.
    let worth_keeping: Vec<bool> =
        cues.iter().map(|cue| !matches!(cue, Ok(Cue::Tick | Cue::Wake(_)))).collect();
    let mut response = SqsBatchResponse::default();
    for (index, error) in run(cx, cues).await {
        let id = batch.records[index].message_id.clone().unwrap_or_default();
        tracing::error!(%error, message_id = id, "a message was not handled");
        if worth_keeping[index] {
            response.add_failure(id);
        }
    }
    Ok(to_json(response))
}

/// Returns the error of each cue that had one, by index.
async fn run(cx: &Context, cues: Vec<Result<Cue, Error>>) -> BTreeMap<usize, Error> {
    let mut failures = BTreeMap::new();
    let mut agenda = Agenda::default();
    for (index, cue) in cues.into_iter().enumerate() {
        if let Err(error) =
            in_time(cx, RESERVE, async { Ok(agenda.add(cx, index, cue?).await?) }).await
        {
            failures.insert(index, error);
        }
    }
    // Side by side, so that a slow pass holds up no other.
    let passes = agenda.0.into_iter().map(|(topic, mut job)| async move {
        let cues = std::mem::take(&mut job.cues);
        let result = in_time(cx, RESERVE, async { Ok(topic.pass(cx, job).await?) }).await;
        result.err().map(|error| (cues, error))
    });
    for (cues, error) in join_all(passes).await.into_iter().flatten() {
        failures.extend(cues.into_iter().map(|index| (index, error.clone())));
    }
    failures
}

/// What one pass looks at.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Topic {
    Release(ReleaseId),
    Hosts(ClusterArn),
    Backlog(ClusterArn),
    Holds(ClusterArn),
    Spot(ClusterArn),
    Review(ClusterArn),
    Sweep(ClusterArn, Option<u64>),
}

impl Topic {
    async fn pass(&self, cx: &Context, job: Job) -> Result<(), Fault> {
        match self {
            Self::Release(id) => release::pass(cx, id, job.tasks).await,
            Self::Hosts(cluster) => hosts::pass(cx, cluster, &job.hints.patient()).await,
            Self::Backlog(cluster) => backlog::pass(cx, cluster).await,
            Self::Holds(cluster) => holds::pass(cx, cluster, job.sightings).await,
            Self::Spot(cluster) => spot::warn(cx, cluster, &job.warnings).await,
            Self::Review(cluster) => review::pass(cx, cluster).await,
            Self::Sweep(cluster, slice) => sweep::pass(cx, cluster, *slice).await,
        }
    }
}

#[derive(Default)]
struct Job {
    /// The indexes of the cues that named the topic.
    cues: BTreeSet<usize>,
    tasks: Vec<Task>,
    hints: Hints,
    sightings: Vec<Sighting>,
    warnings: BTreeMap<InstanceId, Timestamp>,
}

#[derive(Default)]
struct Agenda(BTreeMap<Topic, Job>);

impl Agenda {
    fn job(&mut self, index: usize, topic: Topic) -> &mut Job {
        let job = self.0.entry(topic).or_default();
        job.cues.insert(index);
        job
    }

    async fn add(&mut self, cx: &Context, index: usize, cue: Cue) -> Result<(), Fault> {
        match cue {
            Cue::Wake(Wake::Release(id)) => _ = self.job(index, Topic::Release(id)),
            Cue::Wake(Wake::Backlog(cluster)) => _ = self.job(index, Topic::Backlog(cluster)),
            Cue::Wake(Wake::Review(cluster)) => _ = self.job(index, Topic::Review(cluster)),
            Cue::Wake(Wake::Sweep { cluster, slice }) => {
                _ = self.job(index, Topic::Sweep(cluster, slice))
            }
            Cue::Wake(Wake::Hosts { cluster, hosts }) => {
                let hints = &mut self.job(index, Topic::Hosts(cluster)).hints;
                for host in hosts {
                    hints.reread(host);
                }
            }
            Cue::Host(cluster, host) => self.job(index, Topic::Hosts(cluster)).hints.add_host(host),
            Cue::Hold(cluster, sighting) => {
                self.job(index, Topic::Holds(cluster)).sightings.push(sighting)
            }
            // Its host is gone by now, or back.
            Cue::Spot(_, reclaim_at) if reclaim_at <= cx.now() => {}
            Cue::Spot(instance, reclaim_at) => {
                for cluster in &cx.config.clusters {
                    self.job(index, Topic::Spot(cluster.clone()))
                        .warnings
                        .insert(instance.clone(), reclaim_at);
                }
            }
            Cue::Task(task) => self.add_task(index, *task),
            Cue::Deployment(services) => {
                // The rule takes every service of the account.
                let ours = |cluster| cx.config.clusters.contains(&cluster);
                for service in services.iter().filter(|service| service.cluster().is_none_or(ours))
                {
                    if let Some(id) = release::release_deploying(cx, service).await? {
                        self.job(index, Topic::Release(id));
                    }
                }
            }
            Cue::Tick => self.add_tick(cx, index).await?,
        }
        Ok(())
    }

    async fn add_tick(&mut self, cx: &Context, index: usize) -> Result<(), Fault> {
        for (position, cluster) in cx.config.clusters.iter().cloned().enumerate() {
            if position < SWEPT_AT_ONCE {
                self.job(index, Topic::Sweep(cluster, None));
            } else {
                cx.wake_now(&Wake::Sweep { cluster, slice: None }).await;
            }
        }
        for id in release::overdue(cx).await? {
            self.job(index, Topic::Release(id));
        }
        Ok(())
    }

    fn add_task(&mut self, index: usize, task: Task) {
        if daemon::daemon_of_task(&task).is_some() {
            self.job(index, Topic::Hosts(task.cluster.clone())).hints.add_task(task);
        } else if let Some(id) =
            release::release_of_task(&task).filter(|_| task.status == TaskStatus::Stopped)
        {
            self.job(index, Topic::Release(id)).tasks.push(task);
        }
    }
}
