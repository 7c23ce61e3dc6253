//! Asking for what a step, a service or a daemon has printed.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::requests::check_key_or_cluster;
use super::{Action, Request, declare};
use crate::model::TaskArn;
use crate::spec::{Name, Problems, Spec};

declare! {
    GetLogs: GetLogs -> LogPage;
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct GetLogs {
    /// The release whose step's output is wanted.
    pub id: Option<String>,
    /// By default, the last step that has a task.
    pub step: Option<String>,
    /// For a run only: gives its lines just as they were printed, with nothing hidden.
    #[serde(default)]
    pub exact: bool,
    pub cluster: Option<String>,
    /// With `Cluster`, in place of `Id`: the service whose output is wanted.
    pub service: Option<String>,
    /// By default, all of the service's containers.
    pub container: Option<String>,
    /// Where a service's output begins: a time, or how long ago. The default is `10m`.
    pub since: Option<String>,
    /// With `Cluster`, in place of `Id`: the daemon whose output is wanted.
    pub name: Option<String>,
    /// By default, the host where the daemon has failed, or else any.
    pub host: Option<String>,
    pub next_token: Option<String>,
}

impl Spec for GetLogs {
    fn check(&self, problems: &mut Problems) {
        let subject = if self.name.is_some() {
            ("Name", Name::Word, self.name.as_ref())
        } else {
            ("Service", Name::Reference, self.service.as_ref())
        };
        match (&self.id, &self.cluster, subject.2) {
            (None, None, None) => {
                problems.add("Id", "is required, or else Cluster and Name, or Cluster and Service");
            }
            (None, Some(_), None) => problems.add("Cluster", "needs Service, or a daemon's Name"),
            (id, cluster, _) => {
                check_key_or_cluster(("Id", id.as_ref()), cluster.as_ref(), subject, problems);
            }
        }
        problems.name("Host", Name::Reference, &self.host);
        let [release, service, daemon] = [&self.id, &self.service, &self.name].map(Option::is_some);
        for (key, is_astray, why) in [
            ("Name", service && daemon, "is a daemon's, and cannot go with Service"),
            ("Exact", self.exact && !release, "is for a run, and needs Id"),
            ("Step", self.step.is_some() && !release, "is for a release, and needs Id"),
            ("Since", self.since.is_some() && !service, "is for a service, and needs Service"),
            ("Container", self.container.is_some() && !service, "needs Service"),
            ("Host", self.host.is_some() && !daemon, "is for a daemon, and needs Name"),
        ] {
            if is_astray {
                problems.add(key, why);
            }
        }
    }
}

/// A page of a step's output, a service's or a daemon's.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct LogPage {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub step: String,
    /// The host and task that a daemon's lines are from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task_arn: Option<TaskArn>,
    pub lines: Vec<String>,
    /// For a service: where each of `Lines` is from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub origins: Vec<LineOrigin>,
    /// For a service: whether the next page has lines already.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_more: bool,
    /// For a service: a sentence on each part of its output that is left out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<String>,
    /// Send this to get the next lines. For a step or a daemon, it comes back unchanged while
    /// there are none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_token: Option<String>,
    /// Why there are no lines.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// Whether that is only because the task has logged nothing so far.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub not_begun: bool,
    /// Whether the lines are just as the task printed them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub exact: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct LineOrigin {
    #[schemars(with = "String")]
    pub time: Timestamp,
    /// The task's id.
    pub task: String,
    pub container: String,
}
