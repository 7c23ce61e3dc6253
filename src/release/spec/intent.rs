//! What a spec can say, but its author cannot mean. These rules need no account.
//!
//! They are apart from the spec's other rules because a known `RequestId` is answered without them.

use std::sync::LazyLock;

use regex_lite::Regex;
use serde_json::Value;

use super::ReleaseSpec;
use crate::model::{LaunchType, digest_in, has_digest, is_digest, repository, to_json};
use crate::spec::{Problems, definition, excerpt};

/// Where a `${` may belong to a shell or to the program.
const FREE_TEXT: [&str; 7] =
    ["command", "entrypoint", "healthcheck", "environment", "options", "dockerlabels", "tags"];

/// An image's name up to its digest.
/// <https://github.com/distribution/reference/blob/main/reference.go>
static IMAGE_NAME: LazyLock<Regex> = LazyLock::new(|| {
    let host = r"(?:[a-zA-Z0-9-]+(?:\.[a-zA-Z0-9-]+)+(?::\d+)?|[a-zA-Z0-9-]+:\d+)";
    let part = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*";
    Regex::new(&format!(r"^(?:{host}/)?{part}(?:/{part})*(?::\w[\w.-]{{0,127}})?$"))
        .expect("the pattern is valid")
});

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

fn check_image_name(image: &str) -> Result<(), String> {
    let name = image.split('@').next().unwrap_or_default();
    if !IMAGE_NAME.is_match(name) || !digest_in(image).is_none_or(is_digest) {
        Err(format!(
            "{} is not a name that a registry takes. Write REPOSITORY:TAG, with the repository in \
             lower case and no https://, or REPOSITORY@sha256: and 64 hex digits",
            excerpt(image)
        ))
    } else if name == repository(image) && !has_digest(image) {
        Err(format!(
            "{image} has no tag. Add the build's, or write {image}:latest if you mean that"
        ))
    } else {
        Ok(())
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_name_that_a_registry_takes_is_an_image() {
        let digest = format!("sha256:{}", "ab".repeat(32));
        let (pinned, both) = (format!("web@{digest}"), format!("localhost:5000/a/b:1@{digest}"));
        let ecr = "111122223333.dkr.ecr.eu-west-1.amazonaws.com/team/a__b--c.d:V1.2_x";
        for good in ["web:1", "Registry.Example.com/web:1", &pinned, &both, ecr] {
            assert_eq!(check_image_name(good), Ok(()), "{good}");
        }
        let long = format!("web:{}", "1".repeat(129));
        let bad = "web localhost:5000/web Web:1 a/Web:1 https://a.io/web:1 a//b:1 /web:1 web:-1 \
                   web:feature/x web:1:2 web-:1 web@sha256:12 web@1";
        for bad in bad.split_whitespace().chain([&*long]) {
            assert!(check_image_name(bad).is_err(), "{bad}");
        }
    }
}
