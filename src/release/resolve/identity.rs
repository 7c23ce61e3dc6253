//! What makes two steps, or two tasks, the same. Stored keys hold these digests, so a change to
//! what goes into them is a change of format.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::containers;
use crate::model::{
    Build, ClusterArn, ContainerEdits, Definition, Document, Environment, Image, Placement, digest,
    has_digest, items, repository,
};
use crate::release::record::{Identity, Step};

/// What a step's task has from its release.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub cluster: &'a ClusterArn,
    pub version: Option<&'a str>,
    pub placement: &'a Placement,
}

/// `typed` is the command as the spec gave it. `definition` has the release's image, and none of
/// the step's other edits.
pub fn identity(
    step: &Step,
    typed: Option<&Vec<String>>,
    definition: &Definition,
    setting: Setting,
) -> Identity {
    Identity {
        step: step_digest(step, typed),
        task: pinned_task(step, definition, setting).map(|task| digest(&task)),
        database: Some(database_digest(definition)),
        lineage: digest(&(setting.cluster, &step.name, variables_of(step, setting))),
        labelled: None,
    }
}

/// The step's own variables, less those that hold the `Version`.
fn variables_of(step: &Step, setting: Setting) -> Environment {
    step.overrides.environment.iter().filter(|(_, it)| Some(*it) != setting.version).collect()
}

/// A digest of the step's task, but for its code and `Version`.
///
/// A pass under this stands for many releases, so it also has the rarer ways to choose a database.
pub fn task_but_for_code(
    step: &Step,
    definition: &Definition,
    image: &Build,
    setting: Setting,
) -> Option<String> {
    let mut json = definition.document.json().clone();
    let mut reach = BTreeMap::new();
    for container in json["containerDefinitions"].as_array_mut()? {
        if let Some(Value::Array(variables)) = container.get_mut("environment") {
            variables.retain(|it| it["value"].as_str() != setting.version);
        }
        let name = container["name"].as_str()?.to_owned();
        let fields = ["dnsSearchDomains", "dnsServers", "extraHosts", "mountPoints"];
        let own = fields.map(|field| items(&container[field]).to_vec());
        reach.extend(step.containers.contains(&name).then_some((name, own)));
    }
    let volumes = (items(&json["volumes"]).to_vec(), &step.volume);
    let definition = Definition::given(definition.arn.clone(), Document::from(json));
    let mut task = task(step, &definition, Setting { version: None, ..setting })?;
    task["environment"] = json!(variables_of(step, setting));
    for image in task["images"].as_object_mut()?.values_mut() {
        if let Some(code) = step.code.values().map(Image::name).find(|name| image == name) {
            *image = repository(code).into();
        }
    }
    // No label's recipe covers the Dockerfile.
    let command = Some(&image.command).filter(|_| step.overrides.command.is_none());
    Some(digest(&(task, reach, volumes, &image.entry_point, command)))
}

fn step_digest(step: &Step, typed: Option<&Vec<String>>) -> String {
    digest(&(&step.name, typed, &step.overrides.environment))
}

fn settings_in(document: &Document, container: &str) -> Value {
    let fields = ["command", "entryPoint", "environment", "environmentFiles", "secrets"];
    let fields = fields.into_iter().chain(["workingDirectory"]);
    fields.map(|field| (field, document.container(container)[field].clone())).collect()
}

fn database_digest(definition: &Definition) -> String {
    let document = definition.document.normalized();
    let containers = definition.containers.iter().filter(|it| !it.log_router);
    let settings = containers.map(|it| (&it.name, settings_in(&document, &it.name)));
    digest(&(settings.collect::<BTreeMap<_, _>>(), &definition.task_role))
}

/// `None` unless the code is pinned.
fn pinned_task(step: &Step, definition: &Definition, setting: Setting) -> Option<Value> {
    let main = definition.container(&step.overrides.container)?;
    let has_digests = definition.code_of(main).values().all(|image| has_digest(image));
    task(step, definition, setting).filter(|_| setting.version.is_some() || has_digests)
}

/// Everything that decides which code runs, and against which database.
fn task(step: &Step, definition: &Definition, setting: Setting) -> Option<Value> {
    let main = definition.container(&step.overrides.container)?;
    let document = definition.document.normalized();
    let settings = |name: &str| settings_in(&document, name);
    let mut own = settings(&main.name);
    if let Some(command) = &step.overrides.command {
        own["command"] = json!(command);
    }
    if let Some(words) = step.edits.container.as_ref().and_then(ContainerEdits::given_entry_point) {
        own["entryPoint"] = if words.is_empty() { Value::Null } else { json!(words) };
    }

    let needed = definition.with_needs([main.name.as_str()]);
    let kept = containers::kept(definition, main, None);
    let all = || definition.containers.iter();
    let images: BTreeMap<_, _> = all()
        .filter(|container| needed.contains(container.name.as_str()))
        .map(|container| (&container.name, &container.image))
        .collect();
    // If the step connects through a pooler, only that sidecar's settings say which database it
    // reaches.
    let sidecars: BTreeMap<_, _> = all()
        .filter(|it| kept.contains(it.name.as_str()) && it.name != main.name && !it.log_router)
        .map(|container| (&container.name, settings(&container.name)))
        .filter(|(_, settings)| {
            settings.as_object().into_iter().flatten().any(|it| !it.1.is_null())
        })
        .collect();
    let network = setting.placement.network.as_ref().filter(|_| step.awsvpc);
    let vpc = network.map(|network| &network.awsvpc_configuration);
    Some(json!({
        "cluster": setting.cluster,
        "version": setting.version,
        "step": step.name,
        "environment": step.overrides.environment,
        "container": main.name,
        "settings": own,
        "images": images,
        "sidecars": sidecars,
        "role": definition.task_role,
        "subnets": vpc.map(|vpc| BTreeSet::from_iter(&vpc.subnets)),
        "securityGroups": vpc.map(|vpc| BTreeSet::from_iter(&vpc.security_groups)),
    }))
}
