//! What the API says of what is live.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::release::texts_only;
use super::{Action, FreezeStatus, Open, ReleaseStatus, Request, declare};
use crate::model::{DefinitionArn, ReleaseId};
use crate::spec::{Name, Problems, Spec};

declare! {
    ListServices: ListServices -> ServiceList;
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct ListServices {
    pub cluster: String,
    /// By default, all of the cluster's.
    #[schemars(length(max = 1000))]
    pub services: Option<Vec<String>>,
    /// By default, those that the services' latest releases have published.
    #[schemars(length(max = 100))]
    pub families: Option<Vec<String>>,
    pub next_token: Option<String>,
}

impl Spec for ListServices {
    fn check(&self, problems: &mut Problems) {
        problems.names("Services", Name::Reference, self.services.iter().flatten());
        problems.names("Families", Name::Family, self.families.iter().flatten());
        problems.name("NextToken", Name::Family, &self.next_token);
    }
}

/// A page of services, by name.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct ServiceList {
    pub services: Vec<LiveService>,
    #[serde(default)]
    pub families: Vec<LiveFamily>,
    /// The services and families that were asked for, and that ECS does not have.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub missing: Vec<String>,
    /// On the first page: the releases, rollbacks, restarts and runs that are under way.
    #[serde(default)]
    pub releases: Vec<ReleaseStatus>,
    /// On the first page.
    #[serde(default)]
    pub freezes: Vec<FreezeStatus>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_token: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct LiveService {
    #[serde(flatten)]
    pub live: LiveFamily,
    pub state: Open<LiveState>,
    pub desired: u32,
    pub running: u32,
    /// The release that `Rollback` would undo for it, even if that has failed or been undone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_deploy: Option<ReleaseId>,
    /// The first release that is under way for it. A run is none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub under_way: Option<ReleaseId>,
}

/// What a family's schedules run, or what a service does.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct LiveFamily {
    pub name: String,
    /// Absent under an external deployment controller.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task_definition: Option<DefinitionArn>,
    /// The `Version` under which this code was released. Absent if it has drifted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// By container.
    #[serde(default, deserialize_with = "texts_only")]
    pub images: BTreeMap<String, String>,
    /// By container, as far as they are known.
    #[serde(default, deserialize_with = "texts_only")]
    pub digests: BTreeMap<String, String>,
    #[serde(flatten)]
    pub released: Released,
    /// Present if this is not what gatepost left there. It says what that was.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drift: Option<String>,
}

/// Empty if gatepost has never released it.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct Released {
    /// The last release or rollback that put something there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub release: Option<ReleaseId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub actor: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub released_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum LiveState {
    Steady,
    Deploying,
    // Its last deployment has failed, or the checks of that deployment's release have.
    Failed,
}
