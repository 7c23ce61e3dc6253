//! Releases that gate somebody else's deployment, through its lifecycle hook.

use std::time::Duration;

use jiff::Timestamp;

use super::accept::{Caller, DeploymentHook, NoServices, Request, accept};
use super::control::change;
use crate::api::{Order, ReleaseKind};
use crate::context::Context;
use crate::inspect::Asked;
use crate::model::{
    Code, DefinitionArn, DeploymentArn, DeploymentStatus, Error, READ_LAG, ServiceArn,
    ServiceRevision, elapsed,
};
use crate::ports::Stored;
use crate::release::record::{Place, Release, Step, TargetState};
use crate::release::report::failure;
use crate::release::spec::ReleaseSpec;
use crate::release::store::{self, Refusal};
use crate::spec::Input;
use crate::waiters::Waiter;

/// How long after a release has ended a hook may still be for the deployment that it began.
const LATE_HOOK: Duration = Duration::from_mins(5);

/// What the hook answers, unless it fails the deployment.
#[derive(Debug, PartialEq, Eq)]
pub enum HookStatus {
    Succeeded,
    InProgress,
}

/// One call of the hook.
pub struct HookCall {
    pub execution: String,
    pub deployment: DeploymentArn,
    pub service: ServiceArn,
    pub revision: String,
    pub details: Input,
}

/// Whether a deployment may go on. An error is a refusal, unless its cause may pass.
pub async fn gate(cx: &Context, call: &HookCall) -> Result<HookStatus, Error> {
    match cx.ecs.service_deployment(&call.deployment).await?.map(|it| it.status) {
        None => return Ok(HookStatus::InProgress),
        // Holding up a rollback would keep the service on what has just failed.
        Some(DeploymentStatus::RollingBack) => return Ok(HookStatus::Succeeded),
        Some(DeploymentStatus::Successful | DeploymentStatus::Abandoned) => {
            return Err(Error::new(Code::Cancelled, "the deployment is over"));
        }
        Some(DeploymentStatus::UnderWay) => {}
    }
    let key = store::refusal_key(&call.deployment);
    if let Some(refusal) = cx.table.value::<Refusal>(key.clone()).await? {
        // ECS rolls a refused deployment back, and may call the hook for that too. A new call so
        // soon after the refusal is taken to be that one, and waits until reads show the rollback.
        let for_rollback =
            refusal.execution != call.execution && elapsed(refusal.at, cx.now()) < READ_LAG;
        return if for_rollback { Ok(HookStatus::InProgress) } else { Err(refusal.error) };
    }
    let result = enter(cx, call).await;
    if let Some(error) = result.as_ref().err().filter(|error| !error.code.may_pass()) {
        let refusal =
            Refusal { error: error.clone(), execution: call.execution.clone(), at: cx.now() };
        cx.table
            .offer([Stored::new(key, refusal).put().expiring(cx.now() + cx.config.retention)])
            .await?;
    }
    result
}

async fn enter(cx: &Context, call: &HookCall) -> Result<HookStatus, Error> {
    let request_id = store::hook_request_id(&call.deployment);
    let known = store::load_by_request(cx, &request_id).await?.map(|known| known.value);
    // One that is still queued may be behind a release that waits for this very deployment.
    let is_queued =
        |known: &Release| known.is_in_progress() && matches!(known.place, Place::Behind(..));
    if let Some(known) = known.as_ref().filter(|known| !is_queued(known)) {
        return hook_status(known);
    }
    let Some(revision) = cx.ecs.service_revision(&call.revision).await? else {
        return Ok(HookStatus::InProgress);
    };
    if let Some(status) = status_if_ours(cx, call, &revision, known.as_ref()).await? {
        return Ok(status);
    }
    let (spec, mut author) =
        ReleaseSpec::of_hook(call.details.clone(), &revision.cluster, &revision.definition)?;
    author.actor.get_or_insert_with(|| format!("ECS deployment {}", call.deployment.name()));
    let waiter = Waiter::Deployment(call.deployment.clone());
    let request = Request {
        kind: ReleaseKind::Deploy,
        spec,
        order: Order::default(),
        caller: Caller { request_id: Some(request_id), waiter, author },
        hook: Some(DeploymentHook {
            service: call.service.clone(),
            placement: revision.placement.clone(),
        }),
        reported: None,
    };
    let Asked::Answer(accepted) = accept(cx, &request, &NoServices).await? else {
        unreachable!("only a sender that reports on images is asked about them")
    };
    hook_status(&accepted.release)
}

/// The hook's answer if one of gatepost's own releases has run its steps and now waits for this
/// deployment. If the hook queued another release behind that one, each would wait for the other.
async fn status_if_ours(
    cx: &Context,
    call: &HookCall,
    revision: &ServiceRevision,
    queued: Option<&Release>,
) -> Result<Option<HookStatus>, Error> {
    let Some(id) = store::release_deploying(cx, &call.service).await? else { return Ok(None) };
    let Some(Stored { value: release, .. }) = store::load(&cx.table, &id).await? else {
        return Ok(None);
    };
    let held_up = match queued {
        Some(queued)
            if release.is_in_progress() && store::is_behind(cx, queued, &release.id).await? =>
        {
            Some(queued)
        }
        Some(_) | None => None,
    };
    let status =
        status_if_deployed_by(&release, &call.service, &revision.definition, held_up, cx.now())?;
    // Left in the queue, the hook's own release would run the steps again.
    if let Some(queued) = queued.filter(|_| status == Some(HookStatus::Succeeded)) {
        let leave = |release: &mut Release| {
            release.waiters.retain_deployments(|gate| *gate != call.deployment);
            Ok(())
        };
        change(cx, queued.id.as_str(), leave).await?;
    }
    Ok(status)
}

/// `held_up` is the hook's own release, if that cannot start until `release` has ended.
fn status_if_deployed_by(
    release: &Release,
    service: &ServiceArn,
    definition: &DefinitionArn,
    held_up: Option<&Release>,
    now: Timestamp,
) -> Result<Option<HookStatus>, Error> {
    let recent = release.ending.as_ref().is_none_or(|ending| elapsed(ending.at, now) < LATE_HOOK);
    let mut targets = release.targets().filter(|_| recent);
    let Some(target) = targets.find(|t| t.arn == *service && t.wanted.definition.is(definition))
    else {
        return Ok(None);
    };
    Ok(match &target.state {
        // Our update is expected to begin no deployment, so this one may be somebody else's. The
        // hook waits until ECS's answer to the update shows whose it is.
        TargetState::Updating { .. } if target.keeps_revision() && !target.is_forced => {
            Some(HookStatus::InProgress)
        }
        TargetState::Updating { .. } => Some(HookStatus::Succeeded),
        TargetState::Deploying(followed) if followed.ours => Some(HookStatus::Succeeded),
        // This is a rollback to code that was live, so it needs no steps. A release for the hook
        // would queue behind the rollback, and each would wait for the other.
        TargetState::Deploying(_) if release.is_going_back() && release.is_in_progress() => {
            Some(HookStatus::Succeeded)
        }
        // Our release found the service already deploying the revision, and follows that
        // deployment.
        TargetState::Deploying(_) if held_up.is_some() => {
            let shares = |own: &Release| own.queues.iter().any(|it| release.queues.contains(it));
            if !(held_up.is_some_and(shares) && release.work.steps.iter().any(Step::is_cleared)) {
                return Err(Error::invalid(format!(
                    "the hook cannot run its steps: they wait for release {}, which is itself \
                     waiting for this deployment, and has run no step under the hook's lock. \
                     Deploy again once it has ended",
                    release.id
                )));
            }
            Some(HookStatus::Succeeded)
        }
        TargetState::Untouched
        | TargetState::Deploying(_)
        | TargetState::Deployed(_)
        | TargetState::Spared
        | TargetState::Failed { .. } => None,
    })
}

fn hook_status(release: &Release) -> Result<HookStatus, Error> {
    match failure(release) {
        Some(failure) => Err(failure),
        None if release.is_in_progress() => Ok(HookStatus::InProgress),
        None => Ok(HookStatus::Succeeded),
    }
}
