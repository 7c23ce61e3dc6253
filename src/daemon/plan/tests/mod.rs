//! The planners' rules, one a row. Each row changes a little in a cluster where all is well.

mod host;
mod limits;
mod rollout;

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;

use crate::daemon::record::{
    Daemon, HostRecord, Occupant, Phase, RestartRequests, Revision, Slot, SlotState,
};
use crate::daemon::spec::{OnFailure, Pace, Share};
use crate::model::{Edits, HostStatus, Placement, Platform, Seconds, Tags};
use crate::resource::Ownership;

const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);
const AGENT: &str = "agent";

fn ago(seconds: u64) -> Timestamp {
    NOW - Duration::from_secs(seconds)
}

fn revision(id: &str) -> Revision {
    Revision {
        id: id.into(),
        definition: id.into(),
        edits: Edits::default(),
        overrides: None,
        placement: Placement::default(),
        tags: Tags::default(),
        health_check: false,
        stop_timeout: Seconds(30),
        footprint: None,
        platform: Platform::default(),
        copy: None,
    }
}

/// It has been rolled out at `v1`.
fn daemon() -> Daemon {
    Daemon {
        name: AGENT.into(),
        service: None,
        r#where: None,
        filter: None,
        required: true,
        needs: BTreeSet::new(),
        pace: Pace {
            max_unavailable: Share::Hosts(2),
            canary: 1,
            min_ready: Seconds(10),
            ready_timeout: Seconds(300),
            on_failure: OnFailure::Rollback,
        },
        wanted: revision("v1"),
        good: Some(revision("v1")),
        phase: Phase::Done,
        retries: 0,
        turns: BTreeSet::new(),
        make_room: false,
        room_turns: BTreeSet::new(),
        has_full_hosts: false,
        unready: None,
        restarts: RestartRequests::default(),
        failure: None,
        ownership: Ownership::default(),
        announced: None,
    }
}

/// Its task, which is named `task`, has been ready for `seconds`.
fn ready(revision: &str, seconds: u64) -> Slot {
    let occupant =
        Occupant { ready_since: Some(ago(seconds)), ..Occupant::new("task".into(), ago(seconds)) };
    Slot {
        state: SlotState::Filled(occupant),
        revision: revision.into(),
        tried: true,
        ..Slot::default()
    }
}

fn host(arn: &str) -> HostRecord {
    let slots = [(AGENT.into(), ready("v1", 60))].into();
    HostRecord { status: HostStatus::Active, ready: true, slots, ..HostRecord::new(arn.into()) }
}
