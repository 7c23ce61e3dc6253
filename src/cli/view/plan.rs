//! A release's dry run as lines: what would run, and what would change.

use super::release::{noun, step_title};
use super::{Line, Tone, capitalized, heading, warning};
use crate::api::{Change, DryRunStatus, StepStatus};
use crate::model::listed;

pub fn plan(plan: &DryRunStatus) -> Vec<Line> {
    let undone =
        plan.rollback_of.as_ref().map(|id| format!(" of release {id}")).unwrap_or_default();
    let mut lines =
        vec![Line::new().prose(format!("The {}{undone} {}.", noun(&plan.kind), plan.summary))];
    for step in &plan.steps {
        lines.extend([Line::new(), heading(capitalized(&step_title(step)))]);
        lines.extend(task(step));
    }
    for (subjects, changes) in alike(&plan.changes) {
        lines.extend([Line::new(), heading(format!("Changes to {}", listed(subjects)))]);
        for changes in changes.chunk_by(|a, b| a.container == b.container) {
            let part = changes[0].container.as_ref().map(|name| format!("container {name}"));
            lines.push(Line::new().plain("  ").plain(part.as_deref().unwrap_or("task")));
            lines.extend(changes.iter().flat_map(diff));
        }
    }
    if !plan.unknown_images.is_empty() {
        lines.extend([Line::new(), heading("Unknown images")]);
    }
    for (image, why) in &plan.unknown_images {
        lines.push(Line::new().plain("  ").prose(format!("{image}, since {why}")));
    }
    if !plan.warnings.is_empty() {
        lines.push(Line::new());
    }
    lines.extend(plan.warnings.iter().map(|text| warning(text)));
    lines
}

/// Each set of changes once, with the services and families that get just that.
fn alike(changes: &[Change]) -> Vec<(Vec<&str>, &[Change])> {
    fn what(it: &Change) -> impl PartialEq {
        (&it.container, &it.field, &it.from, &it.to)
    }
    let mut sets: Vec<(Vec<&str>, &[Change])> = Vec::new();
    for own in changes.chunk_by(|a, b| a.subject == b.subject) {
        match sets.iter_mut().find(|(_, set)| set.iter().map(what).eq(own.iter().map(what))) {
            Some((subjects, _)) => subjects.push(&own[0].subject),
            None => sets.push((vec![&own[0].subject], own)),
        }
    }
    sets
}

fn task(step: &StepStatus) -> Vec<Line> {
    // A reason is written to follow the step's name, once the step has been skipped.
    let reason = step.reason.as_deref().map(|it| it.trim_start_matches("was skipped: ").to_owned());
    let containers = step.containers.as_ref().map(|names| names.join(", "));
    let facts = [("image", step.image.clone()), ("containers", containers), ("skipped", reason)];
    let line = |(label, value): (&str, Option<String>)| {
        Some(Line::new().plain("  ").cell(Tone::Quiet, label, "containers".len()).prose(value?))
    };
    facts.into_iter().filter_map(line).collect()
}

fn diff(change: &Change) -> impl Iterator<Item = Line> {
    let sides = [(Tone::Bad, '-', &change.from), (Tone::Good, '+', &change.to)];
    sides.into_iter().filter_map(|(tone, sign, value)| {
        let field = format!("    {sign} {}: ", change.field);
        Some(Line::new().toned(tone, field).prose(value.as_ref()?))
    })
}
