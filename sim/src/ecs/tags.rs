//! Resource tags.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::error::{ApiError, require};

#[derive(Clone, Deserialize, Serialize)]
pub struct Tag {
    pub key: String,
    #[serde(default)]
    pub value: String,
}

/// The tags of a request, if ECS would take them. It takes no list, but not an empty one.
pub fn checked(tags: Option<&[Tag]>) -> Result<Vec<Tag>, ApiError> {
    let Some(tags) = tags else { return Ok(Vec::new()) };
    require(!tags.is_empty(), "Tags can not be empty.")?;
    require(tags.len() <= 50, "A resource can have at most 50 tags.")?;
    let reserved = tags.iter().any(|tag| tag.key.to_lowercase().starts_with("aws:"));
    require(!reserved, "Tag keys starting with 'aws:' are reserved for internal use.")?;
    Ok(tags.to_vec())
}

pub fn by_key(tags: &[Tag]) -> BTreeMap<String, String> {
    tags.iter().map(|tag| (tag.key.clone(), tag.value.clone())).collect()
}

/// Which tags a task gets without their being named, as `RunTask` or its service says.
#[derive(Clone, Copy, Default, Deserialize)]
pub struct Tagging {
    #[serde(rename = "propagateTags")]
    pub source: Option<Source>,
    #[serde(rename = "enableECSManagedTags")]
    pub managed: Option<bool>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Source {
    #[default]
    None,
    Service,
    TaskDefinition,
}

impl Tagging {
    pub fn or(self, old: Self) -> Self {
        Self { source: self.source.or(old.source), managed: self.managed.or(old.managed) }
    }
}

/// The `include` member of a Describe call.
#[derive(Default, Deserialize)]
pub struct Include(Vec<String>);

impl Include {
    /// The tags to show: none, unless they were asked for.
    pub fn tags<'a>(&self, tags: &'a [Tag]) -> &'a [Tag] {
        if self.0.iter().any(|field| field == "TAGS") { tags } else { &[] }
    }
}
