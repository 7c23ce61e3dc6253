//! What a spec can say, but its author cannot mean. These rules need no account.
//!
//! They are apart from the spec's other rules because a known `RequestId` is answered without them.

use serde_json::Value;

use super::ReleaseSpec;
use crate::model::{LaunchType, to_json};
use crate::spec::{Problems, check_image_name, definition};

/// Where a `${` may belong to a shell or to the program.
const FREE_TEXT: [&str; 8] = [
    "command",
    "setenvironment",
    "entrypoint",
    "healthcheck",
    "environment",
    "options",
    "dockerlabels",
    "tags",
];

impl ReleaseSpec {
    pub fn check_intent(&self) -> Result<(), Problems> {
        let mut problems = Problems::default();
        self.check_defaults_are_used(&mut problems);
        self.check_image_names(&mut problems);
        for (index, document) in self.given().iter().enumerate() {
            definition::check_secrets(document, &format!("Definitions[{index}]"), &mut problems);
        }
        check_placeholders(&to_json(self), "", "", &mut problems);
        if self.launch_type == Some(LaunchType::ManagedInstances) {
            let why = "cannot be MANAGED_INSTANCES, which ECS reaches only through a capacity \
                       provider. In its place, write CapacityProviderStrategy: \
                       [{CapacityProvider: NAME, Weight: 1}]";
            problems.add("LaunchType", why);
        }
        problems.or(())
    }

    fn check_defaults_are_used(&self, problems: &mut Problems) {
        let (task, has_steps) = (&self.task, !self.full_steps().is_empty());
        let listed = self.steps.iter().chain(&self.checks).flatten().chain(&self.after);
        let inherits = self.steps.is_none() || listed.clone().any(|it| it.task.command.is_none());
        if has_steps && task.command.is_some() && !inherits {
            let why = "would not run, since it is only for steps with no Command of their own. To \
                       run it, add {Name: migrate} to Steps. Otherwise take it out";
            problems.add("Command", why);
        }
        let given = [
            ("Command", task.command.is_some()),
            ("Environment", !task.environment.is_empty()),
            ("Cpu", task.cpu.is_some()),
            ("Memory", task.memory.is_some()),
        ];
        for (key, _) in given.into_iter().filter(|(_, is_given)| *is_given && !has_steps) {
            let other_way = if key == "Command" {
                "take out Steps: [] to run it"
            } else {
                "set it for the services in a task definition, in Definitions"
            };
            let why = format!("is only for steps, and there are none. Take it out, or {other_way}");
            problems.add(key, why);
        }
    }

    fn check_image_names(&self, problems: &mut Problems) {
        let images = self.all_images();
        let named = images.by_container.iter().map(|(name, it)| (format!("Images.{name}"), it));
        for (path, image) in images.listed().chain(named) {
            problems.note(path, check_image_name(image));
        }
    }
}

/// `value` is that of `key`, at `path`.
fn check_placeholders(value: &Value, key: &str, path: &str, problems: &mut Problems) {
    match value {
        Value::String(text) if text.contains("${") => {
            let is_exact = ["Lock", "Version", "valueFrom", "credentialsParameter"].contains(&key);
            if is_exact || key.ends_with("Arn") || text.starts_with("arn:") {
                let why = "holds a ${...} that nothing has replaced. Put the value in its place";
                problems.add(path, why);
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                check_placeholders(item, key, &format!("{path}[{index}]"), problems);
            }
        }
        Value::Object(fields) => {
            for (key, value) in fields {
                if !FREE_TEXT.contains(&key.to_lowercase().as_str()) {
                    let path = format!("{path}.{key}");
                    check_placeholders(value, key, path.trim_start_matches('.'), problems);
                }
            }
        }
        Value::Null | Value::Bool(_) | Value::Number(_) | Value::String(_) => {}
    }
}
