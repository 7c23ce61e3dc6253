//! Reconciling a release: plan, record, call, and plan again, until there is only waiting to do.

mod make_call;
mod metrics;
mod prepare;
mod register;

use std::collections::BTreeSet;

use super::plan::{Next, Observations, Plan, plan};
use super::queue::Queues;
use super::record::{Phase, QueueId, Release};
use super::report::{state, summary};
use super::save::save;
use super::store;
use crate::context::Context;
use crate::model::{Fault, ReleaseId, Task};
use crate::outbox;
use crate::ports::{Commit, Stored, Table, Wake, Write};
use make_call::make_call;

/// What events have told of a release since it was last looked at.
#[derive(Default)]
pub struct News {
    /// Tasks of its steps that have ended, and tasks of its services that have failed.
    pub tasks: Vec<Task>,
    pub a_deployment_ended: bool,
}

#[tracing::instrument(name = "release", skip_all, fields(release = %id))]
pub async fn reconcile(cx: &Context, id: &ReleaseId, news: News) -> Result<(), Fault> {
    let mut observed = Observations { events: news.tasks, ..Observations::default() };
    let mut has_written = false;
    for conflicts in 1..=20 {
        let Some(release) = store::load(&cx.table, id).await? else { return Ok(()) };
        if !release.value.is_open() {
            return Ok(());
        }
        let queues = Queues::load(cx, &release.value.queues).await?;
        let is_due = release.value.wake_at.is_none_or(|at| !Wake::is_still_to_come(at, cx.now()));
        // Reads may be older than what a rival has recorded since, so they are made again.
        observed = Observations {
            queues: queues.to_map(),
            events: observed.events,
            is_early: !is_due,
            a_deployment_ended: news.a_deployment_ended,
            result: observed.result,
            ..Observations::default()
        };
        let reconciler = Reconciler {
            cx,
            release,
            queues,
            observed: &mut observed,
            has_written: &mut has_written,
        };
        if reconciler.run().await? == Commit::Done {
            // Of two reconciles at once, only one gets to write. Leaving the events to that one
            // keeps most of them from being published twice.
            if has_written {
                outbox::publish(cx, &store::event_subject(id)).await;
            }
            return Ok(());
        }
        Table::give_way(conflicts).await;
    }
    Err(Table::contended())
}

/// The open releases whose wake-up should have come by now. Each sweep asks, so this is also where
/// blocked locks are counted.
pub async fn overdue(cx: &Context) -> Result<Vec<ReleaseId>, Fault> {
    let mut open = store::open(cx).await?;
    metrics::measure_blocked_locks(cx, &open);
    open.retain(|release| release.wake_at.is_none_or(|at| at <= cx.now()));
    Ok(open.into_iter().map(|release| release.id).collect())
}

struct Reconciler<'a> {
    cx: &'a Context,
    release: Stored<Release>,
    queues: Queues,
    observed: &'a mut Observations,
    has_written: &'a mut bool,
}

impl Reconciler<'_> {
    async fn run(mut self) -> Result<Commit, Fault> {
        loop {
            let now = self.cx.now();
            let Plan { mut release, next } =
                plan(&self.release.value, self.observed, now, self.cx.deadline);
            let wake_at = match next {
                Next::Wait(_, until) => {
                    Wake::schedule(&mut release.wake_at, until, now).then_some(until)
                }
                Next::Call(_) | Next::Again | Next::Rest => None,
            };
            if self.record(release).await? == Commit::Conflict {
                return Ok(Commit::Conflict);
            }
            self.observed.result = None;
            if next == Next::Again {
                continue;
            }
            let Next::Call(call) = next else {
                if let Next::Wait(wait, until) = next {
                    tracing::debug!(?wait, %until, "the release waits");
                }
                if let Some(at) = wake_at {
                    self.cx.wake(&Wake::Release(self.release.value.id.clone()), at).await;
                }
                return Ok(Commit::Done);
            };
            if let Err(fault) = make_call(self.cx, &self.release.value, &call, self.observed).await
            {
                tracing::warn!(%fault, "a call failed");
                self.observed.fault = Some(fault);
            }
            self.observed.made.push(call);
        }
    }

    /// Stores `release`, and wakes those whose turn that may bring.
    async fn record(&mut self, mut release: Release) -> Result<Commit, Fault> {
        metrics::count_once(&mut release);
        if release == self.release.value {
            return Ok(Commit::Done);
        }
        let before = std::mem::replace(&mut self.release.value, release);
        let mut writes = save(self.cx, Some(&before), &mut self.release);
        let next = self.give_way(&before, &mut writes);
        if before.work.changes.at != self.release.value.work.changes.at
            && before.unprepared.is_none()
        {
            // Services and families are named by their index, and these are others.
            let Observations { queues, events, notified, .. } = std::mem::take(self.observed);
            *self.observed = Observations { queues, events, notified, ..Observations::default() };
        }
        if self.cx.table.commit(writes).await? == Commit::Conflict {
            return Ok(Commit::Conflict);
        }
        *self.has_written = true;
        let after = &self.release.value;
        metrics::measure(self.cx, &before, after);
        let news = summary(after);
        if news != summary(&before) {
            tracing::info!(state = ?state(after), lock = after.lock, "{news}");
        }
        for id in next {
            self.cx.wake_now(&Wake::Release(id)).await;
        }
        Ok(Commit::Done)
    }

    /// Takes the release out of the queues that it has left since it was as `before`. Gives the
    /// releases that have come to the front.
    fn give_way(&mut self, before: &Release, writes: &mut Vec<Write>) -> BTreeSet<ReleaseId> {
        let release = &self.release.value;
        let starts_finishing = is_finishing(release) && !is_finishing(before);
        let is_changed = |id: &QueueId| {
            before.queues.contains(id) && (starts_finishing || !release.queues.contains(id))
        };
        let mut next = BTreeSet::new();
        for (id, queue) in self.queues.iter_mut().filter(|(id, _)| is_changed(id)) {
            let front: Vec<_> = queue.at_the_front().cloned().collect();
            queue
                .entries
                .retain(|entry| entry.release != release.id || release.queues.contains(id));
            for entry in queue.entries.iter_mut().filter(|entry| entry.release == release.id) {
                entry.is_finishing = true;
            }
            if front.contains(&release.id) {
                next.extend(queue.at_the_front().filter(|it| **it != release.id).cloned());
            }
        }
        self.queues.save(writes, is_changed);
        next
    }
}

/// Whether all that keeps an ended release in its lock is the task of a check or an `After` step.
fn is_finishing(release: &Release) -> bool {
    let has_left_services = !release.queues.iter().any(|it| matches!(it, QueueId::Service { .. }));
    let mut late = release.work.steps.iter().filter(|step| step.phase != Phase::Before);
    !release.is_in_progress()
        && has_left_services
        && late.any(|step| step.task().is_some() || step.is_under_way())
}
