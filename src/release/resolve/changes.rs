//! How the task definitions that a release puts in place differ from those that are there now.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::Resolver;
use super::draft::Draft;
use crate::api::Change;
use crate::model::{ContainerImages, Definition, Document, Edits, Environment, Image, items};
use crate::release::record::Work;

/// Fields whose values hold no secret. A command or a log driver's options may, and so may a field
/// that gatepost has not heard of.
const SHOWN: [&str; 26] = [
    "cpu",
    "dependsOn",
    "ephemeralStorage",
    "essential",
    "executionRoleArn",
    "family",
    "image",
    "links",
    "linuxParameters",
    "memory",
    "memoryReservation",
    "mountPoints",
    "networkMode",
    "portMappings",
    "privileged",
    "readonlyRootFilesystem",
    "repositoryCredentials",
    "requiresCompatibilities",
    "runtimePlatform",
    "startTimeout",
    "stopTimeout",
    "taskRoleArn",
    "ulimits",
    "user",
    "volumesFrom",
    "workingDirectory",
];

impl Resolver<'_> {
    pub(super) fn changes(&self, work: &Work) -> Vec<Change> {
        let mut changes = Vec::new();
        let account = self.account;
        for target in &work.changes.services {
            let name = target.arn.name();
            if let Some(current) = account.definitions.get(target.before.definition.as_str()) {
                let runs = account.timelines.service(name).established().map(|it| &it.state.images);
                let from = (current, &runs.cloned().unwrap_or_else(|| account.images_of(current)));
                let to =
                    (&self.drafted(&target.wanted.definition).definition, &target.wanted.images);
                changes.extend(between(name, Some(from), to));
            }
        }
        for registration in &work.changes.families {
            let (family, wanted) = (registration.family(), &registration.wanted);
            if work.changes.services.iter().any(|target| target.definition().family() == family) {
                continue;
            }
            let Draft { source, definition, .. } = self.drafted(&wanted.definition);
            let is_copied = !registration.is_publication() && !source.arn.is_given();
            let from = if is_copied { Some(*source) } else { account.latest(source) };
            let images = from.map(|from| account.images_of(from)).unwrap_or_default();
            changes.extend(between(
                family,
                from.map(|it| (it, &images)),
                (definition, &wanted.images),
            ));
        }
        changes
    }
}

/// A definition, and the images that it is taken to have.
type WithImages<'a> = (&'a Definition, &'a ContainerImages);

/// An image goes by its name as typed, unless only its digest changes.
pub fn between(subject: &str, from: Option<WithImages>, to: WithImages) -> Vec<Change> {
    let shown = |(definition, images): WithImages, other: Option<WithImages>| {
        let name = |(container, image): (&String, &Image)| {
            let other = other.and_then(|(_, images)| images.get(container));
            // Whether a digest was typed or appended is no difference.
            let needs_digest = other.is_some_and(|it| {
                (it.name() == image.name() && !it.may_be(image)) || it.pinned() == image.pinned()
            });
            (container.clone(), if needs_digest { image.pinned() } else { image.name().to_owned() })
        };
        let names: BTreeMap<_, _> =
            images.iter().filter(|(_, it)| !it.name().is_empty()).map(name).collect();
        Edits::of_images(names.into()).applied_to(&definition.document)
    };
    let before = from.map(|from| shown(from, Some(to))).unwrap_or_default();
    between_documents(subject, &before, &shown(to, from))
}

fn between_documents(subject: &str, from: &Document, to: &Document) -> Vec<Change> {
    let (from, to) = (from.comparable(), to.comparable());
    let mut changes = Vec::new();
    let mut compare = |container: Option<&str>, from: &Value, to: &Value| {
        let (before, after) = (fields(from), fields(to));
        for field in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
            // For a container that is added or removed, only its image is listed, and the secrets
            // that it gains.
            let gains_secret = matches!(after.get(field), Some(Field::Secret(_)));
            let is_told = field == "image" || gains_secret || (from.is_object() && to.is_object());
            if is_told && before.get(field) != after.get(field) {
                changes.push(Change {
                    subject: subject.to_owned(),
                    container: container.map(str::to_owned),
                    field: field.clone(),
                    from: before.get(field).map(|value| value.shown(field, "(old value)")),
                    to: after.get(field).map(|value| value.shown(field, "(new value)")),
                });
            }
        }
    };
    let containers = from.containers().iter().chain(to.containers());
    for name in containers.filter_map(|it| it["name"].as_str()).collect::<BTreeSet<_>>() {
        compare(Some(name), from.container(name), to.container(name));
    }
    compare(None, from.json(), to.json());
    changes
}

#[derive(PartialEq)]
enum Field<'a> {
    Value(&'a Value),
    /// An item with a `name` and a `valueFrom`.
    Secret(&'a Value),
}

/// The fields of a task or a container, with each variable and secret as a field of its own.
fn fields(object: &Value) -> BTreeMap<String, Field<'_>> {
    let key =
        |list: &str, item: &Value| format!("{list}.{}", item["name"].as_str().unwrap_or_default());
    let mut fields = BTreeMap::new();
    for (name, value) in object.as_object().into_iter().flatten() {
        match name.as_str() {
            "containerDefinitions" | "secrets" => {}
            "environment" => {
                fields.extend(items(value).iter().map(|it| (key(name, it), Field::Value(it))))
            }
            _ => drop(fields.insert(name.clone(), Field::Value(value))),
        }
    }
    let of_logs = &object["logConfiguration"]["secretOptions"];
    for (list, secrets) in [("secrets", &object["secrets"]), ("secretOptions", of_logs)] {
        fields.extend(items(secrets).iter().map(|it| (key(list, it), Field::Secret(it))));
    }
    fields
}

impl Field<'_> {
    fn shown(&self, name: &str, otherwise: &str) -> String {
        match self {
            Self::Secret(secret) => source_of(secret),
            Self::Value(_) if !SHOWN.contains(&name) => otherwise.to_owned(),
            Self::Value(Value::String(text)) => text.clone(),
            Self::Value(value) => value.to_string(),
        }
    }
}

/// Where a secret is kept. A database's URL that was pasted there by mistake loses its password.
pub(super) fn source_of(secret: &Value) -> String {
    Environment::default().redact(secret["valueFrom"].as_str().unwrap_or_default())
}
