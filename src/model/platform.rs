//! The operating system and processor that a host has, or that a task definition asks for.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Definition;

/// In the words of a host's attributes. What is not stated suits anything: a definition for Windows
/// need not say so, and an image may be built for several processors.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Platform {
    /// `linux` or `windows`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub system: Option<String>,
    /// `x86_64` or `arm64`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub processor: Option<String>,
}

impl Platform {
    pub fn of(definition: &Definition) -> Self {
        let stated = &definition.document.json()["runtimePlatform"];
        // A family such as `WINDOWS_SERVER_2022_CORE` begins with its system.
        let system = stated["operatingSystemFamily"].as_str().and_then(|it| it.split('_').next());
        Self {
            system: system.map(str::to_lowercase),
            processor: stated["cpuArchitecture"].as_str().map(str::to_lowercase),
        }
    }

    /// What a task of `definition` needs.
    pub fn of_task(definition: &Definition, on_fargate: bool) -> Self {
        let stated = Self::of(definition);
        if on_fargate { stated.on_fargate() } else { stated }
    }

    /// What Fargate gives a task for whatever its definition does not state.
    /// <https://docs.aws.amazon.com/AmazonECS/latest/APIReference/API_RuntimePlatform.html>
    #[must_use]
    pub fn on_fargate(self) -> Self {
        Self {
            system: self.system.or(Some("linux".into())),
            processor: self.processor.or(Some("x86_64".into())),
        }
    }

    pub fn is_unstated(&self) -> bool {
        *self == Self::default()
    }

    /// The first thing in which `host` differs: what is wanted, and what the host has.
    pub fn mismatch<'a>(&'a self, host: &'a Self) -> Option<(&'a String, &'a String)> {
        let pairs = [(&self.system, &host.system), (&self.processor, &host.processor)];
        let mut stated = pairs.into_iter().filter_map(|(a, b)| a.as_ref().zip(b.as_ref()));
        stated.find(|(wanted, has)| wanted != has)
    }
}
