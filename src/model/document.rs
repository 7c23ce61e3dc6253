//! A task definition as ECS's own JSON. A copy is made from this, so that it keeps the fields that
//! neither gatepost nor its SDK has heard of.

use std::borrow::Cow;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{cpu_units, digest, memory_mib};

/// What ECS adds to a definition, and RegisterTaskDefinition does not take.
pub const ADDED_BY_ECS: [&str; 9] = [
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
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Document(pub(super) Value);

impl From<Value> for Document {
    fn from(request: Value) -> Self {
        Self(request)
    }
}

impl Document {
    /// ECS's limit on [`Self::bytes`].
    pub const MAX_BYTES: usize = 64 * 1024;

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

    pub fn bytes(&self) -> usize {
        self.0.to_string().len()
    }

    pub fn family(&self) -> &str {
        self.0["family"].as_str().unwrap_or_default()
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

    /// This document with no empty field, and with its variables in order.
    #[must_use]
    pub fn normalized(&self) -> Self {
        let mut json = self.0.clone();
        normalize(&mut json);
        Self(json)
    }

    /// This document in the one form that it shares with every other that means the same. A file
    /// leaves out the defaults that ECS's answer has.
    #[must_use]
    pub fn comparable(&self) -> Self {
        let mut json = self.normalized().0;
        if json.is_object() {
            fill_in_defaults(&mut json);
        }
        Self(json)
    }

    /// A digest of all but its images and its tags, where deploy tools put the commit.
    pub fn settings(&self) -> String {
        let mut json = self.comparable().0;
        for container in items_mut(&mut json, "containerDefinitions") {
            container["image"] = Value::Null;
        }
        json["tags"] = Value::Null;
        digest(&json)
    }

    /// This document less its images and its variables' values, which usually change with each
    /// commit. ECS takes any text for a value, and images are checked by themselves.
    #[must_use]
    pub fn outline(&self) -> Self {
        let mut json = self.comparable().0;
        for container in items_mut(&mut json, "containerDefinitions") {
            container["image"] = Value::Null;
            items_mut(container, "environment").for_each(|it| it["value"] = Value::Null);
        }
        Self(json)
    }

    pub fn is_equivalent(&self, other: &Self) -> bool {
        self.comparable() == other.comparable()
    }
}

impl JsonSchema for Document {
    fn schema_name() -> Cow<'static, str> {
        "TaskDefinition".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": ["object", "string"], "x-shape": "definition"})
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

fn fill_in_defaults(task: &mut Value) {
    let cpu = task["cpu"].as_str().and_then(|text| cpu_units(text).ok());
    let memory = task["memory"].as_str().and_then(|text| memory_mib(text).ok());
    for (key, units) in [("cpu", cpu), ("memory", memory)] {
        if let Some(units) = units {
            task[key] = json!(units.to_string());
        }
    }
    fill_in(task, &json!({"enableFaultInjection": false}));
    let shares_ports = task["networkMode"] == "awsvpc" || task["networkMode"] == "host";
    for container in items_mut(task, "containerDefinitions") {
        fill_in(container, &json!({"cpu": 0, "essential": true, "versionConsistency": "enabled"}));
        if let Some(check) = container.get_mut("healthCheck") {
            fill_in(check, &json!({"interval": 30, "timeout": 5, "retries": 3}));
        }
        for port in items_mut(container, "portMappings") {
            let host_port = if shares_ports { port["containerPort"].clone() } else { json!(0) };
            fill_in(port, &json!({"protocol": "tcp", "hostPort": host_port}));
        }
    }
    for volume in items_mut(task, "volumes").filter_map(Value::as_object_mut) {
        // ECS gives a volume of no other kind an empty `host`.
        volume.retain(|key, value| key != "host" || *value != json!({}));
    }
}

fn fill_in(object: &mut Value, defaults: &Value) {
    if let (Value::Object(fields), Value::Object(defaults)) = (object, defaults) {
        for (key, default) in defaults {
            fields.entry(key).or_insert_with(|| default.clone());
        }
    }
}

fn items_mut<'a>(object: &'a mut Value, key: &str) -> impl Iterator<Item = &'a mut Value> {
    object.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten()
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
