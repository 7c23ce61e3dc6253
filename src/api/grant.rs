//! The requests about grants, and the checks on a grant that need no account.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Action, Open, Request, WithSpec, declare};
use crate::model::{Author, Grant, Permission};
use crate::spec::{Name, Problems, Spec};

declare! {
    PutGrant: PutGrant -> GrantChange;
    DeleteGrant: DeleteGrant -> GrantChange;
    ListGrants: ListGrants -> GrantList;
}

#[derive(Serialize)]
pub struct PutGrant(pub WithSpec<Value>);

impl Spec for Grant {
    fn check(&self, problems: &mut Problems) {
        check_name(&self.name, problems);
        problems.name("Cluster", Name::Reference, &self.cluster);
        let services = self.services.as_deref().unwrap_or_default();
        for (key, kind, patterns) in [
            ("Services", Name::Family, services),
            ("Families", Name::Family, &self.families),
            ("Roles", Name::Role, &self.roles),
            ("Locks", Name::Label, &self.locks),
        ] {
            for (index, pattern) in patterns.iter().enumerate() {
                problems.note(format!("{key}[{index}]"), kind.check_pattern(pattern));
            }
        }
    }
}

fn check_name(name: &String, problems: &mut Problems) {
    problems.name("Name", Name::Alias, name);
    if name == Grant::READ {
        problems.add("Name", "read is the stack's own grant, which cannot be changed");
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct DeleteGrant {
    pub name: String,
    #[serde(default)]
    pub dry_run: bool,
    #[serde(flatten)]
    pub author: Author,
}

impl Spec for DeleteGrant {
    fn check(&self, problems: &mut Problems) {
        check_name(&self.name, problems);
        problems.author(&self.author);
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ListGrants {}

impl Spec for ListGrants {}

/// A grant, with its defaults filled in.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct GrantStatus {
    pub name: String,
    /// For `read`, it is `*`.
    pub cluster: String,
    pub services: Vec<String>,
    pub families: Vec<String>,
    pub roles: Vec<String>,
    pub locks: Vec<String>,
    pub allow: Vec<Open<Permission>>,
}

impl From<&Grant> for GrantStatus {
    fn from(grant: &Grant) -> Self {
        let Grant { name, cluster, families, roles, locks, .. } = grant.clone();
        let allow = grant.permissions().iter().copied().map(Into::into).collect();
        Self { name, cluster, services: grant.service_patterns(), families, roles, locks, allow }
    }
}

/// What `PutGrant` or `DeleteGrant` has done, or in a dry run would do.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct GrantChange {
    /// The grant that is put, or the one that is deleted if there is one.
    #[serde(flatten)]
    pub grant: Option<GrantStatus>,
    pub summary: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub dry_run: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct GrantList {
    /// `read`, and then the others by name.
    pub grants: Vec<GrantStatus>,
    /// The names of those that have been deleted. `gatepost install` does not make them again.
    #[serde(default)]
    pub deleted: Vec<String>,
}
