//! What to make of word that a hook holds an instance, when its time is up, and when it is back.

use std::time::Duration;

use jiff::Timestamp;

use crate::daemon::fleet::Fleet;
use crate::daemon::record::{Drain, Hold, Notice, Stage};
use crate::daemon::tenure::Kept;
use crate::model::{Action, Hook, HookResult, READ_LAG, Sighting, Whereabouts, elapsed};

/// Well within the margin that a hook's timeout has.
const HEARTBEAT: Duration = Duration::from_mins(5);
/// A leaving instance that neither ECS nor the table has known for this long never registered.
const UNREGISTERED_AFTER: Duration = Duration::from_mins(1);

#[derive(Debug, PartialEq, Eq)]
pub struct Plan {
    /// With its token, if the sighting or the record has one.
    pub action: Action,
    /// Whether the record is of this action, and so ends with it. A late event for an earlier
    /// action says nothing of the one on record.
    pub owns_record: bool,
    pub next: Next,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Next {
    /// It has nothing to wait for.
    LetGo,
    /// The record stands as it is.
    Trust,
    /// Store this, if a heartbeat shows that the action is under way.
    Confirm(Hold),
}

/// `stored` is the record for the same instance and hook.
pub fn plan(
    sighting: &Sighting,
    stored: Option<&Hold>,
    fleet: Option<&Fleet>,
    now: Timestamp,
) -> Plan {
    let mut action = sighting.action.clone();
    let known = stored.filter(|hold| {
        action.token.is_none() || hold.action.token.is_none() || hold.action.token == action.token
    });
    action.token = action.token.or_else(|| known?.action.token.clone());
    let owns_record = known.is_some_and(|hold| hold.action.token == action.token);

    let serves = sighting.idle == Some(false) || known.is_some_and(|hold| hold.serves);
    let is_launch = action.hook == Hook::Launch;
    let heard_within = |time| known.filter(|hold| elapsed(hold.heartbeat_at, now) < time);
    let is_unwanted = fleet.is_none_or(|fleet| is_launch && fleet.is_leaving());
    let next = if is_unwanted || (sighting.idle == Some(true) && !serves) {
        Next::LetGo
    } else if is_launch && heard_within(HEARTBEAT).is_some_and(|hold| hold.serves == serves) {
        // A termination is confirmed every time, since believing a stale one would drain a good
        // host.
        Next::Trust
    } else {
        // With no token, a record that outlived its action looks like that of the next. So after an
        // outage its time begins again.
        let since = heard_within(2 * HEARTBEAT).map_or(now, |hold| hold.since);
        Next::Confirm(Hold { action: action.clone(), since, heartbeat_at: now, serves })
    };
    Plan { action, owns_record, next }
}

/// What to tell a host that was drained for a scale-in, given where its instance is now.
pub fn recall(
    drain: &Drain,
    whereabouts: Whereabouts,
    fleet: &Fleet,
    now: Timestamp,
) -> Option<Notice> {
    let at = match whereabouts {
        // It may have come back from the pool while no launch hook held it.
        Whereabouts::Group => now - READ_LAG,
        // No hook will tell when it comes back, and left DRAINING it would never get a task.
        Whereabouts::Pool
            if fleet.is_leaving() && matches!(drain.stage, Stage::Over | Stage::Undoing) =>
        {
            now
        }
        Whereabouts::Pool | Whereabouts::EnteringPool | Whereabouts::Leaving => return None,
    };
    (drain.since < at).then_some(Notice::Returned(at))
}

impl Hold {
    /// What the instance's host must be told.
    pub fn notice(&self, fleet: &Fleet) -> Notice {
        match self.action.hook {
            Hook::Launch => Notice::Returned(self.since),
            Hook::Terminate => {
                Notice::ScaleIn { since: self.since, timeout: fleet.timeout(Hook::Terminate) }
            }
        }
    }

    /// How it ends, if its time is up. `has_host` is `None` when a read has failed.
    pub fn overdue(
        &self,
        fleet: &Fleet,
        has_host: Option<bool>,
        now: Timestamp,
    ) -> Option<HookResult> {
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
