//! Keeping a fleet's two lifecycle hooks on its group, and taking them off.

use super::holds;
use super::record::{Fleet, Phase};
use super::storage::{fleet_key, read_holds};
use crate::context::Context;
use crate::model::{Error, Fault, FaultKind, Hook, InFlight, quoted};
use crate::ports::{Commit, Stored};
use crate::resource::ClusterTable;

/// Does what a put or a deletion has left to do. Gives the record as it then is, if there is one.
pub async fn apply(
    cx: &Context,
    table: ClusterTable<'_>,
    mut stored: Stored<Fleet>,
) -> Result<Option<Stored<Fleet>>, Fault> {
    let fleet = stored.value.clone();
    let is_due = match fleet.phase {
        Phase::Applying => true,
        Phase::Deleting => !has_drains(table, &fleet).await?,
        Phase::Steady | Phase::Failed(_) | Phase::Deleted => false,
    };
    if !is_due || fleet.lease.is_some_and(|calls| calls.may_arrive(cx.now())) {
        return Ok(Some(stored));
    }
    let key = fleet_key(table, &fleet.group);
    stored.value.lease = Some(InFlight::until(cx.deadline));
    if cx.table.commit(vec![stored.put()]).await? == Commit::Conflict {
        return cx.table.get(key).await;
    }
    let result = if fleet.phase == Phase::Applying {
        put(cx, table, &fleet).await
    } else {
        remove(cx, table, &fleet).await
    };
    if let Err(fault) = &result {
        tracing::warn!(%fault, group = fleet.group, "a fleet's hooks were not changed");
    }
    let record = || async {
        let Some(mut stored) = cx.table.get::<Fleet>(key.clone()).await? else {
            return Ok((Vec::new(), None));
        };
        let latest = &mut stored.value;
        let may_yet_land = result.as_ref().is_err_and(|fault| fault.kind == FaultKind::Unanswered);
        latest.lease.take_if(|calls| *calls == InFlight::until(cx.deadline) && !may_yet_land);
        match result.clone() {
            _ if latest.ownership.generation != fleet.ownership.generation => {}
            Ok(phase) => latest.phase = phase,
            Err(fault) if fault.is_transient() => {}
            Err(fault) => latest.phase = Phase::Failed(fault.into()),
        }
        Ok((vec![stored.put()], Some(stored)))
    };
    cx.table.transact(record).await
}

async fn put(cx: &Context, table: ClusterTable<'_>, fleet: &Fleet) -> Result<Phase, Fault> {
    for settings in fleet.hooks(table.cluster) {
        cx.scaling.put_hook(&fleet.group, &settings).await?;
    }
    Ok(Phase::Steady)
}

/// Deleting a hook abandons the launches that it holds and cuts its drains short, so both go first.
async fn remove(cx: &Context, table: ClusterTable<'_>, fleet: &Fleet) -> Result<Phase, Fault> {
    let Some(group) = cx.scaling.whole_group(&fleet.group).await? else {
        return Ok(Phase::Deleted);
    };
    if holds::sweep(cx, table, fleet, &group).await? || has_drains(table, fleet).await? {
        return Ok(Phase::Deleting);
    }
    for hook in Hook::BOTH {
        cx.scaling.delete_hook(&fleet.group, hook).await?;
    }
    Ok(Phase::Deleted)
}

async fn has_drains(table: ClusterTable<'_>, fleet: &Fleet) -> Result<bool, Fault> {
    Ok(read_holds(table, &fleet.group)
        .await?
        .iter()
        .any(|hold| hold.value.action.hook == Hook::Terminate))
}

/// Finds the instances that wait, and notes hooks that somebody has changed for the review to put
/// back.
pub async fn sweep(
    cx: &Context,
    table: ClusterTable<'_>,
    mut stored: Stored<Fleet>,
) -> Result<(), Fault> {
    let fleet = &mut stored.value;
    let is_steady = fleet.phase == Phase::Steady;
    if let Some(group) = cx.scaling.whole_group(&fleet.group).await? {
        holds::sweep(cx, table, fleet, &group).await?;
        if !is_steady || cx.scaling.hooks(&fleet.group).await? == fleet.hooks(table.cluster) {
            return Ok(());
        }
        fleet.phase = Phase::Applying;
    } else {
        for mut hold in read_holds(table, &fleet.group).await? {
            cx.table.offer([hold.delete()]).await?;
        }
        if !is_steady {
            return Ok(());
        }
        fleet.phase = Phase::Failed(Error::not_found(format!(
            "the group {} no longer exists",
            quoted(&fleet.group)
        )));
    }
    cx.table.offer([stored.put()]).await
}
