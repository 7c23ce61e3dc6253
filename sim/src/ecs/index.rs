//! The tasks that a cluster still remembers, by each thing that they can be listed by.

use std::collections::{BTreeMap, BTreeSet};

use crate::ids::Id;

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

    pub fn insert(&mut self, task: Id, filters: impl Iterator<Item = Filter>) {
        for filter in filters {
            self.0.entry(filter).or_default().insert(task);
        }
    }

    pub fn remove(&mut self, task: Id, filters: impl Iterator<Item = Filter>) {
        for filter in filters {
            self.0.entry(filter).or_default().remove(&task);
        }
    }
}
