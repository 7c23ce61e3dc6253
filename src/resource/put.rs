//! Storing a put: as a new generation, or as one more waiter of the current one.

use serde::{Deserialize, Serialize};

use super::{Change, ClusterTable, GenerationCounter, Ownership, ReadStatus, last_report};
use crate::context::Context;
use crate::model::{Author, Error, quoted};
use crate::ports::{Key, Stored, Write};
use crate::waiters::{Waiter, superseded};

/// A put, apart from its spec.
pub struct Put<'a> {
    pub change: Change,
    pub spec_digest: String,
    pub request_id: Option<&'a str>,
    pub waiter: &'a Waiter,
    pub author: &'a Author,
}

/// What a `RequestId` was used for.
#[derive(Serialize, Deserialize)]
struct RequestNote {
    spec_digest: String,
    generation: u64,
}

/// The writes that store a put, and the record as it then is.
///
/// `revise` takes the current record and gives the new one, or `None` if nothing changes. Whatever
/// else it relies on must be read after `counter`, so that a rival's change causes a conflict.
pub async fn record_put<T: ReadStatus>(
    cx: &Context,
    table: ClusterTable<'_>,
    mut counter: Stored<GenerationCounter>,
    key: Key,
    put: &Put<'_>,
    revise: impl FnOnce(Option<&T>) -> Result<Option<T>, Error>,
) -> Result<(Vec<Write>, T), Error> {
    let now = cx.now();
    let stored = table.whole.get::<T>(key.clone()).await?;
    let mut before = stored.as_ref().map(|stored| stored.value.clone());
    if let Some(before) = &before {
        before.require_in_grant(cx).await?;
    }
    let note_key =
        put.request_id.map(|id| table.key(format!("{}request#{id}", cx.via.key_prefix())));
    let note = match &note_key {
        Some(key) => table.whole.value::<RequestNote>(key.clone()).await?,
        None => None,
    };
    let owner = put.waiter.physical_id();
    let mut writes = Vec::new();
    let mut resource = if let Some(note) = &note {
        if note.spec_digest != put.spec_digest {
            let id = quoted(put.request_id.unwrap_or_default());
            return Err(Error::invalid(format!(
                "RequestId: {id} was used with another spec; give this request a new id"
            )));
        }
        before.take_if(|it| it.ownership().generation == note.generation).ok_or_else(superseded)?
    } else if let Some(mut revised) = revise(before.as_ref())? {
        let is_new = before.as_ref().is_none_or(T::is_leaving);
        let (last, mut ownership) = match &mut before {
            Some(before) => (last_report(table, before, now).await?, before.ownership().clone()),
            None => (None, Ownership::default()),
        };
        ownership.next_generation(last, &mut counter.value, put.author.clone());
        if is_new {
            ownership.set_creator(owner);
        }
        *revised.ownership() = ownership;
        writes.extend(revised.announce(table, now).await?);
        writes.extend(revised.audit(cx, table.cluster, put.change, put.author));
        revised
    } else {
        before.expect("only a record that exists can be unchanged")
    };
    let ownership = resource.ownership();
    ownership.owners.extend(owner.map(str::to_owned));
    ownership.waiters.join(put.waiter)?;
    writes.push(counter.put());
    if let (Some(key), None) = (note_key, note) {
        let note =
            RequestNote { spec_digest: put.spec_digest.clone(), generation: ownership.generation };
        writes.push(Stored::new(key, note).put().expiring(now + cx.config.retention));
    }
    let mut stored = Stored::over(stored, key, resource);
    writes.push(stored.put());
    Ok((writes, stored.value))
}
