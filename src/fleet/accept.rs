//! Taking a request to put or delete a fleet.

use super::status::progress;
use super::storage::fleet_key;
use super::{Fleet, FleetSpec, Phase};
use crate::context::Context;
use crate::daemon::record::DEFAULT_DRAIN_TIMEOUT;
use crate::model::{
    CLUSTER_TAG, ClusterArn, Error, Hook, HookResult, HookSettings, Seconds, quoted,
};
use crate::ports::Write;
use crate::resource::{
    ClusterTable, Deletion, Ownership, Progress, Put, record_deletion, record_put,
};

const DEFAULT_LAUNCH_TIMEOUT: Seconds = Seconds(600);

pub async fn put(
    cx: &Context,
    table: ClusterTable<'_>,
    request: &Put<'_>,
    spec: &FleetSpec,
) -> Result<Progress, Error> {
    let hooks = check_group(cx, table.cluster, &spec.auto_scaling_group).await?;
    Ok(progress(&cx.table.transact(|| record(cx, table, request, spec, &hooks)).await?))
}

/// The status that `put` would give, and in words what it would do.
pub async fn dry_run(
    cx: &Context,
    table: ClusterTable<'_>,
    request: &Put<'_>,
    spec: &FleetSpec,
) -> Result<(Progress, String), Error> {
    let hooks = check_group(cx, table.cluster, &spec.auto_scaling_group).await?;
    let (_, fleet) = record(cx, table, request, spec, &hooks).await?;
    let summary = if fleet.phase == Phase::Steady {
        "would change nothing".into()
    } else {
        format!("would put the hooks {} and {}", Hook::Launch.name(), Hook::Terminate.name())
    };
    Ok((progress(&fleet), summary))
}

pub async fn delete(
    cx: &Context,
    table: ClusterTable<'_>,
    group: &str,
    deletion: Deletion<'_>,
) -> Result<Option<Progress>, Error> {
    let begin = |fleet: &mut Fleet| fleet.phase = Phase::Deleting;
    Ok(record_deletion(cx, table, fleet_key(table, group), deletion, begin)
        .await?
        .map(|fleet| progress(&fleet)))
}

/// Checks the group, and gives those of our hooks that it has.
async fn check_group(
    cx: &Context,
    cluster: &ClusterArn,
    group: &str,
) -> Result<Vec<HookSettings>, Error> {
    cx.ecs.require_cluster(cluster).await?;
    let name = quoted(group);
    let missing = || Error::not_found(format!("AutoScalingGroup: there is no group {name}"));
    let has = match cx.scaling.group(group).await?.ok_or_else(missing)?.cluster {
        Some(tagged) if tagged == cluster.name() => return Ok(cx.scaling.hooks(group).await?),
        Some(tagged) => format!("its value is {}", quoted(&tagged)),
        None => "it has no such tag".into(),
    };
    Err(Error::invalid(format!(
        "AutoScalingGroup: {name} must have the tag {CLUSTER_TAG}={}, and {has}",
        cluster.name()
    )))
}

async fn record(
    cx: &Context,
    table: ClusterTable<'_>,
    request: &Put<'_>,
    spec: &FleetSpec,
    hooks: &[HookSettings],
) -> Result<(Vec<Write>, Fleet), Error> {
    let revise = |before: Option<&Fleet>| {
        let fleet = Fleet {
            group: spec.auto_scaling_group.clone(),
            launch_timeout: spec.launch_timeout.unwrap_or(DEFAULT_LAUNCH_TIMEOUT),
            on_launch_timeout: spec.on_launch_timeout.unwrap_or(HookResult::Continue),
            drain_timeout: spec.drain_timeout.unwrap_or(DEFAULT_DRAIN_TIMEOUT),
            phase: Phase::Applying,
            lease: before.and_then(|before| before.lease),
            ownership: Ownership::default(),
        };
        let settings =
            |fleet: &Fleet| (fleet.launch_timeout, fleet.on_launch_timeout, fleet.drain_timeout);
        // Somebody may have changed a hook since the last sweep.
        let is_intact = hooks == fleet.hooks(table.cluster);
        let is_repeat = before.is_some_and(|before| {
            settings(before) == settings(&fleet)
                && (before.phase == Phase::Applying || (before.phase == Phase::Steady && is_intact))
        });
        Ok((!is_repeat).then_some(fleet))
    };
    let key = fleet_key(table, &spec.auto_scaling_group);
    record_put(cx, table, table.counter().await?, key, request, revise).await
}
