//! Setting the scene, and playing everyone but the client under test.
//!
//! Nothing here takes time, lags, is throttled, meets a fault or shows in the log of calls. Naming
//! a host or task that never existed is a mistake in the test, and panics.

use std::time::Duration;

use serde_json::Value;

use crate::ids::Id;
use crate::{ACCOUNT, ApiError, Caller, Fault, Host, Launch, Program, Sim, World};

impl Sim {
    /// Makes an ECS call with the JSON that the wire would carry. A service created this way starts
    /// out steady: deployed, with its tasks running wherever there is room.
    #[expect(
        clippy::needless_pass_by_value,
        reason = "callers write the input in place with `json!`"
    )]
    pub fn ecs(&self, operation: &str, input: Value) -> Result<Value, ApiError> {
        let mut world = self.world();
        let caller = world.stagehand();
        world.call_ecs(operation, &input, caller)
    }

    /// As [`Sim::ecs`], by whoever has this access key.
    #[expect(
        clippy::needless_pass_by_value,
        reason = "callers write the input in place with `json!`"
    )]
    pub fn ecs_as(&self, key: &str, operation: &str, input: Value) -> Result<Value, ApiError> {
        let mut world = self.world();
        let caller = Caller { key: Some(key), ..world.stagehand() };
        world.call_ecs(operation, &input, caller)
    }

    /// Makes an access key that of a Lambda function. Lambda names its role's session after the
    /// function.
    pub fn add_function(&self, key: &str, role: &str, function: &str) {
        let principal = format!("arn:aws:sts::{ACCOUNT}:assumed-role/{role}/{function}");
        self.world().functions.insert(key.to_owned(), principal);
    }

    /// Has a service described as one of Express Mode, with no `taskDefinition` of its own. Whether
    /// ECS lets UpdateService change one is not known, so a test that wants a refusal injects it.
    pub fn make_express(&self, cluster: &str, service: &str) {
        let mut world = self.world();
        let id = world
            .service_id(Some(cluster), service)
            .unwrap_or_else(|error| panic!("{service}: {error}"));
        world.service_mut(id).make_express();
    }

    /// Has ECS run a service's tasks on this processor, such as `ARM64`, as Express Mode may.
    pub fn override_processor(&self, cluster: &str, service: &str, processor: &str) {
        let mut world = self.world();
        let id = world.service_id(Some(cluster), service).unwrap_or_else(|it| panic!("{it}"));
        world.service_mut(id).processor = Some(processor.to_owned());
    }

    /// Sets a CloudWatch alarm off, or quiets it.
    pub fn set_alarm(&self, name: &str, is_in_alarm: bool) {
        let mut world = self.world();
        world.alarms.retain(|alarm| alarm != name);
        world.alarms.extend(is_in_alarm.then(|| name.to_owned()));
        for id in world.services.keys().copied().collect::<Vec<_>>() {
            world.wake_service(id);
        }
    }

    /// Registers an `ACTIVE` container instance, and returns its ARN.
    #[expect(clippy::needless_pass_by_value, reason = "callers write the host in place")]
    pub fn add_host(&self, cluster: &str, host: Host) -> String {
        self.world()
            .register_host(cluster, &host)
            .unwrap_or_else(|error| panic!("{cluster}: {error}"))
    }

    /// Terminates a host. It turns `INACTIVE`, and its tasks stop at once with no exit codes.
    pub fn remove_host(&self, host_arn: &str) {
        let mut world = self.world();
        let id = world.staged_host(host_arn);
        world.terminate_host(id);
    }

    /// While its agent is disconnected a host takes no task, and its tasks stay as they last were.
    pub fn set_agent_connected(&self, host_arn: &str, connected: bool) {
        let mut world = self.world();
        let id = world.staged_host(host_arn);
        world.set_agent_connected(id, connected);
    }

    /// Makes a task's main container exit now, starting it first if need be.
    ///
    /// The main container is the first whose command is overridden, or else the first essential one
    /// that is not a log router.
    pub fn exit_task(&self, task_arn: &str, code: i32) {
        let mut world = self.world();
        let id = world.staged_task(task_arn);
        world.exit_main_container(id, code);
    }

    /// Has CloudWatch Logs take a line now, which a container of the task printed `delay` ago.
    pub fn print(&self, task_arn: &str, container: &str, line: &str, delay: Duration) {
        let mut world = self.world();
        let id = world.staged_task(task_arn);
        let spec = world.tasks[&id].plan.containers().iter().find(|it| it.name == container);
        let stream = spec.and_then(|it| it.log_stream(id)).expect("the container uses awslogs");
        let at = world.clock.now - delay;
        world.logs.write(stream, at, line.to_owned());
    }

    /// Decides a task's health checks from now on. A task without any stays `UNKNOWN`.
    pub fn set_health(&self, task_arn: &str, healthy: bool) {
        let mut world = self.world();
        let id = world.staged_task(task_arn);
        world.force_health(id, healthy);
    }

    /// Ends a task without a trace: it is `MISSING` from now on, and no event tells of it.
    pub fn vanish_task(&self, task_arn: &str) {
        let mut world = self.world();
        let id = world.staged_task(task_arn);
        world.vanish(id);
    }

    /// Adds a rule that picks the program of each container launched from now on.
    ///
    /// Later rules are asked first, and [`Program::forever`] runs if none answers, but for a
    /// container that another waits to end: that exits with 0 at once. A rule runs while the
    /// simulator is locked, so it must not call it.
    pub fn on_launch(&self, rule: impl Fn(&Launch) -> Option<Program> + Send + 'static) {
        self.world().rules.push(Box::new(rule));
    }

    /// Makes the next `tasks` tasks outside services stop with `TaskFailedToStart` and this reason
    /// before they reach `PENDING`, as when a network interface is not ready in time.
    pub fn fail_provisioning(&self, tasks: usize, reason: &str) {
        self.world().provisioning_failures.extend(std::iter::repeat_n(reason.to_owned(), tasks));
    }

    /// Says which filesystem a snapshot has, so that a volume that asks for another fails to
    /// attach. A snapshot that was never added suits any.
    pub fn add_snapshot(&self, snapshot_id: &str, filesystem: &str) {
        self.world().snapshots.insert(snapshot_id.to_owned(), filesystem.to_owned());
    }

    /// Makes calls on the wire go wrong.
    pub fn inject(&self, fault: Fault) {
        self.world().faults.push(fault);
    }

    /// Ends every fault. Calls that already hang go on hanging.
    pub fn clear_faults(&self) {
        let mut world = self.world();
        world.faults.clear();
        world.provisioning_failures.clear();
    }
}

impl World {
    pub(super) fn stagehand(&self) -> Caller<'static> {
        Caller { staging: true, key: None, sees: self.clock.now, placement_failure: None }
    }

    pub(super) fn staged_host(&self, arn: &str) -> Id {
        Id::parse(arn)
            .filter(|id| self.hosts.contains_key(id))
            .unwrap_or_else(|| panic!("no such host: {arn}"))
    }

    fn staged_task(&self, arn: &str) -> Id {
        Id::parse(arn)
            .filter(|id| self.tasks.contains_key(id))
            .unwrap_or_else(|| panic!("no such task: {arn}"))
    }
}
