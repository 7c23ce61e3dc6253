//! A task definition as a release means it, which ECS may not have yet.

use serde::{Deserialize, Serialize};

use crate::model::{ContainerImages, DefinitionArn, Images};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Planned {
    Registered(DefinitionArn),
    /// A revision to come: `source` with `images`.
    Copy {
        source: DefinitionArn,
        images: Images,
    },
    /// A revision to come: one of the spec's `Definitions`, with `images`.
    Given {
        /// The family's ARN, with no revision.
        family: DefinitionArn,
        images: Images,
    },
}

/// What a service or a family is to have.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Wanted {
    pub definition: Planned,
    pub images: ContainerImages,
    /// See [`Document::settings`](crate::model::Document::settings). Earlier formats had none.
    pub settings: Option<String>,
    /// The revision that it is a copy of, at any remove. `None` if its settings are its own.
    pub settings_from: Option<DefinitionArn>,
}

impl Planned {
    /// Its own ARN or, until it has one, that of what it is made from.
    pub fn arn(&self) -> &DefinitionArn {
        let (Self::Registered(arn)
        | Self::Copy { source: arn, .. }
        | Self::Given { family: arn, .. }) = self;
        arn
    }

    pub fn is_registered(&self) -> bool {
        matches!(self, Self::Registered(_))
    }

    pub fn is(&self, revision: &DefinitionArn) -> bool {
        self.is_registered() && self.arn() == revision
    }

    /// What is yet to be put into it.
    pub fn images(&self) -> Images {
        match self {
            Self::Registered(_) => Images::default(),
            Self::Copy { images, .. } | Self::Given { images, .. } => images.clone(),
        }
    }
}
