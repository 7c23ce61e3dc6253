//! What the API says of releases. No status holds an environment value or a token, and only those of
//! a plan and of a run hold a command.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Map;

use super::Open;
use crate::model::{Author, Code, DefinitionArn, ReleaseId, TaskArn, Via};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct ReleaseStatus {
    pub id: ReleaseId,
    #[serde(default = "ReleaseKind::of_older_stacks")]
    pub kind: Open<ReleaseKind>,
    pub state: Open<ReleaseState>,
    #[serde(default)]
    pub cluster: String,
    /// Empty for a restart, and for a run that takes no lock.
    pub lock: String,
    pub task_definition: DefinitionArn,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// The names in its `SetEnvironment`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub variables_set: Vec<String>,
    #[serde(flatten)]
    pub author: Author,
    #[serde(flatten)]
    pub via: Via,
    /// The keys with which it has set a safeguard aside.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub overrides: Vec<Open<Override>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pipeline: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub build: Option<String>,
    /// The release that a rollback undoes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollback_of: Option<ReleaseId>,
    /// The releases that a rollback has ended.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub superseded: Vec<ReleaseId>,
    /// Whether this is the answer to a known `RequestId`, which started nothing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub replayed: bool,
    /// The rollback that has undone it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub undone_by: Option<ReleaseId>,
    /// The later release that has taken its place.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replaced_by: Option<ReleaseId>,
    pub summary: String,
    /// The parts of `Summary`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub clauses: Vec<Clause>,
    /// What it last had to wait for, until nothing is left to do for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting_for: Option<Open<Wait>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<ErrorStatus>,
    pub steps: Vec<StepStatus>,
    pub services: Vec<ServiceStatus>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub families: Vec<FamilyStatus>,
    #[serde(default)]
    pub warnings: Vec<String>,
    #[schemars(with = "String")]
    pub accepted_at: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub ended_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ReleaseKind {
    Deploy,
    Rollback,
    Run,
    Restart,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Override {
    IgnoreFreeze,
    AllowOlder,
    Supersede,
    Rerun,
    ForceNewDeployment,
}

/// One thing that a summary says.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct Clause {
    pub text: String,
    /// Whether it only repeats what `Steps`, `Services` or `Families` say.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_repeat: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Wait {
    Turn,
    // A call had a transient fault.
    Aws,
    // ECS has yet to show that the deployment whose hook asked for the release still waits.
    Hook,
    Relaunch,
    // A recorded call has no answer, and may yet be sent.
    Unanswered,
    Task,
    // A step has its verdict, and its task has yet to stop.
    Lingering,
    Logs,
    // A deployment that shifts traffic must end before the release's can begin.
    OtherDeployment,
    // A restart has gone ahead, while the release ran a step.
    Restart,
    Deployment,
    OldTasks,
    ResolveStep,
    Callers,
}

impl ReleaseKind {
    fn of_older_stacks() -> Open<Self> {
        Self::Deploy.into()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum ReleaseState {
    Queued,
    Running,
    Deploying,
    Succeeded,
    Failed,
}

/// What a release would do. It has no id and no state, since nothing has been stored.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct DryRunStatus {
    pub dry_run: bool,
    #[serde(default = "ReleaseKind::of_older_stacks")]
    pub kind: Open<ReleaseKind>,
    pub lock: String,
    pub task_definition: DefinitionArn,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollback_of: Option<ReleaseId>,
    pub summary: String,
    pub steps: Vec<StepStatus>,
    pub services: Vec<ServiceStatus>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub families: Vec<FamilyStatus>,
    #[serde(default)]
    pub changes: Vec<Change>,
    /// The images that nobody could inspect, each with why.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty", deserialize_with = "texts_only")]
    pub unknown_images: BTreeMap<String, String>,
    #[serde(default)]
    pub warnings: Vec<String>,
}

/// One difference between a task definition that is in place and the one that would replace it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct Change {
    /// A service, or a family that no service of the release runs.
    pub subject: String,
    pub container: Option<String>,
    /// As ECS names it. A variable is `environment.NAME`, and a secret `secrets.NAME`.
    pub field: String,
    pub from: Option<String>,
    pub to: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct ErrorStatus {
    pub code: Open<Code>,
    /// The release's `Summary`, the `Details` and the `Advice`, as one text.
    pub message: String,
    /// What ECS said, and where the task and its logs are.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub details: Vec<String>,
    /// What to do next.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub advice: Option<String>,
    pub log_tail: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct StepStatus {
    pub name: String,
    pub state: Open<StepState>,
    /// Whether it is one of the spec's `Checks`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub check: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub containers: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task_arn: Option<TaskArn>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub volume: Option<VolumeStatus>,
    #[serde(flatten)]
    pub inputs: StepInputs,
}

/// What a step's container would be given. A dry run tells of it, and a run of its command.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct StepInputs {
    /// With environment values and the passwords of URLs hidden. Absent if it is the image's own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub command: Vec<String>,
    /// The source of each secret, by its name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty", deserialize_with = "texts_only")]
    pub secrets: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum StepState {
    Pending,
    Running,
    Passed,
    Skipped,
    Failed,
    Unknown,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct VolumeStatus {
    pub name: String,
    /// Known once the step has ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// Whether it is still in the account, for somebody to delete.
    pub kept: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct ServiceStatus {
    pub name: String,
    pub state: Open<ServiceState>,
    pub task_definition: DefinitionArn,
    /// Whether it is deployed even if its revision stays the same.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub forced: bool,
    /// Whether its deployment has failed, and ECS has rolled it back.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reverted: bool,
    /// The last revision whose deployment succeeded before this release.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub previous: Option<DefinitionArn>,
    /// The images that the release gives it, by container.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty", deserialize_with = "texts_only")]
    pub images: BTreeMap<String, String>,
    /// The digests of its images, by container.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty", deserialize_with = "texts_only")]
    pub digests: BTreeMap<String, String>,
    /// How many new tasks ECS is to run. The counts appear once the deployment has begun.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub desired: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub running: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failed_tasks: Option<u32>,
    /// ECS's stage of a deployment that is under way, such as `SCALE_UP` or `BAKE_TIME`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stage: Option<String>,
    /// Why the latest new task stopped, or could not be placed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum ServiceState {
    Untouched,
    Deploying,
    Deployed,
    Failed,
    RollingBack,
    RolledBack,
}

/// A family in the release's `Publish`, or one that a rollback restores.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct FamilyStatus {
    pub name: String,
    /// The revision that schedules now run. It is absent until the family has been published.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task_definition: Option<DefinitionArn>,
    /// Whether a rollback left the family alone, since somebody else had registered a revision.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub left_alone: bool,
}

/// A page of releases, newest first.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct ReleaseList {
    pub releases: Vec<ReleaseStatus>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_token: Option<String>,
}

/// Passes over whatever a newer stack has added to a map.
pub(super) fn texts_only<'de, D: Deserializer<'de>>(
    from: D,
) -> Result<BTreeMap<String, String>, D::Error> {
    let entries = Map::deserialize(from)?.into_iter();
    Ok(entries.filter_map(|(key, value)| Some((key, value.as_str()?.to_owned()))).collect())
}

impl ReleaseStatus {
    /// The step whose unknown outcome blocks the lock.
    pub fn unknown_step(&self) -> Option<&StepStatus> {
        self.steps.iter().find(|step| step.state == StepState::Unknown)
    }
}

impl StepStatus {
    pub fn has_ended(&self) -> bool {
        self.state != StepState::Pending && self.state != StepState::Running
    }
}
