//! Recording what ECS answered to the calls of some hosts' plans.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::context::Context;
use crate::daemon::record::HostRecord;
use crate::daemon::storage::read_hosts;
use crate::model::{Fault, Host, HostArn, InFlight, Launched};
use crate::resource::ClusterTable;

pub enum Answer {
    Started {
        daemon: String,
        claimed_at: Timestamp,
        answer: Result<Launched, Fault>,
    },
    /// The call that sets the ready attribute can no longer arrive.
    Marked,
    MarkedCanary {
        daemon: String,
        answer: Result<(), Fault>,
    },
    DrainedForRoom(Result<Option<Host>, Fault>),
}

#[derive(Default)]
pub struct Answers(BTreeMap<HostArn, Vec<Answer>>);

impl Answers {
    pub fn add(&mut self, host: &HostArn, answer: Answer) {
        self.0.entry(host.clone()).or_default().push(answer);
    }

    /// Gives the hosts that have finished making room.
    pub async fn record(
        &self,
        cx: &Context,
        table: ClusterTable<'_>,
    ) -> Result<Vec<HostArn>, Fault> {
        let arns: Vec<HostArn> = self.0.keys().cloned().collect();
        let decide = || async {
            let (mut writes, mut given_back) = (Vec::new(), Vec::new());
            for mut stored in read_hosts(table, &arns).await? {
                let before = stored.value.clone();
                for answer in &self.0[&before.arn] {
                    answer.apply(&mut stored.value, cx.now(), cx.deadline);
                }
                if before.room_drain.is_some() && stored.value.room_drain.is_none() {
                    given_back.push(before.arn.clone());
                }
                if stored.value != before {
                    writes.push(stored.put());
                }
            }
            Ok((writes, given_back))
        };
        cx.table.transact(decide).await
    }
}

impl Answer {
    fn apply(&self, host: &mut HostRecord, now: Timestamp, deadline: Timestamp) {
        match self {
            Self::Started { daemon, claimed_at, answer } => {
                if let Some(slot) = host.slots.get_mut(daemon) {
                    slot.record_start(*claimed_at, answer, now);
                }
            }
            Self::Marked => host.markers.retain(|marker| *marker != InFlight::until(deadline)),
            Self::MarkedCanary { daemon, answer } => {
                let Some(slot) = host.slots.get_mut(daemon) else { return };
                slot.canary_attribute.record_answer(answer.as_ref().map(drop), now, deadline);
                match answer {
                    // The canary's failures are not the service's.
                    Ok(()) if slot.canary_attribute.is_off() => slot.start_afresh(),
                    Err(fault) if !fault.is_transient() => slot.report(fault.to_string(), now),
                    _ => {}
                }
            }
            Self::DrainedForRoom(answer) => {
                let Some(drain) = &mut host.room_drain else { return };
                drain.draining.record_answer(answer.as_ref().map(drop), now, deadline);
                host.room_drain.take_if(|drain| drain.is_returning && drain.draining.is_off());
                // With this version on record, a read from before the call is recognised as stale.
                if let Some(seen) = answer.iter().flatten().find(|it| it.version >= host.version) {
                    (host.status, host.version) = (seen.status, seen.version);
                }
            }
        }
    }
}
