//! The record of what is live: a timeline for each service, and for each family.
//!
//! Every question about the past is answered here. A release's entries follow from its record, and
//! are saved with it, so each is there before the call that makes it true. What ECS shows besides
//! becomes somebody else's entry.

mod entry;
mod found;
mod live;
mod of_release;
mod read;
mod seed;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use jiff::Timestamp;

pub use entry::{Checks, Course, Entry, Maker, Mark, Snapshot, Subject};
pub use read::{Reader, writes};

use super::record::{Before, IfMoved, LockSource};
use crate::model::{
    ContainerImages, Definition, DefinitionArn, Image, Provenance, ReleaseId, digest_in, tag,
};

/// Oldest first.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Timeline(Vec<Entry>);

static EMPTY: Timeline = Timeline(Vec::new());

impl Timeline {
    pub fn entries(&self) -> impl DoubleEndedIterator<Item = &Entry> {
        self.0.iter()
    }

    /// The entries whose change has, or may have, reached ECS.
    pub fn changes(&self) -> impl DoubleEndedIterator<Item = &Entry> {
        self.entries().filter(|entry| entry.course != Course::Untouched)
    }

    pub fn since(&self, moment: Timestamp) -> impl DoubleEndedIterator<Item = &Entry> {
        self.changes().filter(move |entry| entry.at >= moment)
    }

    /// What a release builds on. Should a call that had no answer turn out to have arrived, the
    /// release finds the service moved, and fails.
    pub fn established(&self) -> Option<&Entry> {
        self.entries().rfind(|entry| entry.is_established())
    }

    /// What is there now, or may be.
    pub fn current(&self) -> Option<&Entry> {
        self.changes().rfind(|entry| entry.course != Course::Reverted)
    }

    pub fn of_release(&self, id: &ReleaseId) -> Option<&Entry> {
        self.entries().find(|entry| entry.release() == Some(id))
    }

    /// Newest first, the entries from before `moment` that no rollback had undone by then.
    pub fn standing_before(&self, moment: Timestamp) -> impl Iterator<Item = &Entry> {
        self.with_undoers(moment).filter(|(_, by)| by.is_none()).map(|(entry, _)| entry)
    }

    /// The rollback that has undone `entry`, unless a later one has brought it back.
    pub fn undoer_of(&self, entry: &Entry) -> Option<&Entry> {
        self.with_undoers(Timestamp::MAX).find(|(it, _)| *it == entry)?.1
    }

    /// The first rollback to undo `entry`, if it is still undone.
    pub fn first_undoer_of(&self, entry: &Entry) -> Option<&Entry> {
        let last = self.undoer_of(entry)?;
        let later = self.since(entry.at).filter(|it| it.course == Course::Deployed);
        later.take_while(|it| it.at < last.at).find(|it| it.undoes(entry)).or(Some(last))
    }

    fn with_undoers(&self, before: Timestamp) -> impl Iterator<Item = (&Entry, Option<&Entry>)> {
        let mut undoer: Option<(&Entry, Timestamp)> = None;
        self.changes().rev().filter(move |entry| entry.at < before).map(move |entry| {
            undoer = undoer.filter(|(_, moment)| entry.at >= *moment);
            let by = undoer.map(|(by, _)| by);
            if by.is_none() && !matches!(entry.course, Course::Failed | Course::Reverted) {
                undoer = entry.returns_to().map(|moment| (entry, moment));
            }
            (entry, by)
        })
    }

    /// Whether `entry` gave its service other code or settings than it had, or may have.
    pub fn is_a_change(&self, entry: &Entry) -> bool {
        let mut earlier = self.changes().rev().skip_while(|it| *it != entry).skip(1);
        let before = earlier.find(|it| it.course != Course::Reverted);
        entry.course != Course::Untouched && before.is_none_or(|it| !entry.holds(&it.state))
    }

    /// The last deploy that changed a service's code or settings.
    pub fn last_deploy(&self) -> Option<&Entry> {
        self.changes().rfind(|it| it.is_a_deploy() && self.is_a_change(it))
    }

    /// The later release that first changed what `entry` put in place.
    pub fn replacer_of(&self, entry: &Entry) -> Option<&ReleaseId> {
        let later = self.changes().filter(|it| it.at > entry.at && it.course != Course::Reverted);
        later.filter(|it| !it.is_a_restart() && !it.holds(&entry.state)).find_map(Entry::release)
    }

    /// The service as a release finds it, on `definition`.
    pub fn before(&self, definition: &DefinitionArn, if_moved: IfMoved) -> Before {
        let last_good = self.changes().rfind(|entry| entry.course == Course::Deployed);
        let current = self.current();
        // Whoever asks has the service's turn, so a release that has not succeeded has failed.
        let is_abandoned = |it: &&Entry| {
            (it.is_a_deploy() || it.is_a_restart())
                && matches!(it.course, Course::Requested | Course::Deploying | Course::Failed)
        };
        Before {
            definition: definition.clone(),
            last_good: last_good.map(|entry| entry.state.definition.clone()),
            replaced: None,
            deployment: self.changes().rev().find_map(|entry| entry.deployment.clone()),
            unseen: current.filter(|it| it.course == Course::Requested).map(|it| it.began),
            abandoned: current.filter(is_abandoned).map(|it| it.began),
            if_moved,
        }
    }

    /// The last lock that a successful deploy stated.
    pub fn remembered_lock(&self) -> Option<&String> {
        let last = |source| {
            let mut marks = self.entries().rev().filter_map(Entry::mark);
            marks.find(|it| it.succeeded_at.is_some() && it.lock_source == source)?.lock.as_ref()
        };
        // Those that took it keep it in memory after the one that stated it has dropped out.
        last(LockSource::Stated).or_else(|| last(LockSource::Remembered))
    }

    /// The release of a later build than `build`, if what that put here is still here.
    pub fn later_build_than(&self, build: &Provenance) -> Option<&Mark> {
        let current = self.current()?;
        let is_live = |entry: &&Entry| {
            let has = |(name, image): (&String, &Image)| {
                current.state.images.get(name).is_none_or(|it| it.may_be(image))
            };
            matches!(entry.course, Course::Deploying | Course::Deployed)
                && entry.state.images.iter().all(has)
        };
        let mut live = self.standing_before(Timestamp::MAX).filter(is_live).filter_map(Entry::mark);
        live.find(|it| {
            it.returns_to.is_none()
                && it.provenance.as_ref().is_some_and(|it| it.is_later_than(build))
        })
    }

    /// When `image` was first deployed with success.
    pub fn first_live(&self, image: &Image) -> Option<Timestamp> {
        let runs_it = |entry: &&Entry| entry.state.images.values().any(|own| own.is(image));
        self.changes().filter(|it| it.course == Course::Deployed).find(runs_it).map(|it| it.at)
    }

    /// For a family: whether somebody has registered unseen revisions right after that of `entry`.
    pub fn has_gap_after(&self, entry: &Entry) -> bool {
        let follows = entry.state.definition.revision().map(|revision| revision + 1);
        let next = self.changes().find(|it| it.at > entry.at);
        next.is_some_and(|it| {
            it.by == Maker::SomebodyElse && it.state.definition.revision() > follows
        })
    }

    /// For a family: the entry of the release that registered `revision`.
    pub fn registration_of(&self, revision: &DefinitionArn) -> Option<&Entry> {
        self.entries().find(|it| it.is_registration() && it.is_on(revision))
    }
}

/// The timelines that have been read.
#[derive(Clone, Debug, Default)]
pub struct Timelines(BTreeMap<Subject, Timeline>);

impl Timelines {
    pub fn of(&self, subject: &Subject) -> &Timeline {
        self.0.get(subject).unwrap_or(&EMPTY)
    }

    pub fn service(&self, name: &str) -> &Timeline {
        self.of(&Subject::Service(name.to_owned()))
    }

    pub fn family(&self, name: &str) -> &Timeline {
        self.of(&Subject::Family(name.to_owned()))
    }

    pub fn services(&self) -> impl Iterator<Item = &Timeline> {
        self.0.iter().filter(|(it, _)| matches!(it, Subject::Service(_))).map(|(_, line)| line)
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.0.values().flat_map(Timeline::entries)
    }

    /// A place for new entries that comes after all of these, however the clocks differ.
    pub fn next_place(&self, now: Timestamp) -> Timestamp {
        self.entries().map(|entry| entry.until() + entry::STEP).fold(now, Timestamp::max)
    }

    /// The revision that the settings of `revision` came from.
    pub fn settings_of<'a>(&'a self, revision: &'a DefinitionArn) -> &'a DefinitionArn {
        let states = self.entries().filter(|entry| entry.is_on(revision)).map(|it| &it.state);
        states.map(|it| &it.settings_from).find(|from| *from != revision).unwrap_or(revision)
    }

    /// The images that `definition` names. A spec's own definitions are as their sender typed them.
    pub fn images_of(&self, definition: &Definition, is_ours: bool) -> ContainerImages {
        let image = |name: &str| {
            if definition.arn.is_given() {
                Image::new(name, None)
            } else {
                self.image(name, is_ours)
            }
        };
        definition.containers.iter().map(|it| (it.name.clone(), image(&it.image))).collect()
    }

    /// What `reference` stands for in a registered definition. `is_ours` says that gatepost
    /// registered that, which decides only if no entry tells who wrote the digest.
    pub fn image(&self, reference: &str, is_ours: bool) -> Image {
        let as_it_is = Image::new(reference, None);
        let Some((name, _)) = reference.split_once('@') else { return as_it_is };
        let appended = Image::new(name, digest_in(reference));
        let images = || self.entries().flat_map(|entry| entry.state.images.values());
        if let Some(known) = images().find(|it| it.name() == name && it.is(&appended)) {
            return Image::new(known.name(), digest_in(reference));
        }
        let is_typed =
            !is_ours || tag(reference).is_none() || images().any(|it| it.name() == reference);
        if is_typed { as_it_is } else { appended }
    }
}
