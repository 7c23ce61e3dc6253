//! The images that a release gives its containers.

use std::borrow::Cow;
use std::collections::BTreeMap;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use super::repository;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Images {
    /// Each goes into the containers that run an image of its repository.
    #[serde(rename = "image", default, skip_serializing_if = "ImageList::is_empty")]
    pub by_repository: ImageList,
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

/// A list of one is written as the image alone. So a request with one image has the same digest,
/// and the same stored form, in every version of gatepost.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Written", into = "Written")]
pub struct ImageList(pub Vec<String>);

impl ImageList {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Written {
    One(String),
    Several(Vec<String>),
}

impl From<Written> for ImageList {
    fn from(written: Written) -> Self {
        match written {
            Written::One(image) => Self(vec![image]),
            Written::Several(images) => Self(images),
        }
    }
}

impl From<ImageList> for Written {
    fn from(ImageList(mut images): ImageList) -> Self {
        if images.len() == 1 { Self::One(images.remove(0)) } else { Self::Several(images) }
    }
}

impl JsonSchema for ImageList {
    fn schema_name() -> Cow<'static, str> {
        "ImageList".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let item = json_schema!({"type": "string"});
        json_schema!({"type": ["array", "string"], "items": item, "x-shape": "one-or-several"})
    }
}
