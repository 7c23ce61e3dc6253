//! One entry of a timeline, as it is stored.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::deployment::Followed;
use crate::model::{ContainerImages, DefinitionArn, Image, Provenance, ReleaseId};
use crate::release::record::{LockSource, Replaced, Wanted};

/// The least that a release's place is after another's. Entries that are found later fit between.
pub const STEP: Duration = Duration::from_millis(1);

/// What has a timeline. A service is named within a cluster.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    Service(String),
    Family(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    /// Its place, which is also about when it was made.
    pub at: Timestamp,
    /// Tells it from any other entry that has the same place.
    pub name: String,
    pub by: Maker,
    /// What a release found there. Once the timeline is up to date, that is an entry too.
    pub replaced: Option<Replaced>,
    /// What it put there.
    pub state: Snapshot,
    /// The containers that it gave code, even if under the name that they had.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub code: Vec<String>,
    pub course: Course,
    pub checks: Checks,
    /// When ECS made its deployment or, for want of that, when it was asked to.
    pub began: Timestamp,
    pub deployment: Option<Followed>,
}

/// A service's or a family's code and settings.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot {
    pub definition: DefinitionArn,
    /// A digest of all but its images, once its definition has been read.
    pub settings: Option<String>,
    /// The revision that it is a copy of, at any remove, or else itself. Copies differ only in their
    /// images, and in what `SetEnvironment` has set.
    pub settings_from: DefinitionArn,
    pub images: ContainerImages,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Maker {
    Release(Box<Mark>),
    /// ECS says that gatepost registered it, in a release of which no record is left.
    Gatepost,
    SomebodyElse,
}

/// What is kept of a release in its entries, which outlast its record.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    pub id: ReleaseId,
    pub version: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provenance: Option<Provenance>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub actor: Option<String>,
    /// A restart puts there only what was there already.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_restart: bool,
    /// The names in its `SetEnvironment`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub variables: Vec<String>,
    pub lock: Option<String>,
    pub lock_source: LockSource,
    /// Set in a service's entry once the release has succeeded.
    pub succeeded_at: Option<Timestamp>,
    /// Set if the entry is a rollback's.
    pub returns_to: Option<Timestamp>,
    /// In a service's entry, all of the release's. In a family's, those that got the revision.
    pub services: Vec<String>,
    pub families: Vec<String>,
    /// Those of `families` that a deploy has in `Publish`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub published_families: Vec<String>,
    /// For a family: whether the revision was for its schedules.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub published: bool,
    /// For a family: whether the revision is new, and not one that was found to be as wanted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub registered: bool,
}

/// How far a change has got. A family's follows the services of its release.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Course {
    /// The release names the service, and has not changed it.
    Untouched,
    /// The call is recorded, and has had no answer. A revision to come has no number yet.
    Requested,
    Deploying,
    Deployed,
    Failed,
    /// It failed, and ECS went back to what was there before.
    Reverted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Checks {
    /// All have passed, or there are none.
    Passed,
    /// They have not finished, and never will if the release has ended.
    Unfinished,
    Failed,
}

impl Snapshot {
    pub fn of(wanted: &Wanted) -> Self {
        let definition = wanted.definition.arn().clone();
        Self {
            settings_from: wanted.settings_from.clone().unwrap_or_else(|| definition.clone()),
            definition,
            images: wanted.images.clone(),
            settings: wanted.settings.clone(),
        }
    }
}

impl Entry {
    pub fn mark(&self) -> Option<&Mark> {
        if let Maker::Release(mark) = &self.by { Some(mark) } else { None }
    }

    pub fn release(&self) -> Option<&ReleaseId> {
        self.mark().map(|mark| &mark.id)
    }

    pub fn returns_to(&self) -> Option<Timestamp> {
        self.mark()?.returns_to
    }

    /// Whether it is a rollback's, which returned to before `earlier`.
    pub fn undoes(&self, earlier: &Self) -> bool {
        self.at > earlier.at && self.returns_to().is_some_and(|moment| moment <= earlier.at)
    }

    /// Whether a release made it, and not as a rollback or a restart.
    pub fn is_a_deploy(&self) -> bool {
        self.mark().is_some_and(|mark| mark.returns_to.is_none() && !mark.is_restart)
    }

    pub fn is_a_restart(&self) -> bool {
        self.mark().is_some_and(|mark| mark.is_restart)
    }

    /// For a family: whether gatepost registered its revision.
    pub fn is_registration(&self) -> bool {
        self.by == Maker::Gatepost || self.mark().is_some_and(|mark| mark.registered)
    }

    /// The revision that it is known to have put there. One that has not got so far may name only the
    /// source of its revision.
    pub fn revision(&self) -> Option<&DefinitionArn> {
        let is_known = !matches!(self.course, Course::Untouched | Course::Requested);
        is_known.then_some(&self.state.definition)
    }

    pub fn is_on(&self, revision: &DefinitionArn) -> bool {
        self.revision() == Some(revision)
    }

    /// Whether it is known to have reached ECS, and not to have been taken back by it.
    pub fn is_established(&self) -> bool {
        matches!(self.course, Course::Deploying | Course::Deployed | Course::Failed)
    }

    /// The end of its release, if that is known, or else its own place.
    pub fn until(&self) -> Timestamp {
        self.mark().and_then(|mark| mark.succeeded_at).unwrap_or(self.at)
    }

    /// Whether its digest for `container` may be only what a release wanted. The tasks are compared
    /// with that last, and a tag can be pushed over until ECS looks it up.
    pub fn is_unverified(&self, container: &str) -> bool {
        self.mark().is_some_and(|mark| mark.succeeded_at.is_none())
            && self.code.iter().any(|it| it == container)
    }

    /// Whether a rollback may return to it.
    pub fn is_good(&self) -> bool {
        self.course == Course::Deployed && self.checks != Checks::Failed
    }

    /// Whether it has the code and settings of `other`. For the containers that it gave code, only
    /// digests can show that.
    pub fn holds(&self, other: &Snapshot) -> bool {
        let is_same = |(container, own): (&String, &Image)| {
            let is_code = self.code.contains(container);
            other
                .images
                .get(container)
                .map_or(!is_code, |it| if is_code { own.is(it) } else { own.may_be(it) })
        };
        let has_settings = match (&self.state.settings, &other.settings) {
            (Some(own), Some(theirs)) => own == theirs,
            _ => {
                self.state.settings_from == other.settings_from
                    || self.state.definition == other.definition
            }
        };
        has_settings && self.state.images.iter().all(is_same)
    }
}
