//! The keys by which a request for a release says which build it comes from.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::{Ordinal, Provenance};
use crate::spec::{self, Input, Name, Problems, Spec};

/// None of these is part of the spec, so they do not tell two requests apart.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct Order {
    /// For a release: what makes the builds, such as a repository's workflow and branch.
    pub pipeline: Option<String>,
    /// With `Pipeline`: a whole number or an RFC 3339 time, which is greater for a later build.
    #[schemars(extend("type" = ["string", "integer", "null"]))]
    pub build: Option<String>,
    /// Releases this build even if a later one of its pipeline is live.
    #[serde(default)]
    pub allow_older: bool,
}

impl Order {
    pub const KEYS: [&str; 3] = ["Pipeline", "Build", "AllowOlder"];

    /// Takes its keys out of `input`, for a caller that can send them only among a spec's.
    pub fn take(input: &mut Input) -> Result<Self, Problems> {
        spec::read(&Input::Map(Self::KEYS.map(|key| (key.to_owned(), input.take(key))).into()))
    }

    /// For an order that has been checked.
    pub fn provenance(&self) -> Option<Provenance> {
        let build = self.build.as_ref()?.parse().ok()?;
        Some(Provenance { pipeline: self.pipeline.clone()?, build })
    }

    /// For a request that is no release.
    pub fn refuse(&self) -> Result<(), Problems> {
        let given = [self.pipeline.is_some(), self.build.is_some(), self.allow_older];
        let mut keys = Self::KEYS.into_iter().zip(given).filter(|(_, is_given)| *is_given);
        keys.next().map_or(Ok(()), |(key, _)| Err(Problems::one(key, "is only for a Release")))
    }
}

impl Spec for Order {
    fn check(&self, problems: &mut Problems) {
        problems.name("Pipeline", Name::Label, &self.pipeline);
        match (&self.pipeline, self.build.as_deref().map(str::parse::<Ordinal>)) {
            (_, Some(Err(why))) => problems.add("Build", why),
            (None, Some(_)) => problems.add("Pipeline", "is required with Build (--pipeline)"),
            (Some(_), None) => problems.add("Build", "is required with Pipeline (--build)"),
            (Some(_), Some(_)) | (None, None) => {}
        }
    }
}
