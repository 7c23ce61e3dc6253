//! The record of each change that is not a release. An entry is stored in the same transaction as
//! its change, so neither can be there without the other.

use jiff::Timestamp;

use crate::api::{Action, AuditEntry, AuditList, Audited};
use crate::context::Context;
use crate::model::{Author, ClusterArn, Event, Fault, ReleaseId, name_in, to_json};
use crate::outbox;
use crate::ports::{Key, Query, Stored, Wake, Write};

const PARTITION: &str = "audit";
/// Entries are small, and a search may pass over most of them.
const READ_AT_ONCE: usize = 200;

/// Which part of the history is wanted.
#[derive(Clone, Copy, Default)]
pub struct Filter<'a> {
    pub lock: Option<&'a str>,
    pub cluster: Option<&'a ClusterArn>,
    /// A name or an ARN.
    pub service: Option<&'a str>,
    /// In place of `service`, any of these.
    pub services: &'a [String],
    pub since: Option<Timestamp>,
    pub before: Option<Timestamp>,
}

impl Filter<'_> {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.service.into_iter().chain(self.services.iter().map(String::as_str)).map(name_in)
    }

    /// Whether it names no service, or one of these.
    pub fn wants_one_of(&self, services: &[String]) -> bool {
        self.names().next().is_none()
            || self.names().any(|name| services.iter().any(|it| it == name))
    }

    fn admits(&self, AuditEntry { action, about, .. }: &AuditEntry) -> bool {
        // The freeze of a cluster or of a lock may hold any service.
        let is_a_freeze = *action == Action::Freeze || *action == Action::Unfreeze;
        let clusters = self.cluster.zip(about.cluster.as_ref());
        clusters.is_none_or(|(wanted, own)| wanted.name() == own)
            && self.lock.is_none_or(|lock| about.lock.as_deref() == Some(lock))
            && (self.wants_one_of(&about.services) || (is_a_freeze && about.services.is_empty()))
    }
}

/// The writes that store an entry and its event. Once they are committed, call [`publish_soon`].
pub fn record(
    cx: &Context,
    action: Action,
    summary: String,
    about: Audited,
    author: &Author,
) -> Vec<Write> {
    let at = cx.now();
    let (id, author, via) =
        (id_like(ReleaseId::generate(at).as_str()), author.clone(), cx.via.clone());
    let cluster = about.cluster.as_ref().and_then(|name| cx.config.cluster(name).ok());
    let services = about.services.iter().filter_map(|name| cluster.as_ref()?.service(name));
    let resources =
        cluster.iter().map(ToString::to_string).chain(services.map(|it| it.to_string())).collect();
    let entry = AuditEntry { id, at, action: action.into(), summary, about, author, via };
    let event = Event { detail_type: "Audit Entry".into(), at, resources, detail: to_json(&entry) };
    let event = outbox::write(&format!("{PARTITION}#{}", entry.id), 1, event);
    let mut stored = Stored::new(Key::new(PARTITION, &entry.id), entry);
    vec![stored.put().expiring(at + cx.config.retention), event]
}

/// The event would otherwise wait for the next minute's sweep.
pub async fn publish_soon(cx: &Context) {
    cx.wake_now(&Wake::Outbox).await;
}

/// An entry's id sorts by time as a release's does, and cannot be taken for one.
fn id_like(release: &str) -> String {
    release.replacen('r', "a", 1)
}

/// Newest first. A page can be short or empty before the end.
pub async fn page(
    cx: &Context,
    filter: Filter<'_>,
    token: Option<&str>,
) -> Result<AuditList, Fault> {
    let key_at = |time| id_like(&ReleaseId::beginning(time));
    let after = token.map(str::to_owned).or(filter.before.map(key_at));
    let least = filter.since.map(key_at);
    // DynamoDB refuses to go on from a key that is out of bounds.
    if after.is_some() && after <= least {
        return Ok(AuditList { audit: Vec::new(), next_token: None });
    }
    let limit = Some(READ_AT_ONCE);
    let query = Query { descending: true, after, least, limit, ..Query::all(PARTITION, "") };
    let mut audit: Vec<AuditEntry> = cx.table.values(&query).await?;
    let next_token = audit.get(READ_AT_ONCE - 1).map(|last| last.id.clone());
    audit.retain(|entry| filter.admits(entry));
    Ok(AuditList { audit, next_token })
}
