//! What became of a daemon's task that has stopped.

use crate::model::{Environment, Relay, Task, clip, is_transient_cause, printable};

#[derive(Debug, PartialEq, Eq)]
pub struct Ending {
    /// In words that follow "its task".
    pub how: String,
    /// Whether ECS did not start it, for a transient cause.
    pub is_transient: bool,
    /// The first that exited with something other than 0.
    pub container: Option<String>,
}

impl Ending {
    pub fn vanished() -> Self {
        Self { how: "vanished from ECS".into(), is_transient: false, container: None }
    }

    /// ECS's words may repeat a value of `environment`.
    pub fn of(task: &Task, environment: Option<&Environment>) -> Self {
        let stopped = task.why_stopped();
        let reasons =
            stopped.iter().chain(task.containers.iter().filter_map(|c| c.reason.as_ref()));
        let said = reasons.map(String::as_str).collect::<Vec<_>>().join("; ");
        let said = environment.map(|environment| environment.redact(&said)).unwrap_or(said);
        let said = clip(&printable(&said), 300);

        let own = || task.containers.iter().filter(|container| container.name != Relay::NAME);
        let failed = task.containers.iter().find_map(|container| {
            Some((&container.name, container.exit_code.filter(|code| *code != 0)?))
        });
        // A container that only prepares for the others exits with 0 whatever becomes of them.
        let all_exited = own().count() > 0 && own().all(|container| container.exit_code.is_some());
        let never_ran =
            task.stop_code.as_deref() == Some("TaskFailedToStart") && task.started_at.is_none();
        let how = match failed {
            Some((name, code)) if never_ran => {
                format!("did not start ({said}), and its container {name} has exit code {code}")
            }
            None if never_ran => format!("did not start ({said})"),
            Some((_, code)) => format!("exited with {code} ({said})"),
            None if all_exited => format!("exited with 0 ({said})"),
            None => format!("stopped ({said})"),
        };
        Self {
            how,
            container: failed.map(|(name, _)| name.clone()),
            is_transient: never_ran
                && task.stop_reason.as_deref().is_some_and(is_transient_refusal),
        }
    }
}

/// Whether ECS's `reason` for not starting a task is transient, and so not held against the
/// revision. A lack of room is held against it: the task has only this host, and may be too large
/// for it.
pub fn is_transient_refusal(reason: &str) -> bool {
    is_transient_cause(reason) && !reason.contains("RESOURCE:")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Container, TaskStatus};

    #[test]
    fn the_zero_of_a_container_that_only_prepares_is_not_the_tasks() {
        const UNSTARTED: &str = "TaskFailedToStart";
        const EXITED: &str = "EssentialContainerExited";
        for (stop_code, first, codes, how) in [
            (UNSTARTED, Relay::NAME, [Some(0), None], "did not start (why)"),
            (EXITED, Relay::NAME, [Some(0), None], "stopped (why)"),
            (EXITED, "setup", [Some(0), None], "stopped (why)"),
            (EXITED, Relay::NAME, [Some(0), Some(0)], "exited with 0 (why)"),
            (EXITED, Relay::NAME, [Some(0), Some(3)], "exited with 3 (why)"),
            (
                UNSTARTED,
                "setup",
                [Some(1), None],
                "did not start (why), and its container setup has exit code 1",
            ),
        ] {
            let container = |(name, exit_code): (&str, _)| Container {
                name: name.into(),
                exit_code,
                ..Container::default()
            };
            let task = Task {
                stop_code: Some(stop_code.into()),
                stop_reason: Some("why".into()),
                containers: [first, "agent"].into_iter().zip(codes).map(container).collect(),
                ..Task::example("task", TaskStatus::Stopped)
            };
            assert_eq!(Ending::of(&task, None).how, how);
        }
    }
}
