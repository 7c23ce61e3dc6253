//! ECS Exec, which only the command uses.

use aws_sdk_ecs::operation::execute_command::ExecuteCommandError;

use super::Ecs;
use crate::aws::fault::{OrFault, malformed};
use crate::model::{Fault, Secret, Task};

/// What the Session Manager plugin connects with.
pub struct ExecSession {
    pub id: String,
    pub url: String,
    pub token: Secret,
}

impl Ecs {
    /// `None` if the container's agent is not connected to Systems Manager.
    pub async fn execute(
        &self,
        task: &Task,
        container: &str,
        command: &str,
    ) -> Result<Option<ExecSession>, Fault> {
        // A second try could run the command twice.
        let request =
            self.once.execute_command().cluster(task.cluster.as_str()).task(task.arn.as_str());
        let answer = request.container(container).command(command).interactive(true).send().await;
        let error = answer.as_ref().err().and_then(|error| error.as_service_error());
        if error.is_some_and(ExecuteCommandError::is_target_not_connected_exception) {
            return Ok(None);
        }
        let session = answer.or_fault("ExecuteCommand")?.session.and_then(|it| {
            Some(ExecSession {
                id: it.session_id?,
                url: it.stream_url?,
                token: Secret::new(it.token_value?),
            })
        });
        session.map(Some).ok_or_else(|| malformed("ExecuteCommand"))
    }
}
