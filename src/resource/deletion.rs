//! Storing a deletion. The controller carries it out.

use std::collections::BTreeSet;

use super::{Change, ClusterTable, ReadStatus, last_report};
use crate::context::Context;
use crate::model::{Author, Error};
use crate::ports::Key;
use crate::waiters::Waiter;

#[derive(Clone, Copy, Default)]
pub struct Deletion<'a> {
    pub keep_tasks: bool,
    /// The physical id of a custom resource. It deletes only what it alone owns, and otherwise just
    /// ceases to be an owner.
    pub owner: Option<&'a str>,
    pub waiter: Option<&'a Waiter>,
    pub author: Option<&'a Author>,
}

/// `begin` marks the record as being deleted. Gives that record, or `None` if nothing is deleted.
pub async fn record_deletion<T: ReadStatus>(
    cx: &Context,
    table: ClusterTable<'_>,
    key: Key,
    deletion: Deletion<'_>,
    begin: impl Fn(&mut T),
) -> Result<Option<T>, Error> {
    let now = cx.now();
    let decide = || async {
        let mut counter = table.counter().await?;
        let Some(mut stored) = table.whole.get::<T>(key.clone()).await? else {
            return Ok((Vec::new(), None));
        };
        let resource = &mut stored.value;
        resource.require_in_grant(cx).await?;
        if let Some(owner) = deletion.owner
            && resource.ownership().owners != BTreeSet::from([owner.to_owned()])
        {
            let was_owner = resource.ownership().owners.remove(owner);
            return Ok((Vec::from_iter(was_owner.then(|| stored.put())), None));
        }
        let mut writes = Vec::new();
        if !resource.is_leaving() {
            let last = last_report(table, resource, now).await?;
            let author = deletion.author.cloned().unwrap_or_default();
            writes.extend(resource.audit(cx, table.cluster, Change::Delete, &author));
            resource.ownership().next_generation(last, &mut counter.value, author);
            begin(resource);
            writes.extend(resource.announce(table, now).await?);
        }
        if let Some(waiter) = deletion.waiter {
            resource.ownership().waiters.join(waiter)?;
        }
        writes.extend([counter.put(), stored.put()]);
        Ok((writes, Some(stored.value)))
    };
    table.whole.transact(decide).await
}
