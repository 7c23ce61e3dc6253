//! Making the calls that the planner asks for.

use super::calls::{Call, CallResult};
use super::observations::Observations;
use super::prepare::prepare;
use super::publish::{publish, register, restore};
use super::record::{Release, Sending, Target, TargetState};
use super::status::report;
use super::{logs, passes};
use crate::aws::ecs::TaskFilter;
use crate::context::Context;
use crate::model::{Error, Fault, FaultKind, Observed, Task, TaskStatus, clip};
use crate::waiters::{self, Timing};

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
            observed.found = find_task(cx, release, step, attempt).await?;
        }
        Call::ReadLogs { step } => observed.tail = Some(logs::tail_of_step(cx, &steps[step]).await),
        Call::ReadServices => {
            let names: Vec<_> = release.work.services.iter().map(|t| t.arn.as_str()).collect();
            let active = cx.ecs.services(cluster, &names).await?;
            observed.services = Some(active.into_iter().map(|s| (s.arn.clone(), s)).collect());
        }
        Call::ReadServiceTasks { service } => {
            let name = release.work.services[service].arn.name();
            observed.service_tasks.insert(service, cx.ecs.sample_tasks(cluster, name).await?);
        }
        Call::ReadStoppedTasks { service } => {
            let read = cx.ecs.stopped_tasks(cluster, release.work.services[service].arn.name());
            observed.stopped_tasks.extend(optional(read.await).map(|tasks| (service, tasks)));
        }
        Call::ReadDeployment { service } => {
            let read = cx.ecs.standing_deployment(cluster, &release.work.services[service].arn);
            observed.deployments.extend(optional(read.await).flatten().map(|it| (service, it)));
        }
        Call::ReadStage(ref arn) => {
            observed.stages.extend(optional(cx.ecs.stage(arn).await).map(|it| (arn.clone(), it)));
        }
        Call::ReadServiceLogs => observed.tail = logs::tail_of_services(cx, release).await,
        Call::ReadDefinition(ref arn) => {
            let found = optional(cx.ecs.definition(arn.as_str()).await).flatten();
            observed.definitions.extend(found.map(|definition| (arn.clone(), definition)));
        }
        Call::CountOldTasks => observed.old_tasks = Some(count_old_tasks(cx, release).await?),
        Call::Prepare => {
            let Some(spec) = &release.unprepared else { return Ok(()) };
            cx.ecs.check_can_register()?;
            let result = prepare(cx, release, spec).await;
            observed.result = Some(CallResult::Prepared(result.clone()));
            result.map_err(|error| as_fault("Preparing", &error))?;
        }
        Call::Publish { family } => publish_family(cx, release, family, observed).await?,
        Call::Restore { service } => {
            restore_service(cx, &release.work.services[service], observed).await?
        }
        Call::Register(ref sources) => {
            cx.ecs.check_can_register()?;
            let result = register(cx, release, sources).await;
            observed.result = Some(CallResult::Registered(result.clone()));
            result.map_err(|error| as_fault("Registering the new revisions", &error))?;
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
            update_service(cx, release, service, send, observed).await?;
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

async fn find_task(cx: &Context, release: &Release, step: usize, attempt: u32) -> Observed<Task> {
    // `startedBy` cannot be combined with the filter that lists stopped tasks.
    let family = release.work.steps[step].runs().family();
    let tasks = cx.ecs.find_tasks(&release.cluster, TaskFilter::Family(family)).await?;
    let started_by = release.started_by(step, attempt);
    Ok(tasks.into_iter().find(|task| task.started_by == started_by))
}

async fn update_service(
    cx: &Context,
    release: &Release,
    service: usize,
    send: Sending,
    observed: &mut Observations,
) -> Result<(), Fault> {
    let target = &release.work.services[service];
    let force = release.work.forces(target);
    let result =
        cx.ecs.update_service(&release.cluster, &target.arn, Some(&target.definition), force).await;
    observed.result = Some(CallResult::Updated { service, send, result: result.clone() });
    observed.services.get_or_insert_default().insert(target.arn.clone(), result?);
    Ok(())
}

async fn publish_family(
    cx: &Context,
    release: &Release,
    family: usize,
    observed: &mut Observations,
) -> Result<(), Fault> {
    let publication = &release.work.publications[family];
    let (definition, result) =
        (publication.definition.clone(), publish(cx, release, publication).await);
    observed.result = Some(CallResult::Published { definition, result: result.clone() });
    result.map(drop).map_err(|error| as_fault("Publishing", &error))
}

async fn restore_service(
    cx: &Context,
    target: &Target,
    observed: &mut Observations,
) -> Result<(), Fault> {
    let Some(back) = &target.back else { return Ok(()) };
    let result = restore(cx, &target.definition, back).await.map(Box::new);
    let (service, from) = (target.arn.clone(), target.definition.clone());
    observed.result = Some(CallResult::Restored { service, from, result: result.clone() });
    result.map(drop).map_err(|error| as_fault("Restoring the old revision", &error))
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
