//! Sending the UpdateService that a daemon's rollout has decided on.
//!
//! The call is recorded first, and no other is sent while it may still arrive. Otherwise a paused
//! invocation could put a failed revision back after its rollback.

use crate::context::Context;
use crate::daemon::record::{Backing, Daemon, Deployed, Update};
use crate::daemon::storage::daemon_key;
use crate::derived::derive;
use crate::model::{
    DefinitionArn, Fault, FaultKind, RolloutState, Service, clip, printable, with_margin,
};
use crate::ports::{Commit, Stored};
use crate::resource::ClusterTable;

/// Leaves `stored` as it then is in the table, unless it gives a conflict.
pub async fn send(
    cx: &Context,
    table: ClusterTable<'_>,
    stored: &mut Stored<Daemon>,
) -> Result<Commit, Fault> {
    let Some(mut backing) = stored.value.service.clone().filter(Backing::is_updating) else {
        return Ok(Commit::Done);
    };
    if backing.call.is_some_and(|sent| cx.now() < with_margin(sent)) {
        return Ok(Commit::Done);
    }
    let update = backing.update.clone().filter(|update| update.outcome.is_none());
    backing.call = update.as_ref().map(|_| cx.deadline);
    stored.value.service = Some(backing.clone());
    let commit = cx.table.commit(vec![stored.put()]).await?;
    let Some(update) = update.filter(|_| commit == Commit::Done) else { return Ok(commit) };

    let answer = call(cx, table, &backing, &update).await;
    let (daemon, fault) = (&stored.value.name, answer.as_ref().err().map(ToString::to_string));
    tracing::info!(daemon, service = backing.arn.name(), fault, "updated a daemon's service");
    let record = || async {
        let Some(mut latest) = cx.table.get::<Daemon>(daemon_key(table, daemon)).await? else {
            return Ok((Vec::new(), None));
        };
        record_answer(cx, &mut latest.value, &update, &answer);
        Ok::<_, Fault>((vec![latest.put()], Some(latest)))
    };
    let Some(latest) = cx.table.transact(record).await? else { return Ok(Commit::Conflict) };
    // The review's hosts may be older than a put that has come meanwhile.
    let is_same = latest.value.ownership.generation == stored.value.ownership.generation;
    *stored = latest;
    Ok(if is_same { Commit::Done } else { Commit::Conflict })
}

async fn call(
    cx: &Context,
    table: ClusterTable<'_>,
    backing: &Backing,
    update: &Update,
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
    sent: &Update,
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
    let may_yet_arrive = answer.as_ref().is_err_and(|fault| fault.kind == FaultKind::Unanswered);
    if backing.call == Some(cx.deadline) {
        backing.call = may_yet_arrive.then(|| cx.now());
    }
    let Some(update) = backing.update.as_mut().filter(|update| *update == sent) else { return };
    if let Some((revision, primary)) = update.revision.as_mut().zip(primary) {
        revision.note_deployed_as(&primary.definition);
    }
    update.outcome = match (answer, primary) {
        (Ok(service), Some(primary)) => Some(Ok(Deployed {
            id: primary.id.clone(),
            updated_at: primary.updated_at,
            since: cx.now(),
            replaced: (service.deployments.iter().filter(|it| !it.primary))
                .map(|it| it.definition.clone())
                .collect(),
        })),
        (Ok(_), None) => Some(Err("ECS's answer to UpdateService has no deployment".into())),
        (Err(fault), _) if fault.is_transient() => None,
        (Err(fault), _) => Some(Err(clip(&printable(&fault.to_string()), 600))),
    };
}
