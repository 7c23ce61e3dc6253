//! Instances that one of gatepost's lifecycle hooks holds.
//!
//! An event may be late and a read stale, so neither is believed until a heartbeat has shown that
//! the action is under way. A pass over the host then lets it go, through [`release`], when the host
//! is ready or drained. What is left for here is the instance that has no host, or no more time.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::drain::{Cause, Notice, Stage};
use super::fleet::Fleet;
use super::hosts;
use super::ledger::Ledger;
use super::locate::locate;
use super::seen::Hints;
use super::slot::HostRecord;
use super::tenure::Kept;
use crate::context::Context;
use crate::model::{
    Action, ClusterArn, Fault, Group, Hook, HookResult, InstanceId, Member, READ_LAG, Sighting,
    elapsed,
};
use crate::ports::{Key, Stored};

/// Well within the margin that a hook's timeout has.
const HEARTBEAT: Duration = Duration::from_mins(5);
/// A leaving instance that neither ECS nor the table has known for this long never registered.
const UNREGISTERED_AFTER: Duration = Duration::from_mins(1);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hold {
    pub action: Action,
    pub since: Timestamp,
    heartbeat_at: Timestamp,
    /// Whether it is known not to be bound for a warm pool.
    serves: bool,
}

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

/// Makes up for the lost events of one group.
pub(super) async fn sweep(
    cx: &Context,
    ledger: Ledger<'_>,
    name: &str,
    group: &Group,
) -> Result<(), Fault> {
    let mut sightings: Vec<Sighting> = group.members.iter().flat_map(Member::sightings).collect();
    for Stored { value: hold, .. } in ledger.holds(name).await? {
        if !sightings.iter().any(|seen| key(ledger, &seen.action) == key(ledger, &hold.action)) {
            sightings.push(Sighting { action: hold.action, idle: None, is_new: false });
        }
    }
    attend(cx, ledger, &sightings).await?;
    if !group.has_warm_pool {
        return Ok(());
    }
    // A host may have come back from the pool while no launch hook held it.
    let (mut hints, read_at) = (Hints::default(), cx.now() - READ_LAG);
    for host in ledger.all_hosts().await? {
        let left =
            host.drain.is_some_and(|drain| drain.cause == Cause::ScaleIn && drain.since < read_at);
        let is_back = |member: &Member| {
            member.is_in_service() && host.instance_id.as_ref() == Some(&member.instance)
        };
        if left && group.members.iter().any(is_back) {
            hints.notify(host.arn, Notice::Returned(read_at));
        }
    }
    hosts::pass(cx, ledger.cluster, &hints).await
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

/// Finds out, where the event did not say, whether an instance is bound for a warm pool or leaves one.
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
        let fleet = fleets
            .iter()
            .map(|fleet| &fleet.value)
            .find(|fleet| fleet.group == sighting.action.group);
        match confirm(cx, ledger, sighting, fleet).await {
            // Its host's own pass will find the hold, or the sweep if this event came very late.
            Ok(_) if sighting.is_new && cx.ecs.is_busy() => {}
            Ok(hold) => {
                holds.extend(hold.zip(fleet).map(|held| (key(ledger, &sighting.action), held)))
            }
            Err(fault) => result = Err(fault),
        }
    }
    let held = |hook: Option<Hook>| -> Vec<&InstanceId> {
        let actions = holds.values().map(|(hold, _)| &hold.value.action);
        actions
            .filter(|action| hook.is_none_or(|hook| hook == action.hook))
            .map(|action| &action.instance)
            .collect()
    };
    let (found, read) = locate(cx, ledger, &held(None), &held(Some(Hook::Terminate))).await?;
    let mut hints = Hints::default();
    for (Stored { value: hold, .. }, fleet) in holds.values() {
        if let Some(host) = found.get(&hold.action.instance) {
            hints.notify(host.clone(), hold.notice(fleet));
        }
    }
    let read = hosts::pass(cx, ledger.cluster, &hints).await.and(read);
    for (hold, fleet) in holds.into_values() {
        let action = hold.value.action.clone();
        let has_host = read.is_ok().then(|| found.contains_key(&action.instance));
        if let Some(verdict) = hold.value.overdue(fleet, has_host, cx.now()) {
            tracing::warn!(instance = %action.instance, hook = action.hook.name(), "an instance's time is up");
            result = finish(cx, &action, verdict, Some(hold)).await.and(result);
        }
    }
    result.and(read)
}

/// The hold, if the action is under way and has something to wait for.
async fn confirm(
    cx: &Context,
    ledger: Ledger<'_>,
    sighting: &Sighting,
    fleet: Option<&Fleet>,
) -> Result<Option<Stored<Hold>>, Fault> {
    let (key, now, mut action) = (key(ledger, &sighting.action), cx.now(), sighting.action.clone());
    let mut stored = cx.table.get::<Hold>(key.clone()).await?;
    let is_same = |hold: &&Hold| {
        action.token.is_none() || hold.action.token.is_none() || hold.action.token == action.token
    };
    let known = stored.as_ref().map(|stored| &stored.value).filter(is_same).cloned();
    action.token = action.token.or_else(|| known.as_ref()?.action.token.clone());
    // A late event for an earlier action says nothing of the one on record.
    let own =
        |stored: &mut Stored<Hold>| known.is_some() && stored.value.action.token == action.token;

    let serves = sighting.idle == Some(false) || known.as_ref().is_some_and(|hold| hold.serves);
    let is_launch = action.hook == Hook::Launch;
    if fleet.is_none_or(|fleet| is_launch && fleet.is_leaving())
        || (sighting.idle == Some(true) && !serves)
    {
        finish(cx, &action, HookResult::Continue, stored.take_if(own)).await?;
        return Ok(None);
    }
    // A termination is confirmed every time, since believing a stale one would drain a good host.
    let is_fresh =
        |hold: &Hold| hold.serves == serves && elapsed(hold.heartbeat_at, now) < HEARTBEAT;
    if is_launch && known.as_ref().is_some_and(is_fresh) {
        return Ok(stored);
    }
    if !cx.scaling.heartbeat(&action).await? {
        let stale = stored.take_if(own).map(|mut stale| stale.delete());
        return cx.table.commit(Vec::from_iter(stale)).await.map(|_| None);
    }
    // With no token, a record that outlived its action looks like that of the next. So a hold ends
    // the instance's other one, and after an outage its time begins again.
    let other =
        ledger.hold_key(&action.instance, if is_launch { Hook::Terminate } else { Hook::Launch });
    let ended = known.is_none().then(|| Stored::replacing(other, ()).delete());
    let known = known.filter(|hold| elapsed(hold.heartbeat_at, now) < 2 * HEARTBEAT);
    let hold =
        Hold { action, since: known.map_or(now, |hold| hold.since), heartbeat_at: now, serves };
    let mut stored = stored.unwrap_or_else(|| Stored::new(key, hold.clone()));
    stored.value = hold;
    // After a conflict, a rival pass has recorded much the same.
    let _either = cx.table.commit([stored.put()].into_iter().chain(ended).collect()).await?;
    Ok(Some(stored))
}

async fn finish(
    cx: &Context,
    action: &Action,
    verdict: HookResult,
    hold: Option<Stored<Hold>>,
) -> Result<(), Fault> {
    if cx.scaling.complete(action, verdict).await? {
        tracing::info!(instance = %action.instance, hook = action.hook.name(), ?verdict, "completed a hook");
    }
    cx.table.commit(Vec::from_iter(hold.map(|mut hold| hold.delete()))).await.map(drop)
}

fn key(ledger: Ledger, action: &Action) -> Key {
    ledger.hold_key(&action.instance, action.hook)
}

impl Hold {
    fn notice(&self, fleet: &Fleet) -> Notice {
        match self.action.hook {
            Hook::Launch => Notice::Returned(self.since),
            Hook::Terminate => {
                Notice::ScaleIn { since: self.since, timeout: fleet.timeout(Hook::Terminate) }
            }
        }
    }

    /// How it ends, if its time is up. `has_host` is `None` when a read has failed.
    fn overdue(&self, fleet: &Fleet, has_host: Option<bool>, now: Timestamp) -> Option<HookResult> {
        let (hook, waited) = (self.action.hook, elapsed(self.since, now));
        let (limit, verdict) = match (hook, has_host) {
            (Hook::Launch, _) => (fleet.timeout(hook), fleet.on_launch_timeout),
            // The host's drain has deadlines of its own.
            (Hook::Terminate, Some(true)) => return None,
            (Hook::Terminate, Some(false)) => (UNREGISTERED_AFTER, HookResult::Continue),
            (Hook::Terminate, None) => (fleet.timeout(hook) + HEARTBEAT, HookResult::Continue),
        };
        (waited >= limit).then_some(verdict)
    }
}
