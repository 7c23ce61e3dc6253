//! A release's `Definitions` in the table. Twenty would not fit in its record, so each is an item
//! of its own, written once along with the record.

use std::time::Duration;

use crate::context::Context;
use crate::model::{Document, Error};
use crate::ports::{Key, Stored, Write};
use crate::release::record::Release;

/// No release registers anything after its deadline. This is for an invocation that was paused.
const KEPT_PAST_DEADLINE: Duration = Duration::from_hours(24);

fn key(release: &Release, family: &str) -> Key {
    Key::new(format!("release#{}", release.id), format!("definition#{family}"))
}

pub fn writes(release: &Release, documents: &[Document]) -> Vec<Write> {
    let write = |document: &Document| {
        let mut stored = Stored::new(key(release, document.family()), document);
        stored.put().expiring(release.deadline + KEPT_PAST_DEADLINE)
    };
    documents.iter().map(write).collect()
}

pub async fn load(cx: &Context, release: &Release, family: &str) -> Result<Document, Error> {
    let gone = || {
        Error::not_found(format!(
            "gatepost no longer has the definition of {family} that the spec gave in Definitions"
        ))
    };
    cx.table.value(key(release, family)).await?.ok_or_else(gone)
}
