//! Sending the UpdateService that a daemon's rollout has decided on.
//!
//! The call is recorded first, and no other is sent while it may still arrive. Otherwise a paused
//! invocation could put a failed revision back after its rollback.

use crate::context::Context;
use crate::daemon::record::{Backing, Daemon, Deployed, ServiceChange};
use crate::daemon::storage::daemon_key;
use crate::deployment::{Aim, Followed, Trace};
use crate::derived::derive;
use crate::model::{
    DefinitionArn, Deployment, Fault, RolloutState, Sending, Service, clip, printable,
};
use crate::ports::{Commit, Stored};
use crate::resource::ClusterTable;

/// Leaves `stored` as it then is in the table, unless it gives a conflict.
pub async fn send(
    cx: &Context,
    table: ClusterTable<'_>,
    stored: &mut Stored<Daemon>,
    service: Option<&Service>,
) -> Result<Commit, Fault> {
    let Some(mut backing) = stored.value.service.clone().filter(Backing::is_updating) else {
        return Ok(Commit::Done);
    };
    let due = next_call(&mut backing, service, cx);
    if stored.value.service.as_ref() == Some(&backing) {
        return Ok(Commit::Done);
    }
    stored.value.service = Some(backing.clone());
    let commit = cx.table.commit(vec![stored.put()]).await?;
    let Some((update, send)) = due.filter(|_| commit == Commit::Done) else { return Ok(commit) };

    let answer = call(cx, table, &backing, &update).await;
    let (daemon, fault) = (&stored.value.name, answer.as_ref().err().map(ToString::to_string));
    tracing::info!(daemon, service = backing.arn.name(), fault, "updated a daemon's service");
    let record = || async {
        let Some(mut latest) = cx.table.get::<Daemon>(daemon_key(table, daemon)).await? else {
            return Ok((Vec::new(), None));
        };
        record_answer(cx, &mut latest.value, &update, send, &answer);
        Ok::<_, Fault>((vec![latest.put()], Some(latest)))
    };
    let Some(latest) = cx.table.transact(record).await? else { return Ok(Commit::Conflict) };
    // The review's hosts may be older than a put that has come meanwhile.
    let is_same = latest.value.ownership.generation == stored.value.ownership.generation;
    *stored = latest;
    Ok(if is_same { Commit::Done } else { Commit::Conflict })
}

/// Records the call to send now, if there is one. A restart whose answer was lost is looked for in
/// `service` first, since to send it again would restart every task twice.
fn next_call(
    backing: &mut Backing,
    service: Option<&Service>,
    cx: &Context,
) -> Option<(ServiceChange, Sending)> {
    let (calls, now) = (&mut backing.call, cx.now());
    if calls.must_wait(now) {
        return None;
    }
    let Some(change) = backing.update.as_mut().filter(|change| change.outcome.is_none()) else {
        calls.unanswered = false;
        return None;
    };
    if let Some(service) =
        service.filter(|_| change.revision.is_none() && change.was_sent && calls.unanswered)
    {
        let aim = Aim { is_wanted: &|_| true, keeps_revision: true };
        let older: Vec<_> =
            service.deployments.iter().filter(|it| !it.primary).map(|it| it.id.clone()).collect();
        match calls.trace(aim, &older, service, now, true) {
            Trace::Made(made) => {
                (change.outcome, calls.unanswered) = (Some(Ok(deployed(service, made, cx))), false);
                return None;
            }
            Trace::Awaited => return None,
            Trace::Lost { .. } => {}
        }
    }
    change.was_sent = true;
    Some((change.clone(), calls.record(now, cx.deadline)))
}

fn deployed(service: &Service, made: &Deployment, cx: &Context) -> Deployed {
    let others = service.deployments.iter().filter(|it| it.id != made.id);
    Deployed {
        followed: Followed::new(made, true, cx.now()),
        replaced: others.map(|it| it.definition.clone()).collect(),
    }
}

async fn call(
    cx: &Context,
    table: ClusterTable<'_>,
    backing: &Backing,
    update: &ServiceChange,
) -> Result<Service, Fault> {
    let send = async |definition: Option<&DefinitionArn>, force| {
        cx.ecs.update_service(table.cluster, &backing.arn, definition, force).await
    };
    let Some(revision) = &update.revision else { return send(None, true).await };
    // ECS puts no service on a revision that has been deregistered.
    let definition = derive(cx, &revision.definition, &revision.edits).await?;
    let service = send(Some(&definition), false).await?;
    match service.primary().map(|deployment| &deployment.rollout) {
        // It was on this revision already, and ECS had given that deployment up.
        Some(RolloutState::Failed(_)) => send(None, true).await,
        Some(RolloutState::InProgress | RolloutState::Completed) | None => Ok(service),
    }
}

fn record_answer(
    cx: &Context,
    daemon: &mut Daemon,
    sent: &ServiceChange,
    sending: Sending,
    answer: &Result<Service, Fault>,
) {
    let primary = answer.as_ref().ok().and_then(Service::primary);
    if let Some((sent, primary)) = sent.revision.as_ref().zip(primary) {
        let revisions = [Some(&mut daemon.wanted), daemon.good.as_mut()].into_iter().flatten();
        for revision in revisions.filter(|revision| revision.id == sent.id) {
            revision.note_deployed_as(&primary.definition);
        }
    }
    let Some(backing) = &mut daemon.service else { return };
    let deployments = answer.iter().flat_map(|service| &service.deployments);
    backing.allow(deployments.map(|deployment| deployment.definition.clone()));
    backing.call.record_answer(sending, answer, cx.now());
    let Some(update) = backing.update.as_mut().filter(|update| *update == sent) else { return };
    if let Some((revision, primary)) = update.revision.as_mut().zip(primary) {
        revision.note_deployed_as(&primary.definition);
    }
    update.outcome = match (answer, primary) {
        (Ok(service), Some(primary)) => Some(Ok(deployed(service, primary, cx))),
        (Ok(_), None) => Some(Err("ECS's answer to UpdateService has no deployment".into())),
        (Err(fault), _) if fault.is_transient() => None,
        (Err(fault), _) => Some(Err(clip(&printable(&fault.to_string()), 600))),
    };
}
