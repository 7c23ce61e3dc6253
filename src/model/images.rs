//! The images that a release gives its containers.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{OneOrSeveral, repository};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Images {
    /// Each goes into the containers that run an image of its repository.
    #[serde(rename = "image", default, skip_serializing_if = "OneOrSeveral::is_empty")]
    pub by_repository: OneOrSeveral,
    /// These win over `by_repository`, and do not depend on what a container ran before.
    #[serde(rename = "images", default, skip_serializing_if = "BTreeMap::is_empty")]
    pub by_container: BTreeMap<String, String>,
}

impl From<BTreeMap<String, String>> for Images {
    fn from(by_container: BTreeMap<String, String>) -> Self {
        Self { by_container, ..Self::default() }
    }
}

impl Images {
    pub fn is_empty(&self) -> bool {
        self.iter().next().is_none()
    }

    pub fn iter(&self) -> impl Iterator<Item = &String> {
        self.by_repository.0.iter().chain(self.by_container.values())
    }

    /// Each of `by_repository`, after its path in a spec.
    pub fn listed(&self) -> impl Iterator<Item = (String, &String)> {
        let list = &self.by_repository.0;
        let path = |index| if list.len() == 1 { "Image".into() } else { format!("Image[{index}]") };
        list.iter().enumerate().map(move |(index, image)| (path(index), image))
    }

    /// The image for the container `name`, which runs `current`.
    pub fn for_container(&self, name: &str, current: &str) -> Option<&String> {
        let of_its_repository = |image: &&String| repository(image) == repository(current);
        self.by_container.get(name).or_else(|| self.by_repository.0.iter().find(of_its_repository))
    }
}
