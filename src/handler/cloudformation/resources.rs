//! `Custom::GatepostDaemon` and `Custom::GatepostFleet`.

use std::time::Duration;

use super::Outcome;
use super::history::{Entry, Intent};
use super::request::Request;
use crate::cluster::{Kind, PutRequest, ResourceId, ResourceSpec, owned};
use crate::context::Context;
use crate::daemon::Sender;
use crate::model::{Error, name_in};
use crate::ports::{Key, Stored};
use crate::waiters::{CustomResource, Waiter};

/// Longer than `ROLLBACK_WINDOW`, so the revision is still on record when a rollback needs it.
const PIN_RETENTION: Duration = Duration::from_hours(90 * 24);

pub async fn decide(
    cx: &Context,
    kind: Kind,
    request: &Request,
    entry: &Entry,
    resource: CustomResource,
) -> Result<Outcome, Error> {
    let (owner, waiter) = (resource.physical_id.clone(), Waiter::CustomResource(resource));
    if let Intent::Delete { .. } = entry.intent {
        let waits = owned::delete_all(cx, &owner, &waiter).await?;
        return Ok(if waits { Outcome::NotHere } else { Outcome::Now(Vec::new()) });
    }
    let mut spec = ResourceSpec::read(kind, &request.properties())?;
    // A bare family may by now mean the very revision that a rollback is to get away from.
    let pin_key =
        |request: &str| Key::new(format!("resource#{owner}"), format!("before#{request}"));
    match (&entry.intent, &mut spec) {
        (Intent::RollBack { abandoned }, ResourceSpec::Daemon(spec))
            if spec.task_definition.is_some() =>
        {
            spec.task_definition =
                cx.table.value(pin_key(abandoned)).await?.or(spec.task_definition.take());
        }
        (Intent::Apply, ResourceSpec::Daemon(_)) => pin(cx, request, pin_key(&entry.id)).await?,
        _ => {}
    }
    let (request_id, author) = (Some(entry.id.clone()), request.author()?);
    let is_rolling_back = matches!(entry.intent, Intent::RollBack { .. });
    let sender = Sender { reported: None, is_rolling_back };
    PutRequest { spec, request_id, waiter, author, sender }.put(cx).await?;
    Ok(Outcome::NotHere)
}

/// Notes the revision that the old properties' daemon is on, if they do not name one themselves.
async fn pin(cx: &Context, request: &Request, key: Key) -> Result<(), Error> {
    let old = |key| request.old_resource_properties.get(key)?.text();
    let Some((cluster, name)) =
        old("Cluster").and_then(|name| cx.config.cluster(name).ok()).zip(old("Name"))
    else {
        return Ok(());
    };
    let id = ResourceId { cluster, kind: Kind::Daemon, name: name.to_owned() };
    let Some(progress) = id.progress(cx).await? else { return Ok(()) };
    let Some(running) = progress.status.daemon().map(|daemon| &daemon.task_definition) else {
        return Ok(());
    };
    if old("TaskDefinition").map(name_in) == Some(running.family()) {
        // A conflict means that an earlier delivery of the request has noted it.
        cx.table
            .offer([Stored::new(key, running).put().expiring(cx.now() + PIN_RETENTION)])
            .await?;
    }
    Ok(())
}
