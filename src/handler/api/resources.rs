//! The API's actions on daemons, fleets and clusters.

use serde_json::Value;

use super::{answer_or_ask, is_set, read_action, read_with_spec, wait, waiter_of};
use crate::api::{
    Action, ClusterStatus, DaemonStatus, DeleteDaemon, DeleteFleet, Deleted, FleetStatus,
    GetCluster, GetDaemon, HostList, ImagesToInspect, ListHosts, Nothing, ResourceStatus,
    RestartDaemon, WithSpec,
};
use crate::cluster::{self, Kind, PutRequest, ResourceId, ResourceSpec};
use crate::context::Context;
use crate::daemon::storage::no_such_daemon;
use crate::daemon::{Restart, Sender, host_status};
use crate::inspect::Asked;
use crate::model::{Code, Error, digest, to_json};
use crate::resource::{Change, ClusterTable, Deletion, Progress, Put};
use crate::spec::Input;
use crate::waiters::{Report, superseded};

/// `terraform` is what Terraform adds under its CRUD scope.
pub async fn put(
    cx: &Context,
    kind: Kind,
    input: Input,
    terraform: &Input,
) -> Result<Value, Error> {
    if terraform.get("action").and_then(Input::text) == Some("delete") {
        return destroy(cx, &input, identify(cx, kind, &input)).await;
    }
    let WithSpec { spec, inspected, order, options: asked } =
        read_with_spec(input, |spec| ResourceSpec::read(kind, spec))?;
    order.refuse()?;
    let waiter = waiter_of(cx, &asked);
    let sender = Sender { reported: inspected, is_rolling_back: false };
    let request =
        PutRequest { spec, request_id: asked.request_id, waiter, author: asked.author, sender };
    if asked.dry_run {
        return request.dry_run(cx).await.map(answer_or_ask);
    }
    let id = request.id(cx)?;
    let status = match request.put(cx).await? {
        Asked::Answer(progress) => follow(cx, &id, progress, asked.wait, None).await?,
        Asked::Inspect(images) => return Ok(to_json(ImagesToInspect { inspect: images })),
    };
    // A rename: the old one goes only once the new one is in place.
    if let Some(before) = terraform.get("prev_input") {
        let kind = match before.get("Action").map(read_action) {
            Some(Ok(Action::PutDaemon)) => Kind::Daemon,
            Some(Ok(Action::PutFleet)) => Kind::Fleet,
            _ => return Ok(status),
        };
        destroy(cx, before, identify(cx, kind, before).filter(|old| *old != id)).await?;
    }
    Ok(status)
}

/// What a put was for. Terraform keeps the input of a failed update, so the rest may be invalid.
fn identify(cx: &Context, kind: Kind, put: &Input) -> Option<ResourceId> {
    let text = |key| put.get("Spec")?.get(key)?.text();
    ResourceId::new(cx, kind, text("Cluster")?, text(kind.name_key())?).ok()
}

/// Undoes the put that Terraform once made.
async fn destroy(cx: &Context, put: &Input, id: Option<ResourceId>) -> Result<Value, Error> {
    let nothing = to_json(Nothing {});
    let Some(id) = id.filter(|_| !is_set(put, "DryRun")) else { return Ok(nothing) };
    let Some(progress) = id.delete(cx, Deletion::default()).await? else { return Ok(nothing) };
    let gone = Report { status: nothing, attribute_names: &[], verdict: Some(Ok(())) };
    follow(cx, &id, progress, is_set(put, "Wait"), Some(gone)).await
}

/// The status now or, if the caller waits, at the end. `if_gone` is what to report if the record
/// has been removed, as it is after a deletion.
async fn follow(
    cx: &Context,
    id: &ResourceId,
    first: Progress,
    waits: bool,
    if_gone: Option<Report>,
) -> Result<Value, Error> {
    if !waits {
        return Ok(to_json(first.status));
    }
    let look = || async {
        let report = match id.progress(cx).await? {
            Some(latest) => {
                (latest.status.generation() == first.status.generation()).then(|| latest.report())
            }
            None => if_gone.clone(),
        };
        report.ok_or_else(superseded)
    };
    wait(cx, first.report(), look).await
}

pub async fn get_daemon(cx: &Context, request: GetDaemon) -> Result<DaemonStatus, Error> {
    let id = ResourceId::new(cx, Kind::Daemon, &request.cluster, &request.name)?;
    match id.progress(cx).await?.map(|progress| progress.status) {
        Some(ResourceStatus::Daemon(status)) => Ok(status),
        Some(ResourceStatus::Fleet(_)) | None => {
            Err(no_such_daemon(ClusterTable::new(cx, &id.cluster), &id.name))
        }
    }
}

pub async fn restart_daemon(cx: &Context, request: RestartDaemon) -> Result<Value, Error> {
    let RestartDaemon { cluster, name, host, options } = request;
    let id = ResourceId::new(cx, Kind::Daemon, &cluster, &name)?;
    let put = Put {
        change: Change::Restart,
        spec_digest: digest(&("restart", &name, &host)),
        request_id: options.request_id.as_deref(),
        waiter: &waiter_of(cx, &options),
        author: &options.author,
    };
    let restart = Restart { name: &name, host: host.as_deref(), is_dry_run: options.dry_run };
    let progress = id.restart(cx, &put, restart).await?;
    let followed = follow(cx, &id, progress, options.wait && !options.dry_run, None).await;
    followed.map_err(|error| match error.code {
        // Callers retry that code, and a second request would begin the restart again.
        Code::Unavailable if options.request_id.is_none() => Error::new(
            Code::OutcomeUnknown,
            "the function stopped waiting, but the restart goes on. Follow it with GetDaemon. Do \
             not repeat the request: it has no RequestId, so it would start another restart",
        ),
        _ => error,
    })
}

pub async fn list_hosts(cx: &Context, request: ListHosts) -> Result<HostList, Error> {
    let cluster = cx.cluster(&request.cluster)?;
    let (only, token) = (request.host.as_deref(), request.next_token.as_deref());
    host_status::list(cx, ClusterTable::new(cx, &cluster), only, token).await
}

pub async fn delete_daemon(
    cx: &Context,
    request: DeleteDaemon,
) -> Result<Deleted<DaemonStatus>, Error> {
    let id = ResourceId::new(cx, Kind::Daemon, &request.cluster, &request.name)?;
    let deletion = Deletion {
        keep_tasks: request.keep_tasks,
        author: Some(&request.author),
        ..Deletion::default()
    };
    Ok(match id.delete(cx, deletion).await?.map(|progress| progress.status) {
        Some(ResourceStatus::Daemon(status)) => Deleted::Begun(status),
        Some(ResourceStatus::Fleet(_)) | None => Deleted::Nothing(Nothing {}),
    })
}

pub async fn delete_fleet(
    cx: &Context,
    request: DeleteFleet,
) -> Result<Deleted<FleetStatus>, Error> {
    let id = ResourceId::new(cx, Kind::Fleet, &request.cluster, &request.auto_scaling_group)?;
    let deletion = Deletion { author: Some(&request.author), ..Deletion::default() };
    Ok(match id.delete(cx, deletion).await?.map(|progress| progress.status) {
        Some(ResourceStatus::Fleet(status)) => Deleted::Begun(status),
        Some(ResourceStatus::Daemon(_)) | None => Deleted::Nothing(Nothing {}),
    })
}

pub async fn get_cluster(cx: &Context, request: GetCluster) -> Result<ClusterStatus, Error> {
    Ok(cluster::status::read(cx, &cx.cluster(&request.cluster)?).await?)
}
