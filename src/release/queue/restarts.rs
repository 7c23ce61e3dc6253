//! A restart's place in its services' queues.
//!
//! It is the one exception to their order. It goes ahead of every release that is queued, or that
//! only runs a step, since it changes no code. Such a release has its turn already, so it is told in
//! its own record: that write makes its next one conflict, and it then waits for the restart.

use std::collections::BTreeSet;

use super::{Entry, Queues};
use crate::context::Context;
use crate::model::Fault;
use crate::ports::Write;
use crate::release::record::{Place, QueueId, Release, Restarted};
use crate::release::store;

/// Moves `restart`, which is in `queues`, up to the last release that it must wait for in each.
/// Gives the writes for all that this changes.
pub async fn go_ahead(
    cx: &Context,
    queues: &mut Queues,
    restart: &Release,
) -> Result<Vec<Write>, Fault> {
    let is_other = |entry: &&Entry| entry.release != restart.id;
    let ahead = queues.iter().flat_map(|(_, queue)| queue.entries.iter().take_while(is_other));
    let ids: BTreeSet<_> = ahead.map(|entry| entry.release.clone()).collect();
    let mut others = Vec::new();
    for ids in Vec::from_iter(ids).chunks(20) {
        for found in store::load_each(&cx.table, ids).await? {
            others.extend(found?);
        }
    }
    let mut told = BTreeSet::new();
    for (id, queue) in queues.iter_mut() {
        let QueueId::Service { name, .. } = id else { continue };
        let Some(mut place) = queue.entries.iter().position(|it| it.release == restart.id) else {
            continue;
        };
        while let Some(before) = place.checked_sub(1)
            && let Some(other) =
                others.iter_mut().find(|it| it.value.id == queue.entries[before].release)
            && !other.value.holds_up_restarts()
        {
            // Even one that is queued may have seen its turn come, if none is ahead of it.
            if before == 0 || other.value.place == Place::Holder {
                let targets = other.value.work.changes.services.iter_mut();
                let own = targets.filter(|target| target.arn.name() == name);
                own.for_each(|target| target.restart = Some(Restarted::Unread));
                told.insert(other.value.id.clone());
            }
            queue.entries.swap(before, place);
            place = before;
        }
    }
    others.retain(|other| told.contains(&other.value.id));
    let mut writes: Vec<_> = others.iter_mut().map(crate::ports::Stored::put).collect();
    queues.save(&mut writes, |_| true);
    Ok(writes)
}
