//! The spec in a deployment hook's `hookDetails`.

use super::ReleaseSpec;
use crate::model::{Author, ClusterArn, DefinitionArn};
use crate::spec::{self, Input, Problems};

const FROM_ECS: &str = "comes from the deployment";
const TOO_EARLY: &str = "cannot be used in a hook, which runs before the deployment";
const ECS_DEPLOYS: &str = "cannot be used in a hook, where ECS does the deploying";
const NO_BUILD: &str = "cannot be used in a hook, which is the same for every build";

/// Keys that a hook's spec may not have, and why.
const REFUSED: [(&str, &str); 21] = [
    ("Base", FROM_ECS),
    ("Cluster", FROM_ECS),
    ("TaskDefinition", FROM_ECS),
    ("Image", FROM_ECS),
    ("Images", FROM_ECS),
    ("Definitions", FROM_ECS),
    ("LeftOutDefinitions", FROM_ECS),
    ("SetEnvironment", ECS_DEPLOYS),
    ("Publish", TOO_EARLY),
    ("Services", ECS_DEPLOYS),
    ("Only", ECS_DEPLOYS),
    ("ProgressTimeout", ECS_DEPLOYS),
    ("MaxFailedTasks", "cannot be used in a hook, which ends before the first new task"),
    ("After", TOO_EARLY),
    ("Checks", TOO_EARLY),
    ("OnFailure", "cannot be used in a hook, where ECS does the rolling back"),
    ("Pipeline", NO_BUILD),
    ("Build", NO_BUILD),
    ("AllowOlder", NO_BUILD),
    (
        "IgnoreFreeze",
        "cannot be used in a hook: it would apply to every later deployment, so no freeze would \
         stop one",
    ),
    (
        "Version",
        "cannot be used in a hook: it would apply to every later deployment, so their migrations \
         could be skipped",
    ),
];

impl ReleaseSpec {
    /// What a hook with these `details` asks for, at a deployment of `definition`.
    pub fn of_hook(
        mut details: Input,
        cluster: &ClusterArn,
        definition: &DefinitionArn,
    ) -> Result<(Self, Author), Problems> {
        let mut refused = Problems::default();
        for (key, why) in REFUSED {
            if !details.take(key).is_absent() || details.get(key).is_some() {
                refused.add(key, why);
            }
        }
        details.insert("Cluster", cluster.as_str());
        details.insert("TaskDefinition", definition.as_str());
        let author = spec::take_author(&mut details);
        let read = Problems::both(spec::read(&details), author);
        Problems::both(refused.or(()), read).map(|((), it)| it)
    }
}
