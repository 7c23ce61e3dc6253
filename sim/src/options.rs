//! The ways in which one simulated account may differ from another.

use std::time::Duration;

/// How AWS behaves. The default is an ordinary day, with reads that do not lag.
///
/// Most switches stand for something that AWS does not document. Their defaults are guesses, and a
/// client should be right either way.
#[derive(Clone, Debug)]
#[expect(clippy::struct_excessive_bools, reason = "the switches are independent")]
pub struct Options {
    /// How long a call takes. Its effect comes halfway through.
    pub latency: Duration,
    /// Reads of tasks, hosts, services, deployments, revisions, instances and lifecycle hooks show
    /// the state of this long ago, so new ones are missing. What is staged at the very start has
    /// always been there.
    pub read_lag: Duration,
    /// How long a Fargate task takes to pull its images, once it has its network interface.
    pub fargate_pull: Duration,
    /// How long ECS waits before it trusts a service's task that has no health check.
    pub warm_up: Duration,
    /// No page is longer than this, whatever the caller asks for.
    pub page_size: usize,
    /// Calls draw on the account's token buckets, and are throttled when one is empty.
    pub rate_limits: bool,
    /// `GetLogEvents` serves an empty page before each page of events.
    pub empty_log_pages: bool,
    /// How long a capacity provider's task waits for room before it fails to start.
    pub capacity_wait: Duration,
    /// `DescribeTasks` shows a task as `DELETED` once it has been stopped for this long.
    pub deleted_after: Option<Duration>,
    /// `StartTask` succeeds on a `DRAINING` host.
    pub start_task_on_draining_host: bool,
    /// `StartTask` enforces the task definition's `memberOf` constraints.
    pub start_task_checks_member_of: bool,
    /// `ListTasks` accepts `desiredStatus` together with `startedBy`.
    pub started_by_with_desired_status: bool,
    /// A `RunTask` token that placed nothing tries again when replayed, instead of repeating its
    /// failure.
    pub replay_retries_placement: bool,
    /// Moving a host to or from `DRAINING` emits an event.
    pub draining_emits_event: bool,
    /// `ListTasks` shows tasks that have reached `STOPPED`, until they are forgotten.
    pub lists_stopped_tasks: bool,
    /// A rollback makes the old deployment `PRIMARY` again, instead of creating another.
    pub rollback_reuses_deployment: bool,
    /// A hook's `executionId` stays the same from one poll to the next.
    pub stable_hook_execution_id: bool,
    /// A rollback runs the `PRE_SCALE_UP` hooks again, with both ARNs in their payload unchanged.
    pub hooks_fire_on_rollback: bool,
    /// `hookDetails` given as a string of JSON reach the function parsed, instead of as a string.
    pub parses_string_hook_details: bool,
    /// A definition with a `configuredAtLaunch` volume is refused without `volumeConfigurations`,
    /// instead of running with no EBS volume.
    pub requires_volume_configuration: bool,
    /// Lifecycle action events have `Origin` and `Destination`.
    pub lifecycle_events_have_origin: bool,
    /// `RunTask` and `StartTask` refuse a group that begins `daemon:`, as they do `service:`.
    pub refuses_daemon_group: bool,
    /// A host filter is refused if parentheses are all around a single expression, or are doubled
    /// there. The documentation forbids them in one, and does not say whether ECS checks.
    pub refuses_lone_parentheses: bool,
    /// Tasks and service revisions give `imageDigest`, which is optional.
    pub reports_digests: bool,
    /// A task gives the digest of the build that it pulled, instead of that of its index. EC2's
    /// agent gives the index's, and what Fargate gives is not known.
    pub tasks_give_build_digests: bool,
    /// A service revision gives the digest of its first task's build, instead of that of its index.
    pub revisions_give_build_digests: bool,
    /// `ListServiceDeployments` begins with the oldest. It promises no order.
    pub lists_oldest_deployment_first: bool,
    /// During a rollback, the bad deployment still reads `IN_PROGRESS`, and one that is `PRIMARY`
    /// again has a new `createdAt`.
    pub rollback_looks_like_deployment: bool,
    /// Events give an EBS attachment another `type` than reads do, as with a network interface.
    pub events_rename_volumes: bool,
    /// A task definition is refused if it has a log router and no container that logs to it. Users
    /// report this, and the documentation does not have it.
    pub refuses_idle_log_router: bool,
    /// Managed scaling launches no instance for a task whose `memberOf` constraints a new instance
    /// would not meet as it registers. AWS warns that a constraint can do this, and not which.
    pub constraints_hold_up_scale_out: bool,
    /// A deployment that begins while two target groups have traffic is rolled back, and leaves the
    /// listener split. Users report this. Otherwise ECS reconciles the two.
    pub overlaps_split_traffic: bool,
    /// After an early success, `rolloutState` stays `IN_PROGRESS` until the old tasks have gone.
    pub early_success_stays_in_progress: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            latency: Duration::from_millis(10),
            read_lag: Duration::ZERO,
            fargate_pull: Duration::from_secs(12),
            warm_up: Duration::from_secs(40),
            page_size: usize::MAX,
            rate_limits: true,
            empty_log_pages: true,
            capacity_wait: Duration::from_mins(15),
            deleted_after: None,
            start_task_on_draining_host: false,
            start_task_checks_member_of: true,
            started_by_with_desired_status: false,
            replay_retries_placement: false,
            draining_emits_event: true,
            lists_stopped_tasks: true,
            rollback_reuses_deployment: true,
            stable_hook_execution_id: false,
            hooks_fire_on_rollback: false,
            parses_string_hook_details: false,
            requires_volume_configuration: true,
            lifecycle_events_have_origin: true,
            refuses_daemon_group: false,
            refuses_lone_parentheses: false,
            reports_digests: true,
            tasks_give_build_digests: false,
            revisions_give_build_digests: false,
            lists_oldest_deployment_first: false,
            rollback_looks_like_deployment: false,
            events_rename_volumes: false,
            refuses_idle_log_router: false,
            constraints_hold_up_scale_out: false,
            overlaps_split_traffic: true,
            early_success_stays_in_progress: true,
        }
    }
}
