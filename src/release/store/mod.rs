//! The keys under which releases are stored, and reading them back.

pub mod baseline;
pub mod given;
pub mod history;
pub mod size;

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::record::{Place, Release, STARTED_BY_PREFIX, migrate};
use crate::context::Context;
use crate::model::{
    ClusterArn, DeploymentArn, Error, Fault, Observed, ReleaseId, ServiceArn, Task, Via,
};
use crate::ports::{FORMAT, Key, Query, Stored, Table, Write};

pub fn release_key(id: &ReleaseId) -> Key {
    Key::new(format!("release#{id}"), "record")
}

pub fn request_key(via: &Via, request_id: &str) -> Key {
    Key::new(format!("{}request#{request_id}", via.key_prefix()), "release")
}

/// An entry in the index of the releases that the controller still has work to do for.
pub fn open_key(id: &ReleaseId) -> Key {
    Key::new("open", id.as_str())
}

pub fn service_key(service: &ServiceArn) -> Key {
    Key::new(format!("service#{service}"), "release")
}

/// What the subject of each event of a release begins with.
pub fn event_subject(id: &ReleaseId) -> String {
    format!("release#{id}")
}

/// The index of every release, or of one lock's.
pub fn index(lock: Option<&str>) -> Query {
    Query::all(lock.map_or_else(|| "history".into(), |lock| format!("lock#{lock}")), "release#")
}

/// What an index holds of a release, so that a search need not read its record. Format 1 has none.
#[derive(Serialize, Deserialize)]
pub struct Listing {
    pub cluster: ClusterArn,
    /// The names of the services that it deploys, gates or runs on.
    pub services: Vec<String>,
}

impl Listing {
    pub fn of(release: &Release) -> Self {
        let services = release.subjects().map(|service| service.name().to_owned()).collect();
        Self { cluster: release.cluster.clone(), services }
    }
}

/// What a `RequestId` was used for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RequestNote {
    pub release: ReleaseId,
    pub spec_digest: String,
}

impl RequestNote {
    /// It outlasts the release's record, whose step may run on for a week past `deadline`.
    pub fn write(self, cx: &Context, request_id: &str, deadline: Timestamp) -> Write {
        let expires = deadline + cx.config.retention + Duration::from_hours(8 * 24);
        Stored::new(request_key(&cx.via, request_id), self).put().expiring(expires)
    }
}

/// The last release to deploy a service.
#[derive(Serialize, Deserialize)]
pub struct ServiceNote {
    pub release: ReleaseId,
}

pub async fn load(table: &Table, id: &ReleaseId) -> Observed<Stored<Release>> {
    load_each(table, std::slice::from_ref(id)).await?.remove(0)
}

/// One answer for each id, in order.
pub async fn load_each(
    table: &Table,
    ids: &[ReleaseId],
) -> Result<Vec<Observed<Stored<Release>>>, Fault> {
    let keys: Vec<_> = ids.iter().map(release_key).collect();
    table.get_each_migrated(&keys, migrate::release).await
}

pub async fn load_by_request(cx: &Context, request_id: &str) -> Observed<Stored<Release>> {
    load_by_note(&cx.table, request_key(&cx.via, request_id)).await
}

/// The release that the hook of `deployment` has asked for.
pub async fn load_by_hook(table: &Table, deployment: &DeploymentArn) -> Observed<Stored<Release>> {
    load_by_note(table, hook_key(deployment)).await
}

async fn load_by_note(table: &Table, key: Key) -> Observed<Stored<Release>> {
    match table.value::<RequestNote>(key).await? {
        Some(note) => load(table, &note.release).await,
        None => Ok(None),
    }
}

/// Whether `queued` waits for its turn behind `other`, or behind a release that does.
pub async fn is_behind(cx: &Context, queued: &Release, other: &ReleaseId) -> Result<bool, Fault> {
    let mut place = if queued.is_in_progress() { queued.place.clone() } else { Place::Outside };
    while let Place::Behind(ahead, _) = place {
        if ahead == *other {
            return Ok(true);
        }
        place = load(&cx.table, &ahead).await?.map_or(Place::Outside, |it| it.value.place);
    }
    Ok(false)
}

/// The release that launched `task`.
pub fn release_of_task(task: &Task) -> Option<ReleaseId> {
    task.started_by.strip_prefix(STARTED_BY_PREFIX)?.split('/').next().map(ReleaseId::from)
}

/// The release that may be following a deployment of `service`.
pub async fn release_deploying(cx: &Context, service: &ServiceArn) -> Observed<ReleaseId> {
    Ok(cx.table.value::<ServiceNote>(service_key(service)).await?.map(|note| note.release))
}

/// The releases that the controller still has work to do for, but for any that cannot be read.
pub async fn open(cx: &Context) -> Result<Vec<Release>, Fault> {
    Ok(open_as_stored(cx).await?.into_iter().map(|stored| stored.value).collect())
}

/// As [`open`], for a transaction.
pub async fn open_as_stored(cx: &Context) -> Result<Vec<Stored<Release>>, Fault> {
    open_until_format(cx, FORMAT).await
}

/// The open releases that were accepted in `format` or an earlier one.
pub async fn open_until_format(cx: &Context, format: u32) -> Result<Vec<Stored<Release>>, Fault> {
    let mut listed = cx.table.0.query(&Query::all("open", "")).await?;
    listed.retain(|item| item.format <= format);
    let ids: Vec<ReleaseId> = listed.iter().map(|item| item.key.sk.as_str().into()).collect();
    let mut open = Vec::new();
    // In small batches, since a record can be large.
    for ids in ids.chunks(20) {
        for found in load_each(&cx.table, ids).await? {
            match found {
                Ok(found) => open.extend(found),
                Err(fault) => tracing::error!(%fault, "an unreadable release is left untouched"),
            }
        }
    }
    Ok(open)
}

/// Records why the hook failed a deployment. ECS shows no reason for that, so `GetRelease` does.
#[derive(Serialize, Deserialize)]
pub struct Refusal {
    pub error: Error,
    pub execution: String,
    pub at: Timestamp,
}

/// The release that gates `deployment`, or why it has none.
pub async fn load_by_deployment(
    cx: &Context,
    deployment: &DeploymentArn,
) -> Result<Stored<Release>, Error> {
    if let Some(release) = load_by_hook(&cx.table, deployment).await? {
        return Ok(release);
    }
    let refusal =
        cx.table.value::<Refusal>(refusal_key(deployment)).await?.map(|refusal| refusal.error);
    Err(match refusal {
        Some(Error { code, message, .. }) => {
            Error::new(code, format!("the hook refused this deployment: {message}"))
        }
        None => Error::not_found(format!("no release gates the deployment {deployment}")),
    })
}

/// The `RequestId` of the release that a deployment's hook asks for.
pub fn hook_request_id(deployment: &DeploymentArn) -> String {
    format!("hook#{deployment}")
}

fn hook_key(deployment: &DeploymentArn) -> Key {
    request_key(&Via::default(), &hook_request_id(deployment))
}

pub fn refusal_key(deployment: &DeploymentArn) -> Key {
    Key { sk: "refusal".into(), ..hook_key(deployment) }
}
