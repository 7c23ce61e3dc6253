//! Bringing a timeline up to date with what ECS shows. Pure.
//!
//! ECS's reads can be minutes old, so where it and the timeline differ, ECS's own dates decide
//! which knows better.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::entry::STEP;
use super::{Checks, Course, Entry, Maker, Snapshot, Timeline};
use crate::deployment::Followed;
use crate::model::{
    ContainerImages, Definition, DefinitionArn, Deployment, Digests, Image, PastDeployment,
    READ_AGE, RolloutState, Service, elapsed, with_margin,
};
use crate::release::record::Replaced;

/// How many of the latest entries are sure to have been read along with the one before.
const ENTRIES_KNOWN: usize = 100;

impl Timeline {
    /// Entries that were found while their release was making them are dropped for the release's.
    pub(super) fn new(mut entries: Vec<Entry>) -> Self {
        entries.sort_by(|a, b| (a.at, &a.name).cmp(&(b.at, &b.name)));
        let all = Self(entries.clone());
        entries.retain(|entry| match entry.by {
            Maker::Release(_) => true,
            Maker::Gatepost => {
                !all.entries().any(|it| it.mark().is_some() && it.is_on(&entry.state.definition))
            }
            Maker::SomebodyElse => !all.entries().any(|it| {
                it.mark().is_some()
                    && it.deployment.as_ref().is_some_and(|deployment| deployment.ours)
                    && all.is_deployment(it, &entry.state.definition, entry.began)
            }),
        });
        // To restart code does not make it any better than its checks found it.
        let mut checks = Checks::Passed;
        for entry in entries.iter_mut().filter(|it| it.is_established()) {
            entry.checks = if entry.is_a_restart() { checks } else { entry.checks };
            checks = entry.checks;
        }
        Self(entries)
    }

    /// Whether `entry` stands for the deployment of `definition` that ECS dates `created_at`. Its
    /// history gives no id that its other reads have too.
    fn is_deployment(
        &self,
        entry: &Entry,
        definition: &DefinitionArn,
        created_at: Timestamp,
    ) -> bool {
        let (first, last) = (entry.began.min(created_at), entry.began.max(created_at));
        let comes_between =
            |it: &Entry| it.state.definition != *definition && first < it.began && it.began < last;
        entry.course != Course::Untouched
            && entry.state.definition == *definition
            && last <= with_margin(first)
            && !self.changes().any(comes_between)
    }

    /// Takes in a deployment that has succeeded. `image` tells what a registered name stands for.
    pub(super) fn note_success(&mut self, past: &PastDeployment, image: impl Fn(&str) -> Image) {
        let is_it = |entry: &Entry| self.is_deployment(entry, &past.definition, past.created_at);
        let mut known: Vec<_> = (0..self.0.len()).filter(|index| is_it(&self.0[*index])).collect();
        let mut images: ContainerImages =
            past.images.iter().map(|(name, reference)| (name.clone(), image(reference))).collect();
        for container in past.digests.keys() {
            images.entry(container.clone()).or_insert(Image::new("", None));
        }
        for (name, image) in &mut images {
            image.learn(past.digests.get(name));
        }
        if known.is_empty() {
            let next = self
                .0
                .iter()
                .position(|it| it.course != Course::Untouched && it.began > past.created_at);
            known.push(self.insert(next, &past.definition, images.clone(), past.created_at));
        }
        for index in known {
            let entry = &mut self.0[index];
            if matches!(entry.course, Course::Requested | Course::Deploying) {
                entry.course = Course::Deployed;
            }
            for (container, image) in &images {
                let own = entry.state.images.entry(container.clone()).or_insert(image.clone());
                own.learn(past.digests.get(container));
                if own.name().is_empty() {
                    *own = Image::new(image.name(), own.digest());
                }
            }
        }
    }

    /// ECS's history from before this has been taken in: it was read for each later release, and by
    /// then no read could lag so far.
    pub(super) fn settled_until(&self) -> Option<Timestamp> {
        let mut released =
            self.changes().rev().filter(|it| it.mark().is_some() && it.deployment.is_some());
        Some(released.nth(2)?.began - READ_AGE)
    }

    /// What the latest entries replaced. That of an earlier one may be in an entry that was not read.
    pub(super) fn replaced(&self) -> Vec<Replaced> {
        let latest = &self.0[self.0.len().saturating_sub(ENTRIES_KNOWN)..];
        latest.iter().filter_map(|entry| entry.replaced.clone()).collect()
    }

    /// Takes in the deployments that releases found, which ECS's history may not show yet, or any
    /// more.
    pub(super) fn note_replaced(&mut self) {
        for Replaced { definition, since, digests } in self.replaced() {
            // ECS's own rollback gives an old deployment a new date.
            let is_earlier = |it: &Entry| it.began <= since && it.course != Course::Untouched;
            let good =
                self.0.iter().rposition(|it| is_earlier(it) && it.course == Course::Deployed);
            if let Some(good) = good.filter(|index| self.0[*index].state.definition == definition) {
                let later = self.0[good + 1..]
                    .iter_mut()
                    .filter(|it| is_earlier(it) && it.state.definition != definition);
                later.for_each(|entry| entry.course = Course::Reverted);
            }
            let then =
                self.changes().rfind(|it| it.began <= since && it.course != Course::Reverted);
            let created_at =
                then.filter(|it| it.state.definition == definition).map_or(since, |it| it.began);
            let past = PastDeployment { definition, images: BTreeMap::new(), digests, created_at };
            self.note_success(&past, |name| Image::new(name, None));
        }
    }

    /// Takes in a read of the service.
    pub(super) fn note_service(&mut self, service: &Service, now: Timestamp) {
        let last_seen = self.changes().rev().find_map(|entry| entry.deployment.as_ref());
        let Some(primary) = service.primary() else { return };
        if last_seen.is_some_and(|seen| seen.is_newer_than(service, now)) {
            return;
        }
        // ECS's history may have been out of reach, or may not go back so far.
        if let Some(completed) = service.last_completed(None).filter(|_| self.current().is_none()) {
            self.note_deployment(completed, now);
        }
        let last = self.changes().next_back();
        let is_outdated = |last: &Entry| match (&last.deployment, last.course) {
            // ECS does not go back from a deployment that has completed.
            (Some(seen), Course::Reverted) => {
                seen.deployment == primary.id && primary.rollout != RolloutState::Completed
            }
            // Only ECS's history, or a call with no answer, tells of something later.
            (None, _) => {
                (last.state.definition != primary.definition || is_unseen(last, primary))
                    && primary.updated_at <= with_margin(last.began)
                    && elapsed(last.began, now) < READ_AGE
            }
            (Some(_), _) => false,
        };
        if !last.is_some_and(is_outdated) {
            self.note_deployment(primary, now);
        }
    }

    fn note_deployment(&mut self, deployment: &Deployment, now: Timestamp) {
        let is_on_it = |entry: &Entry| {
            entry.state.definition == deployment.definition && !is_unseen(entry, deployment)
        };
        let is_live = |entry: &Entry| !matches!(entry.course, Course::Untouched | Course::Reverted);
        let (current, last_good) = (
            self.0.iter().rposition(is_live),
            self.0.iter().rposition(|entry| entry.course == Course::Deployed),
        );
        let index = if let Some(current) = current.filter(|index| is_on_it(&self.0[*index])) {
            current
        } else if let Some(last_good) = last_good.filter(|index| is_on_it(&self.0[*index])) {
            let later = self.0[last_good + 1..].iter_mut().filter(|entry| is_live(entry));
            return later.for_each(|entry| entry.course = Course::Reverted);
        } else {
            self.insert(None, &deployment.definition, ContainerImages::new(), deployment.created_at)
        };
        let entry = &mut self.0[index];
        let seen = entry.deployment.get_or_insert_with(|| Followed::new(deployment, false, now));
        let may_go_on = match entry.course {
            Course::Requested | Course::Deploying => true,
            // Somebody has tried again.
            Course::Failed => seen.deployment != deployment.id,
            Course::Untouched | Course::Deployed | Course::Reverted => false,
        };
        if may_go_on {
            entry.course = match deployment.rollout {
                RolloutState::InProgress => Course::Deploying,
                RolloutState::Completed => Course::Deployed,
                RolloutState::Failed(_) => Course::Failed,
            };
        }
    }

    /// Gives the current entry its settings, its images' names, and the digests that tasks report.
    pub(super) fn note_images(
        &mut self,
        definition: &Definition,
        images: &ContainerImages,
        digests: &Digests,
    ) {
        let is_live = |entry: &&mut Entry| entry.is_established();
        let Some(current) =
            self.0.iter_mut().rfind(is_live).filter(|it| it.state.definition == definition.arn)
        else {
            return;
        };
        current.state.settings = Some(definition.document.settings());
        for (container, image) in images {
            let own = current.state.images.entry(container.clone()).or_insert(image.clone());
            if own.name().is_empty() {
                *own = Image::new(image.name(), own.digest());
            }
        }
        for (container, digest) in digests {
            current.state.images.entry(container.clone()).and_modify(|it| it.correct(digest));
        }
    }

    /// Takes in a revision of the family. `is_latest` is for one that has become the latest again,
    /// since those after it were deregistered.
    pub(super) fn note_revision(
        &mut self,
        state: Snapshot,
        by: Maker,
        registered_at: Timestamp,
        is_latest_again: bool,
    ) {
        let arn = state.definition.clone();
        if !is_latest_again && self.entries().any(|entry| entry.is_on(&arn)) {
            return;
        }
        // The release that asked for it may have ended before it heard ECS's answer.
        let asked_for_it = |entry: &&mut Entry| {
            let has = |(name, own): (&String, &Image)| {
                state.images.get(name).is_some_and(|it| it.may_be(own))
            };
            entry.course == Course::Requested && entry.state.images.iter().all(has)
        };
        if let Some(entry) = self.0.iter_mut().rfind(asked_for_it).filter(|_| by == Maker::Gatepost)
        {
            if entry.state.settings_from.revision().is_none() {
                entry.state.settings_from = arn.clone();
            }
            (entry.state.definition, entry.course) = (arn, Course::Deploying);
            return;
        }
        let is_later = |it: &Entry| it.revision().is_some_and(|it| it.revision() > arn.revision());
        let next = self.0.iter().position(is_later).filter(|_| !is_latest_again);
        let index = self.insert(next, &arn, state.images, registered_at);
        let entry = &mut self.0[index];
        (entry.by, entry.course) = (by, Course::Deployed);
        (entry.state.settings, entry.state.settings_from) = (state.settings, state.settings_from);
    }

    /// Adds somebody else's entry before that at `next`, or else at the end, and gives its index.
    fn insert(
        &mut self,
        next: Option<usize>,
        definition: &DefinitionArn,
        images: ContainerImages,
        began: Timestamp,
    ) -> usize {
        let index = next.unwrap_or(self.0.len());
        let after = self.0[..index].iter().map(Entry::until).max();
        let mut at = after.map_or(began, |after| began.max(after + STEP));
        if let Some(next) = self.0.get(index).filter(|next| at >= next.at) {
            let earliest =
                self.0[..index].last().map_or(next.at - STEP, |it| it.at.max(next.at - STEP));
            at = earliest + elapsed(earliest, next.at) / 2;
        }
        // To deploy a revision again does not make it any better than its checks found it.
        let is_same = |it: &&Entry| {
            it.is_on(definition)
                && images
                    .iter()
                    .all(|(name, own)| it.state.images.get(name).is_none_or(|it| it.may_be(own)))
        };
        let same = self.0[..index].iter().rfind(is_same);
        let settings_from =
            self.entries().find(|it| it.is_on(definition)).map(|it| &it.state.settings_from);
        let entry = Entry {
            at,
            name: definition.name().to_owned(),
            by: Maker::SomebodyElse,
            replaced: None,
            state: Snapshot {
                definition: definition.clone(),
                settings: same.and_then(|same| same.state.settings.clone()),
                settings_from: settings_from.unwrap_or(definition).clone(),
                images,
            },
            code: Vec::new(),
            course: Course::Requested,
            checks: same.map_or(Checks::Passed, |same| same.checks),
            began,
            deployment: None,
        };
        self.0.insert(index, entry);
        index
    }
}

/// Whether `entry` is a release's call that had no answer, and `deployment` is too old to be its
/// result. A forced deployment has the revision of the one before.
fn is_unseen(entry: &Entry, deployment: &Deployment) -> bool {
    entry.course == Course::Requested
        && !entry.code.is_empty()
        && with_margin(deployment.created_at) < entry.began
}
