use super::*;
use crate::daemon::observations::Observations;
use crate::daemon::plan::host::{Plan, Wait, plan};
use crate::daemon::record::{Notice, STARTED_BY_PREFIX, Stop};
use crate::model::{Health, Host, Task, TaskStatus};

/// A ready host, which has just been read.
struct Case {
    record: HostRecord,
    daemon: Daemon,
    observed: Observations,
}

type Change = fn(&mut Case);

impl Case {
    fn planned(change: Change) -> Plan {
        let read = Host {
            arn: "a".into(),
            instance_id: None,
            status: HostStatus::Active,
            agent_connected: true,
            marked_ready: true,
            tasks: Some(1),
            version: 1,
            details: None,
        };
        let observed = Observations { host: Some(read), was_read: true, ..Observations::default() };
        let mut case = Self { record: host("a"), daemon: daemon(), observed };
        case.sees(daemon_task("task"));
        change(&mut case);
        plan(&case.record, &[&case.daemon], &case.observed, NOW, NOW)
    }

    fn sees(&mut self, task: Task) {
        self.observed.asked.insert(task.arn.clone(), true);
        self.observed.tasks.insert(task.arn.clone(), task);
    }

    fn read(&mut self) -> &mut Host {
        self.observed.host.as_mut().unwrap()
    }

    fn slot(&mut self) -> &mut Slot {
        self.record.slots.get_mut(AGENT).unwrap()
    }

    fn occupant(&mut self) -> &mut Occupant {
        let SlotState::Filled(occupant) = &mut self.slot().state else { panic!("it has no task") };
        occupant
    }

    fn exits(&mut self) -> &mut Self {
        self.sees(Task { status: TaskStatus::Stopped, ..daemon_task("task") });
        self
    }

    fn vanishes(&mut self) -> &mut Self {
        self.observed.tasks.clear();
        self
    }

    /// It has had no task for an hour.
    fn is_down(&mut self, state: SlotState) -> &mut Self {
        (self.record.ready, self.read().marked_ready) = (false, false);
        (self.slot().state, self.slot().down_since) = (state, Some(ago(3600)));
        self.vanishes()
    }

    fn is_outdated(&mut self) -> &mut Self {
        (self.daemon.wanted, self.daemon.phase) = (revision("v2"), Phase::Rolling { canaries: 0 });
        self
    }

    fn has_turn(&mut self) -> &mut Self {
        self.is_outdated().daemon.turns.insert("a".into());
        self
    }

    fn drains(&mut self) -> &mut Self {
        self.read().status = HostStatus::Draining;
        self
    }

    fn is_searched(&mut self) -> &mut Self {
        self.observed.searched_at = Some(NOW);
        self
    }
}

fn daemon_task(arn: &str) -> Task {
    let (group, started_by) = (format!("daemon:{AGENT}"), format!("{STARTED_BY_PREFIX}v1"));
    Task { group, started_by, ..Task::example(arn, TaskStatus::Running) }
}

fn waits<const N: usize>(waits: [Wait; N]) -> Plan {
    Plan { waits: waits.into(), ..Plan::default() }
}

fn starts() -> Plan {
    Plan { starts: vec![AGENT.into()], ..waits([Wait::Answer]) }
}

fn stops(task: &str, why: Stop, plan: Plan) -> Plan {
    Plan { stops: vec![(task.into(), why)], ..plan }
}

fn unmarks(plan: Plan) -> Plan {
    Plan { mark: Some(false), ..plan }
}

#[track_caller]
fn check(rows: Vec<(&str, Change, Plan)>) {
    for (rule, change, expected) in rows {
        assert_eq!(
            Plan { record: None, recheck_at: None, ..Case::planned(change) },
            expected,
            "{rule}"
        );
    }
}

#[test]
fn a_host_gets_one_task_and_another_only_when_that_is_known_to_be_over() {
    check(vec![
        ("all is well", |_| {}, Plan::default()),
        ("an exit", |it| _ = it.exits(), unmarks(starts())),
        ("a second exit", |it| it.exits().slot().failures = 1, unmarks(waits([Wait::Backoff]))),
        ("an event alone", |it| it.exits().observed.was_read = false, unmarks(waits([Wait::Read]))),
        ("no agent", |it| it.read().agent_connected = false, Plan::default()),
        ("a task that is missing", |it| _ = it.vanishes(), waits([Wait::Read])),
        (
            "one that stays so",
            |it| it.vanishes().occupant().missing_since = Some(ago(300)),
            unmarks(starts()),
        ),
        (
            "a claim",
            |it| _ = it.is_down(SlotState::Claimed(ago(374))).is_searched(),
            waits([Wait::Answer]),
        ),
        (
            "an old claim, unsearched",
            |it| _ = it.is_down(SlotState::Claimed(ago(375))),
            waits([Wait::Answer]),
        ),
        ("an old claim", |it| _ = it.is_down(SlotState::Claimed(ago(375))).is_searched(), starts()),
        (
            "a twin",
            |it| it.sees(daemon_task("twin")),
            stops("twin", Stop::Duplicate, Plan::default()),
        ),
        (
            "a twin of a missing task",
            |it| it.vanishes().sees(daemon_task("twin")),
            waits([Wait::Read]),
        ),
    ]);
}

#[test]
fn a_ready_task_is_stopped_only_in_its_hosts_turn_and_with_the_mark_off() {
    let stopped = |why| unmarks(stops("task", why, waits([Wait::Readiness])));
    check(vec![
        ("no turn", |it| _ = it.is_outdated(), Plan::default()),
        ("its turn", |it| _ = it.has_turn(), stopped(Stop::Outdated)),
        ("its turn, unread", |it| it.has_turn().observed.asked.clear(), waits([Wait::Read])),
        (
            "a mark on its way",
            |it| it.has_turn().record.markers.push(crate::model::InFlight::until(NOW)),
            waits([Wait::Attribute]),
        ),
        (
            "unhealthy",
            |it| it.sees(Task { health: Health::Unhealthy, ..daemon_task("task") }),
            stopped(Stop::Unhealthy),
        ),
    ]);
}

#[test]
fn a_drain_stops_the_daemon_only_once_every_app_is_known_to_have_stopped() {
    const TIMEOUT: Duration = Duration::from_mins(15);
    let for_apps = || unmarks(waits([Wait::Apps]));
    let stopped = || unmarks(stops("task", Stop::Drained, waits([Wait::Readiness, Wait::Daemons])));
    let drains = |plan| Plan { draining: Some(true), ..plan };
    check(vec![
        (
            "a scale-in",
            |it| it.observed.notices.push(Notice::ScaleIn { since: NOW, timeout: TIMEOUT }),
            drains(for_apps()),
        ),
        (
            "past its deadline",
            |it| it.observed.notices.push(Notice::ScaleIn { since: ago(900), timeout: TIMEOUT }),
            drains(stopped()),
        ),
        ("no listing", |it| _ = it.drains(), for_apps()),
        ("no app", |it| _ = it.drains().is_searched(), stopped()),
        (
            "an app that is stopping",
            |it| it.drains().is_searched().sees(Task::example("app", TaskStatus::Stopping)),
            for_apps(),
        ),
        (
            "an app that is only counted",
            |it| it.drains().is_searched().read().tasks = Some(2),
            for_apps(),
        ),
    ]);
}

#[test]
fn ready_timeout_begins_again_after_a_wait_that_is_not_the_revisions_fault() {
    const LOST: SlotState = SlotState::Claimed(Timestamp::UNIX_EPOCH);
    let rows: [(&str, Change, Timestamp); 5] = [
        ("a first start", |it| _ = it.is_down(SlotState::Vacant), NOW),
        (
            "a start after a failure",
            |it| it.is_down(SlotState::Vacant).slot().failures = 1,
            ago(3600),
        ),
        ("one lost start", |it| _ = it.is_down(LOST).is_searched(), NOW),
        ("a second", |it| it.is_down(LOST).is_searched().slot().refusals = 1, ago(3600)),
        (
            "ready, and replaced in the same reconcile",
            |it| it.has_turn().slot().down_since = Some(ago(3600)),
            NOW,
        ),
    ];
    for (rule, change, since) in rows {
        let record = Case::planned(change).record.unwrap();
        assert_eq!(record.slots[AGENT].down_since, Some(since), "{rule}");
    }
}
