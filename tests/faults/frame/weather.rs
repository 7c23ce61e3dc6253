//! What goes wrong in one seed, and how AWS behaves where its documentation is silent.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use gatepost_sim::Options;

use super::dice::{chance, pick};
use super::tally::Tally;
use crate::support::secs;

macro_rules! mishaps {
    ($($name:ident: $percent:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Mishap { $($name,)* }

        /// Each mishap, and how often it strikes in a seed that has it.
        const MISHAPS: &[(Mishap, u32)] = &[$((Mishap::$name, $percent),)*];
    };
}

mishaps! {
    DroppedEvent: 50,
    DoubledEvent: 40,
    LateEvent: 40,
    RefusedEvent: 30,
    Throttle: 8,
    ServerError: 5,
    LostRequest: 3,
    LostReply: 6,
    LateRequest: 6,
    LateReply: 6,
    NoCapacity: 12,
    TableThrottle: 2,
    LostCommitReply: 5,
    LostWakeUp: 25,
    DoubledWakeUp: 25,
    UnreachableCaller: 20,
    LostCallerReply: 15,
    Kill: 30,
    Pause: 30,
    ClockSkew: 80,
    AwsOutage: 10,
    ControllerOutage: 6,
    LostHost: 60,
    DisconnectedAgent: 90,
}

impl Mishap {
    pub fn all() -> impl Iterator<Item = Self> {
        MISHAPS.iter().map(|(mishap, _)| *mishap)
    }

    /// As the tally has it.
    pub fn name(self) -> String {
        format!("fault {self:?}")
    }
}

#[derive(Debug)]
pub struct Weather {
    /// A seed has only some: with all of them at once, little would get far enough to matter.
    mishaps: Vec<(Mishap, u32)>,
    calm: AtomicBool,
    pub tally: Tally,
}

impl Weather {
    pub fn random() -> Self {
        let share = pick(&[15, 40, 40, 70]);
        let mishaps = MISHAPS.iter().copied().filter(|_| chance(share)).collect();
        Self { mishaps, calm: AtomicBool::new(false), tally: Tally::default() }
    }

    /// Whether `mishap` is due, at `boost` times its usual rate. It is not counted.
    pub fn threatens(&self, mishap: Mishap, boost: u32) -> bool {
        let rate = self.mishaps.iter().find(|(ours, _)| *ours == mishap).map(|(_, rate)| rate);
        !self.is_calm() && rate.is_some_and(|rate| chance(rate * boost))
    }

    pub fn strikes(&self, mishap: Mishap) -> bool {
        self.first_of(&[mishap], 1).is_some()
    }

    pub fn first_of(&self, mishaps: &[Mishap], boost: u32) -> Option<Mishap> {
        let mishap = mishaps.iter().copied().find(|mishap| self.threatens(*mishap, boost))?;
        self.tally.count(mishap.name());
        Some(mishap)
    }

    pub fn has_struck(&self, mishap: Mishap) -> bool {
        self.tally.has(&mishap.name())
    }

    pub fn is_calm(&self) -> bool {
        self.calm.load(Ordering::Relaxed)
    }

    pub(super) fn calm_down(&self) {
        self.calm.store(true, Ordering::Relaxed);
    }
}

/// The options, with each of their switches by name.
pub fn random_options() -> (Options, Vec<(&'static str, bool)>) {
    let mut switches = Vec::new();
    let mut flip = |name| {
        switches.push((name, chance(50)));
        switches[switches.len() - 1].1
    };
    // Every field is named, so that a new switch cannot be left out.
    let options = Options {
        latency: Duration::from_millis(pick(&[2, 10, 80])),
        // AWS allows its reads five minutes.
        read_lag: secs(if flip("read_lag") { pick(&[3, 15, 60, 120, 280]) } else { 0 }),
        page_size: if flip("page_size") { 2 } else { usize::MAX },
        rate_limits: true,
        empty_log_pages: flip("empty_log_pages"),
        capacity_wait: secs(60),
        deleted_after: flip("deleted_after").then(|| secs(5)),
        start_task_on_draining_host: flip("start_task_on_draining_host"),
        start_task_checks_member_of: flip("start_task_checks_member_of"),
        started_by_with_desired_status: flip("started_by_with_desired_status"),
        replay_retries_placement: flip("replay_retries_placement"),
        draining_emits_event: flip("draining_emits_event"),
        lists_stopped_tasks: flip("lists_stopped_tasks"),
        rollback_reuses_deployment: flip("rollback_reuses_deployment"),
        stable_hook_execution_id: flip("stable_hook_execution_id"),
        hooks_fire_on_rollback: flip("hooks_fire_on_rollback"),
        parses_string_hook_details: flip("parses_string_hook_details"),
        requires_volume_configuration: flip("requires_volume_configuration"),
        lifecycle_events_have_origin: flip("lifecycle_events_have_origin"),
        refuses_daemon_group: flip("refuses_daemon_group"),
        refuses_lone_parentheses: flip("refuses_lone_parentheses"),
        reports_digests: flip("reports_digests"),
        tasks_give_build_digests: flip("tasks_give_build_digests"),
        revisions_give_build_digests: flip("revisions_give_build_digests"),
        lists_oldest_deployment_first: flip("lists_oldest_deployment_first"),
        rollback_looks_like_deployment: flip("rollback_looks_like_deployment"),
        events_rename_volumes: flip("events_rename_volumes"),
        refuses_idle_log_router: true,
        overlaps_split_traffic: true,
        early_success_stays_in_progress: flip("early_success_stays_in_progress"),
        constraints_hold_up_scale_out: flip("constraints_hold_up_scale_out"),
        fargate_pull: Options::default().fargate_pull,
        warm_up: Options::default().warm_up,
    };
    (options, switches)
}
