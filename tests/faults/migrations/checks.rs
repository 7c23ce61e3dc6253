//! What a team needs of its releases. What ran, where and when is all from the simulator's record.

use std::fmt::Write;

use gatepost_sim::{Call, TaskRecord};
use jiff::Timestamp;

use super::code::Tags;
use super::databases::{CONTAINER, Databases, database_of};
use super::pipeline::{Pipeline, Sent};
use crate::support::text;

pub fn check(pipeline: &Pipeline) {
    let (sim, sent) = (&pipeline.play.stack.sim, pipeline.sent.borrow());
    let tasks = sim.tasks();
    let judge =
        Judge { pipeline, tasks: &tasks, databases: Databases::new(&pipeline.scene.code, &tasks) };
    for update in sim.calls_to("UpdateService") {
        judge.no_service_is_moved_ahead_of_its_database(&update);
    }
    for sent in sent.iter().filter(|sent| sent.succeeded() && !sent.job.spec["Services"].is_null())
    {
        judge.a_success_leaves_the_database_ready(sent);
        judge.a_success_leaves_the_wanted_code_running(sent);
    }
    for sent in sent.iter() {
        judge.a_sound_release_succeeds(sent);
        judge.a_migration_is_spared_where_the_team_counts_on_it(sent);
    }
}

struct Judge<'a> {
    pipeline: &'a Pipeline<'a>,
    tasks: &'a [TaskRecord],
    databases: Databases<'a>,
}

impl Judge<'_> {
    /// Every release here has a migration step or follows a gate, and only gatepost's calls are on the wire.
    fn no_service_is_moved_ahead_of_its_database(&self, update: &Call) {
        let Ok(reply) = &update.reply else { return };
        let deployment = text(&reply["service"]["deployments"][0]["id"]);
        let first = self.tasks.iter().find(|task| {
            task.started_by.as_deref() == Some(deployment)
                && task.created_at >= update.at
                && task.started_at.is_some()
        });
        if let Some(task) = first {
            self.require_migrations(task, update.at, "moved ahead of its database");
        }
    }

    /// This holds too where the service already ran the code, and so was not moved.
    fn a_success_leaves_the_database_ready(&self, sent: &Sent) {
        for task in self.serving(sent) {
            self.require_migrations(task, sent.over_at, "left ahead of its database");
        }
    }

    fn a_success_leaves_the_wanted_code_running(&self, sent: &Sent) {
        let (code, stack) = (&self.pipeline.scene.code, self.pipeline.play.stack);
        if code.tags == Tags::Moving {
            stack.count("case moved-tag-deployed");
            if self.pipeline.versioned && self.pipeline.reuses_version {
                stack.count("case reused-version");
            }
        }
        let wanted = code.digest(sent.job.target.app, &sent.job.commit);
        let serving: Vec<_> = self.serving(sent).collect();
        let has_it =
            |task: &&TaskRecord| task.container(CONTAINER).digest.as_ref() == Some(&wanted);
        let holds = !serving.is_empty() && serving.iter().all(has_it);
        assert!(holds, "{}", self.report("not deployed", sent.over_at, &sent.job.commit.name));
    }

    fn a_sound_release_succeeds(&self, sent: &Sent) {
        let outcome = format!("{:?}", sent.outcome);
        assert!(!sent.is_hopeless(), "{}", self.report("failed in vain", sent.over_at, &outcome));
    }

    /// Without this, a gatepost that never skipped would pass every other check.
    fn a_migration_is_spared_where_the_team_counts_on_it(&self, sent: &Sent) {
        let Some(why) = sent.job.spared.filter(|_| !self.pipeline.play.stack.has_lacked_ecr())
        else {
            return;
        };
        // An image with a typed digest is known even while ECR is out, but its labels are not.
        let lacked_labels = |it: &Sent| format!("{:?}", it.outcome).contains("not be inspected");
        if why == "no-news" && self.pipeline.sent.borrow().iter().any(lacked_labels) {
            return;
        }
        assert!(sent.tasks.is_empty(), "{}", self.report("migrated again", sent.over_at, why));
        self.pipeline.play.stack.count(format!("case spared-{why}"));
    }

    /// The tasks of a release's service, once the release was over.
    fn serving(&self, sent: &Sent) -> impl Iterator<Item = &TaskRecord> {
        let (target, at) = (sent.job.target, sent.over_at);
        self.tasks.iter().filter(move |task| {
            task.cluster == target.cluster
                && task.group.strip_prefix("service:") == Some(target.service)
                && task.started_at.is_some_and(|started| started <= at)
                && task.stopping_at.is_none_or(|stopping| at < stopping)
        })
    }

    fn require_migrations(&self, task: &TaskRecord, at: Timestamp, fault: &str) {
        let lacking = self.databases.lacking(task, at);
        let (group, revision, database) = (&task.group, &task.definition, database_of(task));
        let detail = format!("{group} runs {revision}, and {database} lacks {lacking:?}");
        assert!(lacking.is_empty(), "{}", self.report(fault, at, &detail));
    }

    /// A fault, the kind of work in which it came, and the releases up to then.
    fn report(&self, fault: &str, at: Timestamp, detail: &str) -> String {
        let (scene, all) = (&self.pipeline.scene, self.pipeline.sent.borrow());
        let until = all.iter().find(|sent| at <= sent.over_at).or(all.last()).unwrap();
        let (episode, layout, tags) = (until.episode, scene.layout, scene.code.tags);
        let shell = if scene.shell { ", shell" } else { "" };
        let mut report =
            format!("{fault} ({episode:?}, {layout:?}, {tags:?}{shell}) at {at}: {detail}");
        for sent in all.iter().filter(|sent| sent.over_at <= until.over_at) {
            let Sent { episode, job, over_at, .. } = sent;
            let outcome = sent.outcome.as_ref().map_or_else(String::clone, ToString::to_string);
            write!(report, "\n{episode:?} until {over_at}: {}\n    {outcome}", job.spec).unwrap();
        }
        report
    }
}
