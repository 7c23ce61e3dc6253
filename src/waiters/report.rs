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

    pub(super) fn without_logs(&self) -> Self {
        let verdict = self.verdict.clone().map(|it| it.map_err(|error| error.with_log_tail(&[])));
        Self { status: remove_log_tails(self.status.clone()), verdict, ..*self }
    }

    fn text(&self, field: &str) -> &str {
        self.status[field].as_str().unwrap_or_default()
    }
}

/// Empties every `LogTail` in an answer, however deep its statuses are.
pub fn remove_log_tails(answer: Value) -> Value {
    let field = |(key, value): (String, Value)| {
        let is_a_tail = key == "LogTail" && value.is_array();
        (key, if is_a_tail { Value::Array(Vec::new()) } else { remove_log_tails(value) })
    };
    match answer {
        Value::Array(items) => items.into_iter().map(remove_log_tails).collect(),
        Value::Object(fields) => Value::Object(fields.into_iter().map(field).collect()),
        other => other,
    }
}
