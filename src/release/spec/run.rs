//! The `Run` spec: a release's, less the keys that are about new code and deploying it.

use schemars::{JsonSchema, Schema};
use serde::Deserialize;
use serde_json::Value;

use super::ReleaseSpec;
use crate::spec::{Name, Problems, Spec};

const NOT_FOR_RUNS: [&str; 19] = [
    "After",
    "AllowOlder",
    "Base",
    "Checks",
    "Definitions",
    "ForceNewDeployment",
    "IgnoreFreeze",
    "Image",
    "Images",
    "LeftOutDefinitions",
    "MaxFailedTasks",
    "OnFailure",
    "Only",
    "ProgressTimeout",
    "Publish",
    "Rerun",
    "SetEnvironment",
    "Supersede",
    "Version",
];

/// Runs a one-off task on what a service runs now.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
#[schemars(transform = without_keys_of_releases)]
pub struct RunSpec {
    /// The service whose task definition, network and capacity the task gets. It is not updated.
    service: Option<String>,
    #[serde(flatten)]
    release: ReleaseSpec,
}

fn without_keys_of_releases(schema: &mut Schema) {
    if let Some(Value::Object(keys)) = schema.get_mut("properties") {
        keys.retain(|key, _| !NOT_FOR_RUNS.contains(&key.as_str()));
    }
}

impl RunSpec {
    /// A release's spec has two other keys for a service, and either does in place of `Service`.
    fn services(&self) -> impl Iterator<Item = &String> {
        let listed = self.release.services.iter().map(|service| &service.name);
        self.service.iter().chain(listed).chain(&self.release.launch_like)
    }
}

/// A run borrows from its service, and deploys none.
impl From<RunSpec> for ReleaseSpec {
    fn from(run: RunSpec) -> Self {
        let launch_like = run.services().next().cloned();
        Self { launch_like, services: Vec::new(), ..run.release }
    }
}

impl Spec for RunSpec {
    fn check(&self, problems: &mut Problems) {
        let spec = &self.release;
        problems.name("Service", Name::Reference, &self.service);
        match self.services().count() {
            0 if spec.task_definition.is_none() => {
                problems.add("Service", "is required, or else TaskDefinition");
            }
            0 | 1 => {}
            _ => problems.add("Service", "a run is on one service, and the spec names several"),
        }
        if spec.services.iter().any(|service| service.task_definition.is_some()) {
            problems.add(
                "Services",
                "may not have a TaskDefinition, since a run updates no service; give \
                 TaskDefinition at the top level",
            );
        }
        if spec.steps.as_ref().is_some_and(Vec::is_empty) {
            problems.add("Steps", "may not be empty, since a run does nothing else");
        }
        for (path, _) in spec.stated_labels() {
            problems.add(path, "cannot be used in a run, which is never skipped");
        }
        spec.check_shared_keys(problems);
    }
}
