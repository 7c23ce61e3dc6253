//! Each request, the answer that it gets, and the checks on it that need no account.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Action, ClusterStatus, DaemonStatus, Deleted, DryRunStatus, FleetStatus, LogPage, ReleaseList,
    ReleaseStatus, Request,
};
use crate::model::{Secret, to_json};
use crate::spec::{Name, Problems, Spec};

const MAX_TOKEN_BYTES: usize = 2048;
const MAX_REASON_BYTES: usize = 2000;

macro_rules! requests {
    ($($request:ty: $action:ident -> $answer:ty;)*) => {$(
        impl Request for $request {
            const ACTION: Action = Action::$action;
            type Answer = $answer;
        }
    )*};
}

// Each line has a request's type, its action, and its answer.
requests! {
    Release: Release -> ReleaseStatus;
    DryRunRelease: Release -> DryRunStatus;
    PutDaemon: PutDaemon -> DaemonStatus;
    PutFleet: PutFleet -> FleetStatus;
    GetRelease: GetRelease -> ReleaseStatus;
    GetLogs: GetLogs -> LogPage;
    CancelRelease: CancelRelease -> ReleaseStatus;
    ListReleases: ListReleases -> ReleaseList;
    ResolveStep: ResolveStep -> ReleaseStatus;
    GetDaemon: GetDaemon -> DaemonStatus;
    DeleteDaemon: DeleteDaemon -> Deleted<DaemonStatus>;
    DeleteFleet: DeleteFleet -> Deleted<FleetStatus>;
    GetCluster: GetCluster -> ClusterStatus;
}

/// A request as the `api` function takes it. A key that is null or false is left out, since a stack
/// that is older than the key would refuse it.
pub fn payload<R: Request>(request: &R) -> Value {
    let mut payload = to_json(request);
    if let Value::Object(keys) = &mut payload {
        keys.retain(|_, value| !matches!(value, Value::Null | Value::Bool(false)));
    }
    payload["Action"] = to_json(R::ACTION);
    payload
}

/// A request that has a spec: `Release`, `PutDaemon` or `PutFleet`.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct WithSpec<S> {
    pub spec: S,
    /// A repeat with this id gets the result of the first request, and starts nothing.
    pub request_id: Option<String>,
    /// A Step Functions task, which gets heartbeats and the result.
    pub task_token: Option<Secret>,
    /// Answers only once the work has ended, and with an error if it failed.
    #[serde(default)]
    pub wait: bool,
    /// Checks the spec against the account and says what would happen, but changes nothing.
    #[serde(default)]
    pub dry_run: bool,
}

impl<S> WithSpec<S> {
    pub fn new(spec: S) -> Self {
        Self { spec, request_id: None, task_token: None, wait: false, dry_run: false }
    }
}

/// The handler takes `Spec` out and reads it on its own, since it has its own limit and paths. So
/// whatever is left under that key here is a second one.
impl Spec for WithSpec<Option<String>> {
    fn check(&self, problems: &mut Problems) {
        problems.name("RequestId", Name::Label, &self.request_id);
        if self.spec.is_some() {
            problems.add("Spec", "is given twice");
        }
        match &self.task_token {
            Some(_) if self.dry_run => {
                problems.add("TaskToken", "would never be answered in a DryRun")
            }
            Some(token) if token.expose().len() > MAX_TOKEN_BYTES => {
                problems.add("TaskToken", "is longer than any task token")
            }
            _ => {}
        }
    }
}

/// The command sends a spec with only the keys that its user gave, and so as JSON. A default that
/// the command filled in could be a key that an older stack refuses.
#[derive(Serialize)]
pub struct Release(pub WithSpec<Value>);

/// A [`Release`] with `DryRun`, which has another answer.
#[derive(Serialize)]
pub struct DryRunRelease(WithSpec<Value>);

impl DryRunRelease {
    pub fn of(spec: Value) -> Self {
        Self(WithSpec { dry_run: true, ..WithSpec::new(spec) })
    }
}

#[derive(Serialize)]
pub struct PutDaemon(pub WithSpec<Value>);

#[derive(Serialize)]
pub struct PutFleet(pub WithSpec<Value>);

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct GetRelease {
    /// A release's id, or the ARN of a deployment that the hook gates.
    pub id: String,
}

impl Spec for GetRelease {
    fn check(&self, problems: &mut Problems) {
        problems.name("Id", Name::Label, &self.id);
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct GetLogs {
    pub id: String,
    /// By default, the last step that has a task.
    pub step: Option<String>,
    pub next_token: Option<String>,
}

impl Spec for GetLogs {
    fn check(&self, problems: &mut Problems) {
        problems.name("Id", Name::Label, &self.id);
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct CancelRelease {
    pub id: String,
}

impl Spec for CancelRelease {
    fn check(&self, problems: &mut Problems) {
        problems.name("Id", Name::Label, &self.id);
    }
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct ListReleases {
    /// Lists only this lock's releases.
    pub lock: Option<String>,
    pub next_token: Option<String>,
}

impl Spec for ListReleases {
    fn check(&self, problems: &mut Problems) {
        problems.name("Lock", Name::Label, &self.lock);
        problems.name("NextToken", Name::Word, &self.next_token);
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct ResolveStep {
    pub id: String,
    /// The step whose outcome is unknown.
    pub step: String,
    pub r#as: Resolution,
    /// How you know. It is kept with the release.
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Resolution {
    Passed,
    Failed,
}

impl Spec for ResolveStep {
    fn check(&self, problems: &mut Problems) {
        problems.name("Id", Name::Label, &self.id);
        let size = self.reason.len();
        if size > MAX_REASON_BYTES {
            problems
                .add("Reason", format!("has {size} bytes, and the limit is {MAX_REASON_BYTES}"));
        }
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct GetDaemon {
    pub cluster: String,
    pub name: String,
}

impl Spec for GetDaemon {
    fn check(&self, problems: &mut Problems) {
        problems.name("Name", Name::Word, &self.name);
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct DeleteDaemon {
    pub cluster: String,
    pub name: String,
    /// Leaves the daemon's tasks running.
    #[serde(default)]
    pub keep_tasks: bool,
}

impl Spec for DeleteDaemon {
    fn check(&self, problems: &mut Problems) {
        problems.name("Name", Name::Word, &self.name);
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct DeleteFleet {
    pub cluster: String,
    pub auto_scaling_group: String,
}

impl Spec for DeleteFleet {
    fn check(&self, problems: &mut Problems) {
        problems.name("AutoScalingGroup", Name::Group, &self.auto_scaling_group);
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct GetCluster {
    pub cluster: String,
}

impl Spec for GetCluster {}
