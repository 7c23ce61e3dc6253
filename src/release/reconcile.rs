//! Reconciling a release: plan, record, call, and plan again, until there is only waiting to do.

use super::calls::{Call, CallResult};
use super::lock::Lock;
use super::observations::Observations;
use super::plan::{Next, Plan, plan};
use super::prepare::{prepare, publish};
use super::record::{Place, Release, TargetState};
use super::save::save;
use super::status::{report, state};
use super::summary::summary;
use super::{logs, metrics, passes, storage};
use crate::aws::ecs::TaskFilter;
use crate::context::Context;
use crate::model::{Error, Fault, FaultKind, ReleaseId, Task, TaskStatus, clip};
use crate::ports::{Commit, Stored, Table, Wake};
use crate::waiters::{self, Timing};

/// `events` are this release's tasks, as events told of them.
#[tracing::instrument(name = "release", skip_all, fields(release = %id))]
pub async fn reconcile(cx: &Context, id: &ReleaseId, events: Vec<Task>) -> Result<(), Fault> {
    let mut observed = Observations { events, ..Observations::default() };
    for conflicts in 1..=20 {
        let Some(release) = storage::load(&cx.table, id).await? else { return Ok(()) };
        if !release.value.is_open() {
            return Ok(());
        }
        let lock = cx.table.get_or_default::<Lock>(storage::lock_key(&release.value.lock)).await?;
        // Reads may be older than what a rival has recorded since, so they are made again.
        observed = Observations {
            lock: lock.value.clone(),
            events: observed.events,
            result: observed.result,
            ..Observations::default()
        };
        if (Reconciler { cx, release, lock, observed: &mut observed }).run().await? == Commit::Done
        {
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
            if let Err(fault) = make(self.cx, &self.release.value, &call, self.observed).await {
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
        let leaves = before.place != Place::Outside && self.release.value.place == Place::Outside;
        let held = self.lock.value.holder() == Some(&before.id);
        if leaves {
            self.lock.value.leave(&before.id);
            writes.push(self.lock.put());
        }
        if self.cx.table.commit(writes).await? == Commit::Conflict {
            return Ok(Commit::Conflict);
        }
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

/// Makes one call, and leaves what came of it in `observed`.
async fn make(
    cx: &Context,
    release: &Release,
    call: &Call,
    observed: &mut Observations,
) -> Result<(), Fault> {
    let (cluster, steps) = (&release.cluster, &release.work.steps);
    match *call {
        Call::ReadGates => {
            for arn in release.waiters.deployments() {
                observed.gates.extend(cx.ecs.gate(arn).await?.map(|gate| (arn.clone(), gate)));
            }
        }
        Call::ReadPasses { step } => {
            observed.passes.insert(step, passes::evidence(cx, release, &steps[step]).await?);
        }
        Call::ReadTask(ref arn) => {
            let read =
                cx.ecs.tasks(cluster, std::slice::from_ref(arn)).await.map(|mut tasks| tasks.pop());
            observed.tasks.insert(arn.clone(), read.clone());
            read?;
        }
        Call::FindTask { step, attempt } => {
            // `startedBy` cannot be combined with the filter that lists stopped tasks.
            let tasks =
                cx.ecs.find_tasks(cluster, TaskFilter::Family(steps[step].runs().family())).await?;
            let started_by = release.started_by(step, attempt);
            observed.found = tasks.into_iter().find(|task| task.started_by == started_by);
        }
        Call::ReadLogs { step } => observed.tail = Some(logs::tail(cx, &steps[step]).await),
        Call::ReadServices => {
            let names: Vec<_> = release.work.services.iter().map(|t| t.arn.as_str()).collect();
            let active = cx.ecs.services(cluster, &names).await?;
            observed.services = Some(active.into_iter().map(|s| (s.arn.clone(), s)).collect());
        }
        Call::ReadServiceTasks { service } => {
            let name = release.work.services[service].arn.name();
            observed.service_tasks.insert(service, cx.ecs.sample_tasks(cluster, name).await?);
        }
        Call::CountOldTasks => observed.old_tasks = Some(count_old_tasks(cx, release).await?),
        Call::Prepare => {
            let Some(spec) = &release.unprepared else { return Ok(()) };
            let result = prepare(cx, release, spec).await;
            observed.result = Some(CallResult::Prepared(result.clone()));
            result.map_err(|error| holding_up("Preparing", &error))?;
        }
        Call::Publish => {
            let result = publish(cx, &release.work).await;
            observed.result = Some(CallResult::Published(result.clone()));
            result.map_err(|error| holding_up("Registering the new revisions", &error))?;
        }
        Call::RunTask { step, attempt, send } => {
            let (launch, token) = release.launch(step, attempt);
            let result = cx.ecs.run_task(&launch, &token).await;
            observed.result =
                Some(CallResult::Launched { step, attempt, send, result: result.clone() });
            result?;
        }
        Call::StopTask { ref task, why } => cx.ecs.stop_task(cluster, task, why).await?,
        Call::UpdateService { service, send } => {
            let target = &release.work.services[service];
            let force = release.work.forces(target);
            let result =
                cx.ecs.update_service(cluster, &target.arn, &target.definition, force).await;
            observed.result = Some(CallResult::Updated { service, send, result: result.clone() });
            observed.services.get_or_insert_default().insert(target.arn.clone(), result?);
        }
        Call::Notify => {
            let due = release.waiters.due(&report(release), Timing::RELEASE, cx.now());
            let delivery = waiters::send(&*cx.ports.replies, due, cx.now()).await;
            observed.result = Some(CallResult::Notified(delivery));
            observed.notified = Some(!release.is_in_progress());
        }
    }
    Ok(())
}

/// The planner decides from the call's result whether `error` ends the release. If it does not,
/// this fault is shown in the release's summary.
fn holding_up(what: &str, error: &Error) -> Fault {
    Fault::new(FaultKind::Unanswered, what, clip(&error.message, 1000))
}

async fn count_old_tasks(cx: &Context, release: &Release) -> Result<usize, Fault> {
    let mut count = 0;
    for target in &release.work.services {
        let TargetState::Deployed(followed) = &target.state else { continue };
        let replaced = |task: &Task| {
            task.definition != target.definition
                || (release.work.forces(target) && task.started_by != followed.deployment)
        };
        let tasks =
            cx.ecs.find_tasks(&release.cluster, TaskFilter::Service(target.arn.name())).await?;
        count += tasks
            .iter()
            .filter(|task| task.status != TaskStatus::Stopped && replaced(task))
            .count();
    }
    Ok(count)
}
