//! Resource tags.

use serde::{Deserialize, Serialize};

use crate::sim::error::{ApiError, require};

#[derive(Clone, Deserialize, Serialize)]
pub struct Tag {
    key: String,
    #[serde(default)]
    value: String,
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

/// The `include` member of a Describe call.
#[derive(Default, Deserialize)]
pub struct Include(Vec<String>);

impl Include {
    /// The tags to show: none, unless they were asked for.
    pub fn tags<'a>(&self, tags: &'a [Tag]) -> &'a [Tag] {
        if self.0.iter().any(|field| field == "TAGS") { tags } else { &[] }
    }
}
