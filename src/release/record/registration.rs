//! A revision that a release gives a family, as it is stored.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Wanted;
use crate::model::{DefinitionArn, Image, Images, InFlight};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Registration {
    pub wanted: Wanted,
    pub purpose: Purpose,
    /// The family's latest revision when this was worked out. A new family has none.
    pub follows: Option<DefinitionArn>,
    /// When it was first asked of ECS, which is its place in the family's timeline.
    pub at: Option<Timestamp>,
    pub state: RegistrationState,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Purpose {
    /// A service or a step names it, so it is registered before the services are updated.
    Deployment,
    /// Schedules are to run it, so it is made the family's latest once the services are deployed
    /// and checked.
    Publication(IfOvertaken),
}

/// What is published if somebody else registers a revision while the release is under way.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum IfOvertaken {
    /// What was wanted, since the spec chose it.
    Insist,
    /// Their revision, with these images.
    PutIn(Images),
    /// Their revision, with `old` images where it has `withdrawn` ones.
    TakeOut { withdrawn: Vec<Image>, old: Images },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RegistrationState {
    Due,
    /// The call is recorded, and has had no answer.
    Sending(InFlight),
    Done(Registered),
    /// A rollback goes on without it. The text says why.
    Failed(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Registered {
    pub revision: DefinitionArn,
    /// False if the family's latest revision was as wanted already.
    pub is_new: bool,
}

impl Registration {
    pub fn new(wanted: Wanted, purpose: Purpose, follows: Option<DefinitionArn>) -> Self {
        Self { wanted, purpose, follows, at: None, state: RegistrationState::Due }
    }

    pub fn family(&self) -> &str {
        self.wanted.definition.arn().family()
    }

    pub fn is_publication(&self) -> bool {
        self.purpose != Purpose::Deployment
    }

    pub fn is_unfinished(&self) -> bool {
        matches!(self.state, RegistrationState::Due | RegistrationState::Sending(_))
    }

    pub fn registered(&self) -> Option<&Registered> {
        if let RegistrationState::Done(done) = &self.state { Some(done) } else { None }
    }

    pub fn in_flight(&self) -> Option<InFlight> {
        if let RegistrationState::Sending(flight) = self.state { Some(flight) } else { None }
    }
}
