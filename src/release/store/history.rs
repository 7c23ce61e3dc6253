//! Looking through past releases, newest first.

use super::Listing;
use crate::api::ReleaseKind;
pub use crate::audit::Filter;
use crate::context::Context;
use crate::model::{ClusterArn, Fault, Observed, ReleaseId};
use crate::ports::{Query, Stored};
use crate::release::record::Release;

const PAGE: usize = 20;
/// Entries of the index are small, so a search reads many at once.
const SEARCHED_AT_ONCE: usize = 500;

fn admits(filter: &Filter, listing: &Listing) -> bool {
    filter.cluster.is_none_or(|it| *it == listing.cluster) && filter.wants_one_of(&listing.services)
}

/// The latest release of the kind `Deploy` that was to update or gate `service`.
pub async fn last_deploy(cx: &Context, cluster: &ClusterArn, service: &str) -> Observed<Release> {
    let filter = Filter { cluster: Some(cluster), service: Some(service), ..Filter::default() };
    Ok(latest(cx, filter, 1, |release| release.kind() == ReleaseKind::Deploy).await?.pop())
}

/// The latest releases that are wanted, newest first, and `most` at most.
pub async fn latest(
    cx: &Context,
    filter: Filter<'_>,
    most: usize,
    is_wanted: impl Fn(&Release) -> bool,
) -> Result<Vec<Release>, Fault> {
    let (mut found, mut token) = (Vec::new(), None);
    loop {
        let (releases, next) = page(cx, filter, token.as_deref()).await?;
        found.extend(releases.into_iter().filter(&is_wanted));
        if found.len() >= most || next.is_none() {
            found.truncate(most);
            return Ok(found);
        }
        token = next;
    }
}

/// A few of the ids that begin with `text`.
pub async fn beginning_with(cx: &Context, text: &str) -> Result<Vec<ReleaseId>, Fault> {
    let index = super::index(None);
    let query = Query { prefix: index.prefix + text, descending: true, limit: Some(4), ..index };
    let rests = cx.table.names(&query).await?;
    Ok(rests.iter().map(|rest| format!("{text}{rest}").as_str().into()).collect())
}

/// Up to a page of releases, and the token for those that follow. With a cluster or a service in
/// `filter`, a page can be short or empty before the end.
pub async fn page(
    cx: &Context,
    filter: Filter<'_>,
    token: Option<&str>,
) -> Result<(Vec<Release>, Option<String>), Fault> {
    let index = super::index(filter.lock);
    let is_search = filter.cluster.is_some() || filter.names().next().is_some();
    let limit = if is_search { SEARCHED_AT_ONCE } else { PAGE + 1 };
    let key = |id: &str| format!("{}{id}", index.prefix);
    let key_at = |time| key(&ReleaseId::beginning(time));
    let (after, least) = (token.map(key).or(filter.before.map(key_at)), filter.since.map(key_at));
    // DynamoDB refuses to go on from a key that is out of bounds.
    if after.is_some() && after <= least {
        return Ok((Vec::new(), None));
    }
    let query = Query { descending: true, after, least, limit: Some(limit), ..index };
    let entries = cx.table.0.query(&query).await?;
    let id_in = |sk: &str| sk[query.prefix.len()..].to_owned();

    let mut next = entries.get(limit - 1).map(|last| id_in(&last.key.sk));
    let mut ids = Vec::new();
    for entry in entries {
        let id = id_in(&entry.key.sk);
        // An entry of format 1 has no listing, so it is filtered later, by its full record.
        let listing = Stored::<Listing>::try_from(entry);
        if listing.is_err() || listing.is_ok_and(|listing| admits(&filter, &listing.value)) {
            ids.push(id);
        }
    }
    if ids.len() > PAGE {
        ids.truncate(PAGE);
        next = ids.last().cloned();
    }
    let ids: Vec<_> = ids.iter().map(|id| ReleaseId::from(id.as_str())).collect();
    let mut releases = Vec::new();
    for found in super::load_each(&cx.table, &ids).await? {
        releases.extend(found?.map(|stored| stored.value));
    }
    releases.retain(|release| admits(&filter, &Listing::of(release)));
    Ok((releases, next))
}
