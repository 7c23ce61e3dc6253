//! What waiters are told of their work.

use serde_json::Value;

use crate::model::Error;

#[derive(Clone)]
pub struct Report {
    /// As the API would give it.
    pub status: Value,
    /// The fields of `status` that `Fn::GetAtt` offers.
    pub attribute_names: &'static [&'static str],
    /// `None` until the work has ended.
    pub verdict: Option<Result<(), Error>>,
}

impl Report {
    pub fn summary(&self) -> &str {
        self.text("Summary")
    }

    pub fn attributes(&self) -> Vec<(&'static str, String)> {
        self.attribute_names.iter().map(|name| (*name, self.text(name).to_owned())).collect()
    }

    fn text(&self, field: &str) -> &str {
        self.status[field].as_str().unwrap_or_default()
    }
}
