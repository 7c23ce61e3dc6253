//! Promises 2 and 8: when a service may be updated, and when it counts as deployed.

use gatepost_sim::{Call, TaskRecord};
use jiff::Timestamp;
use serde_json::Value;

use super::steps::last_moment;
use crate::releases::history::{History, Release, name};
use crate::releases::scene::{AFTER, CHECK, HOOKED};
use crate::support::{text, verdict};

/// An update names no release, so some release must answer for it.
pub fn no_update_comes_before_its_steps_or_after_its_end(history: &History) {
    for call in &history.updates {
        let answered_for = history.releases.iter().any(|release| may_send(history, release, call));
        assert!(answered_for, "promise 2: {} {}\n{:#?}", call.at, call.request, history.releases);
    }
}

pub fn may_send(history: &History, release: &Release, call: &Call) -> bool {
    let (service, definition) = (name(&call.request["service"]), &call.request["taskDefinition"]);
    let wants = release.service(service).is_some_and(|it| it["TaskDefinition"] == *definition)
        || history.is_way_back(release, service, text(definition));
    let lock_has_moved = history.forward().any(|later| {
        history.ahead_of(later).any(|ahead| ahead.id == release.id)
            && later.tasks().any(|task| task.created_at < call.at)
    });
    wants
        && history.cleared_at(release).is_some_and(|at| at <= call.at)
        && history.play.stack.was_under_way(call.at, last_moment(history, release))
        && !lock_has_moved
}

pub fn a_hooked_service_starts_nothing_before_its_steps(history: &History) {
    let group = format!("service:{HOOKED}");
    for task in
        history.tasks.iter().filter(|task| task.group == group && task.definition != "web:1")
    {
        let covers = |release: &&Release| {
            let deploys =
                |it: &Value| it["Name"] == HOOKED && name(&it["TaskDefinition"]) == task.definition;
            ((release.is_gate() && release.definition() == task.definition)
                || history.is_way_back(release, HOOKED, &task.definition)
                || release.services().iter().any(deploys))
                && history.cleared_at(release).is_some_and(|at| at <= task.created_at)
        };
        let release = history.releases.iter().find(covers);
        let release =
            release.unwrap_or_else(|| panic!("the hook let {task:#?} by: {:#?}", history.releases));
        if release.services().is_empty() {
            history.play.stack.count("case gated-deployment");
        }
    }
}

pub fn deployed_means_that_the_deployment_succeeded(history: &History, release: &Release) {
    if !release.is_rollback {
        let asked = release.spec["Services"].as_array().into_iter().flatten();
        assert!(asked.eq(release.services().iter().map(|it| &it["Name"])), "{release:#?}");
    }
    for service in release.services() {
        if service["State"] != "DEPLOYED" {
            // A stack's rollback leaves alone what somebody else has moved.
            let is_a_stacks = release.is_rollback && !release.has_lock;
            let excused = is_a_stacks || release.status["State"] == "FAILED";
            assert!(excused, "a false success: {release:#?}");
            continue;
        }
        let from = history.cleared_at(release).unwrap_or_else(|| panic!("promise 2: {release:#?}"));
        // A release that has failed may yet learn how its update ended.
        let by =
            if release.status["State"] == "FAILED" { Timestamp::MAX } else { release.ended_at };
        let times = history.steady_times(text(&service["Name"]));
        let was_steady = times.iter().any(|(definition, time)| {
            definition == name(&service["TaskDefinition"]) && time.start <= by && from < time.end
        });
        assert!(was_steady, "promise 8: {release:#?}\n{times:#?}");
    }
}

fn first_task<'a>(release: &'a Release, step: &str) -> Option<&'a TaskRecord> {
    release.steps.iter().find(|it| it.name == step)?.tasks.first()
}

pub fn checks_wait_for_the_deployments(history: &History, release: &Release) {
    let Some(first) = first_task(release, CHECK) else { return };
    history.play.stack.count("case check");
    let from = history.cleared_at(release).unwrap();
    for service in release.services() {
        let was_steady = history.steady_times(text(&service["Name"])).iter().any(|(on, time)| {
            on == name(&service["TaskDefinition"])
                && time.start <= first.created_at
                && from < time.end
        });
        assert!(was_steady, "a check ran too soon: {release:#?}");
    }
}

pub fn later_steps_wait_for_the_old_tasks(history: &History, release: &Release) {
    let Some(first) = first_task(release, AFTER[0]) else { return };
    history.play.stack.count("case step-after-update");
    let from = history.cleared_at(release).unwrap();
    for service in release.services() {
        // A service that somebody moves after the step has begun is no longer DEPLOYED.
        let was_steady = history.steady_times(text(&service["Name"])).iter().any(|(on, time)| {
            on == name(&service["TaskDefinition"]) && time.start <= first.created_at
        });
        let was_moved = was_steady && verdict(&release.status) == "Conflict";
        assert!(service["State"] == "DEPLOYED" || was_moved, "a step ran too soon: {release:#?}");
        let group = format!("service:{}", text(&service["Name"]));
        let old = history.tasks.iter().filter(|task| {
            task.group == group
                && task.definition != name(&service["TaskDefinition"])
                && task.created_at < from
        });
        for task in old {
            let had_stopped = task.stopped_at.is_some_and(|at| at <= first.created_at);
            assert!(had_stopped, "a step ran beside the old {task:#?}: {release:#?}");
        }
    }
}

pub fn only_failed_tasks_count_towards_the_limit(history: &History, release: &Release) {
    let mut most = 0;
    for service in release.services() {
        let group = format!("service:{}", text(&service["Name"]));
        let failed = history.tasks.iter().filter(|task| {
            task.group == group
                && task.definition == name(&service["TaskDefinition"])
                && matches!(task.stop_code, Some("EssentialContainerExited" | "TaskFailedToStart"))
        });
        let told = service["FailedTasks"].as_u64().unwrap_or_default();
        assert!(told <= failed.count() as u64, "tasks were counted twice: {release:#?}");
        most = most.max(told);
    }
    if text(&release.status["Summary"]).contains("MaxFailedTasks") {
        assert!(most >= release.spec["MaxFailedTasks"].as_u64().unwrap(), "{release:#?}");
        history.play.stack.count("case max-failed-tasks");
    }
}
