//! Whether a host is to have the ready attribute.

use super::host::Planner;
use crate::daemon::record::{Daemon, Slot};
use crate::model::InFlight;

impl Planner<'_> {
    /// A host is ready while it is active and each required daemon that is for it is ready there.
    pub(super) fn plan_ready_attribute(&mut self) {
        let (host, was_ready) = (&self.host, self.host.ready);
        let required = self.daemons.iter().filter(|daemon| daemon.required && self.wants(daemon));
        let slots: Vec<_> =
            required.filter_map(|daemon| Some((*daemon, host.slots.get(&daemon.name)?))).collect();
        // While a host makes room, no app must come to take that room.
        let ready = host.is_active()
            && host.room_drain.is_none()
            && slots.iter().all(|(daemon, slot)| self.is_satisfied(daemon, slot))
            && self.plan.mark != Some(false);
        self.plan.needs_review = slots.iter().any(|(daemon, slot)| {
            daemon.unready.as_ref().is_some_and(|unready| {
                host.has_failure_of(daemon, slot, self.now)
                    && !unready.is_full
                    && !unready.hosts.contains(host.arn.name())
            })
        });
        self.host.has_been_ready = (host.has_been_ready || was_ready || ready) && host.is_active();
        self.host.ready = ready;
        // An event's view of the attribute is often older than our last change to it.
        let marked = self.observed.host.as_ref().map(|host| host.marked_ready);
        let disagrees = marked == Some(!ready) && self.observed.was_read;
        if ready != was_ready || disagrees {
            self.plan.mark = Some(ready);
        }
        if self.plan.mark == Some(true) {
            self.host.markers.push(InFlight::until(self.deadline));
        }
    }

    fn is_satisfied(&self, daemon: &Daemon, slot: &Slot) -> bool {
        // Adding a daemon must not make every host unready at once. So a ready host stays ready
        // until the new daemon's first task there has become ready or failed. If it is drained to
        // make room for that task and there is still none, it is ready again.
        let was_ready = self.host.ready || (self.host.has_been_ready && slot.shortage.is_some());
        slot.is_ready() || (was_ready && !slot.tried) || self.host.is_spared(daemon, slot, self.now)
    }
}
