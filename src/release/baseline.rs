//! What a custom resource's last successful release put in place, which a rollback restores.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::record::Release;
use crate::context::Context;
use crate::model::{DefinitionArn, Observed, ReleaseId, ServiceArn};
use crate::ports::{Key, Stored, Write};

/// The custom resource's old properties cannot tell this later, since by then a bare family or an
/// `Image` would give another revision.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Baseline {
    release: ReleaseId,
    pub(super) definition: DefinitionArn,
    pub(super) services: BTreeMap<ServiceArn, DefinitionArn>,
}

impl Baseline {
    /// What `Fn::GetAtt` offered after that release.
    pub fn attributes(&self) -> Vec<(&'static str, String)> {
        vec![("Id", self.release.to_string()), ("TaskDefinition", self.definition.to_string())]
    }
}

fn key(physical_id: &str) -> Key {
    Key::new(format!("resource#{physical_id}"), "baseline")
}

pub async fn baseline(cx: &Context, physical_id: &str) -> Observed<Baseline> {
    cx.table.value(key(physical_id)).await
}

/// For a release that has just succeeded.
pub(super) fn record(release: &Release) -> Vec<Write> {
    let services =
        release.work.services.iter().map(|target| (target.arn.clone(), target.definition.clone()));
    let baseline = Baseline {
        release: release.id.clone(),
        definition: release.work.definition.clone(),
        services: services.collect(),
    };
    release
        .waiters
        .custom_resources()
        .iter()
        .map(|id| Stored::replacing(key(id), &baseline).put())
        .collect()
}
