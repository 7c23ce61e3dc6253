//! Keeping track of how a deployment is going, and failing it at `MaxFailedTasks` or
//! `ProgressTimeout`.
//!
//! Events tell of failed tasks at once. In case one is lost, the service's stopped tasks are read
//! whenever its counts suggest a failure that is not known.

use std::ops::ControlFlow::Continue;
use std::time::Duration;

use jiff::Timestamp;

use super::Call;
use super::{Flow, LONGEST_WAIT, Planner, problem};
use crate::model::{Health, Service, Task, elapsed};
use crate::release::record::{Progress, Setback, TargetState};

/// Events tell of a deployment's end, so these reads are only for its counts and for a lost event.
const SHORTEST_WAIT: Duration = Duration::from_secs(20);
/// Tasks that are still not running after this long may be crashing. ECS does not count them all.
const USUAL_START: Duration = Duration::from_secs(90);
/// How long a failed deployment waits for the exit code of its last task.
const EXIT_CODE_DELAY: Duration = Duration::from_secs(10);

/// When to read a service again: often while somebody is likely to watch, and seldom during a long
/// bake.
pub fn next_look(updated_at: Timestamp, now: Timestamp) -> Timestamp {
    now + (elapsed(updated_at, now) / 20).clamp(SHORTEST_WAIT, LONGEST_WAIT)
}

impl<'a> Planner<'a> {
    pub(super) fn note_progress(&mut self, index: usize) -> Flow {
        let target = &mut self.release.work.changes.services[index];
        if let TargetState::Deploying(followed) | TargetState::Deployed(followed) = &target.state
            && target.progress.as_ref().is_none_or(|it| it.deployment != followed.deployment)
        {
            let counts_from = (!followed.ours).then_some(followed.since);
            target.progress = Some(Progress::new(&followed.deployment, counts_from));
        }
        if target.progress.as_ref().is_none_or(|progress| progress.is_final) {
            return Continue(());
        }
        let service = self.observed.service(&target.arn);
        let has_changed = service.is_some_and(|service| note_counts(self.progress(index), service));
        if let TargetState::Deploying(followed) = &self.release.work.changes.services[index].state {
            let is_slow = elapsed(followed.since, self.now) >= USUAL_START;
            let fresh = service.filter(|it| !followed.is_newer_than(it, self.now));
            if let Some(service) = service {
                self.note_stage(index, service, has_changed)?;
                let progress = self.progress(index);
                let lacks_tasks = is_slow && progress.running < progress.desired;
                if lacks_tasks || progress.lacks_an_explanation() {
                    self.make(Call::ReadStoppedTasks { service: index })?;
                }
            }
            self.note_problems(index, service)?;
            self.enforce_limit(index);
            // This reads each service's tasks, which must not hold up the news of another's end.
            if let Some(service) =
                fresh.filter(|_| !self.observed.is_early || !self.observed.a_deployment_ended)
            {
                self.enforce_pace(index, service, is_slow)?;
            }
        }
        match self.release.work.changes.services[index].state {
            TargetState::Deployed(_) => {
                let progress = self.progress(index);
                // The deployment has succeeded, so a placement problem no longer applies.
                progress.problem.take_if(|problem| problem.task.is_none());
                (progress.stage, progress.is_final) = (None, true);
            }
            TargetState::Failed { .. } => self.explain_failure(index, service)?,
            TargetState::Untouched
            | TargetState::Updating { .. }
            | TargetState::Deploying(_)
            | TargetState::Spared => {}
        }
        Continue(())
    }

    fn progress(&mut self, index: usize) -> &mut Progress {
        self.release.work.changes.services[index].progress.get_or_insert_default()
    }

    /// The stage takes a call of its own. A plain rolling deployment leaves its first stage only
    /// when it begins to stop old tasks, so until then it is not read again.
    fn note_stage(&mut self, index: usize, service: &Service, has_changed: bool) -> Flow {
        if service.current_deployment.is_some() && (has_changed || service.strategy.has_stages) {
            self.make(Call::ReadRecord { service: index })?;
        }
        if let Some(record) = self.observed.records.get(&index) {
            self.progress(index).stage.clone_from(&record.stage);
        }
        Continue(())
    }

    fn enforce_pace(&mut self, index: usize, service: &Service, is_slow: bool) -> Flow {
        if self.release.work.changes.services[index].has_failed() {
            return Continue(());
        }
        // A stage that could not be read may be a bake.
        let record = self.observed.records.get(&index);
        let mut is_resting = record.map_or(service.strategy.has_stages, |it| it.is_resting);
        let Progress { running, desired, stage, deployment, .. } = self.progress(index).clone();
        if !is_resting && running >= desired {
            if is_slow {
                self.make(Call::ReadServiceTasks { service: index })?;
            }
            let mut tasks = self.observed.service_tasks.get(&index).into_iter().flatten();
            is_resting =
                !tasks.any(|it| it.started_by == deployment && it.health == Health::Unhealthy);
        }
        let (now, limit) = (self.now, self.release.policy().progress_timeout());
        if self.progress(index).pace.note(running, stage.as_ref(), is_resting, now)
            >= Duration::from(limit)
        {
            self.give_up_on(index, &format!("made no progress for {limit} (ProgressTimeout)"));
        }
        Continue(())
    }

    fn give_up_on(&mut self, index: usize, reason: &str) {
        let is_left = !self.would_roll_back();
        let target = &mut self.release.work.changes.services[index];
        let left = format!(", and ECS was left trying to deploy {}", target.definition().name());
        target.fail(Setback::Failed, &format!("{reason}{}", if is_left { &left } else { "" }));
    }

    /// Counts the new tasks that have failed, and says what the latest trouble was.
    fn note_problems(&mut self, index: usize, service: Option<&Service>) -> Flow {
        let tasks = self.failed_tasks(index);
        let progress = self.progress(index);
        for task in &tasks {
            progress.note_failure(task);
        }
        let obstacle = service.and_then(|service| problem::obstacle(service, &progress.deployment));
        let known = progress.problem.as_ref().map(problem::rank);
        let task = tasks.into_iter().max_by_key(|task| problem::rank_of_task(task));
        let task = task.filter(|task| Some(problem::rank_of_task(task)) > known);
        let obstacle = obstacle.filter(|event| {
            let rank = Some(problem::rank_of_obstacle(event));
            rank > known && rank > task.map(problem::rank_of_task)
        });
        if task.is_none() && obstacle.is_none() {
            return Continue(());
        }
        let arn = self.release.work.changes.services[index].definition();
        self.make(Call::ReadDefinition(arn.clone()))?;
        // Without the definition, a variable's value in ECS's words could not be hidden.
        if let Some(definition) = self.observed.definitions.get(arn) {
            self.progress(index).problem = (obstacle
                .map(|it| problem::of_obstacle(it, definition)))
            .or(task.map(|it| problem::of_task(it, definition)));
        }
        Continue(())
    }

    fn failed_tasks(&mut self, index: usize) -> Vec<&'a Task> {
        let read = self.observed.stopped_tasks.get(&index).into_iter().flatten();
        let told = self.observed.events.iter().chain(read);
        let deployment = &self.progress(index).deployment;
        told.filter(|task| task.started_by == *deployment && task.has_failed()).collect()
    }

    fn enforce_limit(&mut self, index: usize) {
        let count = self.progress(index).failed_tasks();
        let limit =
            self.release.policy().max_failed_tasks.filter(|_| !self.release.is_going_back());
        if let Some(limit) = limit.or(self.progress(index).own_limit).filter(|it| count >= *it) {
            self.give_up_on(index, &format!("reached MaxFailedTasks ({limit})"));
        }
    }

    fn explain_failure(&mut self, index: usize, service: Option<&Service>) -> Flow {
        let now = self.now;
        let failed_at = *self.progress(index).failed_at.get_or_insert(now);
        self.make(Call::ReadStoppedTasks { service: index })?;
        self.note_problems(index, service)?;
        let progress = self.progress(index);
        progress.stage = None;
        progress.is_final = progress.problem.as_ref().is_none_or(|problem| problem.is_complete)
            || elapsed(failed_at, now) >= EXIT_CODE_DELAY;
        Continue(())
    }
}

/// Copies the service's task counts into `progress`. Says whether they have changed in a way that
/// may come with a new stage.
fn note_counts(progress: &mut Progress, service: &Service) -> bool {
    let counts = |it: &Progress| (it.desired, it.outgoing, it.reported_failures);
    let before = counts(progress);
    match service.deployments.iter().find(|it| it.id == progress.deployment) {
        Some(deployment) => {
            // ECS winds the desired count of a replaced deployment down to 0.
            if deployment.primary {
                progress.desired = deployment.desired;
            }
            progress.running = deployment.running;
            progress.note_reported_failures(deployment.failed_tasks);
        }
        None => progress.running = 0,
    }
    // The circuit breaker's own threshold.
    // https://docs.aws.amazon.com/AmazonECS/latest/developerguide/deployment-circuit-breaker.html
    let threshold = progress.desired.div_ceil(2).clamp(3, 100);
    progress.own_limit = (!service.strategy.has_circuit_breaker).then_some(threshold);
    let others = service.deployments.iter().filter(|it| it.id != progress.deployment);
    progress.outgoing = others.map(|deployment| deployment.running).sum();
    counts(progress) != before
}
