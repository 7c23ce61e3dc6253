//! The tasks that a cluster still remembers, by each thing that they can be listed by.

use std::collections::{BTreeMap, BTreeSet};

use super::Task;
use crate::sim::ids::Id;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Filter {
    All,
    Family(String),
    StartedBy(String),
    Host(Id),
    Service(Id),
}

#[derive(Default)]
pub struct TaskIndex(BTreeMap<Filter, BTreeSet<Id>>);

impl TaskIndex {
    pub fn get(&self, filter: &Filter) -> &BTreeSet<Id> {
        static NONE: BTreeSet<Id> = BTreeSet::new();
        self.0.get(filter).unwrap_or(&NONE)
    }

    pub(super) fn insert(&mut self, task: &Task) {
        for filter in filters_of(task) {
            self.0.entry(filter).or_default().insert(task.id);
        }
    }

    pub(super) fn remove(&mut self, task: &Task) {
        for filter in filters_of(task) {
            self.0.entry(filter).or_default().remove(&task.id);
        }
    }
}

fn filters_of(task: &Task) -> impl Iterator<Item = Filter> {
    let filters = [
        Some(Filter::All),
        Some(Filter::Family(task.plan.definition.spec.family.clone())),
        task.plan.started_by.clone().map(Filter::StartedBy),
        task.host.map(Filter::Host),
        task.plan.service.map(Filter::Service),
    ];
    filters.into_iter().flatten()
}
