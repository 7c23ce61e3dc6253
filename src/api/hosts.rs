//! What the API says of each host.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Open;
use crate::model::{HostArn, TaskArn};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct HostList {
    pub hosts: Vec<HostSummary>,
    /// Asks for the next page, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_token: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct HostSummary {
    /// Its instance's id.
    pub host: String,
    pub container_instance_arn: HostArn,
    pub state: Open<HostState>,
    /// Whether it has the attribute `gatepost.ready`.
    pub ready: bool,
    pub agent_connected: bool,
    /// Why it is `UNREADY`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Each daemon whose `Where` and constraints it meets.
    pub daemons: Vec<HostDaemon>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum HostState {
    Registering,
    Ready,
    Unready,
    MakingRoom,
    Draining,
}

/// One daemon on one host.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct HostDaemon {
    pub name: String,
    pub state: Open<HostDaemonState>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task_arn: Option<TaskArn>,
    /// As `family:revision`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task_definition: Option<String>,
    /// How many of its tasks have failed on this host.
    pub restarts: u32,
    /// Whether gatepost runs this task in the place of the daemon's service.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub canary: bool,
    /// Its problem here, or why the host is left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum HostDaemonState {
    Starting,
    Ready,
    Failing,
    Stopping,
    Stopped,
    LeftOut,
}
