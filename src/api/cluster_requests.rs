//! The requests about daemons, fleets and hosts, and the checks on them that need no account.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Action, ClusterStatus, DaemonStatus, Deleted, FleetStatus, HostList, Options, Request,
    WithSpec, declare,
};
use crate::model::Author;
use crate::spec::{Name, Problems, Spec};

declare! {
    PutDaemon: PutDaemon -> DaemonStatus;
    PutFleet: PutFleet -> FleetStatus;
    GetDaemon: GetDaemon -> DaemonStatus;
    RestartDaemon: RestartDaemon -> DaemonStatus;
    DeleteDaemon: DeleteDaemon -> Deleted<DaemonStatus>;
    DeleteFleet: DeleteFleet -> Deleted<FleetStatus>;
    GetCluster: GetCluster -> ClusterStatus;
    ListHosts: ListHosts -> HostList;
}

#[derive(Serialize)]
pub struct PutDaemon(pub WithSpec<Value>);

#[derive(Serialize)]
pub struct PutFleet(pub WithSpec<Value>);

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
    #[serde(flatten)]
    pub author: Author,
}

impl Spec for DeleteDaemon {
    fn check(&self, problems: &mut Problems) {
        problems.author(&self.author);
        problems.name("Name", Name::Word, &self.name);
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct DeleteFleet {
    pub cluster: String,
    pub auto_scaling_group: String,
    #[serde(flatten)]
    pub author: Author,
}

impl Spec for DeleteFleet {
    fn check(&self, problems: &mut Problems) {
        problems.author(&self.author);
        problems.name("AutoScalingGroup", Name::Group, &self.auto_scaling_group);
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct GetCluster {
    pub cluster: String,
}

impl Spec for GetCluster {}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct RestartDaemon {
    pub cluster: String,
    pub name: String,
    /// Restarts it only here: an instance's id, or a container instance's id or ARN.
    pub host: Option<String>,
    #[serde(flatten)]
    pub options: Options,
}

impl Spec for RestartDaemon {
    fn check(&self, problems: &mut Problems) {
        problems.name("Name", Name::Word, &self.name);
        problems.name("Host", Name::Reference, &self.host);
        self.options.check(problems);
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct ListHosts {
    pub cluster: String,
    /// Lists only this one: an instance's id, or a container instance's id or ARN.
    pub host: Option<String>,
    pub next_token: Option<String>,
}

impl Spec for ListHosts {
    fn check(&self, problems: &mut Problems) {
        problems.name("Host", Name::Reference, &self.host);
        problems.name("NextToken", Name::Word, &self.next_token);
    }
}
