//! What the team believes once a release has ended, and whether that is so.

use serde_json::Value;

use super::account::{State, Thing, View, serving};
use super::jobs::{AFTER, CHECK};
use super::releases::{Sent, Twist};
use super::team::Team;
use crate::migrations::databases::{CONTAINER, Databases, MIGRATE, database_of, finished_at};
use crate::support::verdict;

impl Team<'_> {
    pub fn judge(&mut self, sent: &Sent, status: &Value, twist: Option<Twist>) {
        let (after, job) = (self.account.look(), &sent.job);
        let (code, succeeded) =
            (self.diary.entries[sent.index].code.clone(), status["State"] == "SUCCEEDED");
        self.require_others_unchanged(&job.things, &sent.before, &after);
        // A tag that moves under a revision that the job names may end the release.
        let is_sound = twist.is_none() || (twist == Some(Twist::PushedOver) && job.brings_image());
        if succeeded {
            self.require_what_was_meant(sent, &code, &after, twist);
            self.require_databases_ready(sent, &code);
        } else {
            let may_fail = !sent.is_undisturbed || !is_sound;
            self.require(may_fail, "a sound release failed", || status.to_string());
            self.require_failure_contained(sent, status, &after, twist);
        }
        self.remember(sent, status, after, twist);
    }

    fn remember(&mut self, sent: &Sent, status: &Value, after: View, twist: Option<Twist>) {
        let (job, code) = (&sent.job, self.diary.entries[sent.index].code.clone());
        let succeeded = status["State"] == "SUCCEEDED";
        let has_bad_check = twist == Some(Twist::CheckFails) && step_is(status, CHECK, "FAILED");
        // With no digest from ECR or from ECS, nobody can tell that the release changed nothing.
        let has_unknown_code = !self.play.stack.reports_digests && self.play.stack.has_lacked_ecr();
        for thing in job.things.iter().copied() {
            let (old, new) = (sent.before.get(&thing), &after[&thing]);
            let is_changed = old.is_none_or(|old| !old.is(new));
            // A revision that the job itself registered stays the team's own, good or bad.
            let is_bad =
                has_bad_check && new.code == code && (thing.is_service() || job.brings_image());
            // `After` steps run only once the services and the checks have done well.
            let has_gone_live = step_is(status, CHECK, "PASSED")
                || (twist == Some(Twist::AfterFails) && step_is(status, AFTER, "FAILED"));
            if succeeded {
                self.diary.works(thing, new);
            } else if !is_bad && (is_changed || !thing.is_service() || has_gone_live) {
                self.diary.may_work(thing, new);
            }
            if !succeeded && is_changed && twist == Some(Twist::PushedOver) {
                self.diary.may_work(thing, &State { code: code.clone(), ..new.clone() });
            }
            if !thing.is_service() {
                continue;
            }
            let was_unreported = succeeded && self.diary.unreported.remove(&thing);
            let is_plain = succeeded
                || (old.is_some() && !matches!(twist, Some(Twist::Meddled | Twist::PushedOver)));
            if is_changed && is_plain && new.code == code && service_is(status, thing, "DEPLOYED") {
                self.diary.last_change.insert(thing, sent.index);
                self.diary.entries[sent.index].has_changed_a_service = true;
            } else if is_changed
                || has_unknown_code
                || was_unreported
                || !(succeeded || service_is(status, thing, "UNTOUCHED"))
            {
                self.diary.last_change.remove(&thing);
            }
        }
        // A schedule that follows the release's tag has its code too, though nothing named it.
        for (thing, state) in after.iter().filter(|(it, _)| !job.things.contains(it)) {
            if succeeded && !thing.is_service() && state.code == code {
                self.diary.may_work(*thing, state);
            }
        }
        if twist != Some(Twist::CheckFails)
            && status["Steps"].as_array().unwrap().iter().any(|it| {
                it["Name"] == CHECK && it["State"] != "PASSED" && it["State"] != "PENDING"
            })
        {
            // A check of code that had worked came to grief, so what was before it may count too.
            let earlier = self.diary.entries.iter().flat_map(|entry| entry.before.good.clone());
            for (thing, states) in earlier.collect::<Vec<_>>() {
                self.diary.good.entry(thing).or_default().extend(states);
            }
        }
        let gave_way = |it: Thing| {
            twist == Some(Twist::Meddled) && it == job.things[0] && verdict(status) == "Conflict"
        };
        self.diary.entries[sent.index].was_idle = !succeeded
            && job.services().all(|it| service_is(status, it, "UNTOUCHED") || gave_way(it));
        if succeeded {
            self.diary.entries[sent.index].after = Some(self.diary.now());
        }
        self.view = after;
    }

    fn require_what_was_meant(&self, sent: &Sent, code: &str, after: &View, twist: Option<Twist>) {
        // Either build will do for a tag that moved before anything could pin it, if the database is
        // ready for it.
        let is_free = twist == Some(Twist::PushedOver)
            && (!sent.job.brings_image() || self.play.stack.has_lacked_ecr());
        for (thing, any) in &sent.meant {
            let state = &after[thing];
            let detail = || format!("{thing:?} has {state:?}, and not {code} with one of {any:?}");
            self.require(state.code == code || is_free, "a success left other code", detail);
            self.require(any.contains(&state.settings), "a success left other settings", detail);
        }
    }

    /// The steps reach the first service's database. Another service's may be elsewhere.
    fn require_databases_ready(&self, sent: &Sent, code: &str) {
        let tasks = self.account.sim.tasks();
        let databases = Databases::new(&self.account.code, &tasks);
        let database = database_of(serving(&tasks, sent.job.things[0]));
        let all = sent.job.services().map(|service| serving(&tasks, service));
        for task in all.filter(|task| database_of(task) == database) {
            let lacking = databases.lacking(task, self.play.now());
            let detail = || format!("{} runs, and {database} lacks {lacking:?}", task.definition);
            self.require(lacking.is_empty(), "a success left a database behind", detail);
        }
        if let Some(since) = self.untidied.get(code).filter(|_| !sent.job.spec["After"].is_null()) {
            let has_run = tasks.iter().any(|task| {
                task.container(CONTAINER).words.contains(&AFTER.into())
                    && finished_at(task) > Some(*since)
            });
            self.require(has_run, "an After step was not run again", || code.to_owned());
        }
    }

    /// What the team takes from a failure's own words.
    fn require_failure_contained(
        &self,
        sent: &Sent,
        status: &Value,
        after: &View,
        twist: Option<Twist>,
    ) {
        let (job, entry) = (&sent.job, &self.diary.entries[sent.index]);
        if twist == Some(Twist::StepFails) && step_is(status, MIGRATE[1], "FAILED") {
            self.require_others_unchanged(&[], &sent.before, after);
        }
        let has_crashed = twist == Some(Twist::Crashes) && verdict(status) == "DeploymentFailed";
        let has_bad_check = twist == Some(Twist::CheckFails) && step_is(status, CHECK, "FAILED");
        if !has_crashed && !has_bad_check {
            return;
        }
        let has_service =
            |it: &Thing| job.services().any(|service| service.family() == it.family());
        // A schedule that follows a tag would run the code that failed, unless it is taken off it.
        let is_taken_off = |it: &Thing| {
            let (old, new) = (&sent.before[it], &after[it]);
            job.spec["OnFailure"] == "Rollback"
                && (self.is_adrift(*it, &entry.before) || old.code == entry.code)
                && old.settings == new.settings
                && new.code != entry.code
        };
        let mut served = job.things.clone();
        served.retain(|it| has_service(it) || (sent.before.contains_key(it) && is_taken_off(it)));
        self.require_others_unchanged(&served, &sent.before, after);
        let is_adrift = |thing: Thing| self.is_adrift(thing, &entry.before);
        let must_go_back = job.spec["OnFailure"] == "Rollback" && sent.is_undisturbed;
        for service in job.services().filter(|service| !is_adrift(*service)) {
            let (state, good) = (&after[&service], &entry.before.good[&service]);
            if must_go_back || service_is(status, service, "ROLLED_BACK") {
                // A service that was on this very state already was not moved by the release.
                let is_back = good.iter().any(|it| it.is(state))
                    || (has_crashed && state.is(&sent.before[&service]));
                let detail = || format!("{service:?} has {state:?}, and not one of {good:?}");
                self.require(is_back, "a failure was not rolled back", detail);
                self.count("case rolled-itself-back");
            } else if !(has_crashed && service_is(status, service, "FAILED")) {
                continue;
            }
            let schedule = Thing::Schedule(service.family());
            if let Some(state) = after.get(&schedule).filter(|_| !is_adrift(schedule)) {
                let detail = || format!("{schedule:?} has {state:?}");
                self.require(state.code != entry.code, "a schedule kept code that failed", detail);
            }
        }
    }
}

fn step_is(status: &Value, name: &str, state: &str) -> bool {
    status["Steps"].as_array().unwrap().iter().any(|it| it["Name"] == name && it["State"] == state)
}

fn service_is(status: &Value, service: Thing, state: &str) -> bool {
    let mut all = status["Services"].as_array().unwrap().iter();
    all.any(|it| it["Name"] == service.name() && it["State"] == state)
}
