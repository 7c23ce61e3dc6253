//! Promise 6, and what each kind of caller is owed.

use std::time::Duration;

use gatepost::ports::Reply;
use jiff::Timestamp;
use serde_json::Value;
use tokio::time::Instant;

use crate::releases::history::{History, Release};
use crate::releases::resource::responses;
use crate::support::{SECRET, secs, text, verdict};

/// After the faults, a pause can last a minute more and a lost wake-up waits for the sweep.
const RECOVERY: Duration = Duration::from_secs(150);

fn time_of(history: &History, at: Instant) -> Timestamp {
    history.play.now() - at.elapsed()
}

pub fn a_repeat_joins(history: &History, release: &Release) {
    if let Some(last) = history.ahead_of(release).next()
        && last.order == release.order
        && !last.is_rollback
        && !last.is_run()
        // A queued release is past joining once a rollback or a freeze has come to end it.
        && verdict(&last.status) != "Frozen"
        && !history.releases.iter().any(|rollback| rollback.has_superseded(last))
        // Nobody can tell that unknown code is the same.
        && !history.play.stack.has_lacked_ecr()
        // A release of its services that came between would have the last word. One of the hooked
        // service queues for the hook's lock too, and so comes between them.
        && !history.releases.iter().any(|other| {
            (last.arrived_at..=release.arrived_at).contains(&other.arrived_at)
                && ![&last.id, &release.id].contains(&&other.id)
                && (other.services().iter().any(|it| release.service(text(&it["Name"])).is_some()) || other.service(crate::releases::scene::HOOKED).is_some())
        })
        && (last.definition() == release.definition() || last.image().is_some())
    {
        assert!(last.ended_at <= release.arrived_at, "promise 6: {release:#?} repeats {last:#?}");
    }
    // A custom resource sends each of its specs forwards once, and a rollback runs no step.
    if release.spec["Services"][0] == crate::releases::scene::STACKED {
        let again = history.ahead_of(release).any(|other| other.order == release.order);
        assert!(!again, "a stack's request ran twice: {release:#?}");
    }
}

pub fn each_request_gets_its_own_release(history: &History) {
    let accepted = &history.notes.accepted;
    for (index, answer) in accepted.iter().enumerate() {
        let release = history.release(text(&answer.status["Id"]));
        assert_eq!(release.order, answer.order, "promise 6, another spec's release: {release:#?}");
        let spec = &release.spec;
        let as_asked = release.image().is_some()
            || spec.get("TaskDefinition").is_none_or(|asked| asked == release.definition());
        assert!(as_asked && release.status["Lock"] == release.lock(), "{release:#?}");
        if answer.status.get("EndedAt").is_some() {
            assert_eq!(answer.status["State"], release.status["State"], "a verdict changed");
        }
        for earlier in &accepted[..index] {
            let joined = earlier.status["Id"] == answer.status["Id"];
            let known = answer.request_id.is_some() && earlier.request_id == answer.request_id;
            assert!(joined || !known, "promise 6, a RequestId got a second release: {release:#?}");
            if joined && release.is_run() {
                assert!(known, "a run took the place of another: {release:#?}");
            } else if joined {
                history.play.stack.count("case join");
            }
        }
    }
}

pub fn each_task_token_gets_the_verdict(history: &History) {
    let replies = history.play.stack.local.replies.received();
    for accepted in &history.notes.accepted {
        let Some(ours) = &accepted.token else { continue };
        let release = history.release(text(&accepted.status["Id"]));
        let (mut heard_at, mut verdict) = (accepted.at.max(history.calm_at + RECOVERY), None);
        for (at, reply) in &replies {
            match reply {
                Reply::Heartbeat { token } if token.expose() == ours => {}
                Reply::TaskSuccess { token, .. } if token.expose() == ours => {
                    verdict = Some("SUCCEEDED")
                }
                Reply::TaskFailure { token, error, .. } if token.expose() == ours => {
                    verdict = error.strip_prefix("Gatepost.");
                }
                _ => continue,
            }
            let at = time_of(history, *at);
            assert!(
                at <= heard_at + secs(120),
                "no heartbeat from {heard_at} to {at}: {release:#?}"
            );
            heard_at = heard_at.max(at);
        }
        if verdict.is_some() || !history.notes.stopped.contains_key(ours) {
            assert_eq!(verdict, Some(crate::support::verdict(&release.status)), "{release:#?}");
        }
    }
}

pub fn each_stack_request_is_answered(history: &History) {
    let responses = responses(history.play);
    let requests = &history.notes.stack_requests;
    for (index, request) in requests.iter().enumerate() {
        let is_ours = |response: &Value| response["RequestId"] == *request.id;
        let first = responses.iter().find(|(_, response)| is_ours(response));
        let answered_at = first.map(|(at, _)| time_of(history, *at));
        // Nothing can answer during an outage, and a request that has been overtaken needs no
        // answer.
        if request.sent_at > history.calm_at + RECOVERY {
            assert!(
                answered_at.is_some_and(|at| at < request.expires_at),
                "request {index} waited in vain"
            );
        } else if let Some(at) = answered_at {
            let limit = request.expires_at.max(history.calm_at + RECOVERY);
            assert!(at < limit, "request {index} was answered late, at {at}");
        } else {
            assert!(index + 1 < requests.len(), "the last request was never answered");
        }
    }
}

pub fn no_reply_holds_a_secret(history: &History) {
    for (_, reply) in history.play.stack.local.replies.received() {
        assert!(!format!("{reply:?}").contains(SECRET), "{reply:?}");
    }
}
