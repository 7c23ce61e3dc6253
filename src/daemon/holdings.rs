//! The daemons and fleets that each custom resource has put, so that a rename or a Delete finds
//! them.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::subject::Subject;
use super::tenure::Deletion;
use crate::context::Context;
use crate::model::{Error, Fault};
use crate::ports::Key;
use crate::reply::Caller;

/// Far longer than Lambda may take to deliver a resource's Delete again.
const RETENTION: Duration = Duration::from_hours(7 * 24);

/// A rename makes it two, until the new one is in place.
#[derive(Default, Serialize, Deserialize)]
struct Holdings {
    all: BTreeSet<Subject>,
    latest: Option<Subject>,
}

/// `owner` is the resource's physical id.
fn key(owner: &str) -> Key {
    Key::new(format!("resource#{owner}"), "holdings")
}

pub async fn note(cx: &Context, owner: &str, subject: &Subject) -> Result<(), Fault> {
    let decide = || async {
        let mut holdings = cx.table.get_or_default::<Holdings>(key(owner)).await?;
        holdings.value.all.insert(subject.clone());
        holdings.value.latest = Some(subject.clone());
        Ok((vec![holdings.put()], ()))
    };
    cx.table.transact(decide).await
}

/// For when `subject` is in place: deletes what `owner` had put under another name.
pub async fn drop_others(cx: &Context, owner: &str, subject: &Subject) -> Result<(), Error> {
    let mut holdings = cx.table.get_or_default::<Holdings>(key(owner)).await?;
    let Holdings { all, latest } = &mut holdings.value;
    if latest.as_ref() != Some(subject) || all.len() < 2 {
        return Ok(());
    }
    for other in all.iter().filter(|other| *other != subject) {
        other.delete(cx, Deletion { owner: Some(owner), ..Deletion::default() }).await?;
    }
    all.retain(|held| held == subject);
    // A name that stays listed is no longer owned, so it does no harm.
    Ok(cx.table.offer([holdings.put()]).await?)
}

/// Deletes what a custom resource alone owns. Says whether the controller will answer `caller`.
pub async fn let_go(cx: &Context, owner: &str, caller: &Caller) -> Result<bool, Error> {
    let Some(mut holdings) = cx.table.get::<Holdings>(key(owner)).await? else { return Ok(false) };
    let mut waiting = Some(caller);
    for subject in &holdings.value.all {
        let deletion = Deletion { keep_tasks: false, owner: Some(owner), caller: waiting };
        if subject.delete(cx, deletion).await?.is_some() {
            waiting = None;
        }
    }
    cx.table.offer([holdings.put().expiring(cx.now() + RETENTION)]).await?;
    Ok(waiting.is_none())
}
