use std::time::Duration;

use jiff::Timestamp;

use super::{Next, hook_to_complete, plan, recall};
use crate::daemon::record::{Cause, Drain, HostRecord, Stage};
use crate::fleet::record::Hold;
use crate::fleet::{self, Fleet};
use crate::model::Hook::{Launch, Terminate};
use crate::model::{Action, HoldHint, Hook, HookResult, HostStatus, Location, Seconds};
use crate::resource::Ownership;

const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

fn ago(seconds: u64) -> Timestamp {
    NOW - Duration::from_secs(seconds)
}

fn fleet(phase: fleet::Phase) -> Fleet {
    Fleet {
        group: "hosts".into(),
        launch_timeout: Seconds(600),
        on_launch_timeout: HookResult::Abandon,
        drain_timeout: Seconds(900),
        phase,
        lease: None,
        ownership: Ownership::default(),
    }
}

fn action(hook: Hook, token: Option<&str>) -> Action {
    Action { group: "hosts".into(), instance: "i-1".into(), hook, token: token.map(str::to_owned) }
}

fn hold(hook: Hook, token: &str, since: u64, heartbeat: u64) -> Hold {
    Hold {
        action: action(hook, Some(token)),
        since: ago(since),
        heartbeat_at: ago(heartbeat),
        is_for_service: true,
    }
}

fn drain(stage: Stage, age: u64) -> Drain {
    Drain {
        cause: Cause::ScaleIn,
        since: ago(age),
        deadline: NOW,
        reclaim_at: None,
        ours: true,
        stage,
        apps: Vec::new(),
        blockers: Vec::new(),
    }
}

fn hint(hook: Hook, token: Option<&str>, stays_out_of_service: bool) -> HoldHint {
    HoldHint {
        action: action(hook, token),
        stays_out_of_service: Some(stays_out_of_service),
        is_new: false,
    }
}

#[test]
fn only_a_launch_that_was_lately_confirmed_is_believed_without_a_heartbeat() {
    let confirm = |hook, token, since| Next::Confirm(hold(hook, token, since, 0));
    let steady = fleet(fleet::Phase::Steady);
    for (rule, hook, token, heartbeat, expected) in [
        ("a launch", Launch, Some("t"), 299, (true, Next::Trust)),
        ("one due a heartbeat", Launch, None, 300, (true, confirm(Launch, "t", 700))),
        ("one after an outage", Launch, None, 600, (true, confirm(Launch, "t", 0))),
        ("another action", Launch, Some("u"), 1, (false, confirm(Launch, "u", 0))),
        ("a termination", Terminate, Some("t"), 1, (true, confirm(Terminate, "t", 700))),
    ] {
        let stored = hold(hook, "t", 700, heartbeat);
        let plan = plan(&hint(hook, token, false), Some(&stored), Some(&steady), NOW);
        assert_eq!((plan.owns_record, plan.next), expected, "{rule}");
    }
}

#[test]
fn an_instance_with_nothing_to_wait_for_is_let_go() {
    let [steady, leaving] = &[fleet::Phase::Steady, fleet::Phase::Deleting].map(fleet);
    let served = &hold(Launch, "t", 1, 1);
    for (rule, hook, stays_out_of_service, stored, fleet, expected) in [
        ("no fleet", Terminate, false, None, None, true),
        ("bound for a warm pool", Launch, true, None, Some(steady), true),
        ("said to be, by a stale read", Launch, true, Some(served), Some(steady), false),
        ("a launch in a leaving fleet", Launch, false, None, Some(leaving), true),
        ("a termination in one", Terminate, false, None, Some(leaving), false),
    ] {
        let next = plan(&hint(hook, None, stays_out_of_service), stored, fleet, NOW).next;
        assert_eq!(next == Next::LetGo, expected, "{rule}");
    }
}

#[test]
fn a_failed_read_shortens_no_hold() {
    let (abandon, go_on) = (Some(HookResult::Abandon), Some(HookResult::Continue));
    for (hook, has_host, waited, expected) in [
        (Launch, None, 599, None),
        (Launch, Some(true), 600, abandon),
        (Terminate, Some(false), 60, go_on),
        (Terminate, None, 900, None),
        (Terminate, None, 1200, go_on),
        (Terminate, Some(true), 1200, None),
    ] {
        let verdict =
            hold(hook, "t", waited, 0).overdue(&fleet(fleet::Phase::Steady), has_host, NOW);
        assert_eq!(verdict, expected, "{hook:?} {has_host:?} {waited}");
    }
}

#[test]
fn a_drained_host_is_called_back_once_it_has_returned_or_no_hook_will_tell_of_that() {
    use fleet::Phase::{Deleting, Steady};
    for (rule, location, phase, stage, age, expected) in [
        ("back", Location::Group, Steady, Stage::Over, 301, true),
        ("back, by a read that may be stale", Location::Group, Deleting, Stage::Over, 300, false),
        ("in the pool", Location::Pool, Steady, Stage::Over, 900, false),
        ("in a leaving fleet's pool", Location::Pool, Deleting, Stage::Over, 1, true),
        ("there, by a stale read", Location::Pool, Deleting, Stage::Apps, 1, false),
        ("on its way there", Location::EnteringPool, Deleting, Stage::Over, 900, false),
        ("on its way out", Location::Leaving, Deleting, Stage::Over, 900, false),
    ] {
        let drain = drain(stage, age);
        assert_eq!(recall(&drain, location, &fleet(phase), NOW).is_some(), expected, "{rule}");
    }
}

#[test]
fn a_hook_is_completed_only_for_a_host_that_is_ready_or_drained() {
    for (rule, ready, disconnected_since, stage, expected) in [
        ("ready", true, None, None, Some(Launch)),
        ("not ready", false, None, None, None),
        ("ready, with no agent", true, Some(NOW), None, None),
        ("ready, but leaving", true, None, Some(Stage::Apps), None),
        ("its daemons are stopping", false, None, Some(Stage::Daemons { until: NOW }), None),
        ("drained", false, Some(NOW), Some(Stage::Over), Some(Terminate)),
    ] {
        let (status, drain) = (HostStatus::Active, stage.map(|stage| drain(stage, 1)));
        let host =
            HostRecord { status, disconnected_since, ready, drain, ..HostRecord::new("a".into()) };
        assert_eq!(hook_to_complete(&host), expected, "{rule}");
    }
}
