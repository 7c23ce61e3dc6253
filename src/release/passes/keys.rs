//! Where a step's passes are kept. The lock is in every key, and so is the cluster.

use crate::model::digest;
use crate::ports::Key;
use crate::release::record::{Identity, Release};

pub struct Keys {
    /// The last release to pass the step.
    pub latest: Key,
    /// The last release to pass this very task, if its code is pinned.
    pub same_task: Option<Key>,
}

impl Keys {
    pub fn of(release: &Release, identity: &Identity) -> Self {
        Self {
            latest: key(release, &format!("latest#{}", in_cluster(release, identity))),
            same_task: identity.task.as_ref().map(|task| key(release, &format!("task#{task}"))),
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
