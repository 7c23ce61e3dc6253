//! What the API says of the changes that are not releases.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Action, GrantStatus, ListReleases, Open, Request, declare};
use crate::model::{Author, ReleaseId, Via};
use crate::spec::{Problems, Spec};

declare! {
    ListAudit: ListAudit -> AuditList;
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ListAudit {
    #[serde(flatten)]
    pub filter: ListReleases,
}

impl Spec for ListAudit {
    fn check(&self, problems: &mut Problems) {
        self.filter.check(problems);
    }
}

/// A page of entries, newest first.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct AuditList {
    #[serde(default)]
    pub audit: Vec<AuditEntry>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_token: Option<String>,
}

/// One request that changed something, and that started no release.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct AuditEntry {
    pub id: String,
    #[schemars(with = "String")]
    pub at: Timestamp,
    pub action: Open<Action>,
    pub summary: String,
    #[serde(flatten)]
    pub about: Audited,
    #[serde(flatten)]
    pub author: Author,
    #[serde(flatten)]
    pub via: Via,
}

/// What an entry is about.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct Audited {
    /// Absent for a lock that has been used in several clusters, or in none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    /// That of a daemon, a fleet or a grant.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub services: Vec<String>,
    /// Those of a daemon, or of a release that has no service.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub families: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lock: Option<String>,
    /// The one that was cancelled, or whose step was resolved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub release: Option<ReleaseId>,
    /// For `PutGrant`: all that the grant then covered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub granted: Option<GrantStatus>,
}
