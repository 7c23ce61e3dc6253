//! What the API says of frozen locks.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Clause;
use crate::model::{Author, ReleaseId};

/// A freeze that is in force.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct FreezeStatus {
    /// Empty if the whole cluster is frozen.
    pub lock: String,
    /// The service that was frozen, and the lock with it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service: Option<String>,
    pub reason: String,
    #[schemars(with = "String")]
    pub since: Timestamp,
    /// When the freeze ends. If this is absent, it lasts until `Unfreeze`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub until: Option<Timestamp>,
    #[serde(flatten)]
    pub author: Author,
}

/// What `Freeze` or `Unfreeze` has done, or in a dry run would do.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct FreezeAnswer {
    /// Empty for a whole cluster.
    pub lock: String,
    pub summary: String,
    /// The parts of `Summary`.
    #[serde(default)]
    pub clauses: Vec<Clause>,
    /// The freeze that is in force afterwards.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub freeze: Option<FreezeStatus>,
    /// For `Unfreeze`: whether there was a freeze to lift.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_frozen: bool,
    /// The queued releases that it has ended.
    #[serde(default)]
    pub ended: Vec<ReleaseId>,
    /// The release that it has left to finish. `Summary` names any others.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub under_way: Option<ReleaseId>,
    #[serde(default)]
    pub warnings: Vec<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub dry_run: bool,
}
