//! ECS Exec, as far as the session that `ExecuteCommand` opens. Nothing answers at its address.
//!
//! <https://docs.aws.amazon.com/AmazonECS/latest/APIReference/API_ExecuteCommand.html>

use serde::Deserialize;
use serde_json::json;

use super::Status;
use crate::World;
use crate::error::{ApiError, Reply, require};
use crate::ids::arn;

#[derive(Deserialize)]
pub struct ExecuteCommand {
    cluster: Option<String>,
    task: String,
    container: Option<String>,
    command: String,
    interactive: bool,
}

impl World {
    pub fn execute_command(&self, request: &ExecuteCommand) -> Reply {
        let cluster = self.cluster(request.cluster.as_deref())?;
        let unknown = || ApiError::invalid("The referenced task was not found.");
        let task = self.task_in(cluster, &request.task).ok_or_else(unknown)?;
        require(request.interactive, "Interactive is the only mode supported currently.")?;
        require(!request.command.is_empty(), "The command cannot be empty.")?;
        let containers = task.plan.containers();
        let container = match (&request.container, containers) {
            (None, [only]) => Some(only),
            (name, _) => containers.iter().find(|it| Some(&it.name) == name.as_ref()),
        };
        let container =
            container.ok_or_else(|| ApiError::invalid("Name a container of the task."))?;
        require(
            task.plan.has_exec && task.status == Status::Running,
            "Execute command was not enabled when the task was run, or its agent is not running.",
        )?;
        let id = format!("ecs-execute-command-{:017x}", self.calls.len());
        Ok(json!({
            "clusterArn": arn("cluster", &cluster.name),
            "taskArn": task.arn(),
            "containerName": container.name,
            "interactive": true,
            "session": {
                "sessionId": id,
                "streamUrl": format!("wss://ssmmessages.invalid/v1/data-channel/{id}"),
                "tokenValue": format!("token-of-{id}"),
            },
        }))
    }
}
