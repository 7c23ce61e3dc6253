//! `Custom::GatepostDaemon` and `Custom::GatepostFleet`.

use std::time::Duration;

use super::Outcome;
use super::history::{Entry, Intent};
use super::request::Request;
use crate::context::Context;
use crate::daemon::{self, Kind, Wanted};
use crate::model::{DefinitionArn, Error, Fault};
use crate::ports::{Key, Stored};
use crate::reply::{Caller, Resource};

/// Outlasts the time in which the request's rollback is taken for one.
const PIN_RETENTION: Duration = Duration::from_hours(90 * 24);

pub async fn decide(
    cx: &Context,
    kind: Kind,
    request: &Request,
    entry: &Entry,
    resource: Resource,
) -> Result<Outcome, Error> {
    let (owner, caller) = (resource.physical_id.clone(), Caller::Resource(resource));
    if let Intent::Delete { .. } = entry.intent {
        let waits = daemon::let_go(cx, &owner, &caller).await?;
        return Ok(if waits { Outcome::NotHere } else { Outcome::Now(Vec::new()) });
    }
    let mut spec = kind.read(&request.properties())?;
    // A bare family may by now mean the very revision that a rollback is to get away from.
    let pin_key =
        |request: &str| Key::new(format!("resource#{owner}"), format!("before#{request}"));
    match (&entry.intent, &mut spec) {
        (Intent::RollBack { abandoned }, Wanted::Daemon(spec)) if spec.service.is_none() => {
            spec.task_definition =
                cx.table.value(pin_key(abandoned)).await?.or(spec.task_definition.take());
        }
        (Intent::Apply, Wanted::Daemon(_)) => pin(cx, request, pin_key(&entry.id)).await?,
        _ => {}
    }
    daemon::Request { spec, request_id: Some(entry.id.clone()), caller: Some(caller) }
        .put(cx)
        .await?;
    Ok(Outcome::NotHere)
}

/// Notes the revision that the old properties' daemon is on, if they do not name one themselves.
async fn pin(cx: &Context, request: &Request, key: Key) -> Result<(), Fault> {
    let old = |key| request.old_resource_properties.get(key)?.text();
    let Some((cluster, name)) =
        old("Cluster").and_then(|name| cx.config.cluster(name).ok()).zip(old("Name"))
    else {
        return Ok(());
    };
    let subject = daemon::Subject { cluster, kind: Kind::Daemon, name: name.to_owned() };
    let Some(standing) = subject.standing(cx).await? else { return Ok(()) };
    let running = standing.report.status["TaskDefinition"].as_str().unwrap_or_default();
    let family = DefinitionArn::from(running).family().to_owned();
    if old("TaskDefinition").and_then(|given| given.rsplit('/').next()) == Some(&family) {
        // A conflict means that an earlier delivery of the request has noted it.
        cx.table
            .offer([Stored::new(key, running).put().expiring(cx.now() + PIN_RETENTION)])
            .await?;
    }
    Ok(())
}
