//! The stack's tags and its service role, which organizations may require of every stack. Like its
//! parameters, they stay as they are unless the user names them.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::model::quoted;

// <https://docs.aws.amazon.com/AWSCloudFormation/latest/APIReference/API_Tag.html>
const MOST_TAGS: usize = 50;
const KEY_LENGTH: usize = 128;
const VALUE_LENGTH: usize = 256;

pub type Tags = BTreeMap<String, String>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct Stewardship {
    pub tags: Tags,
    /// The role as which CloudFormation makes and deletes the resources. It has no way to take one
    /// off a stack.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service_role: Option<String>,
}

impl Stewardship {
    /// Each of `added` is `KEY=VALUE`.
    pub fn edited(
        &self,
        added: &[String],
        removed: &[String],
        service_role: Option<String>,
    ) -> Result<Self, String> {
        let mut tags = self.tags.clone();
        tags.retain(|key, _| !removed.contains(key));
        for text in added {
            let (key, value) = tag(text).ok_or_else(|| {
                format!(
                    "{} is not a tag; write KEY=VALUE, with a key of 1 to {KEY_LENGTH} characters \
                     that does not begin with aws:, and a value of 1 to {VALUE_LENGTH}",
                    quoted(text)
                )
            })?;
            if removed.iter().any(|it| it == key) {
                return Err(format!("the tag {} is both added and removed", quoted(key)));
            }
            tags.insert(key.into(), value.into());
        }
        if tags.len() > MOST_TAGS {
            return Err(format!("a stack may have {MOST_TAGS} tags, and this is {}", tags.len()));
        }
        Ok(Self { tags, service_role: service_role.or_else(|| self.service_role.clone()) })
    }
}

fn tag(text: &str) -> Option<(&str, &str)> {
    let fits = |text: &str, most| (1..=most).contains(&text.chars().count());
    text.split_once('=').filter(|(key, value)| {
        fits(key, KEY_LENGTH)
            && fits(value, VALUE_LENGTH)
            && !key.to_ascii_lowercase().starts_with("aws:")
    })
}
