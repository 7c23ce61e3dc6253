//! Promise 5, as callers need it: no step is left out for untried code, and pinned code is not
//! run twice. The `migrations` workload checks what skipping does to a database.

use gatepost_sim::TaskRecord;

use crate::releases::history::{History, Release, Step};
use crate::releases::play::has_passed;
use crate::releases::scene::{CHECK, PINNED};

/// The digest of the code that a release asked for.
fn code_of(history: &History, release: &Release) -> String {
    let image = release.image().map_or_else(|| history.image(release.definition()), str::to_owned);
    history.play.stack.sim.image_digest(&image)
}

fn namesake<'a>(release: &'a Release, step: &Step) -> Option<&'a Step> {
    release.steps.iter().find(|theirs| theirs.name == step.name)
}

pub fn only_code_that_has_passed_or_served_is_spared(history: &History, release: &Release) {
    for step in release.steps.iter().filter(|step| step.state == "SKIPPED") {
        assert!(release.spec["Rerun"] != true, "promise 5, a rerun was skipped: {release:#?}");
        assert!(!release.is_run() && step.name != CHECK, "{} was skipped: {release:#?}", step.name);
        assert!(step.tasks.is_empty(), "promise 5, a skipped step ran: {release:#?}");

        let code = code_of(history, release);
        let ran_it = |task: &&TaskRecord| task.container("app").digest.as_ref() == Some(&code);
        let earlier = history.ahead_of(release).filter_map(|other| namesake(other, step));
        let passed = earlier.flat_map(|theirs| &theirs.tasks).filter(ran_it).any(has_passed);
        let served = history.tasks.iter().filter(ran_it).any(|task| {
            let service = task.group.strip_prefix("service:");
            // A gate stands for the service that its caller deploys.
            let is_ours = release.services().is_empty()
                || release.services().iter().any(|it| it["Name"].as_str() == service);
            service.is_some() && is_ours && task.created_at < release.ended_at
        });
        assert!(
            passed || served,
            "promise 5, {} skipped for untried code: {release:#?}",
            step.name
        );
        history.play.stack.count(if passed {
            "case skip-after-pass"
        } else {
            "case skip-for-old-code"
        });
    }
}

/// Holds for a caller who asks for nothing to be done afresh, while nobody else does either.
pub fn a_repeat_of_pinned_code_runs_no_step_again(history: &History, release: &Release) {
    let spec = &release.spec;
    // Others move the services here, so a `Version` cannot vouch for what a service's tag holds.
    let is_known = !history.play.stack.has_lacked_ecr();
    let is_pinned = release.definition() == format!("web:{PINNED}")
        || (!spec["Version"].is_null() && release.services().is_empty() && is_known);
    let afresh = ["Rerun", "ForceNewDeployment", "Image", "Images"];
    if !is_pinned || release.is_run() || afresh.iter().any(|key| !spec[key].is_null()) {
        return;
    }
    for step in release.steps.iter().filter(|step| step.name != CHECK) {
        let last_to_try = history.ahead_of(release).find_map(|other| {
            let theirs = namesake(other, step)?;
            let tried = !matches!(theirs.state.as_str(), "PENDING" | "SKIPPED");
            (tried || other.spec["Rerun"] == true).then_some((other, theirs))
        });
        let is_repeat = last_to_try.is_some_and(|(other, theirs)| {
            other.order == release.order
                && other.definition() == release.definition()
                && theirs.passed_at().is_some()
                // The old code may have brought back what the step cleared away.
                && !(step.after && other.status["UndoneBy"].is_string())
        });
        if is_repeat {
            assert!(step.tasks.is_empty(), "promise 5, {} ran again: {release:#?}", step.name);
            history.play.stack.count("case pinned-repeat");
        }
    }
}
