//! Task definitions and their families.

mod overrides;
mod rules;
mod size;
mod spec;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

pub use self::overrides::{Needs, Overrides};
pub use self::rules::SLOW_TO_STOP;
pub use self::spec::{Condition, Constraint, ContainerSpec, Spec};
use crate::Options;
use crate::ecs::tags::{self, Include, Tag};
use crate::error::{ApiError, Reply, require, require_batch};
use crate::ids::{arn, local_name};
use crate::json::{Style, merged, object, parse};
use crate::page::Paging;

const LARGEST_DEFINITION: usize = 64 * 1024;

pub struct Definition {
    pub revision: usize,
    /// The fields that decide how tasks behave.
    pub spec: Spec,
    /// Every field, so that describing it loses none.
    document: Value,
    pub tags: Vec<Tag>,
    registered_at: Timestamp,
    registered_by: String,
}

impl Definition {
    /// `family:revision`.
    pub fn name(&self) -> String {
        format!("{}:{}", self.spec.family, self.revision)
    }

    pub fn arn(&self) -> String {
        arn("task-definition", self.name())
    }
}

#[derive(Default)]
pub struct Definitions {
    families: BTreeMap<String, Vec<Arc<Definition>>>,
    /// When each inactive revision was deregistered, by name.
    deregistered: BTreeMap<String, Timestamp>,
    /// Those of them that are being deleted. ECS takes its time over that, and here it never ends.
    deleted: BTreeSet<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DefinitionRequest {
    task_definition: String,
    #[serde(default)]
    include: Include,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ListDefinitions {
    /// Despite its name, a whole family, except in a listing of families.
    family_prefix: Option<String>,
    status: Option<String>,
    sort: Option<String>,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DeleteDefinitions {
    task_definitions: Vec<String>,
}

impl Definitions {
    /// A definition that tasks can be started from.
    pub fn active(&self, reference: &str) -> Result<Arc<Definition>, ApiError> {
        let definition =
            self.find(reference).ok_or_else(|| ApiError::client("TaskDefinition not found."))?;
        require(self.is_active(definition), "TaskDefinition is inactive")?;
        Ok(Arc::clone(definition))
    }

    /// Takes `family:revision`, an ARN, or a bare family for its newest active revision.
    fn find(&self, reference: &str) -> Option<&Arc<Definition>> {
        let name = local_name("task-definition", reference);
        match name.split_once(':') {
            Some((family, revision)) => {
                self.families.get(family)?.get(revision.parse::<usize>().ok()?.checked_sub(1)?)
            }
            None => self.families.get(name)?.iter().rfind(|definition| self.is_active(definition)),
        }
    }

    fn is_active(&self, definition: &Definition) -> bool {
        !self.deregistered.contains_key(&definition.name())
    }

    fn status(&self, definition: &Definition) -> &'static str {
        match (self.is_active(definition), self.deleted.contains(&definition.name())) {
            (true, _) => "ACTIVE",
            (false, false) => "INACTIVE",
            (false, true) => "DELETE_IN_PROGRESS",
        }
    }

    pub(super) fn register(
        &mut self,
        input: &Value,
        by: String,
        now: Timestamp,
        options: &Options,
    ) -> Reply {
        if input.to_string().len() > LARGEST_DEFINITION {
            return Err(ApiError::client(
                "Actual length exceeds the maximum task definition size of 65536.",
            ));
        }
        let mut spec: Spec = parse(input)?;
        spec.check()?;
        if options.refuses_idle_log_router {
            spec.check_router_is_used()?;
        }
        spec.fill_host_ports();
        let tags = tags::checked(spec.tags.as_deref())?;
        let document = with_defaults(input, &spec);
        let family = self.families.entry(spec.family.clone()).or_default();
        let definition = Arc::new(Definition {
            revision: family.len() + 1,
            spec,
            document,
            tags,
            registered_at: now,
            registered_by: by,
        });
        family.push(Arc::clone(&definition));
        Ok(json!({"taskDefinition": self.view(&definition), "tags": definition.tags}))
    }

    pub(super) fn describe(&self, request: &DefinitionRequest) -> Reply {
        let definition = self.find(&request.task_definition);
        let definition =
            definition.ok_or_else(|| ApiError::client("Unable to describe task definition."))?;
        let tags = request.include.tags(&definition.tags);
        Ok(json!({"taskDefinition": self.view(definition), "tags": tags}))
    }

    pub(super) fn list(&self, request: &ListDefinitions, page_size: usize) -> Reply {
        let status = request.status.as_deref().unwrap_or("ACTIVE");
        let mut arns: Vec<_> = (self.families.iter())
            .filter(|(family, _)| request.family_prefix.as_ref().is_none_or(|it| it == *family))
            .flat_map(|(_, revisions)| revisions)
            .filter(|definition| self.status(definition) == status)
            .map(|definition| definition.arn())
            .collect();
        if request.sort.as_deref() == Some("DESC") {
            arns.reverse();
        }
        let (arns, token) = request.paging.cut_by_position(page_size, arns)?;
        Ok(object(json!({"taskDefinitionArns": arns, "nextToken": token})))
    }

    pub(super) fn deregister(&mut self, request: &DefinitionRequest, now: Timestamp) -> Reply {
        require(
            local_name("task-definition", &request.task_definition).contains(':'),
            "Revision is missing.",
        )?;
        let definition = self.find(&request.task_definition).cloned();
        let definition = definition
            .ok_or_else(|| ApiError::client("The specified task definition does not exist."))?;
        self.deregistered.entry(definition.name()).or_insert(now);
        Ok(json!({"taskDefinition": self.view(&definition)}))
    }

    pub(super) fn list_families(&self, request: &ListDefinitions, page_size: usize) -> Reply {
        let prefix = request.family_prefix.as_deref().unwrap_or_default();
        let is_wanted = |revisions: &[Arc<Definition>]| match request.status.as_deref() {
            Some("ACTIVE") => revisions.iter().any(|it| self.is_active(it)),
            Some("INACTIVE") => !revisions.iter().any(|it| self.is_active(it)),
            _ => true,
        };
        let names = (self.families.iter())
            .filter(|(family, revisions)| family.starts_with(prefix) && is_wanted(revisions))
            .map(|(family, _)| family.clone());
        let (names, token) = request.paging.cut_by_position(page_size, names)?;
        Ok(object(json!({"families": names, "nextToken": token})))
    }

    pub(super) fn delete(&mut self, request: &DeleteDefinitions) -> Reply {
        require_batch("taskDefinitions", &request.task_definitions, 10)?;
        let (mut deleted, mut failures) = (Vec::new(), Vec::new());
        for reference in &request.task_definitions {
            match self.find(reference).cloned() {
                Some(definition) if !self.is_active(&definition) => {
                    self.deleted.insert(definition.name());
                    deleted.push(self.view(&definition));
                }
                found => {
                    let reason =
                        found.map_or("MISSING", |_| "The task definition is still ACTIVE.");
                    failures.push(json!({"arn": reference, "reason": reason}));
                }
            }
        }
        Ok(json!({"taskDefinitions": deleted, "failures": failures}))
    }

    fn view(&self, definition: &Definition) -> Value {
        let compatibilities: &[_] =
            if definition.spec.uses_awsvpc() { &["EC2", "FARGATE"] } else { &["EC2"] };
        let read_only = json!({
            "taskDefinitionArn": definition.arn(),
            "revision": definition.revision,
            "status": self.status(definition),
            "compatibilities": compatibilities,
            "requiresAttributes": [{"name": "com.amazonaws.ecs.capability.docker-remote-api.1.18"}],
            "registeredAt": Style::Reply.time(definition.registered_at),
            "registeredBy": definition.registered_by,
            "deregisteredAt": Style::Reply.time(self.deregistered.get(&definition.name()).copied()),
        });
        object(merged(definition.document.clone(), read_only))
    }
}

/// ECS does not store a definition as it was sent: it fills in defaults, writes sizes as plain
/// numbers and keeps the tags apart.
fn with_defaults(input: &Value, spec: &Spec) -> Value {
    let mut document = merged(json!({"volumes": [], "placementConstraints": []}), input.clone());
    document["tags"] = Value::Null;
    document["cpu"] = json!(spec.cpu.map(|cpu| cpu.0.to_string()));
    document["memory"] = json!(spec.memory.map(|memory| memory.0.to_string()));
    for (index, container) in spec.container_definitions.iter().enumerate() {
        let defaults = json!({
            "cpu": 0, "essential": true, "environment": [], "portMappings": [],
            "mountPoints": [], "volumesFrom": [], "systemControls": [],
        });
        let stored = &mut document["containerDefinitions"][index];
        *stored = merged(defaults, stored.take());
        for (index, port) in container.port_mappings.iter().enumerate() {
            let stored = &mut stored["portMappings"][index];
            *stored = merged(json!({"protocol": "tcp", "hostPort": port.host_port}), stored.take());
        }
    }
    document
}
