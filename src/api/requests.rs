//! What requests have in common, the requests about releases, and the checks on them that need no
//! account.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Action, DryRunStatus, FreezeAnswer, Order, ReleaseList, ReleaseStatus, Request, declare,
};
use crate::model::{Author, Inspections, Seconds, Secret, to_json};
use crate::spec::{Name, Problems, Spec};

const MAX_TOKEN_BYTES: usize = 2048;

declare! {
    Release: Release -> ReleaseStatus;
    DryRunRelease: Release -> DryRunStatus;
    Run: Run -> ReleaseStatus;
    DryRunRun: Run -> DryRunStatus;
    Rollback: Rollback -> ReleaseStatus;
    DryRunRollback: Rollback -> DryRunStatus;
    Restart: Restart -> ReleaseStatus;
    DryRunRestart: Restart -> DryRunStatus;
    Freeze: Freeze -> FreezeAnswer;
    Unfreeze: Unfreeze -> FreezeAnswer;
    GetRelease: GetRelease -> ReleaseStatus;
    CancelRelease: CancelRelease -> ReleaseStatus;
    ListReleases: ListReleases -> ReleaseList;
    ResolveStep: ResolveStep -> ReleaseStatus;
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

/// What every request takes that starts work and can wait for it.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct Options {
    /// A repeat with this id gets the result of the first request, and starts nothing.
    pub request_id: Option<String>,
    /// The token of a Step Functions task, which then gets heartbeats and the result.
    pub task_token: Option<Secret>,
    /// Answers only once the work has ended, and with an error if it failed.
    #[serde(default)]
    pub wait: bool,
    /// Checks the request against the account and says what would happen, but changes nothing.
    #[serde(default)]
    pub dry_run: bool,
    #[serde(flatten)]
    pub author: Author,
}

impl Options {
    pub fn dry_run() -> Self {
        Self { dry_run: true, ..Self::default() }
    }

    pub(super) fn check(&self, problems: &mut Problems) {
        problems.name("RequestId", Name::Label, &self.request_id);
        problems.author(&self.author);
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

/// A request that has a spec: `Release`, `Run`, `PutDaemon` or `PutFleet`.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct WithSpec<S> {
    pub spec: S,
    /// What the sender has found out about images, by name. With this key, even if it is empty, the
    /// answer may be `Inspect`.
    pub inspected: Option<Inspections>,
    #[serde(flatten)]
    pub order: Order,
    #[serde(flatten)]
    pub options: Options,
}

impl<S> WithSpec<S> {
    pub fn new(spec: S) -> Self {
        Self::with(spec, Options::default())
    }

    pub fn with(spec: S, options: Options) -> Self {
        Self { spec, inspected: None, order: Order::default(), options }
    }
}

/// The handler takes `Spec` out and reads it on its own, since it has its own limit and paths. So
/// whatever is left under that key here is a second one. The same goes for `Inspected`.
impl Spec for WithSpec<Option<String>> {
    fn check(&self, problems: &mut Problems) {
        if self.spec.is_some() {
            problems.add("Spec", "is given twice");
        }
        if self.inspected.is_some() {
            problems.add("Inspected", "is given twice");
        }
        self.order.check(problems);
        self.options.check(problems);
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
        Self(WithSpec::with(spec, Options::dry_run()))
    }

    #[must_use]
    pub fn in_order(self, order: Order) -> Self {
        Self(WithSpec { order, ..self.0 })
    }
}

#[derive(Serialize)]
pub struct Run(pub WithSpec<Value>);

#[derive(Serialize)]
pub struct DryRunRun(WithSpec<Value>);

impl DryRunRun {
    pub fn of(spec: Value) -> Self {
        Self(WithSpec::with(spec, Options::dry_run()))
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct Rollback {
    /// The release to undo.
    pub id: Option<String>,
    pub cluster: Option<String>,
    /// In place of `Id`: undoes the last release that changed this service.
    pub service: Option<String>,
    /// With `Service`: goes back to its last successful release with this `Version` or id.
    pub to: Option<String>,
    /// What the sender has found out about images, by name. With this key, even if it is empty, the
    /// answer may be `Inspect`.
    pub inspected: Option<Inspections>,
    #[serde(flatten)]
    pub options: Options,
}

impl Spec for Rollback {
    fn check(&self, problems: &mut Problems) {
        check_key_or_cluster(
            ("Id", self.id.as_ref()),
            self.cluster.as_ref(),
            ("Service", Name::Reference, self.service.as_ref()),
            problems,
        );
        problems.name("To", Name::Label, &self.to);
        if self.to.is_some() && self.service.is_none() {
            problems.add("To", "needs Service");
        }
        if self.inspected.is_some() {
            problems.add("Inspected", "is given twice");
        }
        self.options.check(problems);
    }
}

#[derive(Serialize)]
pub struct DryRunRollback(Rollback);

impl DryRunRollback {
    pub fn of(rollback: Rollback) -> Self {
        Self(Rollback { options: Options::dry_run(), ..rollback })
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct Restart {
    pub cluster: String,
    /// The services that get new tasks of just what they run now.
    #[schemars(length(min = 1, max = 20))]
    pub services: Vec<String>,
    /// What the sender has found out about images, by name. With this key, even if it is empty, the
    /// answer may be `Inspect`.
    pub inspected: Option<Inspections>,
    #[serde(flatten)]
    pub options: Options,
}

impl Spec for Restart {
    fn check(&self, problems: &mut Problems) {
        problems.names("Services", Name::Reference, &self.services);
        if self.inspected.is_some() {
            problems.add("Inspected", "is given twice");
        }
        self.options.check(problems);
    }
}

#[derive(Serialize)]
pub struct DryRunRestart(Restart);

impl DryRunRestart {
    pub fn of(restart: Restart) -> Self {
        Self(Restart { options: Options::dry_run(), ..restart })
    }
}

/// For a request that takes either `key`, or `Cluster` and the key that names something in it.
pub(super) fn check_key_or_cluster(
    (key, value): (&str, Option<&String>),
    cluster: Option<&String>,
    (inner, kind, name): (&str, Name, Option<&String>),
    problems: &mut Problems,
) {
    problems.name(key, Name::Label, value);
    problems.name("Cluster", Name::Reference, cluster);
    problems.name(inner, kind, name);
    match (value, cluster, name) {
        (Some(_), None, None) | (None, Some(_), Some(_)) => {}
        (Some(_), ..) => {
            problems.add(key, format!("cannot go with Cluster or {inner}; give one or the other"))
        }
        (None, None, None) => {
            problems.add(key, format!("is required, or else Cluster and {inner}"))
        }
        (None, None, Some(_)) => problems.add("Cluster", format!("is required with {inner}")),
        (None, Some(_), None) => problems.add(inner, "is required with Cluster"),
    }
}

/// A lock, a service with its lock, or a whole cluster.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct LockChoice {
    pub lock: Option<String>,
    /// By itself, in place of `Lock`: means every release in this cluster.
    pub cluster: Option<String>,
    /// With `Cluster`: means this service, and the lock that its releases take.
    pub service: Option<String>,
}

impl LockChoice {
    fn check(&self, problems: &mut Problems) {
        if let (None, Some(cluster), None) = (&self.lock, &self.cluster, &self.service) {
            return problems.name("Cluster", Name::Reference, cluster);
        }
        check_key_or_cluster(
            ("Lock", self.lock.as_ref()),
            self.cluster.as_ref(),
            ("Service", Name::Reference, self.service.as_ref()),
            problems,
        );
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct Freeze {
    #[serde(flatten)]
    pub which: LockChoice,
    /// Why it is frozen. Each release that is refused shows this.
    pub reason: String,
    /// How long the freeze lasts, up to `90d`. By default, until `Unfreeze`.
    #[schemars(extend("x-max-days" = 90))]
    pub r#for: Option<Seconds>,
    #[serde(default)]
    pub dry_run: bool,
    #[serde(flatten)]
    pub author: Author,
}

impl Spec for Freeze {
    fn check(&self, problems: &mut Problems) {
        self.which.check(problems);
        problems.remark("Reason", &self.reason);
        problems.positive("For", self.r#for);
        problems.author(&self.author);
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct Unfreeze {
    #[serde(flatten)]
    pub which: LockChoice,
    #[serde(default)]
    pub dry_run: bool,
    #[serde(flatten)]
    pub author: Author,
}

impl Spec for Unfreeze {
    fn check(&self, problems: &mut Problems) {
        self.which.check(problems);
        problems.author(&self.author);
    }
}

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
pub struct CancelRelease {
    pub id: String,
    #[serde(flatten)]
    pub author: Author,
}

impl Spec for CancelRelease {
    fn check(&self, problems: &mut Problems) {
        problems.author(&self.author);
        problems.name("Id", Name::Label, &self.id);
    }
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct ListReleases {
    /// Lists only this lock's releases.
    pub lock: Option<String>,
    /// Lists only this cluster's releases.
    pub cluster: Option<String>,
    /// Lists only the releases that deploy, gate or run on a service of this name.
    pub service: Option<String>,
    /// The same, for any of several services.
    #[schemars(length(max = 1000))]
    pub services: Option<Vec<String>>,
    /// Lists only those accepted from then on: a time, or how long ago, such as `2h`.
    pub since: Option<String>,
    /// Lists only those accepted until then.
    pub until: Option<String>,
    pub next_token: Option<String>,
}

impl Spec for ListReleases {
    fn check(&self, problems: &mut Problems) {
        problems.name("Lock", Name::Label, &self.lock);
        problems.name("Cluster", Name::Reference, &self.cluster);
        problems.name("Service", Name::Reference, &self.service);
        problems.names("Services", Name::Reference, self.services.iter().flatten());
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
    /// How you know that the step passed or failed. It is stored with the release.
    pub reason: String,
    #[serde(flatten)]
    pub author: Author,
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
        problems.remark("Reason", &self.reason);
        problems.author(&self.author);
    }
}
