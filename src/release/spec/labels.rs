//! The rules for `RunIfChanged`.

use super::{FullStep, Phase, ReleaseSpec};
use crate::spec::{Name, Problems};

impl ReleaseSpec {
    /// Each `RunIfChanged` that the spec has, after its path.
    pub(super) fn stated_labels(&self) -> Vec<(String, &[String])> {
        let lists = [
            ("Steps", self.steps.as_deref().unwrap_or_default()),
            ("Checks", self.checks.as_deref().unwrap_or_default()),
            ("After", &self.after),
        ];
        let steps = lists.into_iter().flat_map(|(key, steps)| {
            steps.iter().enumerate().map(move |(index, it)| (format!("{key}[{index}]."), &it.task))
        });
        let tasks = std::iter::once((String::new(), &self.task)).chain(steps);
        tasks
            .filter_map(|(path, it)| {
                Some((path + "RunIfChanged", &it.run_if_changed.as_ref()?.0[..]))
            })
            .collect()
    }

    pub(super) fn check_labels(&self, problems: &mut Problems) {
        let stated = self.stated_labels();
        for (path, labels) in &stated {
            for label in *labels {
                problems.note(path, check_label(label));
            }
        }
        let steps = self.full_steps();
        let has_own = |step: &FullStep| {
            let own = format!("{}RunIfChanged", step.path);
            !step.path.is_empty() && stated.iter().any(|(path, _)| *path == own)
        };
        let (checks, others): (Vec<_>, Vec<_>) =
            steps.iter().partition(|step| step.phase == Phase::Check);
        for check in checks.into_iter().filter(|check| has_own(check)) {
            let why = "cannot be used in a check, which is never skipped";
            problems.add(format!("{}RunIfChanged", check.path), why);
        }
        if self.task.run_if_changed.is_some() && others.into_iter().all(has_own) {
            let why = "would have no effect, since it is only for Steps and After steps that have \
                       none of their own";
            problems.add("RunIfChanged", why);
        }
    }
}

/// `docker build --label` takes `NAME=VALUE`, and only the name belongs here.
fn check_label(name: &str) -> Result<(), String> {
    if name.is_empty() || name.contains(|c: char| c == '=' || c == ',' || c.is_whitespace()) {
        return Err("must be the name of an image's label, such as migrations. For several, give \
                    a list or repeat the flag"
            .into());
    }
    Name::Label.check(name)
}
