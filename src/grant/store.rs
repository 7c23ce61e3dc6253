//! Grants in the table.

use std::sync::Arc;

use crate::api::{Action, Audited, GrantChange, GrantList, GrantStatus};
use crate::audit;
use crate::context::Context;
use crate::model::{Author, Code, Error, Fault, Grant, listed};
use crate::ports::{Key, Query, Stored};

const PARTITION: &str = "grants";

/// `cx` as a request through the grant `name` has it. It is read each time, so that a change or a
/// deletion holds from the next request on.
pub async fn enter(cx: &Context, name: Option<&str>) -> Result<Context, Error> {
    let denied = |why: String| Error::new(Code::AccessDenied, why);
    let grant = match name {
        None => return Ok(cx.clone()),
        Some(Grant::READ) => Grant::read(),
        Some(name) => {
            let found = cx.table.value::<Option<Grant>>(Key::new(PARTITION, name)).await?;
            let grant = found.flatten().ok_or_else(|| {
                denied(format!("there is no grant {name}, so its alias can do nothing"))
            })?;
            cx.config.cluster(&grant.cluster).map_err(|_| {
                denied(format!("the Cluster of the grant {name} is no longer one of the stack's"))
            })?;
            grant
        }
    };
    Ok(Context { grant: Some(Arc::new(grant)), ..cx.clone() })
}

pub async fn put(
    cx: &Context,
    grant: Grant,
    author: &Author,
    dry_run: bool,
) -> Result<GrantChange, Error> {
    let cluster = cx.config.cluster(&grant.cluster)?.name().to_owned();
    let mut allow = grant.permissions().to_vec();
    allow.sort();
    allow.dedup();
    let name = grant.name.clone();
    replace(cx, &name, Some(Grant { cluster, allow: Some(allow), ..grant }), author, dry_run).await
}

/// Its name stays, so that an upgrade does not give back what somebody has taken away.
pub async fn delete(
    cx: &Context,
    name: &str,
    author: &Author,
    dry_run: bool,
) -> Result<GrantChange, Error> {
    replace(cx, name, None, author, dry_run).await
}

async fn replace(
    cx: &Context,
    name: &str,
    new: Option<Grant>,
    author: &Author,
    dry_run: bool,
) -> Result<GrantChange, Error> {
    let decide = || async {
        let mut stored =
            cx.table.get_or_default::<Option<Grant>>(Key::new(PARTITION, name)).await?;
        let old = std::mem::replace(&mut stored.value, new.clone());
        let (grant, is_changed) = (new.as_ref().or(old.as_ref()), old != new);
        let summary = describe(name, old.as_ref(), new.as_ref(), dry_run);
        let mut writes = Vec::new();
        if is_changed && !dry_run {
            let about = Audited {
                cluster: grant.map(|it| it.cluster.clone()),
                name: Some(name.to_owned()),
                granted: new.as_ref().map(GrantStatus::from),
                ..Audited::default()
            };
            let action = if new.is_some() { Action::PutGrant } else { Action::DeleteGrant };
            writes = audit::record(cx, action, summary.clone(), about, author);
            writes.push(stored.put());
        }
        let change = GrantChange { grant: grant.map(GrantStatus::from), summary, dry_run };
        Ok::<_, Fault>((writes, (change, is_changed && !dry_run)))
    };
    let (change, is_stored) = cx.table.transact(decide).await?;
    if is_stored {
        audit::publish_soon(cx).await;
    }
    Ok(change)
}

fn describe(name: &str, old: Option<&Grant>, new: Option<&Grant>, dry_run: bool) -> String {
    let verb = |done, to_do| if dry_run { format!("would {to_do}") } else { String::from(done) };
    let Some(new) = new else {
        return match old {
            Some(_) => format!("{} the grant {name}", verb("deleted", "delete")),
            None => format!("there is no grant {name}"),
        };
    };
    let start = match old {
        Some(old) if old == new => verb("kept", "keep"),
        Some(_) => verb("changed", "change"),
        None => verb("made", "make"),
    };
    let services = match listed(new.service_patterns()) {
        _ if new.has_every_service() => "every service".into(),
        none if none.is_empty() => "no service".into(),
        services => services,
    };
    let (allowed, cluster) = (listed(new.permissions()), &new.cluster);
    format!("{start} the grant {name}, which allows {allowed} on {services} in {cluster}")
}

/// For an account that is staged, whose history begins with this grant in place.
#[cfg(feature = "cli")]
pub fn write(grant: Grant) -> crate::ports::Write {
    Stored::new(Key::new(PARTITION, &grant.name), Some(grant)).put()
}

pub async fn list(cx: &Context) -> Result<GrantList, Fault> {
    let mut list = GrantList { grants: vec![(&Grant::read()).into()], deleted: Vec::new() };
    for item in cx.table.0.query(&Query::all(PARTITION, "")).await? {
        let name = item.key.sk.clone();
        match Stored::<Option<Grant>>::try_from(item)?.value {
            Some(grant) => list.grants.push((&grant).into()),
            None => list.deleted.push(name),
        }
    }
    Ok(list)
}
