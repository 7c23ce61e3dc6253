//! Releases that gate somebody else's deployment, through its lifecycle hook.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::accept::{Asker, Request, accept};
use super::ledger::{self, RETENTION};
use super::record::{Place, Release, Step, TargetState};
use super::spec::ReleaseSpec;
use super::status::Status;
use crate::context::Context;
use crate::model::{
    Code, DeploymentArn, Error, Gate, READ_LAG, ServiceArn, ServiceRevision, elapsed,
};
use crate::ports::{Key, Stored};
use crate::spec::{self, Input, Problems};

/// Keys that a hook's spec may not have, and why.
const REFUSED: [(&str, &str); 6] = [
    ("Cluster", "comes from the deployment"),
    ("TaskDefinition", "comes from the deployment"),
    ("Image", "comes from the deployment"),
    ("Services", "cannot be used in a hook, where ECS does the deploying"),
    ("After", "cannot be used in a hook, which runs before the deployment"),
    ("Version", "would stay on the service, and so skip every later migration"),
];

/// How long after a release has ended a hook may still be for the deployment that it began.
const LATE_HOOK: Duration = Duration::from_mins(5);

#[derive(Debug, PartialEq, Eq)]
pub enum Passage {
    Open,
    Waiting,
}

/// One call of the hook.
pub struct HookCall {
    pub execution: String,
    pub deployment: DeploymentArn,
    pub service: ServiceArn,
    pub revision: String,
    pub details: Input,
}

/// That the hook failed a deployment. ECS shows no reason for that, so `GetRelease` does.
#[derive(Serialize, Deserialize)]
struct Refusal {
    error: Error,
    execution: String,
    at: Timestamp,
}

/// Whether a deployment may go on. An error is a refusal, unless it is `Unavailable`.
pub async fn gate(cx: &Context, call: &HookCall) -> Result<Passage, Error> {
    match cx.ecs.gate(&call.deployment).await? {
        None => return Ok(Passage::Waiting),
        // Holding up a rollback would keep the service on what has just failed.
        Some(Gate::RollingBack) => return Ok(Passage::Open),
        Some(Gate::Over) => return Err(Error::new(Code::Cancelled, "the deployment is over")),
        Some(Gate::Waiting) => {}
    }
    let key = refusal_key(&call.deployment);
    if let Some(refusal) = cx.table.value::<Refusal>(key.clone()).await? {
        // A new call so soon is for the rollback, which the read has yet to show.
        let for_rollback =
            refusal.execution != call.execution && elapsed(refusal.at, cx.now()) < READ_LAG;
        return if for_rollback { Ok(Passage::Waiting) } else { Err(refusal.error) };
    }
    let result = enter(cx, call).await;
    if let Some(error) = result.as_ref().err().filter(|error| error.code != Code::Unavailable) {
        let refusal =
            Refusal { error: error.clone(), execution: call.execution.clone(), at: cx.now() };
        let _either = cx
            .table
            .commit(vec![Stored::new(key, refusal).put().expiring(cx.now() + RETENTION)])
            .await?;
    }
    result
}

async fn enter(cx: &Context, call: &HookCall) -> Result<Passage, Error> {
    let request_id = request_id(&call.deployment);
    // One that is still queued may be behind a release that waits for this very deployment.
    if let Some(Stored { value: known, .. }) =
        ledger::load_by_request(&cx.table, &request_id).await?
        && !matches!((known.is_live(), &known.place), (true, Place::Behind(_)))
    {
        return passage(&known);
    }
    let Some(revision) = cx.ecs.service_revision(&call.revision).await? else {
        return Ok(Passage::Waiting);
    };
    let spec = read_details(call.details.clone(), &revision);
    let lock =
        spec.as_ref().ok().map(|spec| spec.lock_name(&revision.cluster, &revision.definition));
    if is_covered(cx, &call.service, &revision, lock.as_deref()).await? {
        return Ok(Passage::Open);
    }
    let asker = Asker::Gate(call.deployment.clone(), revision.placement);
    passage(&accept(cx, &Request { spec: spec?, request_id: Some(request_id), asker }).await?)
}

fn read_details(mut details: Input, revision: &ServiceRevision) -> Result<ReleaseSpec, Problems> {
    let mut refused = Problems::default();
    for (key, why) in REFUSED {
        if !details.take(key).is_absent() || details.get(key).is_some() {
            refused.add(key, why);
        }
    }
    details.insert("Cluster", revision.cluster.as_str());
    details.insert("TaskDefinition", revision.definition.as_str());
    Problems::both(refused.or(()), spec::read(&details)).map(|((), spec)| spec)
}

/// Whether a release of gatepost's is waiting for this deployment, its steps done. To queue behind
/// it would leave each waiting for the other.
async fn is_covered(
    cx: &Context,
    service: &ServiceArn,
    revision: &ServiceRevision,
    lock: Option<&str>,
) -> Result<bool, Error> {
    let Some(id) = ledger::release_deploying(cx, service).await? else { return Ok(false) };
    let Some(Stored { value: release, .. }) = ledger::load(&cx.table, &id).await? else {
        return Ok(false);
    };
    let target = release
        .work
        .services
        .iter()
        .find(|target| target.arn == *service && target.definition == revision.definition);
    let recent =
        release.ending.as_ref().is_none_or(|ending| elapsed(ending.at, cx.now()) < LATE_HOOK);
    match target.filter(|_| recent).map(|target| &target.state) {
        Some(TargetState::Updating { .. }) => Ok(true),
        Some(TargetState::Deploying(followed)) if followed.ours => Ok(true),
        // It found the service already on its way to the revision, and holds the lock that we need.
        Some(TargetState::Deploying(_))
            if release.is_live()
                && release.place == Place::Holder
                && Some(&*release.lock) == lock =>
        {
            if release.work.steps.iter().any(Step::is_cleared) {
                return Ok(true);
            }
            Err(Error::invalid(format!(
                "release {id} holds the hook's lock while it waits for this deployment, and ran no step"
            )))
        }
        _ => Ok(false),
    }
}

fn passage(release: &Release) -> Result<Passage, Error> {
    match Status::of(release).failure() {
        Some(failure) => Err(failure),
        None if release.is_live() => Ok(Passage::Waiting),
        None => Ok(Passage::Open),
    }
}

/// The release that gates `deployment`, or why it has none.
pub(super) async fn release_of(
    cx: &Context,
    deployment: &DeploymentArn,
) -> Result<Stored<Release>, Error> {
    if let Some(release) = ledger::load_by_request(&cx.table, &request_id(deployment)).await? {
        return Ok(release);
    }
    let refusal =
        cx.table.value::<Refusal>(refusal_key(deployment)).await?.map(|refusal| refusal.error);
    Err(match refusal {
        Some(Error { code, message }) => {
            Error::new(code, format!("the hook refused this deployment: {message}"))
        }
        None => Error::not_found(format!("no release gates the deployment {deployment}")),
    })
}

fn request_id(deployment: &DeploymentArn) -> String {
    format!("hook#{deployment}")
}

fn refusal_key(deployment: &DeploymentArn) -> Key {
    Key { sk: "refusal".into(), ..ledger::request_key(&request_id(deployment)) }
}
