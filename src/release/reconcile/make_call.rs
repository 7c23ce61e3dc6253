//! Making the calls that the planner asks for.

use std::collections::BTreeMap;

use futures_util::future::{FutureExt, join_all, try_join_all};

use super::prepare::{catch_up, prepare};
use super::register::register;
use crate::aws::ecs::TaskFilter;
use crate::context::Context;
use crate::inspect::inspect_or_fail;
use crate::model::{
    DeploymentArn, Error, Fault, FaultKind, Observed, READ_AGE, Sending, Task, TaskStatus, clip,
    to_json,
};
use crate::release::plan::{Call, CallResult, Observations, WayBack};
use crate::release::queue::{QueueMap, Queues, go_ahead};
use crate::release::record::{Release, Target};
use crate::release::report::{logs, report, status_now};
use crate::release::{passes, store, undo};
use crate::waiters::{self, Report, Timing};

/// Makes one call, and leaves what came of it in `observed`.
pub async fn make_call(
    cx: &Context,
    release: &Release,
    call: &Call,
    observed: &mut Observations,
) -> Result<(), Fault> {
    let (cluster, steps) = (&release.cluster, &release.work.steps);
    match *call {
        Call::ReadGates => {
            for arn in release.waiters.deployments() {
                let found = cx.ecs.service_deployment(arn).await?;
                observed.gates.extend(found.map(|it| (arn.clone(), it.status)));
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
            observed.found = find_task(cx, release, step, attempt).await?;
        }
        Call::ReadLogs { step } => observed.tail = Some(logs::tail_of_step(cx, &steps[step]).await),
        Call::ReadServices => {
            let names: Vec<_> =
                release.work.changes.services.iter().map(|t| t.arn.as_str()).collect();
            let active = cx.ecs.services(cluster, &names).await?;
            observed.services = Some(active.into_iter().map(|s| (s.arn.clone(), s)).collect());
        }
        Call::ReadServiceTasks { service } => {
            let name = release.work.changes.services[service].arn.name();
            observed.service_tasks.insert(service, cx.ecs.sample_tasks(cluster, name).await?);
        }
        Call::ReadStoppedTasks { service } => {
            let read =
                cx.ecs.stopped_tasks(cluster, release.work.changes.services[service].arn.name());
            observed.stopped_tasks.extend(optional(read.await).map(|tasks| (service, tasks)));
        }
        Call::ReadRecord { service } => read_record(cx, release, service, observed).await?,
        Call::ReadHook(ref arn) => {
            if is_hook_behind(cx, release, arn).await? {
                observed.held_hooks.push(arn.clone());
            }
        }
        Call::StopDeployment { service, ref arn } => {
            cx.ecs.stop_deployment(arn).await?;
            let (at, arn) = (release.work.changes.at, arn.clone());
            observed.result = Some(CallResult::Stopped { at, service, arn });
        }
        Call::ReadServiceLogs => observed.tail = logs::tail_of_services(cx, release).await,
        Call::ReadDefinition(ref arn) => {
            let found = optional(cx.ecs.definition(arn.as_str()).await).flatten();
            observed.definitions.extend(found.map(|definition| (arn.clone(), definition)));
        }
        Call::FindOldTasks => observed.has_old_tasks = Some(has_old_tasks(cx, release).await?),
        Call::Prepare => {
            let Some(unprepared) = &release.unprepared else { return Ok(()) };
            cx.ecs.check_can_register()?;
            let result = prepare(cx, release, unprepared).await.map(Box::new);
            observed.result = Some(CallResult::Prepared(result.clone()));
            result.map_err(|error| as_fault("Preparing", &error))?;
        }
        Call::GoAhead => observed.queues = pass_in_queues(cx, release).await?,
        Call::CatchUp => observed.caught_up = Some(catch_up(cx, release).await?),
        Call::InspectTags => {
            let tags = release.work.loose_tags.clone();
            observed.tags = Some(inspect_or_fail(cx, tags).await?);
        }
        Call::Register(ref families) => {
            let (results, fault) = register(cx, release, families).await;
            observed.result = Some(CallResult::Registered { at: release.work.changes.at, results });
            fault.map_or(Ok(()), Err)?;
        }
        Call::FindWayBack => {
            let found = undo::for_retreat(cx, release).await;
            let result = found.map(|it| WayBack { changes: it.changes, warnings: it.warnings });
            observed.result = Some(CallResult::WayBack(result.clone()));
            result.map_err(|error| as_fault("Finding the way back", &error))?;
        }
        Call::RunTask { step, attempt, send } => {
            let (launch, token) = release.launch(step, attempt);
            let result = cx.ecs.run_task(&launch, &token).await;
            observed.result =
                Some(CallResult::Launched { step, attempt, send, result: result.clone() });
            result?;
        }
        Call::StopTask { ref task, why } => cx.ecs.stop_task(cluster, task, why).await?,
        Call::UpdateServices(ref sends) => update_services(cx, release, sends, observed).await?,
        Call::Notify => {
            observed.notified = Some(!release.is_in_progress());
            // A caller that repeats an old request must learn if that has been undone since.
            let status = to_json(status_now(cx, release).await?);
            let report = Report { status, ..report(release) };
            let due = release.waiters.due(&report, Timing::RELEASE, cx.now());
            let delivery = waiters::send(&*cx.ports.replies, due, cx.now()).await;
            observed.result = Some(CallResult::Notified(delivery));
        }
    }
    Ok(())
}

/// Moves a restart ahead of whatever it need not wait for, and returns its queues as they are then.
async fn pass_in_queues(cx: &Context, release: &Release) -> Result<QueueMap, Fault> {
    let decide = || async {
        let mut queues = Queues::load(cx, &release.queues).await?;
        let before = queues.to_map();
        let mut writes = go_ahead(cx, &mut queues, release).await?;
        if queues.to_map() == before {
            writes.clear();
        }
        Ok::<_, Fault>((writes, queues.to_map()))
    };
    cx.table.transact(decide).await
}

async fn is_hook_behind(
    cx: &Context,
    release: &Release,
    arn: &DeploymentArn,
) -> Result<bool, Fault> {
    match store::load_by_hook(&cx.table, arn).await? {
        Some(hook) => store::is_behind(cx, &hook.value, &release.id).await,
        None => Ok(false),
    }
}

async fn find_task(cx: &Context, release: &Release, step: usize, attempt: u32) -> Observed<Task> {
    // `startedBy` cannot be combined with the filter that lists stopped tasks.
    let family = release.work.steps[step].runs().family();
    let tasks = cx.ecs.find_tasks(&release.cluster, TaskFilter::Family(family)).await?;
    let started_by = release.started_by(step, attempt);
    Ok(tasks.into_iter().find(|task| task.started_by == started_by))
}

async fn read_record(
    cx: &Context,
    release: &Release,
    index: usize,
    observed: &mut Observations,
) -> Result<(), Fault> {
    let target = &release.work.changes.services[index];
    let Some(service) = observed.service(&target.arn) else { return Ok(()) };
    let followed = target.deployment();
    let began = followed.map_or(cx.now(), |it| it.created_at) - READ_AGE;
    let read = cx.ecs.latest_deployment(&release.cluster, service, began).await;
    // For a rolling deployment it usually gives only the stage.
    let decides =
        service.strategy.shifts_traffic || followed.is_some_and(|it| it.needs_record(service));
    let record = if decides { read? } else { optional(read).flatten() };
    observed.records.extend(record.map(|record| (index, record)));
    Ok(())
}

async fn update_services(
    cx: &Context,
    release: &Release,
    sends: &BTreeMap<usize, Sending>,
    observed: &mut Observations,
) -> Result<(), Fault> {
    let update = async |index: usize, send: Sending| {
        let target = &release.work.changes.services[index];
        let (cluster, revision) = (&release.cluster, Some(target.definition()));
        (index, send, cx.ecs.update_service(cluster, &target.arn, revision, target.is_forced).await)
    };
    let updates = join_all(sends.iter().map(|(index, send)| update(*index, *send).boxed())).await;
    let mut outcome = Ok(());
    for (index, _, result) in &updates {
        let arn = release.work.changes.services[*index].arn.clone();
        match result {
            Ok(service) => {
                _ = observed.services.get_or_insert_default().insert(arn, service.clone())
            }
            Err(fault) => outcome = Err(fault.clone()),
        }
    }
    observed.result = Some(CallResult::Updated(updates));
    outcome
}

/// For a read that only explains what happens. Its fault must not hold a release up, or fail it.
fn optional<T>(read: Result<T, Fault>) -> Option<T> {
    read.inspect_err(|fault| tracing::warn!(%fault, "an optional read failed")).ok()
}

/// The planner decides from the call's result whether `error` ends the release. If it does not,
/// this fault is shown in the release's summary.
fn as_fault(what: &str, error: &Error) -> Fault {
    Fault::new(FaultKind::Unanswered, what, clip(&error.message, 1000))
}

/// The services' old tasks stop at about the same time. So the first is asked about alone, and the
/// reads of the others are saved up for when they are likely to have none.
async fn has_old_tasks(cx: &Context, release: &Release) -> Result<bool, Fault> {
    let (cluster, services) = (&release.cluster, &release.work.changes.services);
    for targets in <[_; 2]>::from(services.split_at(services.len().min(1))) {
        let list = |it: &'_ Target| {
            let name = it.arn.name().to_owned();
            async move { cx.ecs.list_all_tasks(cluster, TaskFilter::Service(&name)).await }.boxed()
        };
        let arns = try_join_all(targets.iter().map(list)).await?.concat();
        let is_old = |task: &Task| {
            let target = targets
                .iter()
                .find(|it| task.service().is_some_and(|own| own.name() == it.arn.name()));
            task.status != TaskStatus::Stopped && target.is_none_or(|it| it.has_replaced(task))
        };
        if cx.ecs.tasks(cluster, &arns).await?.iter().any(is_old) {
            return Ok(true);
        }
    }
    Ok(false)
}
