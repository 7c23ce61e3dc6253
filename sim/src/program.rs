//! What a container does once it is launched.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::{Command, shell};

/// A container about to be launched, as [`Sim::on_launch`](crate::Sim::on_launch) sees it.
#[derive(Clone, Debug)]
pub struct Launch {
    /// The cluster's name.
    pub cluster: String,
    /// The task definition's family.
    pub family: String,
    /// The task definition's revision.
    pub revision: usize,
    /// The container's name.
    pub container: String,
    /// Its image's name. Of `repo:tag@digest`, this is `repo:tag`.
    pub image: String,
    /// The digest that its image resolved to: that of its index, if it has one.
    pub digest: String,
    /// It is the first container whose command is overridden, or else the first essential one that
    /// is not a log router.
    pub main: bool,
    /// Another container waits for it to end, with `SUCCESS` or `COMPLETE`.
    pub awaited: bool,
    /// The definition's `entryPoint`, or else the image's.
    pub entry_point: Vec<String>,
    /// Its command, after overrides, or else the image's.
    pub command: Vec<String>,
    /// The signal that asks it to stop: its image's `STOPSIGNAL`, or else `SIGTERM`.
    pub stop_signal: String,
    /// Its health check's `command`, which begins with `CMD` or `CMD-SHELL`; empty if it has none.
    pub health_check: Vec<String>,
    /// Its environment, after overrides.
    pub environment: BTreeMap<String, String>,
    /// The `valueFrom` of each of its secrets, by name.
    pub secrets: BTreeMap<String, String>,
    /// The container instance's ARN; none on Fargate.
    pub host: Option<String>,
    /// The task's `startedBy`, which for a service's task begins `ecs-svc/`.
    pub started_by: Option<String>,
}

impl Launch {
    /// The programs that would really run, given its entry point and its command.
    ///
    /// A shell with `-c` takes one word as its script, and runs none of the words after it. An init
    /// that only runs the rest of its words, such as `tini --`, is left out.
    pub fn commands(&self) -> Vec<Command> {
        shell::commands(&self.entry_point, &self.command, &self.environment)
    }

    /// The words of its [`commands`](Self::commands), with the operators between them.
    pub fn words(&self) -> Vec<String> {
        let commands = self.commands().into_iter();
        commands.flat_map(|command| command.operator.into_iter().chain(command.words)).collect()
    }
}

pub type Rule = Box<dyn Fn(&Launch) -> Option<Program> + Send>;

/// The script of one container.
///
/// Unless told otherwise it prints nothing, passes its health check (if the definition has one)
/// after 10 seconds, and exits with 143 a second after it is asked to stop.
#[derive(Clone, Debug)]
#[must_use]
pub struct Program {
    pub(super) start_failure: Option<String>,
    pub(super) volume_failure: Option<VolumeFailure>,
    pub(super) exit: Option<Exit>,
    pub(super) on_stop: Option<Exit>,
    pub(super) healthy_after: Option<Duration>,
    pub(super) output: Vec<(Duration, String)>,
    pub(super) hides_stop_code: bool,
    pub(super) hides_exit_code: bool,
    pub(super) never_stops: bool,
    pub(super) memory: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct Exit {
    pub code: i32,
    pub after: Duration,
}

impl Default for Program {
    fn default() -> Self {
        Self::forever()
    }
}

impl Program {
    /// Runs until it is stopped.
    pub fn forever() -> Self {
        Self {
            start_failure: None,
            volume_failure: None,
            exit: None,
            on_stop: Some(Exit { code: 143, after: Duration::from_secs(1) }),
            healthy_after: Some(Duration::from_secs(10)),
            output: Vec::new(),
            hides_stop_code: false,
            hides_exit_code: false,
            never_stops: false,
            memory: 0,
        }
    }

    /// Exits by itself, this long after it started.
    pub fn exits(code: i32, after: Duration) -> Self {
        Self { exit: Some(Exit { code, after }), ..Self::forever() }
    }

    /// Never runs. If it is essential, its task stops with `TaskFailedToStart` and this reason.
    pub fn fails_to_start(reason: impl Into<String>) -> Self {
        Self { start_failure: Some(reason.into()), ..Self::forever() }
    }

    /// Its task's EBS volume fails to attach, so the task stops with `TaskFailedToStart`. In a task
    /// without one it runs until it is stopped.
    pub fn volume_fails(failure: VolumeFailure) -> Self {
        Self { volume_failure: Some(failure), ..Self::forever() }
    }

    /// Takes this many MiB within a second of its start. If that is above its container's hard
    /// limit or its task's size, it is killed and exits with 137.
    pub fn uses_memory(self, mib: u32) -> Self {
        Self { memory: mib, ..self }
    }

    /// Logs these lines as it starts.
    pub fn prints(self, lines: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.prints_after(Duration::ZERO, lines)
    }

    /// Logs these lines this long after it started, if it is still running.
    pub fn prints_after(
        mut self,
        after: Duration,
        lines: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        self.output.extend(lines.into_iter().map(|line| (after, line.into())));
        self
    }

    /// Exits this long after the stop signal, unless `stopTimeout` runs out first.
    pub fn on_stop(self, code: i32, after: Duration) -> Self {
        Self { on_stop: Some(Exit { code, after }), ..self }
    }

    /// Ignores the stop signal, so it is killed after `stopTimeout` and exits with 137.
    pub fn ignores_stop(self) -> Self {
        Self { on_stop: None, ..self }
    }

    /// Passes its health check this long after it started.
    pub fn healthy_after(self, after: Duration) -> Self {
        Self { healthy_after: Some(after), ..self }
    }

    /// Turns `UNHEALTHY` once its health check has used up its start period and retries.
    pub fn never_healthy(self) -> Self {
        Self { healthy_after: None, ..self }
    }

    /// Its task reports no `stopCode`, however it stops.
    pub fn without_stop_code(self) -> Self {
        Self { hides_stop_code: true, ..self }
    }

    /// Reports no `exitCode`, however it ends.
    pub fn without_exit_code(self) -> Self {
        Self { hides_exit_code: true, ..self }
    }

    /// Survives even a kill, and holds its task in `STOPPING` even if it exits by itself. Only
    /// [`Sim::exit_task`](crate::Sim::exit_task) or the loss of its host ends that.
    pub fn never_stops(self) -> Self {
        Self { never_stops: true, ..self }
    }
}

/// Why a volume that passed the launch call fails afterwards.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VolumeFailure {
    /// ECS cannot assume the infrastructure role. No volume is made.
    Role,
    /// The KMS key is not valid, or not the role's to use. No volume is left.
    KmsKey,
    /// The volume is made but never mounts, as when a snapshot has another filesystem.
    Timeout,
}
