//! What a registry says of an image: which code a name means.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Platform;

/// By the image's name, as it was asked for.
pub type Inspections = BTreeMap<String, Inspection>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Inspection {
    Known(KnownImage),
    /// Its registry says that it does not exist.
    Missing,
    /// Nobody could tell. The text says why, and follows "since".
    Unknown(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct KnownImage {
    /// Of its index, if it has one.
    pub digest: String,
    /// One for each platform. An index's attestations are none.
    pub builds: Vec<Build>,
}

/// An image for one platform.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase", default)]
pub struct Build {
    pub digest: String,
    pub platform: Platform,
    pub entry_point: Vec<String>,
    pub command: Vec<String>,
    pub stop_signal: Option<String>,
    pub labels: BTreeMap<String, String>,
}

/// For inspections that are to be stored, since labels can be large.
pub fn keep_only_labels(inspections: &mut Inspections, names: &[String]) {
    for inspection in inspections.values_mut() {
        let Inspection::Known(image) = inspection else { continue };
        for build in &mut image.builds {
            build.labels.retain(|name, _| names.contains(name));
        }
    }
}

impl Inspection {
    pub fn known(&self) -> Option<&KnownImage> {
        if let Self::Known(image) = self { Some(image) } else { None }
    }
}

impl KnownImage {
    /// The build that a task on `platform` would pull.
    pub fn build_for(&self, platform: &Platform) -> Option<&Build> {
        self.builds_for(platform).next()
    }

    /// There are several if `platform` leaves the choice to a host.
    pub fn builds_for(&self, platform: &Platform) -> impl Iterator<Item = &Build> {
        self.builds.iter().filter(|build| platform.mismatch(&build.platform).is_none())
    }

    /// Every digest by which ECS may report this image: its own first, and then its builds'.
    pub fn digests(&self) -> impl Iterator<Item = &String> {
        let builds = self.builds.iter().map(|build| &build.digest);
        std::iter::once(&self.digest).chain(builds.filter(|digest| **digest != self.digest))
    }
}
