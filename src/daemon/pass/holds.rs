//! Instances that one of gatepost's lifecycle hooks holds.
//!
//! An event may be late and a read stale, so neither is believed until a heartbeat has shown that
//! the action is under way. A pass over the host then lets it go, through [`release`], when the
//! host is ready or drained. What is left for here is the instance that has no host, or no more
//! time.

use std::collections::BTreeMap;

use super::hosts;
use super::locate::locate;
use crate::context::Context;
use crate::daemon::fleet::Fleet;
use crate::daemon::ledger::Ledger;
use crate::daemon::plan::hold::{Next, Plan, plan, recall};
use crate::daemon::record::{Cause, Hold, HostRecord, Stage};
use crate::daemon::seen::Hints;
use crate::model::{
    Action, ClusterArn, Fault, Group, Hook, HookResult, Member, Sighting, Whereabouts,
};
use crate::ports::{Key, Stored};

#[tracing::instrument(name = "holds", skip_all, fields(cluster = cluster.name()))]
pub async fn pass(
    cx: &Context,
    cluster: &ClusterArn,
    mut sightings: Vec<Sighting>,
) -> Result<(), Fault> {
    let ledger = Ledger { table: &cx.table, cluster };
    route(cx, &mut sightings).await;
    attend(cx, ledger, &sightings).await
}

/// Makes up for the lost events of a fleet's group. Says whether any of its instances that are to
/// stay has a host that is still drained for a scale-in.
pub(super) async fn sweep(
    cx: &Context,
    ledger: Ledger<'_>,
    fleet: &Fleet,
    group: &Group,
) -> Result<bool, Fault> {
    let mut sightings: Vec<Sighting> = group.members.iter().flat_map(Member::sightings).collect();
    for Stored { value: hold, .. } in ledger.holds(&fleet.group).await? {
        if !sightings.iter().any(|seen| key(ledger, &seen.action) == key(ledger, &hold.action)) {
            sightings.push(Sighting { action: hold.action, idle: None, is_new: false });
        }
    }
    attend(cx, ledger, &sightings).await?;
    if !group.has_warm_pool {
        return Ok(false);
    }
    let (mut hints, mut any_drained) = (Hints::default(), false);
    for host in ledger.all_hosts().await? {
        let Some(drain) = host.drain.filter(|drain| drain.cause == Cause::ScaleIn) else {
            continue;
        };
        let member =
            group.members.iter().find(|it| Some(&it.instance) == host.instance_id.as_ref());
        let whereabouts = member.map_or(Whereabouts::Leaving, Member::whereabouts);
        any_drained |= whereabouts != Whereabouts::Leaving;
        if let Some(notice) = recall(&drain, whereabouts, fleet, cx.now()) {
            hints.notify(host.arn, notice);
        }
    }
    hosts::pass(cx, ledger.cluster, &hints).await.map(|()| any_drained)
}

/// Lets go the instances of those `hosts` that are ready, or drained.
pub(super) async fn release(
    cx: &Context,
    ledger: Ledger<'_>,
    hosts: impl Iterator<Item = &HostRecord>,
) -> Result<(), Fault> {
    let keys = hosts.filter_map(|host| {
        let drained = host.drain.as_ref().is_some_and(|drain| drain.stage == Stage::Over);
        let hook = if drained {
            Hook::Terminate
        } else {
            (host.ready && host.is_reachable()).then_some(Hook::Launch)?
        };
        Some(ledger.hold_key(host.instance_id.as_ref()?, hook))
    });
    let mut keys: Vec<Key> = keys.collect();
    keys.sort();
    keys.dedup();
    for hold in cx.table.get_each::<Hold>(&keys).await?.into_iter().flatten().flatten() {
        let action = hold.value.action.clone();
        // The next sweep tries again.
        if let Err(fault) = finish(cx, &action, HookResult::Continue, Some(hold)).await {
            tracing::warn!(%fault, instance = %action.instance, "a hook was not completed");
        }
    }
    Ok(())
}

/// Finds out, where the event did not say, whether an instance is bound for a warm pool or leaves
/// one.
async fn route(cx: &Context, sightings: &mut [Sighting]) {
    let unrouted = sightings.iter().filter(|sighting| sighting.idle.is_none());
    let instances: Vec<_> = unrouted.map(|sighting| &sighting.action.instance).collect();
    // Until a sweep finds out, it is held like any other.
    let members = cx.scaling.find(&instances).await.unwrap_or_default();
    for read in members.iter().flat_map(Member::sightings) {
        for sighting in sightings.iter_mut() {
            if (&sighting.action.instance, sighting.action.hook)
                == (&read.action.instance, read.action.hook)
            {
                sighting.idle = sighting.idle.or(read.idle);
            }
        }
    }
}

async fn attend(cx: &Context, ledger: Ledger<'_>, sightings: &[Sighting]) -> Result<(), Fault> {
    if sightings.is_empty() {
        return Ok(());
    }
    let fleets = ledger.fleets().await?;
    let (mut holds, mut result) = (BTreeMap::new(), Ok(()));
    for sighting in sightings {
        let fleet = fleets.iter().map(|it| &it.value).find(|it| it.group == sighting.action.group);
        match confirm(cx, ledger, sighting, fleet).await {
            // Its host's own pass will find the hold, or the sweep if this event came very late.
            Ok(_) if sighting.is_new && cx.ecs.is_busy() => {}
            Ok(hold) => {
                holds.extend(hold.zip(fleet).map(|held| (key(ledger, &sighting.action), held)))
            }
            Err(fault) => result = Err(fault),
        }
    }
    follow(cx, ledger, holds.into_values().collect()).await.and(result)
}

/// The hold, if the action is under way and has something to wait for.
async fn confirm(
    cx: &Context,
    ledger: Ledger<'_>,
    sighting: &Sighting,
    fleet: Option<&Fleet>,
) -> Result<Option<Stored<Hold>>, Fault> {
    let (key, now) = (key(ledger, &sighting.action), cx.now());
    let stored = cx.table.get::<Hold>(key.clone()).await?;
    let Plan { action, owns_record, next } =
        plan(sighting, stored.as_ref().map(|it| &it.value), fleet, now);
    let own = stored.clone().filter(|_| owns_record);
    match next {
        Next::Trust => Ok(stored),
        Next::LetGo => finish(cx, &action, HookResult::Continue, own).await.map(|()| None),
        Next::Confirm(_) if !cx.scaling.heartbeat(&action).await? => {
            cx.table.offer(own.map(|mut stale| stale.delete())).await.map(|()| None)
        }
        Next::Confirm(hold) => {
            let mut stored = Stored::over(stored, key, hold);
            // A new hold ends the instance's other one, which could later pass for that of a new
            // action.
            let other = ledger.hold_key(&action.instance, action.hook.other());
            let ended = (!owns_record).then(|| Stored::replacing(other, ()).delete());
            cx.table.offer([stored.put()].into_iter().chain(ended)).await?;
            Ok(Some(stored))
        }
    }
}

/// Has the holds' hosts looked at, and ends those holds whose time is up.
async fn follow(
    cx: &Context,
    ledger: Ledger<'_>,
    holds: Vec<(Stored<Hold>, &Fleet)>,
) -> Result<(), Fault> {
    let actions = || holds.iter().map(|(hold, _)| &hold.value.action);
    let instances: Vec<_> = actions().map(|action| &action.instance).collect();
    let leaving = actions().filter(|action| action.hook == Hook::Terminate);
    let leaving: Vec<_> = leaving.map(|action| &action.instance).collect();
    let (found, read) = locate(cx, ledger, &instances, &leaving).await?;
    let mut hints = Hints::default();
    for (Stored { value: hold, .. }, fleet) in &holds {
        if let Some(host) = found.get(&hold.action.instance) {
            hints.notify(host.clone(), hold.notice(fleet));
        }
    }
    let mut result = hosts::pass(cx, ledger.cluster, &hints).await.and(read);
    let was_read = result.is_ok();
    for (hold, fleet) in holds {
        let action = hold.value.action.clone();
        let has_host = was_read.then(|| found.contains_key(&action.instance));
        if let Some(verdict) = hold.value.overdue(fleet, has_host, cx.now()) {
            let Action { instance, hook, .. } = &action;
            tracing::warn!(%instance, hook = hook.name(), "an instance's time is up");
            result = finish(cx, &action, verdict, Some(hold)).await.and(result);
        }
    }
    result
}

async fn finish(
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

fn key(ledger: Ledger, action: &Action) -> Key {
    ledger.hold_key(&action.instance, action.hook)
}
