//! The rules for waiters, one a row.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;

use super::{CustomResource, Delivery, Report, Timing, Waiter, Waiters};
use crate::model::{Code, DeploymentStatus, Error, Fault, FaultKind};
use crate::ports::Reply;

const HOUR: u64 = 3600;
const BOTH: [Timing; 2] = [Timing::RELEASE, Timing::DAEMON_OR_FLEET];

fn at(seconds: u64) -> Timestamp {
    Timestamp::UNIX_EPOCH + Duration::from_secs(seconds)
}

fn task(token: &str) -> Waiter {
    Waiter::Task(serde_json::from_value(json!(token)).unwrap())
}

/// It must be answered within 100 seconds.
fn custom_resource() -> Waiter {
    Waiter::CustomResource(CustomResource {
        url: serde_json::from_value(json!("url")).unwrap(),
        stack_id: "stack".into(),
        request_id: "request".into(),
        logical_id: "Web".into(),
        physical_id: "web".into(),
        answer_by: at(100),
    })
}

fn deployment() -> Waiter {
    Waiter::Deployment("deployment".into())
}

fn joined(all: &[Waiter]) -> Waiters {
    let mut waiters = Waiters::default();
    for waiter in all {
        waiters.join(waiter).unwrap();
    }
    waiters
}

fn report(verdict: Option<Result<(), Error>>) -> Report {
    Report { status: json!({"Summary": "so far"}), attribute_names: &[], verdict }
}

/// Sends what is due, with `fault` as the result of each message, and names what was sent.
fn notify(
    waiters: &mut Waiters,
    report: &Report,
    timing: Timing,
    now: u64,
    fault: Option<FaultKind>,
) -> String {
    let due = waiters.due(report, timing, at(now));
    let names = due.iter().map(|message| match &message.reply {
        Reply::Heartbeat { .. } => "heartbeat",
        Reply::TaskSuccess { .. } => "success",
        Reply::TaskFailure { error, .. } => error.as_str(),
        Reply::Upload { body, .. } if body.contains("Gatepost.TimedOut") => "timeout",
        Reply::Upload { .. } => "response",
    });
    let names = names.collect::<Vec<_>>().join(" ");
    let result = fault.map_or(Ok(()), |kind| Err(Fault::new(kind, "Answering", "no")));
    let outcomes = due.into_iter().map(|message| (message.clone(), message.outcome(&result)));
    let delivery = Delivery { at: at(now), outcomes: outcomes.collect() };
    waiters.record(&delivery, timing);
    let once = waiters.clone();
    waiters.record(&delivery, timing);
    assert_eq!(*waiters, once, "a delivery is recorded again after a conflict");
    names
}

#[test]
fn a_waiter_joins_once_and_only_callbacks_count_towards_the_limit() {
    let all = [Waiter::Poller, deployment(), task("a"), custom_resource()];
    assert_eq!(joined(&[all.clone(), all.clone()].concat()), joined(&all));

    let mut full = joined(&(0..50).map(|n| task(&n.to_string())).collect::<Vec<_>>());
    for (rule, waiter, expected) in [
        ("one more task", task("50"), Err(Code::Unavailable)),
        ("a custom resource", custom_resource(), Err(Code::Unavailable)),
        ("a repeat", task("0"), Ok(())),
        ("a poller", Waiter::Poller, Ok(())),
        ("a deployment", deployment(), Ok(())),
    ] {
        assert_eq!(full.join(&waiter).map_err(|error| error.code), expected, "{rule}");
    }
}

#[test]
fn a_callback_gets_heartbeats_until_the_end_and_then_one_answer() {
    let failed = Some(Err(Error::new(Code::StepFailed, "no")));
    for (rule, waiter, verdict, now, sent, still_owed) in [
        ("a task, before the end", task("a"), None, 0, "heartbeat", true),
        ("a task, at a success", task("a"), Some(Ok(())), 0, "success", false),
        ("a task, at a failure", task("a"), failed.clone(), 0, "Gatepost.StepFailed", false),
        ("a custom resource, before the end", custom_resource(), None, 99, "", true),
        ("one whose time is up", custom_resource(), None, 100, "timeout", false),
        ("one at the end", custom_resource(), failed, 0, "response", false),
        ("a poller", Waiter::Poller, Some(Ok(())), 0, "", false),
        ("a deployment", deployment(), Some(Ok(())), 0, "", false),
    ] {
        for timing in BOTH {
            let mut waiters = joined(std::slice::from_ref(&waiter));
            let names = notify(&mut waiters, &report(verdict.clone()), timing, now, None);
            assert_eq!((names.as_str(), waiters.is_owed_answer()), (sent, still_owed), "{rule}");
        }
    }
}

#[test]
fn heartbeats_keep_their_interval_and_an_answer_does_not_wait_for_it() {
    for (rule, timing, after, verdict, expected) in [
        ("a release", Timing::RELEASE, 0, None, "heartbeat"),
        ("a daemon, too soon", Timing::DAEMON_OR_FLEET, 44, None, ""),
        ("a daemon, in time", Timing::DAEMON_OR_FLEET, 45, None, "heartbeat"),
        ("a daemon that has ended", Timing::DAEMON_OR_FLEET, 1, Some(Ok(())), "success"),
    ] {
        let mut waiters = joined(&[task("a")]);
        notify(&mut waiters, &report(None), timing, 0, None);
        assert_eq!(notify(&mut waiters, &report(verdict), timing, after, None), expected, "{rule}");
    }
}

#[test]
fn an_answer_is_given_up_only_when_it_has_failed_for_long_enough() {
    const FIRST_TRY: u64 = 100 * HOUR;
    let ended = || Some(Ok(()));
    for (rule, timing, verdict, after, still_owed) in [
        ("a release's, within a day", Timing::RELEASE, ended(), 24 * HOUR - 1, true),
        ("a release's, after a day", Timing::RELEASE, ended(), 24 * HOUR, false),
        ("a daemon's, within an hour", Timing::DAEMON_OR_FLEET, ended(), HOUR - 1, true),
        ("a daemon's, after an hour", Timing::DAEMON_OR_FLEET, ended(), HOUR, false),
        ("a heartbeat is no answer", Timing::DAEMON_OR_FLEET, None, 48 * HOUR, true),
    ] {
        let (mut waiters, report) = (joined(&[task("a")]), report(verdict));
        for now in [FIRST_TRY, FIRST_TRY + after / 2, FIRST_TRY + after] {
            notify(&mut waiters, &report, timing, now, Some(FaultKind::Unanswered));
        }
        assert_eq!(waiters.is_owed_answer(), still_owed, "{rule}");
    }
}

#[test]
fn the_time_of_a_late_join_in_format_1_counts_until_another_callback_joins() {
    for (newcomer, still_owed) in [(None, false), (Some(task("b")), true)] {
        let mut waiters = Waiters { joined_late_at: Some(at(0)), ..joined(&[task("a")]) };
        if let Some(newcomer) = &newcomer {
            waiters.join(newcomer).unwrap();
        }
        let (ended, fault) = (report(Some(Ok(()))), Some(FaultKind::Unanswered));
        notify(&mut waiters, &ended, Timing::RELEASE, 24 * HOUR, fault);
        assert_eq!(waiters.is_owed_answer(), still_owed, "{newcomer:?}");
    }
}

#[test]
fn work_is_wanted_until_every_waiter_is_known_to_have_gone() {
    let (gone, unreached) = (Some(FaultKind::NotFound), Some(FaultKind::Throttled));
    for (rule, all, fault, expected) in [
        ("a task that takes its heartbeat", vec![task("a")], None, true),
        ("one that cannot be reached", vec![task("a")], unreached, true),
        ("one that has gone", vec![task("a")], gone, false),
        ("that, and a poller", vec![task("a"), Waiter::Poller], gone, true),
        ("that, and a deployment", vec![task("a"), deployment()], gone, true),
        ("that, and a custom resource", vec![task("a"), custom_resource()], gone, true),
    ] {
        let mut waiters = joined(&all);
        notify(&mut waiters, &report(None), Timing::RELEASE, 0, fault);
        assert_eq!(waiters.is_wanted(), expected, "{rule}");
    }
    let waiters = joined(&[deployment()]);
    assert!(!waiters.is_surely_wanted(&[].into()));
    assert!(waiters.is_surely_wanted(&[("deployment".into(), DeploymentStatus::UnderWay)].into()));
}

#[test]
fn the_waiter_of_a_replaced_request_gets_that_requests_verdict() {
    for (rule, last, expected) in [
        ("it was under way", None, "Gatepost.Superseded heartbeat"),
        ("it had succeeded", Some(report(Some(Ok(())))), "success heartbeat"),
    ] {
        let mut waiters = joined(&[task("first")]);
        waiters.begin_next_request(last);
        waiters.join(&task("second")).unwrap();
        assert_eq!(
            notify(&mut waiters, &report(None), Timing::DAEMON_OR_FLEET, 0, None),
            expected,
            "{rule}"
        );
        assert_eq!(waiters, Waiters { heartbeat_at: Some(at(0)), ..joined(&[task("second")]) });
    }
}

#[test]
fn every_stored_field_keeps_its_name() {
    let stored = json!({
        "unseen": true,
        "callers": [{"Task": "a"}, {"Resource": {
            "url": "url", "stack_id": "s", "request_id": "r", "logical_id": "l",
            "physical_id": "p", "answer_by": at(0),
        }}],
        "gates": ["deployment"],
        "resources": ["p"],
        "earlier": [[{"Task": "b"}, {"Ok": null}]],
        "endings": [{"callers": ["digest"], "status": {}}],
        "unreached": {"digest": at(0)},
        "joined_late_at": at(0),
        "heartbeat_at": at(0),
    });
    assert_eq!(json!(serde_json::from_value::<Waiters>(stored.clone()).unwrap()), stored);
}
