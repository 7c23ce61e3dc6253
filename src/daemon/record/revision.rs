//! What a daemon's tasks are started with, and the checks on it that need the account.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::STARTED_BY_PREFIX;
use super::stop_time::stop_time;
use crate::daemon::spec::DaemonSpec;
use crate::model::{
    Build, ClusterArn, Definition, DefinitionArn, Edits, Footprint, Images, KnownImage, Launch,
    Overrides, Placement, Platform, Seconds, Tags, by_tag, digest, listed, pinned,
    without_registry,
};
use crate::spec::{IntendedTask, Problems};

/// The time that ECS needs to kill a container, tear its task down and say so.
const TEARDOWN: Duration = Duration::from_secs(15);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Revision {
    /// A digest of the rest, which each task carries in `startedBy`. For a service's tasks it is
    /// the definition's name.
    pub id: String,
    pub definition: DefinitionArn,
    pub edits: Edits,
    pub overrides: Option<Overrides>,
    pub placement: Placement,
    pub tags: Tags,
    pub health_check: bool,
    /// The longest that its containers may take to stop.
    pub stop_timeout: Seconds,
    /// Format 1 has none, and such a revision is not checked for room.
    #[serde(default)]
    pub footprint: Option<Footprint>,
    #[serde(default, skip_serializing_if = "Platform::is_unstated")]
    pub platform: Platform,
    /// The copy of `definition` that a service was given, because that had been deregistered or
    /// gets other images.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub copy: Option<DefinitionArn>,
}

impl Revision {
    /// A definition as it is, which is how a service runs it.
    pub fn plain(definition: &Definition) -> Self {
        Self::edited(definition, Edits::default())
    }

    fn edited(definition: &Definition, edits: Edits) -> Self {
        Self {
            id: definition.arn.name().to_owned(),
            definition: definition.arn.clone(),
            stop_timeout: stop_time(definition, &edits),
            footprint: Some(Footprint::of(&definition.edited(&edits))),
            platform: Platform::of(definition),
            copy: None,
            edits,
            overrides: None,
            placement: Placement::default(),
            tags: Tags::default(),
            health_check: definition.has_health_check(),
        }
    }

    /// For tasks that gatepost starts. `image` is the container's, with the build that they pull.
    pub fn resolve(
        spec: &DaemonSpec,
        definition: &Definition,
        relay_image: Option<&str>,
        image: Option<(&KnownImage, &Build)>,
    ) -> Result<Self, Problems> {
        let mut problems = Problems::default();
        check_definition(spec, definition, &mut problems);
        let mut placement =
            Placement { network: spec.network_configuration.clone(), ..Placement::default() };
        let overrides_command = spec.command.is_some();
        let task = IntendedTask {
            path: "",
            definition,
            placement: &placement,
            overrides_command,
            relay_image,
            image: image.map(|(_, build)| build),
        };

        let overridden = overrides_command || !spec.environment.is_empty();
        let container = (overridden || spec.container.is_some() || spec.options.edit_a_container())
            .then(|| {
                problems.note("Container", definition.main_container(spec.container.as_deref()))
            })
            .flatten();
        let overrides = container.filter(|_| overridden).map(|container| Overrides {
            container: container.name.clone(),
            command: spec.options.command(
                spec.command.as_ref(),
                "",
                container,
                &mut problems,
                task.image,
            ),
            environment: spec.environment.clone(),
            cpu: None,
            memory: None,
            container_size: None,
        });
        if let Some(overrides) = &overrides {
            problems.note("Environment", overrides.check_size());
        }
        let mut edits = Edits::default();
        if let Some(container) = container {
            edits.container = spec.options.edits(&task, container, &mut problems);
            // A push to the tag must not put other code behind the entry point that was copied.
            if let Some((known, _)) = image
                && spec.options.copy_from_image(&task, container)
            {
                let image = pinned(&container.image, &known.digest);
                edits.images.by_container.insert(container.name.clone(), image);
            }
        }
        placement.volume = spec.options.volume(&task, &mut problems);

        let tags = spec.tags.clone();
        let id = digest(&(&definition.arn, &edits, &overrides, &placement, &tags))[..16].to_owned();
        problems.or(Self { id, overrides, placement, tags, ..Self::edited(definition, edits) })
    }

    /// With these images, by container.
    #[must_use]
    pub fn with_images(mut self, images: &Images) -> Self {
        if !images.is_empty() {
            self.id = digest(&(&self.id, images))[..16].into();
            self.edits.images.by_container.extend(images.by_container.clone());
        }
        self
    }

    /// As messages name it: its definition, and any images that it puts into that.
    pub fn name(&self) -> String {
        let name = self.definition.name();
        let images: BTreeSet<_> =
            self.edits.images.iter().map(|it| without_registry(by_tag(it))).collect();
        if images.is_empty() { name.to_owned() } else { format!("{name} with {}", listed(images)) }
    }

    /// A service's revision as gatepost itself starts it, with the service's network and tags.
    #[must_use]
    pub fn as_canary(&self, placement: Placement, tags: Tags) -> Self {
        let id = digest(&self.definition)[..16].to_owned();
        Self { id, placement, tags, copy: None, ..self.clone() }
    }

    /// Whether a task of the revision `id` runs this one.
    pub fn is(&self, id: &str) -> bool {
        self.id == id || self.copy.as_ref().is_some_and(|copy| copy.name() == id)
    }

    pub fn note_deployed_as(&mut self, definition: &DefinitionArn) {
        if *definition != self.definition {
            self.copy = Some(definition.clone());
        }
    }

    /// `definition` is its own, or a copy that has its edits.
    pub fn launch(&self, cluster: &ClusterArn, definition: DefinitionArn) -> Launch {
        Launch {
            cluster: cluster.clone(),
            definition,
            started_by: format!("{STARTED_BY_PREFIX}{}", self.id),
            overrides: self.overrides.clone(),
            placement: self.placement.clone(),
            tags: self.tags.clone(),
        }
    }

    /// From StopTask to STOPPED, at worst.
    pub fn time_to_stop(&self) -> Duration {
        Duration::from(self.stop_timeout) + TEARDOWN
    }
}

fn check_definition(spec: &DaemonSpec, definition: &Definition, problems: &mut Problems) {
    let name = definition.arn.name();
    let message = match (definition.awsvpc, &spec.network_configuration) {
        (true, None) => format!("is required, since {name} uses awsvpc"),
        (false, Some(_)) => format!("cannot be used, since {name} does not use awsvpc"),
        _ => return,
    };
    problems.add("NetworkConfiguration", message);
}
