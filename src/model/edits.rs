//! How a copy of a task definition differs from its source, and making those changes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::document::{is_fixed, linked_container};
use super::{DefinitionArn, Document, Environment, Images};

/// Where both containers mount the volume that holds the relay.
const RELAY_DIRECTORY: &str = "/gatepost";
/// MiB. On a host, a container needs some if its task has none.
const RELAY_MEMORY: u32 = 8;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edits {
    #[serde(flatten)]
    pub images: Images,
    /// By container, the variables to set.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub environment: BTreeMap<String, Environment>,
    /// These containers are left out, and so is every reference to them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub omit: Vec<String>,
    /// Makes this the only essential container, with no restart policy and nothing that waits for
    /// it to end or be healthy, and frees fixed host ports.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub isolate: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub container: Option<ContainerEdits>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub logs: Option<CapturedLogs>,
    /// Its `cpuArchitecture`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub processor: Option<String>,
}

/// Sends one container's output to a log group, in place of its own log driver.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CapturedLogs {
    pub container: String,
    pub group: String,
    pub region: String,
}

/// What task options change in one container.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ContainerEdits {
    pub name: String,
    pub init: Option<bool>,
    pub stop_timeout: Option<u32>,
    pub relay: Option<Relay>,
    /// Set only if there is no relay. A relay carries the entry point itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub entry_point: Option<Vec<String>>,
}

/// `gatepost-relay`, wrapped around a container's entry point.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Relay {
    pub image: String,
    /// Such as `QUIT`.
    pub signal: String,
    /// The number of the image's own stop signal, which ECS sends in place of SIGTERM.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<u8>,
    pub entry_point: Vec<String>,
}

impl Relay {
    /// The name of its binary, of the container that installs it, and of the volume that they
    /// share.
    pub const NAME: &str = "gatepost-relay";
}

impl Edits {
    /// Ends the name of the family that holds derived definitions.
    pub const FAMILY_SUFFIX: &str = "-gatepost";

    /// Edits that put in `images`, and change nothing else.
    pub fn of_images(images: Images) -> Self {
        Self { images, ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The family that tasks of `source` with these edits run in.
    pub fn family(&self, source: &DefinitionArn) -> String {
        if self.is_empty() { source.family().to_owned() } else { Self::derived_family(source) }
    }

    /// The family that holds the derived definitions of `source`.
    pub fn derived_family(source: &DefinitionArn) -> String {
        format!("{}{}", source.family(), Self::FAMILY_SUFFIX)
    }

    pub fn applied_to(&self, source: &Document) -> Document {
        let mut copy = source.json().clone();
        let mode = source.json()["networkMode"].as_str();
        retain(&mut copy, "containerDefinitions", |it| !self.omits(it["name"].as_str()));
        for container in list(&mut copy, "containerDefinitions") {
            let [name, current] =
                ["name", "image"].map(|key| container[key].as_str().unwrap_or_default());
            let variables = self.environment.get(name);
            if let Some(image) = self.images.for_container(name, current) {
                container["image"] = json!(image);
            }
            for (name, value) in variables.into_iter().flat_map(Environment::iter) {
                retain(container, "environment", |it| it["name"] != name);
                list(container, "environment").push(json!({"name": name, "value": value}));
            }
            if let Some(logs) = self.logs.as_ref().filter(|it| container["name"] == *it.container) {
                container["logConfiguration"] = logs.configuration();
            }
            retain(container, "dependsOn", |on| !self.omits(on["containerName"].as_str()));
            retain(container, "links", |link| !self.omits(linked_container(link)));
            retain(container, "volumesFrom", |from| !self.omits(from["sourceContainer"].as_str()));
            if let Some(main) = &self.isolate {
                isolate(container, main, mode);
            }
            if let Some(edits) = self.container.as_ref().filter(|it| container["name"] == *it.name)
            {
                edits.apply(container);
            }
        }
        if let Some(relay) = self.container.as_ref().and_then(|edits| edits.relay.as_ref()) {
            add_installer(&mut copy, relay);
        }
        if let Some(processor) = &self.processor {
            copy["runtimePlatform"]["cpuArchitecture"] = json!(processor);
        }
        Document(copy)
    }

    fn omits(&self, container: Option<&str>) -> bool {
        self.omit.iter().any(|name| Some(name.as_str()) == container)
    }
}

impl CapturedLogs {
    fn configuration(&self) -> Value {
        let options = json!({
            "awslogs-group": self.group,
            "awslogs-region": self.region,
            "awslogs-stream-prefix": "step",
        });
        json!({"logDriver": "awslogs", "options": options})
    }
}

impl ContainerEdits {
    /// The entry point that the container's own program gets, if these edits set it.
    pub fn given_entry_point(&self) -> Option<&Vec<String>> {
        self.relay.as_ref().map(|relay| &relay.entry_point).or(self.entry_point.as_ref())
    }

    fn apply(&self, container: &mut Value) {
        if let Some(init) = self.init {
            container["linuxParameters"]["initProcessEnabled"] = json!(init);
        }
        if let Some(seconds) = self.stop_timeout {
            container["stopTimeout"] = json!(seconds);
        }
        match &self.entry_point {
            Some(words) if words.is_empty() => remove(container, "entryPoint"),
            Some(words) => container["entryPoint"] = json!(words),
            None => {}
        }
        if let Some(Relay { signal, from, entry_point, .. }) = &self.relay {
            let program = format!("{RELAY_DIRECTORY}/{}", Relay::NAME);
            let mut wrapper = vec![program, "--signal".into(), signal.clone()];
            wrapper.extend(from.iter().flat_map(|number| ["--from".into(), number.to_string()]));
            wrapper.push("--".into());
            container["entryPoint"] = json!([&wrapper[..], entry_point].concat());
            list(container, "mountPoints").push(relay_mount(true));
            let installed = json!({"containerName": Relay::NAME, "condition": "SUCCESS"});
            list(container, "dependsOn").push(installed);
        }
    }
}

fn isolate(container: &mut Value, main: &str, mode: Option<&str>) {
    let is_main = container["name"] == main;
    container["essential"] = json!(is_main);
    if is_main {
        remove(container, "restartPolicy");
    }
    // A step never serves its health check, and its task ends when it does. Whatever waited for
    // either would wait for ever.
    retain(container, "dependsOn", |on| on["containerName"] != main || on["condition"] == "START");
    retain(container, "portMappings", |port| !is_fixed(port, mode));
}

fn add_installer(definition: &mut Value, relay: &Relay) {
    let mut installer = json!({
        "name": Relay::NAME,
        "image": relay.image,
        "essential": false,
        "command": ["--install", RELAY_DIRECTORY],
        "mountPoints": [relay_mount(false)],
    });
    if definition.get("memory").is_none() {
        installer["memoryReservation"] = json!(RELAY_MEMORY);
    }
    list(definition, "containerDefinitions").push(installer);
    list(definition, "volumes").push(json!({"name": Relay::NAME}));
}

fn relay_mount(read_only: bool) -> Value {
    json!({"sourceVolume": Relay::NAME, "containerPath": RELAY_DIRECTORY, "readOnly": read_only})
}

/// The list at `key`, which is made if it is absent.
fn list<'a>(object: &'a mut Value, key: &str) -> &'a mut Vec<Value> {
    if !object[key].is_array() {
        object[key] = json!([]);
    }
    object[key].as_array_mut().expect("it has just been made a list")
}

fn retain(object: &mut Value, key: &str, keep: impl FnMut(&Value) -> bool) {
    if let Some(Value::Array(items)) = object.get_mut(key) {
        items.retain(keep);
    }
}

fn remove(object: &mut Value, key: &str) {
    if let Value::Object(fields) = object {
        fields.remove(key);
    }
}
