//! Saying why a service's new task stopped, or could not be placed.

use jiff::Timestamp;

use crate::model::{
    Container, ContainerDefinition, Definition, Environment, Service, ServiceEvent, Task,
    TaskStatus, clip, printable,
};
use crate::release::record::{FailedTask, Problem};

const MAX_BYTES: usize = 600;
/// What a container exits with when ECS stops it: by itself, at SIGKILL or at SIGTERM.
pub const CODES_OF_A_STOP: [i32; 3] = [0, 137, 143];

/// Of two problems, the one with the higher rank is shown. A complete one outranks one that still
/// lacks its exit code, and otherwise the later one wins.
pub type Rank = (bool, Timestamp);

pub fn rank(problem: &Problem) -> Rank {
    (problem.is_complete, problem.at)
}

pub fn rank_of_task(task: &Task) -> Rank {
    let awaits_exit_code = task.stop_code.as_deref() == Some("EssentialContainerExited")
        && task.status != TaskStatus::Stopped
        && task.containers.iter().all(|it| it.exit_code.is_none_or(|code| code == 0));
    (!awaits_exit_code, task.created_at.unwrap_or_default())
}

pub fn rank_of_obstacle(event: &ServiceEvent) -> Rank {
    (true, event.at)
}

/// The service's latest complaint of a task that it could not start, if that came during
/// `deployment`.
pub fn obstacle<'a>(service: &'a Service, deployment: &str) -> Option<&'a ServiceEvent> {
    let primary = service.primary().filter(|primary| primary.id == deployment)?;
    service.obstacle.as_ref().filter(|event| event.at >= primary.created_at)
}

pub fn of_obstacle(event: &ServiceEvent, definition: &Definition) -> Problem {
    // ECS begins with "(service NAME)", and ends by pointing to its guide.
    let message = event.message.as_str();
    let named = message.strip_prefix("(service ").and_then(|rest| rest.split_once(") "));
    let said = named.map_or(message.to_owned(), |(_, said)| format!("ECS {said}"));
    let said = said.split(" For more information").next().unwrap_or_default();
    Problem { text: safe(said, definition), at: event.at, is_complete: true, task: None }
}

pub fn of_task(task: &Task, definition: &Definition) -> Problem {
    let culprit = culprit(task, definition);
    let state = culprit.and_then(|culprit| task.container(&culprit.name));
    let (is_complete, at) = rank_of_task(task);
    let why = task.why_stopped().unwrap_or_else(|| "no reason given".into());
    let exit = state.and_then(|it| Some((&it.name, it.exit_code?)));
    let what = match (task.stop_code.as_deref(), exit) {
        (Some("EssentialContainerExited"), Some((name, code))) => {
            format!("stopped: its container {name} exited with {code}")
        }
        (Some("TaskFailedToStart"), _) => format!("did not start: {why}"),
        _ => format!("stopped: {why}"),
    };
    let more = state.and_then(|it| it.reason.as_ref()).filter(|reason| !what.contains(*reason));
    let more = more.map(|reason| format!(" ({reason})")).unwrap_or_default();
    Problem {
        text: safe(&format!("a new task {what}{more}"), definition),
        at,
        is_complete,
        task: culprit.map(|it| FailedTask { arn: task.arn.clone(), container: it.name.clone() }),
    }
}

/// ECS does not say which container ended a task. It stops the others, so they have exit codes too.
fn culprit<'a>(task: &Task, definition: &'a Definition) -> Option<&'a ContainerDefinition> {
    let has_exited = task.stop_code.as_deref() == Some("EssentialContainerExited");
    let suspicion = |container: &&ContainerDefinition| {
        let state = task.container(&container.name).cloned().unwrap_or_default();
        let Container { exit_code, reason, .. } = state;
        let has_crashed = exit_code.is_some_and(|code| !CODES_OF_A_STOP.contains(&code));
        let others = || definition.containers.iter();
        let is_needed = others().any(|other| other.needs().any(|name| name == container.name));
        [
            container.essential || !has_exited,
            has_crashed || reason.is_some(),
            container.essential && !container.log_router,
            has_exited && exit_code.is_some(),
            !has_exited && container.health_check,
            is_needed,
        ]
    };
    // Of equal suspects, the first in the definition.
    definition.containers.iter().rev().max_by_key(suspicion)
}

fn safe(text: &str, definition: &Definition) -> String {
    let text = definition.redact(&Environment::default(), text.trim_end_matches('.'));
    clip(&printable(&text), MAX_BYTES)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const EXITED: &str = "EssentialContainerExited";

    /// How `nginx`, `app` and `agent` ended. The first two are essential.
    fn told(stop_code: &str, reason: &str, ends: [(Option<i32>, Option<&str>); 3]) -> String {
        let containers = json!([
            {"name": "nginx", "dependsOn": [{"containerName": "app", "condition": "START"}]},
            {"name": "app", "environment": [{"name": "KEY", "value": "hunter2"}]},
            {"name": "agent", "essential": false},
        ]);
        let fields = json!({"taskDefinitionArn": "web:2", "containerDefinitions": containers});
        let definition = Definition::described(&json!({"taskDefinition": fields})).unwrap();
        let states = definition.containers.iter().zip(ends).map(|(it, (exit_code, reason))| {
            let (name, reason) = (it.name.clone(), reason.map(str::to_owned));
            Container { name, exit_code, reason, ..Container::default() }
        });
        let task = Task {
            stop_code: Some(stop_code.into()),
            stop_reason: Some(reason.into()),
            containers: states.collect(),
            ..Task::example("task", TaskStatus::Stopping)
        };
        let Problem { text, task, .. } = of_task(&task, &definition);
        format!("{}: {text}", task.unwrap().container)
    }

    #[test]
    fn the_container_that_ended_the_task_is_named_and_not_those_that_were_stopped_with_it() {
        let (none, code) = ((None, None), |code| (Some(code), None));
        for (stop_code, reason, ends, expected) in [
            (
                EXITED,
                "",
                [code(143), code(1), code(2)],
                "app: a new task stopped: its container app exited with 1",
            ),
            (
                EXITED,
                "",
                [code(1), code(137), none],
                "nginx: a new task stopped: its container nginx exited with 1",
            ),
            (
                EXITED,
                "",
                [code(0), (Some(137), Some("OutOfMemoryError")), none],
                "app: a new task stopped: its container app exited with 137 (OutOfMemoryError)",
            ),
            (
                EXITED,
                "Essential container in task exited",
                [none, none, code(0)],
                "app: a new task stopped: Essential container in task exited",
            ),
            (
                "ServiceSchedulerInitiated",
                "Task failed ELB health checks",
                [code(0), code(143), code(0)],
                "app: a new task stopped: Task failed ELB health checks",
            ),
            (
                "TaskFailedToStart",
                "bad variable hunter2\n",
                [none, none, none],
                "app: a new task did not start: bad variable ${KEY}\\n",
            ),
        ] {
            assert_eq!(told(stop_code, reason, ends), expected);
        }
    }
}
