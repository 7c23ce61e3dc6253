//! Reading the task definitions of daemons' tasks, for what no record has.

use std::collections::{BTreeMap, BTreeSet};

use super::observe::{Look, Observer};
use crate::daemon::observations::Observations;
use crate::daemon::record::Daemon;
use crate::model::{Fault, Footprint, Health, Task, TaskStatus};

impl Observer<'_> {
    /// Reads whether a running task has a health check, and how much room it takes, if its revision
    /// is not on record: a service's new one, or one that a later put has replaced.
    pub(super) async fn read_definitions(&self, looks: &mut [Look<'_>]) -> Result<(), Fault> {
        let in_doubt = |task: &&Task| {
            task.status == TaskStatus::Running
                && self.daemons.iter().any(|daemon| lacks_facts(daemon, task))
        };
        let tasks = looks.iter().flat_map(|(_, observed)| observed.tasks.values());
        let definitions: BTreeSet<_> =
            tasks.filter(in_doubt).map(|task| task.definition.clone()).collect();
        for arn in definitions {
            let found = self.cx.ecs.definition(arn.as_str()).await?;
            let footprint = found.as_ref().map(Footprint::of);
            let is_unchecked = found.is_some_and(|found| !found.has_health_check());
            for (_, observed) in looks.iter_mut() {
                observed.footprints.insert(arn.clone(), footprint.clone());
                if is_unchecked {
                    observed.unchecked.insert(arn.clone());
                }
            }
        }
        Ok(())
    }

    /// Why a daemon's task stopped goes into a status and an event, and can quote a variable's value.
    pub(super) async fn hide_values(&self, hosts: &mut [Observations]) {
        let mut definitions = BTreeMap::new();
        let tasks = hosts.iter_mut().flat_map(|observed| observed.tasks.values_mut());
        for task in
            tasks.filter(|it| it.status == TaskStatus::Stopped && it.has_reason_in_free_text())
        {
            let mut owners = self.daemons.iter().filter_map(|it| Some((it, it.revision_of(task)?)));
            let Some((daemon, revision)) = owners.next() else { continue };
            let overrides = daemon.revision(revision).and_then(|it| it.overrides.as_ref());
            let overrides = overrides.map(|it| it.environment.clone()).unwrap_or_default();
            if !definitions.contains_key(&task.definition) {
                // If this read fails the restart goes ahead, and the reason says less.
                let found = self.cx.ecs.definition(task.definition.as_str()).await;
                definitions.insert(task.definition.clone(), found.ok().flatten());
            }
            *task = task.without_values(definitions[&task.definition].as_ref(), &overrides);
        }
    }
}

fn lacks_facts(daemon: &Daemon, task: &Task) -> bool {
    let Some(id) = daemon.revision_of(task) else { return false };
    let may_be_replaced =
        !daemon.goal().is(id) && (daemon.service.is_none() || daemon.canary().is_some());
    match daemon.revision(id) {
        Some(revision) => may_be_replaced && revision.footprint.is_none(),
        None => may_be_replaced || task.health == Health::Unknown,
    }
}
