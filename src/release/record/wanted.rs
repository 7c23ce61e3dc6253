//! A task definition as a release means it, which ECS may not have yet.

use serde::{Deserialize, Serialize};

use crate::model::{ContainerImages, DefinitionArn, Edits, Images};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Planned {
    Registered(DefinitionArn),
    /// A revision to come: `source` with `edits`.
    Copy {
        source: DefinitionArn,
        edits: Box<Edits>,
    },
    /// A revision to come: one of the spec's `Definitions`, with `edits`.
    Given {
        /// The family's ARN, with no revision.
        family: DefinitionArn,
        edits: Box<Edits>,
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
    pub fn copy(source: &DefinitionArn, images: Images) -> Self {
        Self::Copy { source: source.clone(), edits: Box::new(Edits::of_images(images)) }
    }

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
    pub fn edits(&self) -> Edits {
        match self {
            Self::Registered(_) => Edits::default(),
            Self::Copy { edits, .. } | Self::Given { edits, .. } => (**edits).clone(),
        }
    }
}
