//! The `controller` function: reduces a batch of messages to the things that they name, and runs one
//! pass over each.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use aws_lambda_events::sqs::{SqsBatchResponse, SqsEvent};
use futures_util::future::join_all;
use serde::Deserialize;
use serde_json::{Value, json};

use super::event::Cue;
use super::{answer, in_time, malformed};
use crate::context::Context;
use crate::daemon::{self, Hints};
use crate::model::{ClusterArn, Error, Fault, ReleaseId, Task, TaskStatus};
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
        let failures = run(cx, vec![Cue::read(&payload, &cx.config)]).await;
        return failures.into_values().next().map_or(Ok(json!({})), Err);
    }
    let batch = SqsEvent::deserialize(payload).map_err(|error| malformed("the batch", &error))?;
    let cues = batch.records.iter().map(|message| {
        let body = serde_json::from_str(message.body.as_deref().unwrap_or_default());
        Cue::read(&body.map_err(|error| malformed("the message", &error))?, &cx.config)
    });
    let cues: Vec<_> = cues.collect();
    // The next sweep makes up for a tick or a wake-up, sooner than the queue would. An event may know
    // what ECS has forgotten, and a message that cannot be read belongs among the dead letters.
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
    Ok(answer(response))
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
    let passes = agenda.0.into_iter().map(|(subject, job)| async move {
        let Job { cues, tasks, hints } = job;
        let result =
            in_time(cx, RESERVE, async { Ok(subject.pass(cx, tasks, &hints).await?) }).await;
        result.err().map(|error| (cues, error))
    });
    for (cues, error) in join_all(passes).await.into_iter().flatten() {
        failures.extend(cues.into_iter().map(|index| (index, error.clone())));
    }
    failures
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Subject {
    Release(ReleaseId),
    Hosts(ClusterArn),
    Review(ClusterArn),
    Sweep(ClusterArn, Option<u64>),
}

impl Subject {
    async fn pass(&self, cx: &Context, tasks: Vec<Task>, hints: &Hints) -> Result<(), Fault> {
        match self {
            Self::Release(id) => release::pass(cx, id, tasks).await,
            Self::Hosts(cluster) => daemon::hosts::pass(cx, cluster, hints).await,
            Self::Review(cluster) => daemon::review::pass(cx, cluster).await,
            Self::Sweep(cluster, slice) => daemon::sweep::pass(cx, cluster, *slice).await,
        }
    }
}

#[derive(Default)]
struct Job {
    /// The indexes of the cues that named the subject.
    cues: BTreeSet<usize>,
    tasks: Vec<Task>,
    hints: Hints,
}

#[derive(Default)]
struct Agenda(BTreeMap<Subject, Job>);

impl Agenda {
    fn job(&mut self, index: usize, subject: Subject) -> &mut Job {
        let job = self.0.entry(subject).or_default();
        job.cues.insert(index);
        job
    }

    async fn add(&mut self, cx: &Context, index: usize, cue: Cue) -> Result<(), Fault> {
        let subjects = match cue {
            Cue::Wake(Wake::Release(id)) => vec![Subject::Release(id)],
            Cue::Wake(Wake::Review(cluster)) => vec![Subject::Review(cluster)],
            Cue::Wake(Wake::Sweep { cluster, slice }) => vec![Subject::Sweep(cluster, slice)],
            Cue::Wake(Wake::Hosts { cluster, hosts }) => {
                self.job(index, Subject::Hosts(cluster)).hints.hosts.extend(hosts);
                Vec::new()
            }
            Cue::Host(cluster, host) => {
                self.job(index, Subject::Hosts(cluster)).hints.host_events.push(host);
                Vec::new()
            }
            Cue::Task(task) => {
                self.add_task(index, *task);
                Vec::new()
            }
            Cue::Deployment(services) => {
                let mut releases = Vec::new();
                // The rule takes every service of the account.
                let ours = |cluster| cx.config.clusters.contains(&cluster);
                for service in services.iter().filter(|service| service.cluster().is_none_or(ours))
                {
                    releases.extend(
                        release::release_deploying(cx, service).await?.map(Subject::Release),
                    );
                }
                releases
            }
            Cue::Tick => {
                for (position, cluster) in cx.config.clusters.iter().cloned().enumerate() {
                    if position < SWEPT_AT_ONCE {
                        self.job(index, Subject::Sweep(cluster, None));
                    } else {
                        cx.wake_now(&Wake::Sweep { cluster, slice: None }).await;
                    }
                }
                release::overdue(cx).await?.into_iter().map(Subject::Release).collect()
            }
        };
        for subject in subjects {
            self.job(index, subject);
        }
        Ok(())
    }

    fn add_task(&mut self, index: usize, task: Task) {
        if daemon::daemon_of_task(&task).is_some() {
            self.job(index, Subject::Hosts(task.cluster.clone())).hints.task_events.push(task);
        } else if let Some(id) =
            release::release_of_task(&task).filter(|_| task.status == TaskStatus::Stopped)
        {
            self.job(index, Subject::Release(id)).tasks.push(task);
        }
    }
}
