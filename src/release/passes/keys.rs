//! Where a step's passes are kept. The lock is in every key.

use crate::model::digest;
use crate::ports::Key;
use crate::release::record::{Identity, Release};

pub struct Keys {
    /// The last release to pass the step.
    pub latest: Key,
    /// The last release to pass this very task, if its code is pinned.
    pub same_task: Option<Key>,
    /// The last release to start the step, whatever its code and its command.
    pub last_run: Key,
    /// The last release to start any step of its name. With other variables, that may be another
    /// tenant's step, or this very one.
    pub last_of_name: Key,
    /// The last release with `Rerun` and this step to have started any of its steps.
    pub rerun: Key,
}

impl Keys {
    pub fn of(release: &Release, name: &str, identity: &Identity) -> Self {
        Self {
            latest: key(release, &format!("latest#{}", in_cluster(release, identity))),
            same_task: identity.task.as_ref().map(|task| key(release, &format!("task#{task}"))),
            last_run: key(release, &format!("run#{}", identity.lineage)),
            last_of_name: key(release, &format!("name#{name}")),
            rerun: key(release, &format!("rerun#{}", identity.lineage)),
        }
    }
}

pub fn in_cluster(release: &Release, identity: &Identity) -> String {
    digest(&(&release.cluster, &identity.step))
}

pub fn key(release: &Release, name: &str) -> Key {
    Key::new(
        format!("lock#{}", release.lock.as_deref().unwrap_or_default()),
        format!("pass#{name}"),
    )
}
