//! The lasting record of what has passed, and the two cases in which it lets a step be skipped.

use serde::{Deserialize, Serialize};

use super::record::{Release, Step, Verdict};
use crate::model::{DefinitionArn, Fault, ReleaseId, digest};
use crate::ports::{Key, Stored, Table, Write};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pass {
    pub release: ReleaseId,
    pub definition: DefinitionArn,
}

/// What is on record for one step.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Passes {
    /// The last release to pass or skip it.
    pub latest: Option<Pass>,
    /// The release that passed it with the same pinned code.
    pub pinned: Option<Pass>,
}

impl Passes {
    pub async fn read(table: &Table, release: &Release, step: &Step) -> Result<Self, Fault> {
        let (latest, pinned) = keys(release, step);
        let pinned = match pinned {
            Some(key) => table.value(key).await?,
            None => None,
        };
        Ok(Self { latest: table.value(latest).await?, pinned })
    }

    /// Why `step` need not run, if it need not.
    pub fn excuse(&self, step: &Step) -> Option<String> {
        if let Some(pass) = &self.pinned {
            return Some(format!(
                "was skipped: the same code passed it in release {}",
                pass.release
            ));
        }
        let latest = self.latest.as_ref()?;
        let (theirs, ours) = (&latest.definition, &step.definition);
        let goes_back = theirs.family() == ours.family() && theirs.revision()? > ours.revision()?;
        goes_back.then(|| {
            format!(
                "was skipped: {} goes back from {}, which release {} cleared",
                ours.name(),
                theirs.name(),
                latest.release
            )
        })
    }
}

/// The writes that record `step`, which has just passed or been skipped. They never expire.
pub fn record(release: &Release, step: &Step) -> Vec<Write> {
    let (latest, pinned) = keys(release, step);
    let pinned = pinned.filter(|_| step.verdict() == Some(Verdict::Passed));
    let pass = Pass { release: release.id.clone(), definition: step.definition.clone() };
    [Some(latest), pinned]
        .into_iter()
        .flatten()
        .map(|key| Stored::replacing(key, &pass).put())
        .collect()
}

fn keys(release: &Release, step: &Step) -> (Key, Option<Key>) {
    let identity = digest(&(&step.name, &step.overrides.command, &step.overrides.environment));
    let pin = match &release.work.version {
        Some(version) => Some(digest(&("version", version))),
        None => step.image_pinned.then(|| digest(&("revision", &step.definition))),
    };
    let key = |sk| Key::new(format!("lock#{}", release.lock), sk);
    (key(format!("pass#{identity}")), pin.map(|pin| key(format!("pass#{identity}#{pin}"))))
}
