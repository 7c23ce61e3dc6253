//! Completing a lifecycle hook, which lets its instance go into service or be terminated.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;

use super::plan::hook_to_complete;
use super::record::Hold;
use super::storage::{hold_key, read_fleets};
use crate::context::Context;
use crate::daemon::reconcile::Fleets;
use crate::daemon::record::HostRecord;
use crate::model::{Action, Fault, Hook, HookResult, InstanceId, Seconds};
use crate::ports::{Key, Stored};
use crate::resource::ClusterTable;

/// The fleets that are in the table.
pub struct StoredFleets;

#[async_trait]
impl Fleets for StoredFleets {
    async fn drain_timeouts(
        &self,
        table: ClusterTable<'_>,
    ) -> Result<BTreeMap<String, Seconds>, Fault> {
        let fleets = read_fleets(table).await?.into_iter().map(|stored| stored.value);
        Ok(fleets.map(|fleet| (fleet.group, fleet.drain_timeout)).collect())
    }

    async fn leaving(
        &self,
        table: ClusterTable<'_>,
        instances: Vec<InstanceId>,
    ) -> Result<Vec<InstanceId>, Fault> {
        let keys: BTreeSet<_> =
            instances.iter().map(|it| hold_key(table, it, Hook::Terminate)).collect();
        let holds = table.whole.get_each::<Hold>(&Vec::from_iter(keys)).await?;
        Ok(holds.into_iter().flatten().flatten().map(|hold| hold.value.action.instance).collect())
    }

    async fn let_go(
        &self,
        cx: &Context,
        table: ClusterTable<'_>,
        hosts: &[&HostRecord],
    ) -> Result<(), Fault> {
        let keys = hosts.iter().filter_map(|host| {
            Some(hold_key(table, host.instance_id.as_ref()?, hook_to_complete(host)?))
        });
        let mut keys: Vec<Key> = keys.collect();
        keys.sort();
        keys.dedup();
        for hold in cx.table.get_each::<Hold>(&keys).await?.into_iter().flatten().flatten() {
            let action = hold.value.action.clone();
            // The next sweep tries again.
            if let Err(fault) = complete(cx, &action, HookResult::Continue, Some(hold)).await {
                tracing::warn!(%fault, instance = %action.instance, "a hook was not completed");
            }
        }
        Ok(())
    }
}

/// Completes the hook, and then deletes its `hold`.
pub async fn complete(
    cx: &Context,
    action: &Action,
    verdict: HookResult,
    hold: Option<Stored<Hold>>,
) -> Result<(), Fault> {
    if cx.scaling.complete(action, verdict).await? {
        let Action { instance, hook, .. } = action;
        tracing::info!(%instance, hook = hook.name(), ?verdict, "completed a hook");
    }
    cx.table.offer(hold.map(|mut hold| hold.delete())).await
}
