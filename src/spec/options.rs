//! Task options: what a step or a daemon may ask for that its task definition lacks.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Command, Problems, signal};
use crate::model::{
    Build, ContainerDefinition, ContainerEdits, Definition, Ebs, Placement, Relay, Seconds, Volume,
    quoted,
};

const FARGATE_STOP_TIMEOUT: Seconds = Seconds(Definition::FARGATE_STOP_SECONDS);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct TaskOptions {
    /// Runs an init process, which reaps zombies and passes signals on.
    pub init: Option<bool>,
    /// How long the container may take to stop before it is killed.
    pub stop_timeout: Option<Seconds>,
    /// The signal that the program gets in place of SIGTERM at a stop, such as `SIGQUIT`.
    pub stop_signal: Option<String>,
    /// Replaces the container's entry point. `[]` leaves it to the image or, beside `StopSignal`,
    /// means that there is none.
    pub entry_point: Option<EntryPoint>,
    /// The EBS volume for the definition's `configuredAtLaunch` volume.
    #[schemars(length(max = 1))]
    pub volumes: Option<Vec<Volume>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-shape" = "arguments"))]
pub struct EntryPoint(Vec<String>);

/// The task that some options are for.
pub struct IntendedTask<'a> {
    /// Goes before a key in a problem's path.
    pub path: &'a str,
    pub definition: &'a Definition,
    /// Its `volume` is the one copied from a service, which applies if the options give none.
    pub placement: &'a Placement,
    pub overrides_command: bool,
    pub relay_image: Option<&'a str>,
    /// The build of the container's image, if it is known.
    pub image: Option<&'a Build>,
}

impl TaskOptions {
    #[must_use]
    pub fn or(&self, defaults: &Self) -> Self {
        let (own, defaults) = (self.clone(), defaults.clone());
        Self {
            init: own.init.or(defaults.init),
            stop_timeout: own.stop_timeout.or(defaults.stop_timeout),
            stop_signal: own.stop_signal.or(defaults.stop_signal),
            entry_point: own.entry_point.or(defaults.entry_point),
            volumes: own.volumes.or(defaults.volumes),
        }
    }

    pub fn edit_a_container(&self) -> bool {
        self.init.is_some()
            || self.stop_timeout.is_some()
            || self.stop_signal.is_some()
            || self.entry_point.is_some()
    }

    /// The rules that need no account to check.
    pub fn check(&self, path: &str, problems: &mut Problems) {
        problems.positive(&format!("{path}StopTimeout"), self.stop_timeout);
        if let Some(name) = &self.stop_signal {
            problems.note(format!("{path}StopSignal"), signal::chosen(name));
        }
        for volume in self.volumes.iter().flatten() {
            check_volume(&volume.ebs, &format!("{path}Volumes[0].ManagedEBSVolume"), problems);
        }
    }

    /// What must change in `container`, if anything.
    pub fn edits(
        &self,
        task: &IntendedTask,
        container: &ContainerDefinition,
        problems: &mut Problems,
    ) -> Option<ContainerEdits> {
        let IntendedTask { path, definition, .. } = task;
        let name = definition.arn.name();
        if self.stop_timeout > Some(FARGATE_STOP_TIMEOUT)
            && (definition.fargate || task.placement.is_fargate())
        {
            let limit = format!("is past Fargate's limit of {FARGATE_STOP_TIMEOUT}");
            problems.add(format!("{path}StopTimeout"), format!("{limit}, which applies to {name}"));
        }
        for (key, given) in
            [("Init", self.init.is_some()), ("StopSignal", self.stop_signal.is_some())]
        {
            if given && definition.windows {
                problems
                    .add(format!("{path}{key}"), format!("needs Linux, and {name} is for Windows"));
            }
        }
        let relay = self.stop_signal.as_ref().and_then(|name| {
            problems.note(format!("{path}StopSignal"), self.relay(name, task, container))
        });
        self.edit_a_container().then(|| ContainerEdits {
            name: container.name.clone(),
            init: self.init,
            stop_timeout: self.stop_timeout.map(|timeout| timeout.0),
            entry_point: self.entry_point.clone().filter(|_| relay.is_none()).map(|it| it.0),
            relay,
        })
    }

    /// What ECS must be given for `command` to run whole in `container`.
    pub fn command(
        &self,
        command: Option<&Command>,
        path: &str,
        container: &ContainerDefinition,
        problems: &mut Problems,
        image: Option<&Build>,
    ) -> Option<Vec<String>> {
        let entry_point = self.stated_entry_point(container).or(image.map(|it| &*it.entry_point));
        problems.note(format!("{path}Command"), command?.behind(entry_point.unwrap_or_default()))
    }

    /// Whether `edits` or `command` has a use for the image of `container`.
    pub fn depend_on_image(&self, container: &ContainerDefinition, has_command: bool) -> bool {
        self.stop_signal.is_some() || (has_command && self.stated_entry_point(container).is_none())
    }

    /// Whether `edits` copies something from the task's image, and so suits no other image.
    pub fn copy_from_image(&self, task: &IntendedTask, container: &ContainerDefinition) -> bool {
        let blind = IntendedTask { image: None, ..*task };
        let differs =
            |name| self.relay(name, task, container) != self.relay(name, &blind, container);
        self.stop_signal.as_deref().is_some_and(differs)
    }

    /// `None` where the entry point is left to the image.
    fn stated_entry_point<'a>(
        &'a self,
        container: &'a ContainerDefinition,
    ) -> Option<&'a [String]> {
        let given = self.entry_point.as_ref().map(|given| &given.0);
        let words = given.unwrap_or(&container.entry_point);
        (!words.is_empty() || (given.is_some() && self.stop_signal.is_some())).then_some(words)
    }

    fn relay(
        &self,
        name: &str,
        task: &IntendedTask,
        container: &ContainerDefinition,
    ) -> Result<Relay, String> {
        let Definition { arn, containers, .. } = task.definition;
        let image =
            task.relay_image.ok_or("needs the stack's RelayImage parameter, which is not set")?;
        if containers.iter().any(|other| other.name == Relay::NAME) {
            return Err(format!(
                "cannot be used, since {} already has a container named {}",
                arn.name(),
                Relay::NAME
            ));
        }
        if containers.len() >= Definition::MAX_CONTAINERS {
            return Err(format!(
                "needs one more container, but {} already has {}, which is ECS's limit",
                arn.name(),
                Definition::MAX_CONTAINERS
            ));
        }
        let signal = signal::chosen(name)?;
        let own = task.image.and_then(|build| build.stop_signal.as_deref());
        Ok(Relay {
            image: image.into(),
            signal: signal.into(),
            from: signal::to_catch(own, signal)?,
            entry_point: self.program(task, container)?,
        })
    }

    /// The words between the relay and the container's command. The relay is an entry point, and
    /// setting one drops both the image's own and its `CMD`:
    /// <https://docs.docker.com/engine/containers/run/#default-entrypoint>
    fn program(
        &self,
        task: &IntendedTask,
        container: &ContainerDefinition,
    ) -> Result<Vec<String>, String> {
        let stated = self.stated_entry_point(container);
        let has_command = task.overrides_command || container.has_command;
        let name = task.definition.arn.name();
        let lacking = match (stated, has_command, task.image) {
            (Some(stated), true, _) | (Some(stated @ [_, ..]), false, Some(_)) => {
                return Ok(stated.to_vec());
            }
            (None, true, Some(image)) => return Ok(image.entry_point.clone()),
            (_, false, Some(image)) => {
                let words = [stated.unwrap_or(&image.entry_point), &image.command].concat();
                let nothing =
                    || format!("needs Command, since neither {name} nor its image has one");
                return Some(words).filter(|words| !words.is_empty()).ok_or_else(nothing);
            }
            (Some(_), false, None) => "Command",
            (None, true, None) => "EntryPoint ([] for none)",
            (None, false, None) => "EntryPoint ([] for none) and Command",
        };
        Err(format!(
            "needs {lacking}, which {name} leaves to the image. That image is unknown, so copy its \
             defaults into the spec"
        ))
    }

    /// The volume to launch the task with.
    pub fn volume(&self, task: &IntendedTask, problems: &mut Problems) -> Option<Volume> {
        let (path, name) = (format!("{}Volumes", task.path), task.definition.arn.name());
        let declared = task.definition.launch_volume.as_ref();
        let lent = task.placement.volume.as_ref().filter(|lent| Some(&lent.name) == declared);
        let volume = self.volumes.as_ref().map_or(lent, |given| given.first());
        match (volume, declared) {
            (None, Some(declared)) => problems.add(
                path,
                format!("is required, since the volume {declared} of {name} is configuredAtLaunch"),
            ),
            (Some(volume), _) if Some(&volume.name) != declared => {
                let has = declared.map_or("none", String::as_str);
                let given = quoted(&volume.name);
                let what = format!("{name} has no configuredAtLaunch volume {given}; it has {has}");
                problems.add(format!("{path}[0].Name"), what);
            }
            _ => {}
        }
        volume.cloned()
    }
}

fn check_volume(ebs: &Ebs, path: &str, problems: &mut Problems) {
    let kind = ebs.volume_type.as_deref().unwrap_or("gp3").to_lowercase();
    let restored = ebs.snapshot_id.is_some();
    let rules = [
        (ebs.size.is_some() || restored, "SizeInGiB", "is required, or else SnapshotId"),
        (ebs.iops.is_some() || !kind.starts_with("io"), "Iops", "is required for io1 and io2"),
        (ebs.throughput.is_none() || kind == "gp3", "Throughput", "is for gp3 only"),
        (
            ebs.volume_initialization_rate.is_none() || restored,
            "VolumeInitializationRate",
            "needs SnapshotId",
        ),
    ];
    for (_, key, message) in rules.into_iter().filter(|(kept, ..)| !kept) {
        problems.add(format!("{path}.{key}"), message);
    }
}
