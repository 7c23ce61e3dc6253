//! What the team remembers, and so what it believes a rollback will do.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::account::{Settings, State, Thing, View};

/// For each thing, what it last had that worked. There are several where nobody could say which
/// that is, as after a release that was cancelled.
pub type Good = BTreeMap<Thing, Vec<State>>;

/// A release that was accepted.
#[derive(Clone)]
pub struct Entry {
    pub id: String,
    /// Null if a stack sent it.
    pub request: Value,
    pub things: Vec<Thing>,
    pub code: String,
    pub before: Moment,
    /// Only a success has one.
    pub after: Option<Moment>,
    pub has_changed_a_service: bool,
    pub is_undone: bool,
    /// It failed, and said that it had left every service alone.
    pub was_idle: bool,
}

#[derive(Clone)]
pub struct Moment {
    pub good: Good,
    /// How many releases, and how many revisions of the team's own, there had been.
    pub releases: usize,
    revisions: usize,
}

/// A revision that Terraform, a CI job or a person registered.
pub struct Revision {
    pub family: &'static str,
    pub name: String,
    pub settings: Settings,
}

#[derive(Default)]
pub struct Diary {
    pub entries: Vec<Entry>,
    pub good: Good,
    pub revisions: Vec<Revision>,
    /// The release that gave each service what it has, where that is plain.
    pub last_change: BTreeMap<Thing, usize>,
    /// The services that somebody has given a tag by hand, whose digest ECS does not report.
    pub unreported: BTreeSet<Thing>,
}

/// What the team expects of a rollback.
pub struct Return {
    pub moment: Moment,
    /// The releases that it undoes.
    pub undone: Vec<usize>,
    pub things: Vec<Thing>,
}

impl Diary {
    pub fn now(&self) -> Moment {
        let (releases, revisions) = (self.entries.len(), self.revisions.len());
        Moment { good: self.good.clone(), releases, revisions }
    }

    pub fn works(&mut self, thing: Thing, state: &State) {
        self.good.insert(thing, vec![state.clone()]);
    }

    pub fn may_work(&mut self, thing: Thing, state: &State) {
        self.good.entry(thing).or_default().push(state.clone());
    }

    /// The newest revision of `family` that is the team's own.
    pub fn owners(&self, family: &str) -> &Revision {
        self.revisions.iter().rfind(|revision| revision.family == family).unwrap()
    }

    /// A rollback to a moment takes back every release since then of the chosen one's services.
    pub fn return_to(&self, moment: &Moment, chosen: usize) -> Return {
        let ours = &self.entries[chosen].things;
        let shares = |index: &usize| {
            self.entries[*index].things.iter().any(|it| it.is_service() && ours.contains(it))
        };
        let undone: Vec<_> = (moment.releases..self.entries.len()).filter(shares).collect();
        let mut things: Vec<_> =
            undone.iter().flat_map(|index| self.entries[*index].things.clone()).collect();
        things.sort_unstable();
        things.dedup();
        Return { moment: moment.clone(), undone, things }
    }

    /// Whether `thing` is where the team expects it after a rollback that found it in `found`.
    /// `is_adrift` says that a tag which it named at that moment has been pushed over.
    pub fn is_back(
        &self,
        back: &Return,
        thing: Thing,
        found: &View,
        state: &State,
        is_adrift: bool,
    ) -> bool {
        let (then, found) = (&back.moment.good[&thing], &found[&thing]);
        let is_withdrawn = |code: &str| {
            let mut undone = back.undone.iter().map(|index| &self.entries[*index]);
            undone.any(|it| it.code == code && it.things.contains(&thing) && !it.was_idle)
        };
        // Nobody minds if a rollback passes by a release that did nothing.
        let mut naming = back
            .undone
            .iter()
            .map(|index| &self.entries[*index])
            .filter(|it| it.things.contains(&thing));
        if state.is(found) && naming.all(|entry| entry.was_idle) {
            return true;
        }
        // What somebody else put there is not the rollback's to undo, though it may.
        if state.is(found) && !is_withdrawn(&found.code) {
            return true;
        }
        if thing.is_service() {
            return then
                .iter()
                .any(|it| it.is(state) || (is_adrift && it.settings == state.settings));
        }
        // A schedule may follow a service that is in its family.
        let beside = back.moment.good.iter().filter(|(other, _)| other.family() == thing.family());
        let then: Vec<_> = beside.flat_map(|(_, states)| states).collect();
        let since = &self.revisions[back.moment.revisions..];
        let theirs: Vec<_> = since.iter().filter(|it| it.family == thing.family()).collect();
        // A tag may have held the withdrawn code already. The services say what is old then.
        let follows_a_tag = back.moment.good[&thing]
            .iter()
            .any(|it| !it.image.contains('@') && is_withdrawn(&it.code));
        let services = back
            .moment
            .good
            .iter()
            .filter(|(other, _)| other.is_service() && back.things.contains(other));
        let has_their_code =
            services.flat_map(|(_, states)| states).any(|it| it.code == state.code);
        let has_old_code = ((follows_a_tag || is_adrift) && has_their_code)
            || then.iter().any(|it| it.code == state.code)
            || ((is_adrift || !theirs.is_empty()) && !is_withdrawn(&state.code));
        let has_old_settings = then.iter().any(|it| it.settings == state.settings);
        let has_a_service =
            back.moment.good.keys().any(|it| it.is_service() && it.family() == thing.family());
        let has_settings = match theirs.last() {
            // Nobody would have a rollback of code take Terraform's change out of a schedule.
            Some(last) if last.settings == found.settings && !has_a_service => {
                state.settings == last.settings
            }
            _ => has_old_settings || theirs.iter().any(|it| it.settings == state.settings),
        };
        has_old_code && has_settings
    }
}
