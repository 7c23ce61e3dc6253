//! How a request's sender inspects the images that the stack cannot.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Action;
use crate::model::Inspections;
use crate::spec::{self, Input, Problems};

const MAX_BYTES: usize = 1024 * 1024;

/// In place of the answer to a request that has `Inspected`. Nothing has been started.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct ImagesToInspect {
    /// Send the request again, with an entry in `Inspected` for each of these images.
    pub inspect: Vec<String>,
}

impl Action {
    /// Whether its answer may be [`ImagesToInspect`].
    pub fn may_ask_about_images(self) -> bool {
        matches!(self, Self::Release | Self::Run | Self::Rollback | Self::Restart | Self::PutDaemon)
    }
}

pub fn read_inspected(input: &Input) -> Result<Option<Inspections>, Problems> {
    spec::read_strictly("Inspected", input, MAX_BYTES)
}
