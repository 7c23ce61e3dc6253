//! Reconciling a release: plan, record, call, and plan again, until there is only waiting to do.

use super::lock::Lock;
use super::make_call::make_call;
use super::observations::Observations;
use super::plan::{Next, Plan, plan};
use super::record::{Place, Release};
use super::save::save;
use super::status::state;
use super::summary::summary;
use super::{metrics, storage};
use crate::context::Context;
use crate::model::{Fault, ReleaseId, Task};
use crate::outbox;
use crate::ports::{Commit, Stored, Table, Wake};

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
        let Some(release) = storage::load(&cx.table, id).await? else { return Ok(()) };
        if !release.value.is_open() {
            return Ok(());
        }
        let lock = storage::load_lock(&cx.table, &release.value.lock).await?;
        let is_due = release.value.wake_at.is_none_or(|at| !Wake::is_still_to_come(at, cx.now()));
        // Reads may be older than what a rival has recorded since, so they are made again.
        observed = Observations {
            lock: lock.value.clone(),
            events: observed.events,
            is_early: !is_due && !news.a_deployment_ended,
            result: observed.result,
            ..Observations::default()
        };
        let reconciler = Reconciler {
            cx,
            release,
            lock,
            observed: &mut observed,
            has_written: &mut has_written,
        };
        if reconciler.run().await? == Commit::Done {
            // Of two reconciles at once, only one gets to write. Leaving the events to that one
            // keeps most of them from being published twice.
            if has_written {
                outbox::publish(cx, &storage::event_subject(id)).await;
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
    let mut open = storage::open(cx).await?;
    metrics::measure_blocked_locks(cx, &open);
    open.retain(|release| release.wake_at.is_none_or(|at| at <= cx.now()));
    Ok(open.into_iter().map(|release| release.id).collect())
}

struct Reconciler<'a> {
    cx: &'a Context,
    release: Stored<Release>,
    lock: Stored<Lock>,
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
                Next::Call(_) | Next::Rest => None,
            };
            if self.record(release).await? == Commit::Conflict {
                return Ok(Commit::Conflict);
            }
            self.observed.result = None;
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

    /// Stores `release`, and hands the lock on if the release has left it.
    async fn record(&mut self, mut release: Release) -> Result<Commit, Fault> {
        metrics::count_once(&mut release);
        if release == self.release.value {
            return Ok(Commit::Done);
        }
        let before = std::mem::replace(&mut self.release.value, release);
        let mut writes = save(Some(&before), &mut self.release, self.cx.now());
        let was_queued = !matches!(before.place, Place::Alone | Place::Outside);
        let leaves = was_queued && self.release.value.place == Place::Outside;
        let held = self.lock.value.holder() == Some(&before.id);
        if leaves {
            self.lock.value.leave(&before.id);
            writes.push(self.lock.put());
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
        if let Some(next) = self.lock.value.holder().filter(|_| leaves && held) {
            self.cx.wake_now(&Wake::Release(next.clone())).await;
        }
        Ok(Commit::Done)
    }
}
