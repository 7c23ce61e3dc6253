//! Judging schedules. One that names a revision goes on running it, whatever `Publish` registers.

use std::collections::BTreeSet;

use crate::cli::doctor::finding::Finding;
use crate::model::DefinitionArn;

/// A schedule that runs an ECS task.
pub struct Schedule {
    pub source: Source,
    pub is_enabled: bool,
    /// With or without a revision.
    pub definition: DefinitionArn,
}

pub enum Source {
    Rule { name: String },
    Scheduler { name: String, group: String },
}

/// `None` for a schedule that gets what is `published`, or runs some other family.
pub fn pinned(check: &str, schedule: &Schedule, published: &BTreeSet<String>) -> Option<Finding> {
    let Schedule { source, is_enabled, definition } = schedule;
    let (family, revision) = (definition.family(), definition.revision()?);
    let wanted = definition.as_str().strip_suffix(&format!(":{revision}"))?;
    if !published.contains(family) {
        return None;
    }
    let (title, look) = match source {
        Source::Rule { name } => {
            (format!("the rule {name}"), vec!["events", "list-targets-by-rule", "--rule", name])
        }
        Source::Scheduler { name, group } => (
            format!("the schedule {group}/{name}"),
            vec!["scheduler", "get-schedule", "--name", name, "--group-name", group],
        ),
    };
    let message =
        format!("{title} names {family}:{revision}, so it never runs what a release publishes");
    let fix = format!(
        "Where it is defined, change its task definition to {wanted}, with no revision. Let its \
         role call ecs:RunTask on that, and on {wanted}:*."
    );
    let finding = if *is_enabled {
        Finding::problem(check, message, &fix)
    } else {
        Finding::warning(check, format!("{message}; it is disabled for now"), &fix)
    };
    Some(finding.by_aws(&look))
}
