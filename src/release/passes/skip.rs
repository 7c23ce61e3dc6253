//! Whether a step may be skipped. When in doubt it runs: a migration that runs again usually does
//! nothing, and one that is wrongly skipped breaks production.

use jiff::Timestamp;

use super::Pass;
use crate::model::{Image, repository};
use crate::release::record::{Phase, Release, Step, Target};
use crate::release::timeline::{Course, Entry, Timeline, Timelines};

/// What is on record for one step.
#[derive(Clone, Debug, Default)]
pub struct Evidence {
    /// The last pass of this very task.
    pub same_task: Option<Pass>,
    /// The step's last pass.
    pub latest: Option<Pass>,
    /// How the step's last run ended, and the last run of any step of its name.
    pub last_run: Option<Pass>,
    pub last_of_name: Option<Pass>,
    /// When a release with `Rerun` and this step last began.
    pub rerun: Option<Pass>,
    /// Those of the release's services, if the answer depends on them.
    pub timelines: Timelines,
}

/// A step whose code is unknown always runs.
pub fn may_be_skipped(release: &Release, step: &Step) -> bool {
    release.deploy().is_some_and(|deploy| !deploy.policy.rerun)
        && step.phase != Phase::Check
        && !step.code.is_empty()
        && step.code.values().all(|image| image.digest().is_some())
}

/// Whether its sender has said that the step's code is what passed before.
pub fn is_pinned(release: &Release, step: &Step) -> bool {
    step.has_typed_digests() || (release.version().is_some() && !release.policy().forces)
}

/// Whether the release could be a return to older code: it names no new code, and keeps each
/// service in its family.
pub fn may_go_back(release: &Release) -> bool {
    let stays = |target: &Target| target.before.definition.family() == target.definition().family();
    !release.policy().brings_code
        && release.version().is_none()
        && release.work.changes.services.iter().all(stays)
}

impl Evidence {
    /// Why `step` need not run, if it need not.
    pub fn skip_reason(&self, release: &Release, step: &Step) -> Option<String> {
        let stands = |pass: &&Pass| step.phase != Phase::After || self.has_not_been_undone(pass);
        let why = if let Some(pass) = self.same_code(release, step).filter(stands) {
            format!("the same code passed it in release {}", pass.release)
        } else if let Some(pass) = self.same_labels(step).filter(stands) {
            format!("its image has the labels with which it passed in release {}", pass.release)
        } else {
            let latest = self.other_code(release, step).filter(stands)?;
            let (wanted, passed) = (step.image()?, latest.code.get(&step.overrides.container)?);
            let is_old = self.went_live_before(step, latest) && self.has_only_old_code(release);
            if !is_old || !self.has_known_database(step, latest) {
                return None;
            }
            let (wanted, passed) = (wanted.name(), passed.name());
            format!(
                "{wanted} goes back from {passed}, which passed it in release {}",
                latest.release
            )
        };
        Some(format!("{why} (Rerun would run it)"))
    }

    pub fn needs_timelines(&self, release: &Release, step: &Step) -> bool {
        match self.same_code(release, step).or(self.same_labels(step)) {
            Some(_) => step.phase == Phase::After,
            None => self.other_code(release, step).is_some(),
        }
    }

    /// `Rerun` says that the database may have lost what any earlier pass did, even that of a step
    /// which the release never came to.
    fn holds(&self, pass: &Pass) -> bool {
        let is_newer = |rerun: &Pass| pass.release == rerun.release || pass.at > rerun.at;
        !pass.withdrawn && self.rerun.as_ref().is_none_or(is_newer)
    }

    /// The pass of this very task, if it ran the digests that the step would.
    fn same_code(&self, release: &Release, step: &Step) -> Option<&Pass> {
        let pass =
            self.same_task.as_ref().filter(|it| self.holds(it) && is_pinned(release, step))?;
        // A digest that was typed is part of the pass's key.
        (step.has_typed_digests() || differing(step, pass).next().is_none()).then_some(pass)
    }

    /// The step's last run, if it passed with the labels and the task that the step has now.
    fn same_labels(&self, step: &Step) -> Option<&Pass> {
        let own = step.identity.as_ref()?.labelled.as_ref()?;
        let (pass, namesake) = (self.last_run.as_ref()?, self.last_of_name.as_ref()?);
        let is_same = pass.labelled.as_ref() == Some(own)
            && namesake.labelled.as_ref().is_some_and(|it| it.labels == own.labels);
        (is_same && self.holds(pass) && !namesake.withdrawn).then_some(pass)
    }

    /// The step's last pass, if that was with other code.
    fn other_code(&self, release: &Release, step: &Step) -> Option<&Pass> {
        let pass = self.latest.as_ref().filter(|it| self.holds(it) && may_go_back(release))?;
        differing(step, pass).next().map(|_| pass)
    }

    /// Whether the step's code first went live before the code of `latest` did, and before that
    /// passed. Other code could be a hotfix whose migrations have never run.
    fn went_live_before(&self, step: &Step, latest: &Pass) -> bool {
        let first_live = |image: &Image| -> Option<Timestamp> {
            self.timelines.services().filter_map(|timeline| timeline.first_live(image)).min()
        };
        differing(step, latest).all(|(wanted, passed)| {
            let Some((passed, passed_at)) = passed.zip(latest.at) else { return false };
            // Another application may share the lock, and have a step of the same name.
            let is_other =
                !wanted.may_be(passed) && repository(wanted.name()) == repository(passed.name());
            let limit = first_live(passed).map_or(passed_at, |live| live.min(passed_at));
            is_other && first_live(wanted).is_some_and(|live| live < limit)
        })
    }

    /// Whether no service gets code that it has never run.
    fn has_only_old_code(&self, release: &Release) -> bool {
        release.work.changes.services.iter().all(|target| {
            let timeline = self.timelines.service(target.arn.name());
            target.code.keys().all(|it| timeline.first_live(&target.wanted.images[it]).is_some())
        })
    }

    /// Whether the step reaches the database that `latest` did, or its very revision has been live.
    /// Any other could name a database that nothing has migrated.
    fn has_known_database(&self, step: &Step, latest: &Pass) -> bool {
        let own = step.identity.as_ref().and_then(|identity| identity.database.as_ref());
        let has_served = |entry: &Entry| {
            entry.course == Course::Deployed
                && entry.is_on(step.definition.arn())
                && entry.state.images.values().any(|it| step.image().is_some_and(|own| it.is(own)))
        };
        (own.is_some() && own == latest.database.as_ref())
            || self.timelines.services().flat_map(Timeline::changes).any(has_served)
    }

    /// A rollback withdraws the passes of the `After` steps of what it undoes: the old code may
    /// have brought back what they cleared away.
    fn has_not_been_undone(&self, pass: &Pass) -> bool {
        let passed_in = |timeline: &Timeline| timeline.of_release(&pass.release).map(|it| it.at);
        let has_its_code = |entry: &&Entry| {
            entry.release() == Some(&pass.release)
                || entry.state.images.values().any(|own| pass.code.values().any(|it| it.is(own)))
        };
        let mut timelines =
            self.timelines.services().filter_map(|it| Some((it, passed_in(it)?))).peekable();
        timelines.peek().is_some()
            && timelines.all(|(timeline, at)| {
                // Even one that a later rollback has undone in turn.
                let mut released =
                    timeline.since(at).filter(|it| it.is_a_deploy()).filter(has_its_code);
                released.all(|entry| !timeline.changes().any(|it| it.undoes(entry)))
            })
    }
}

/// Each of the step's images that `pass` is not known to have run, and what it ran in its place.
fn differing<'a>(
    step: &'a Step,
    pass: &'a Pass,
) -> impl Iterator<Item = (&'a Image, Option<&'a Image>)> {
    let pairs = step.code.iter().map(|(container, wanted)| (wanted, pass.code.get(container)));
    pairs.filter(|(wanted, passed)| !passed.is_some_and(|passed| passed.is(wanted)))
}
