//! What a task definition lets its containers reach beyond themselves. Pure.
//!
//! A field counts as a power unless it is known to be none. So one that ECS adds later cannot be
//! given to a family under a grant.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::model::{Document, items};

/// The fields of a task, a container and its `linuxParameters` that reach nothing. Roles are judged
/// apart, and so are the fields that [`powers_of`] names.
const HARMLESS: &str = "command cpu dependsOn disableNetworking dnsSearchDomains dnsServers \
    dockerLabels entryPoint environment environmentFiles ephemeralStorage essential \
    executionRoleArn extraHosts family firelensConfiguration healthCheck hostname image \
    initProcessEnabled interactive links logConfiguration maxSwap memory memoryReservation name \
    placementConstraints portMappings proxyConfiguration pseudoTerminal readonlyRootFilesystem \
    repositoryCredentials requiresCompatibilities restartPolicy runtimePlatform secrets \
    sharedMemorySize startTimeout stopTimeout swappiness systemControls tags taskRoleArn tmpfs \
    ulimits user versionConsistency volumesFrom workingDirectory";

/// A container has these unless it drops them, so to stop dropping one is to gain it.
/// <https://docs.docker.com/engine/containers/run/#runtime-privilege-and-linux-capabilities>
const DEFAULT_CAPABILITIES: &str = "AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD \
    NET_BIND_SERVICE NET_RAW SETFCAP SETGID SETPCAP SETUID SYS_CHROOT";

const NO_NEW_PRIVILEGES: &str = "no-new-privileges";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Power {
    /// As a refusal names it.
    pub name: String,
    /// What tells it from others of that name.
    setting: String,
    /// Whether it is storage that is reached over the network, as against part of a host.
    pub is_file_system: bool,
}

#[derive(Default)]
struct Powers(BTreeSet<Power>);

/// Those of all its containers together, since whoever may release a family can put any code into
/// any of them.
pub fn powers_of(document: &Document) -> BTreeSet<Power> {
    let (task, mut powers) = (document.comparable(), Powers::default());
    let volumes = items(&task.json()["volumes"]);
    for (field, value) in fields(task.json()) {
        match field {
            "containerDefinitions" => {
                for container in items(value) {
                    powers.container(container, volumes);
                }
            }
            "volumes" => volumes.iter().for_each(|volume| powers.volume(volume)),
            "networkMode" | "pidMode" | "ipcMode" if value != "host" => {}
            "networkMode" | "pidMode" | "ipcMode" => powers.add(format!("the {field} host")),
            _ => powers.field(field, value),
        }
    }
    powers.0
}

/// Those of a container that asks for nothing, which are all that a new family may have.
pub fn ordinary_powers() -> BTreeSet<Power> {
    let mut powers = Powers::default();
    powers.container(&Value::Null, &[]);
    powers.0
}

impl Powers {
    fn add(&mut self, name: String) {
        self.0.insert(Power { name, setting: String::new(), is_file_system: false });
    }

    fn field(&mut self, field: &str, value: &Value) {
        if !HARMLESS.split(' ').any(|it| it == field) {
            let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            self.0.extend(values.iter().map(|value| Power {
                name: format!("this setting of {field}"),
                setting: value.to_string(),
                is_file_system: field.ends_with("VolumeConfiguration")
                    && !field.starts_with("docker"),
            }));
        }
    }

    fn volume(&mut self, volume: &Value) {
        for (field, value) in fields(volume) {
            match (field, value["sourcePath"].as_str()) {
                ("host", Some(path)) => self.add(format!("a mount of the host's {path}")),
                ("configuredAtLaunch", _) => {}
                _ => self.field(field, value),
            }
        }
    }

    fn container(&mut self, container: &Value, volumes: &[Value]) {
        let linux = &container["linuxParameters"];
        for (field, value) in fields(container).chain(fields(linux)) {
            match field {
                "linuxParameters" | "capabilities" | "dockerSecurityOptions" => {}
                "privileged" => self.add("a privileged container".into()),
                "mountPoints" => items(value).iter().for_each(|it| self.mount(it, volumes)),
                "resourceRequirements" => texts(value, |it| &it["type"])
                    .for_each(|kind| self.add(format!("a device of the type {kind}"))),
                _ => self.field(field, value),
            }
        }
        self.capabilities(&linux["capabilities"]);
        let options: Vec<_> = texts(&container["dockerSecurityOptions"], |it| it).collect();
        if !options.contains(&NO_NEW_PRIVILEGES) {
            self.add(format!("a container without {NO_NEW_PRIVILEGES}"));
        }
        for option in options.into_iter().filter(|it| *it != NO_NEW_PRIVILEGES) {
            self.add(format!("the security option {option}"));
        }
    }

    fn mount(&mut self, mount: &Value, volumes: &[Value]) {
        let sources = volumes.iter().filter(|it| it["name"] == mount["sourceVolume"]);
        let paths = sources.filter_map(|volume| volume["host"]["sourcePath"].as_str());
        for path in paths.filter(|_| mount["readOnly"] != true) {
            self.add(format!("writing to the host's {path}"));
        }
    }

    fn capabilities(&mut self, capabilities: &Value) {
        let named = |key: &str| -> Vec<String> {
            let names = texts(&capabilities[key], |it| it).map(str::to_uppercase);
            names.map(|name| name.trim_start_matches("CAP_").to_owned()).collect()
        };
        let (added, dropped) = (named("add"), named("drop"));
        let is_kept = |name: &&str| !dropped.iter().any(|it| it == name || it == "ALL");
        let kept = DEFAULT_CAPABILITIES.split(' ').filter(is_kept);
        for name in kept.chain(added.iter().map(String::as_str)) {
            self.add(format!("the capability {name}"));
        }
    }
}

/// Those that are switched on.
fn fields(object: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let all = object.as_object().into_iter().flatten();
    all.filter(|(_, value)| **value != false).map(|(name, value)| (name.as_str(), value))
}

fn texts(list: &Value, of: fn(&Value) -> &Value) -> impl Iterator<Item = &str> {
    items(list).iter().filter_map(move |item| of(item).as_str())
}
