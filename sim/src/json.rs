//! The conventions of AWS's JSON.

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::error::ApiError;

/// Replies and events describe the same things in slightly different ways.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Reply,
    Event,
}

impl Style {
    /// Seconds since the epoch in a reply, ISO 8601 in an event.
    pub fn time(self, at: impl Into<Option<Timestamp>>) -> Value {
        match (self, at.into()) {
            (_, None) => Value::Null,
            (Self::Reply, Some(at)) => json!(at.as_duration().as_millis_f64().floor() / 1000.0),
            (Self::Event, Some(at)) => json!(format!("{at:.3}")),
        }
    }
}

/// Reads a call's input.
pub fn parse<T: DeserializeOwned>(input: &Value) -> Result<T, ApiError> {
    T::deserialize(input).map_err(|error| ApiError::invalid(error.to_string()))
}

/// Drops an object's null members: AWS leaves out what it has no value for.
pub fn object(mut value: Value) -> Value {
    if let Some(members) = value.as_object_mut() {
        members.retain(|_, member| !member.is_null());
    }
    value
}

/// The members of both objects; those of `extra` win.
pub fn merged(mut base: Value, extra: Value) -> Value {
    if let (Some(base), Value::Object(extra)) = (base.as_object_mut(), extra) {
        base.extend(extra);
    }
    base
}

/// An entry of `failures`, the list in which a successful call reports what it did not do.
pub fn failure(arn: &str, reason: &str) -> Value {
    json!({"arn": arn, "reason": reason})
}

/// The reply of a batch call: what `find` finds goes under `key`, and the rest is `MISSING`.
pub fn found_or_missing(
    key: &str,
    names: &[String],
    mut find: impl FnMut(&str) -> Option<Value>,
) -> Value {
    let (mut found, mut failures) = (Vec::new(), Vec::new());
    for name in names {
        match find(name) {
            Some(item) => found.push(item),
            None => failures.push(failure(name, "MISSING")),
        }
    }
    Value::from_iter([(key, found), ("failures", failures)])
}
