//! What each database held at each moment, worked out from the tasks that the simulator ran.

use std::collections::BTreeSet;

use gatepost_sim::{ContainerRecord, TaskRecord};
use jiff::Timestamp;

use super::code::Code;

pub const CONTAINER: &str = "app";
/// The variable or secret that names a container's database, and the flag that overrules it.
pub const SETTING: &str = "DATABASE";
pub const FLAG: &str = "--database";
/// Applies every migration of its image.
pub const MIGRATE: [&str; 2] = ["manage", "migrate"];
/// Takes back the newest migration of its image.
pub const UNDO: [&str; 2] = ["manage", "undo"];

/// The database that a task really reached. Each cluster has a server of its own.
pub fn database_of(task: &TaskRecord) -> String {
    let ContainerRecord { words, environment, secrets, .. } = task.container(CONTAINER);
    let flagged = words.iter().skip_while(|word| *word != FLAG).nth(1);
    let name = flagged.or(environment.get(SETTING)).or(secrets.get(SETTING));
    format!("{}/{}", task.cluster, name.map_or("", String::as_str))
}

/// When a task's program came to its own end with 0. One that exits with 0 because it was told to
/// stop has not done its work.
pub fn finished_at(task: &TaskRecord) -> Option<Timestamp> {
    let app = task.container(CONTAINER);
    app.ended_at.filter(|at| app.succeeded && task.stopping_at.is_none_or(|stop| *at <= stop))
}

pub struct Databases<'a> {
    code: &'a Code,
    /// In the order in which they finished.
    finished: Vec<(Timestamp, &'a TaskRecord)>,
}

impl<'a> Databases<'a> {
    pub fn new(code: &'a Code, tasks: &'a [TaskRecord]) -> Self {
        let mut finished: Vec<_> =
            tasks.iter().filter_map(|task| Some((finished_at(task)?, task))).collect();
        finished.sort_by_key(|(at, _)| *at);
        Self { code, finished }
    }

    /// The migrations that a task's code needs, and that its database did not have at `moment`.
    pub fn lacking(&self, task: &TaskRecord, moment: Timestamp) -> Vec<String> {
        let applied = self.applied(&database_of(task), moment);
        let mut needed = self.migrations_of(task);
        needed.retain(|migration| !applied.contains(migration));
        needed
    }

    fn applied(&self, database: &str, moment: Timestamp) -> BTreeSet<String> {
        let mut applied = BTreeSet::new();
        let earlier = self.finished.iter().take_while(|(at, _)| *at <= moment);
        for (_, task) in earlier.filter(|(_, task)| database_of(task) == database) {
            let ran =
                |command: [&str; 2]| task.container(CONTAINER).words.iter().take(2).eq(command);
            let mut migrations = self.migrations_of(task);
            if ran(MIGRATE) {
                applied.extend(migrations);
            } else if ran(UNDO) {
                applied.remove(&migrations.pop().unwrap());
            }
        }
        applied
    }

    fn migrations_of(&self, task: &TaskRecord) -> Vec<String> {
        self.code.migrations(task.container(CONTAINER).digest.as_ref().expect("a task that ran"))
    }
}
