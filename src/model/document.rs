//! A task definition as ECS's own JSON. A copy is made from this, so that it keeps the fields that
//! neither gatepost nor its SDK has heard of.

use std::fmt;

use serde_json::{Map, Value};

/// What ECS adds to a definition, and RegisterTaskDefinition does not take.
const ADDED_BY_ECS: [&str; 9] = [
    "compatibilities",
    "deleteRequestedAt",
    "deregisteredAt",
    "registeredAt",
    "registeredBy",
    "requiresAttributes",
    "revision",
    "status",
    "taskDefinitionArn",
];

/// The body of a RegisterTaskDefinition request. It holds environment values, so it is never shown.
#[derive(Clone, PartialEq, Eq)]
pub struct Document(pub(super) Value);

impl Document {
    /// From the `taskDefinition` and `tags` that DescribeTaskDefinition gives.
    pub fn described(mut fields: Map<String, Value>, tags: &Value) -> Self {
        fields.retain(|name, _| !ADDED_BY_ECS.contains(&name.as_str()));
        // Tags under `aws:` are AWS's own, and ECS refuses them from anybody else.
        let is_users = |tag: &&Value| !tag["key"].as_str().unwrap_or_default().starts_with("aws:");
        let tags: Vec<Value> = items(tags).iter().filter(is_users).cloned().collect();
        if !tags.is_empty() {
            fields.insert("tags".into(), tags.into());
        }
        Self(fields.into())
    }

    pub fn json(&self) -> &Value {
        &self.0
    }

    pub fn containers(&self) -> &[Value] {
        items(&self.0["containerDefinitions"])
    }

    /// The container called `name`, or null.
    pub fn container(&self, name: &str) -> &Value {
        self.containers().iter().find(|container| container["name"] == name).unwrap_or(&Value::Null)
    }

    #[must_use]
    pub fn in_family(mut self, family: &str) -> Self {
        self.0["family"] = family.into();
        self
    }

    /// This document in the one form that it shares with every other that means the same.
    #[must_use]
    pub fn normalized(&self) -> Self {
        let mut json = self.0.clone();
        normalize(&mut json);
        Self(json)
    }

    pub fn is_equivalent(&self, other: &Self) -> bool {
        self.normalized() == other.normalized()
    }
}

impl fmt::Debug for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Document")
    }
}

/// The items of a list that may be absent.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map(Vec::as_slice).unwrap_or_default()
}

/// ECS fills in empty lists, and does not keep the order of variables, secrets or tags.
fn normalize(value: &mut Value) {
    match value {
        Value::Array(list) => list.iter_mut().for_each(normalize),
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null() && *field != Value::Array(Vec::new()));
            for (name, field) in fields {
                normalize(field);
                if let ("environment" | "secrets" | "tags", Value::Array(list)) = (&**name, field) {
                    // The sort is stable, since the last of two variables with one name wins.
                    list.sort_by_cached_key(|item| format!("{}{}", item["name"], item["key"]));
                }
            }
        }
        _ => {}
    }
}

/// A link is `container` or `container:alias`.
pub(super) fn linked_container(link: &Value) -> Option<&str> {
    link.as_str()?.split(':').next()
}

/// Whether two tasks with this port mapping cannot share a host.
pub(super) fn is_fixed(port: &Value, mode: Option<&str>) -> bool {
    match mode {
        Some("awsvpc") => false,
        Some("host") => true,
        _ => port["hostPort"].as_u64().is_some_and(|port| port != 0),
    }
}
