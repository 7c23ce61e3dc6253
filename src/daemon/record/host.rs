//! A host as it is stored, with one slot for each daemon.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Daemon, Drain, Phase, Revision, RoomDrain, Slot, is_default};
use crate::model::{HostArn, HostStatus, InFlight, InstanceId, Platform};
use crate::resource::Resource;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostRecord {
    pub arn: HostArn,
    pub instance_id: Option<InstanceId>,
    pub status: HostStatus,
    pub disconnected_since: Option<Timestamp>,
    /// ECS's version when the status or the connection last changed. An older event or read is
    /// ignored.
    pub version: i64,
    pub missing_since: Option<Timestamp>,
    /// Whether it should have the ready attribute.
    pub ready: bool,
    /// The calls that may yet set the ready attribute, and so undo a removal of it.
    pub markers: Vec<InFlight>,
    /// Whether it matches each daemon's filter, by the filter's id.
    pub fits: BTreeMap<String, bool>,
    pub drain: Option<Drain>,
    pub slots: BTreeMap<String, Slot>,
    pub wake_at: Option<Timestamp>,
    /// Whether it has been ready since it joined, or came back from a drain.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_been_ready: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub platform: Platform,
    /// Whether it is one of ECS Managed Instances, once ECS has said.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_managed: Option<bool>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub room_drain: Option<RoomDrain>,
}

impl HostRecord {
    pub fn new(arn: HostArn) -> Self {
        Self {
            arn,
            instance_id: None,
            status: HostStatus::Joining,
            disconnected_since: None,
            version: 0,
            missing_since: None,
            ready: false,
            markers: Vec::new(),
            fits: BTreeMap::new(),
            drain: None,
            slots: BTreeMap::new(),
            wake_at: None,
            has_been_ready: false,
            platform: Platform::default(),
            is_managed: None,
            room_drain: None,
        }
    }

    /// The name that people know it by.
    pub fn label(&self) -> &str {
        self.instance_id.as_ref().map_or(self.arn.name(), InstanceId::as_str)
    }

    /// Whether it goes by `name`: its instance's id, or its own id or ARN.
    pub fn is_named(&self, name: &str) -> bool {
        [self.label(), self.arn.name(), self.arn.as_str()].contains(&name)
    }

    /// Whether it should have daemons. One that is DRAINING only to make room should.
    pub fn is_active(&self) -> bool {
        (self.status == HostStatus::Active || self.room_drain.is_some()) && self.drain.is_none()
    }

    /// Whether `daemon` is for this host. `None` until ECS has said.
    pub fn suits(&self, daemon: &Daemon) -> Option<bool> {
        if self.why_left_out(daemon).is_some() { Some(false) } else { self.matches(daemon) }
    }

    /// Whether it meets the daemon's `Where` and constraints. `None` until ECS has said.
    pub fn matches(&self, daemon: &Daemon) -> Option<bool> {
        daemon.filter.as_ref().map_or(Some(true), |filter| self.fits.get(&filter.id).copied())
    }

    pub fn can_run(&self, revision: &Revision) -> bool {
        revision.platform.mismatch(&self.platform).is_none()
    }

    pub fn why_unable_to_run(&self, revision: &Revision) -> Option<String> {
        let (wanted, has) = revision.platform.mismatch(&self.platform)?;
        Some(format!("it is {has}, and {} is for {wanted}", revision.definition.name()))
    }

    /// Why it cannot run `daemon` at all. A host that can run the last good revision keeps that
    /// until another has passed, so a revision for the wrong processor stops nothing.
    pub fn why_left_out(&self, daemon: &Daemon) -> Option<String> {
        if self.is_managed == Some(true) {
            return Some("it is one of ECS Managed Instances".into());
        }
        let keeps_good = daemon.good.as_ref().is_some_and(|good| self.can_run(good));
        self.why_unable_to_run(daemon.goal()).filter(|_| !keeps_good)
    }

    /// Whether it is active, and its agent is there to start and stop tasks.
    pub fn is_reachable(&self) -> bool {
        self.is_active() && self.disconnected_since.is_none()
    }

    /// A daemon that `daemon` waits for here.
    pub fn unmet_need<'a>(&self, daemon: &'a Daemon) -> Option<&'a String> {
        daemon.needs.iter().find(|need| self.slots.get(*need).is_some_and(|slot| !slot.is_ready()))
    }

    /// Names the daemons that may still have a task here.
    pub fn daemons_left(&self) -> Vec<String> {
        let left = self.slots.iter().filter(|(_, slot)| slot.is_taken());
        left.map(|(name, _)| format!("the daemon {name}")).collect()
    }

    /// The slot for `daemon`, where the host should have one.
    pub fn desired(&self, daemon: &Daemon) -> Option<&Slot> {
        self.slots
            .get(&daemon.name)
            .filter(|_| self.is_active() && self.suits(daemon) != Some(false))
    }

    /// Those of `hosts` that should have `daemon`, each with its slot.
    pub fn desired_slots<'a>(hosts: &'a [Self], daemon: &Daemon) -> Vec<(&'a Self, &'a Slot)> {
        hosts.iter().filter_map(|host| Some((host, host.desired(daemon)?))).collect()
    }

    /// Whether it has lacked one of its daemons for too long.
    pub fn is_uncovered(&self, daemons: &[&Daemon], now: Timestamp) -> bool {
        daemons.iter().filter(|daemon| !daemon.is_leaving()).any(|daemon| {
            self.desired(daemon).is_some_and(|slot| slot.is_uncovered(&daemon.pace, now))
        })
    }

    /// Whether its task of `daemon` began after the last request to restart it.
    pub fn is_restarted(&self, daemon: &Daemon, slot: &Slot) -> bool {
        slot.restart_request >= daemon.restarts.latest_for(self.arn.name())
    }

    /// Whether `slot` has, or is to get, a task that needs no replacing.
    pub fn is_current(&self, daemon: &Daemon, slot: &Slot) -> bool {
        daemon.goal().is(&slot.revision) && self.is_restarted(daemon, slot)
    }

    /// Whether it counts as updated.
    pub fn is_up_to_date(&self, daemon: &Daemon, slot: &Slot, now: Timestamp) -> bool {
        slot.has_settled_on(daemon.goal(), &daemon.pace, now) && self.is_restarted(daemon, slot)
    }

    /// The revision of `daemon` that it should have now, given what `slot` was last given.
    pub fn target<'a>(&self, daemon: &'a Daemon, slot: &Slot) -> &'a Revision {
        if let Some(canary) = daemon.canary_on(&self.arn) {
            return canary;
        }
        let on_trial = matches!(daemon.phase, Phase::Rolling { canaries: 1.. } | Phase::Halted(_));
        let chosen = daemon.turns.contains(self.arn.name()) || daemon.wanted.is(&slot.revision);
        let stays = (on_trial && !chosen) || !self.can_run(&daemon.wanted);
        let good = daemon.good.as_ref().filter(|good| stays && self.can_run(good));
        good.unwrap_or(daemon.goal())
    }

    /// Whether `MakeRoom` is at work here for `daemon`.
    pub fn is_making_room(&self, daemon: &Daemon) -> bool {
        self.room_drain.as_ref().is_some_and(|drain| drain.daemon == daemon.name)
    }

    /// Whether `MakeRoom` has yet to try this host, and could help.
    pub fn may_make_room(&self, daemon: &Daemon, slot: &Slot) -> bool {
        daemon.make_room
            && self.is_reachable()
            && slot.shortage.as_ref().is_some_and(|shortage| !shortage.is_hopeless)
            && slot.room_sought != Some(daemon.ownership.generation)
    }

    /// Whether a failure of `daemon` would take the ready attribute from this host, or has.
    pub fn has_failure_of(&self, daemon: &Daemon, slot: &Slot, now: Timestamp) -> bool {
        let is_planned = slot.is_being_replaced && !slot.is_stuck(&daemon.pace, now);
        daemon.required && self.has_been_ready && slot.tried && !slot.is_ready() && !is_planned
    }

    /// Whether it keeps the ready attribute in spite of `daemon`'s failure, by `MaxUnready`. Until
    /// the review has counted it, it stays as it is.
    pub fn is_spared(&self, daemon: &Daemon, slot: &Slot, now: Timestamp) -> bool {
        daemon.unready.as_ref().is_some_and(|unready| {
            self.has_failure_of(daemon, slot, now)
                && !unready.hosts.contains(self.arn.name())
                && (self.ready || unready.is_full)
        })
    }
}
