//! What a custom resource's last successful release put in place, which `Fn::GetAtt` offers.

use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::model::{DefinitionArn, Observed, ReleaseId};
use crate::ports::{Key, Stored, Write};
use crate::release::record::Release;

/// The custom resource's old properties cannot tell this later, since by then a bare family or an
/// `Image` would give another revision.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Baseline {
    release: ReleaseId,
    definition: DefinitionArn,
}

impl Baseline {
    pub fn definition(&self) -> &DefinitionArn {
        &self.definition
    }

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
pub fn record(release: &Release) -> Vec<Write> {
    let definition = release.work.definition.arn().clone();
    let baseline = Baseline { release: release.id.clone(), definition };
    release
        .waiters
        .custom_resources()
        .iter()
        .map(|id| Stored::replacing(key(id), &baseline).put())
        .collect()
}
