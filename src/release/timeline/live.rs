//! What a timeline says of the present: who put it there, under which version, and whether
//! somebody else has changed it since. Pure.

use super::{Entry, Timeline};
use crate::api::{LiveFamily, Released};
use crate::model::{ContainerImages, DefinitionArn, Image, abbreviated, listed};

impl Timeline {
    /// What the last release or rollback left here.
    fn left(&self) -> Option<&Entry> {
        self.entries().rfind(|it| it.is_established() && it.mark().is_some() && !it.is_a_restart())
    }

    /// Newest first, the entries that have had the code of `left` without a break. A rollback and a
    /// change of settings state no version of their own.
    fn with_its_code<'t>(&'t self, left: &'t Entry) -> impl Iterator<Item = &'t Entry> {
        let standing = self.standing_before(left.at + super::entry::STEP / 1000);
        let has_it = move |entry: &&Entry| {
            let has = |(name, own): (&String, &Image)| {
                entry.state.images.get(name).is_none_or(|it| it.name().is_empty() || it.may_be(own))
            };
            left.state.images.iter().all(has)
        };
        let is_candidate = move |it: &&Entry| *it == left || (it.is_good() && !it.is_a_restart());
        standing.filter(is_candidate).take_while(has_it)
    }

    fn version_of<'t>(&'t self, left: &'t Entry) -> Option<&'t String> {
        self.with_its_code(left).find_map(|entry| entry.mark()?.version.as_ref())
    }

    /// For the newest few entries of a longer timeline: whether the others could change [`Self::live`].
    pub(super) fn needs_older_entries(&self) -> bool {
        let oldest = self.changes().next();
        self.last_deploy().is_none_or(|last| Some(last) == oldest)
            || self.left().is_none_or(|left| {
                let has_other_code = |it: &Entry| {
                    it.at < left.at
                        && it.is_good()
                        && self.undoer_of(it).is_none()
                        && self.with_its_code(left).all(|same| same != it)
                        && !it.is_a_restart()
                };
                self.version_of(left).is_none() && !self.entries().any(has_other_code)
            })
    }

    /// The service or family `name`, which is on `definition` with `images`.
    pub fn live(
        &self,
        name: &str,
        definition: Option<&DefinitionArn>,
        images: &ContainerImages,
    ) -> LiveFamily {
        let left = self.left();
        let drift = left.and_then(|left| self.drift(left, definition?, images));
        let digest =
            |(name, image): (&String, &Image)| Some((name.clone(), image.digest()?.into()));
        let mark = left.and_then(Entry::mark);
        LiveFamily {
            name: name.to_owned(),
            task_definition: definition.cloned(),
            version: left.filter(|_| drift.is_none()).and_then(|it| self.version_of(it)).cloned(),
            images: images.iter().map(|(name, it)| (name.clone(), it.name().to_owned())).collect(),
            digests: images.iter().filter_map(digest).collect(),
            released: Released {
                release: mark.map(|mark| mark.id.clone()),
                actor: mark.and_then(|mark| mark.actor.clone()),
                released_at: left.map(|left| left.began),
            },
            drift,
        }
    }

    /// `revision`, and the copies that restarts have made of it, at any remove.
    fn with_copies<'t>(&'t self, revision: &'t DefinitionArn) -> Vec<&'t DefinitionArn> {
        let (mut all, mut is_on_it) = (vec![revision], false);
        for entry in self.entries().filter(|it| it.is_established()) {
            if entry.is_a_restart() && is_on_it {
                all.push(&entry.state.definition);
            }
            is_on_it = all.contains(&&entry.state.definition);
        }
        all
    }

    /// The revision that is here now, if that is `revision` or a restart's copy of it.
    pub fn restarted<'t>(&'t self, revision: &'t DefinitionArn) -> Option<&'t DefinitionArn> {
        let current = &self.established()?.state.definition;
        self.with_copies(revision).contains(&current).then_some(current)
    }

    fn drift(&self, left: &Entry, now: &DefinitionArn, images: &ContainerImages) -> Option<String> {
        let version = self.version_of(left).map(|it| format!(" ({})", abbreviated(it)));
        let version = version.unwrap_or_default();
        let expected = format!("{}{version}", left.state.definition.name());
        if !self.with_copies(&left.state.definition).contains(&now) {
            return Some(format!("gatepost left it on {expected}, and it is on {}", now.name()));
        }
        let is_other = |container: &&String| {
            let pair = left.state.images.get(*container).zip(images.get(*container));
            pair.is_some_and(|(was, is)| was.digest().and(is.digest()).is_some() && !was.is(is))
        };
        let others = listed(left.code.iter().filter(is_other));
        (!others.is_empty()).then(|| {
            format!("{expected} was deployed again after a push over its tag, and {others} has other code")
        })
    }
}
