//! `Publish`: a schedule runs a release's code once that is migrated and deployed, and not before.

use serde_json::{Value, json};

use super::steps::last_moment;
use crate::releases::history::{History, Release, name};
use crate::releases::scene::{SCHEDULED, image_of};
use crate::support::text;

fn image(definition: &Value) -> &str {
    text(&definition["containerDefinitions"][0]["image"])
}

pub fn a_schedule_gets_only_code_that_has_been_deployed(history: &History) {
    let calls = history.play.stack.sim.calls_to("RegisterTaskDefinition");
    for call in calls.iter().filter(|call| call.request["family"] == SCHEDULED) {
        let has = |other: &str| history.is_same_code(other, image(&call.request));
        let was_deployed = |service: &Value| {
            let times = history.steady_times(text(&service["Name"]));
            let wanted = name(&service["TaskDefinition"]);
            times.iter().any(|(definition, time)| definition == wanted && time.start <= call.at)
        };
        let answers_for_it = |release: &Release| {
            !release.spec["Publish"].is_null()
                && release.image().is_some_and(has)
                && history.cleared_at(release).is_some_and(|at| at <= call.at)
                && release.services().iter().all(was_deployed)
                && history.play.stack.was_under_way(call.at, last_moment(history, release))
        };
        // The family had its first image before any release.
        let mut earlier =
            calls.iter().filter(|it| it.at < call.at && it.request["family"] == SCHEDULED);
        let is_old = has(&image_of(1)) || earlier.any(|it| has(image(&it.request)));
        // A family that has the code which a rollback withdraws follows the services off it.
        let has_served = |release: &Release| {
            let mut times =
                release.services().iter().flat_map(|it| history.steady_times(text(&it["Name"])));
            times
                .any(|(definition, time)| has(&history.image(&definition)) && time.start <= call.at)
        };
        let puts_back = |release: &Release| {
            (release.is_rollback || release.rolls_itself_back())
                && (is_old || has_served(release))
                && release.arrived_at <= call.at
                && history.play.stack.was_under_way(call.at, release.ended_at)
        };
        assert!(
            history.forward().any(answers_for_it) || history.releases.iter().any(puts_back),
            "{}: {:#?}",
            call.at,
            history.releases
        );
    }
}

pub fn a_success_has_published_its_image(history: &History, release: &Release) {
    if release.spec["Publish"].is_null() || release.status["State"] != "SUCCEEDED" {
        return;
    }
    let request = json!({"taskDefinition": release.status["Families"][0]["TaskDefinition"]});
    let found = history.play.stack.sim.ecs("DescribeTaskDefinition", request).unwrap();
    let has_it = history.is_same_code(image(&found["taskDefinition"]), release.image().unwrap());
    assert!(has_it, "{found}: {release:#?}");
    history.play.stack.count("case published");
}
