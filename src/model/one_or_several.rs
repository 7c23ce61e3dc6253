//! A list of names, for a key that usually has just one.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

/// A list of one is written as the item alone. So a request with one image has the same digest,
/// and the same stored form, in every version of gatepost.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Written", into = "Written")]
pub struct OneOrSeveral(pub Vec<String>);

impl OneOrSeveral {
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

impl From<Written> for OneOrSeveral {
    fn from(written: Written) -> Self {
        match written {
            Written::One(item) => Self(vec![item]),
            Written::Several(items) => Self(items),
        }
    }
}

impl From<OneOrSeveral> for Written {
    fn from(OneOrSeveral(mut items): OneOrSeveral) -> Self {
        if items.len() == 1 { Self::One(items.remove(0)) } else { Self::Several(items) }
    }
}

impl JsonSchema for OneOrSeveral {
    fn schema_name() -> Cow<'static, str> {
        "OneOrSeveral".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let item = json_schema!({"type": "string"});
        json_schema!({"type": ["array", "string"], "items": item, "x-shape": "one-or-several"})
    }
}
