//! A release's dry run as lines: what would run, and what would change.

use super::names::ImageNames;
use super::release::{noun, step_title};
use super::{Line, Tone, capitalized, heading, shell, warning};
use crate::api::{Change, DryRunStatus, StepInputs, StepStatus};
use crate::model::listed;

pub fn plan(plan: &DryRunStatus) -> Vec<Line> {
    let undone =
        plan.rollback_of.as_ref().map(|id| format!(" of release {id}")).unwrap_or_default();
    let mut lines =
        vec![Line::new().prose(format!("The {}{undone} {}.", noun(&plan.kind), plan.summary))];
    let of_images = plan.changes.iter().filter(|change| change.field == "image");
    let of_images = of_images.flat_map(|change| change.from.iter().chain(&change.to));
    let names = ImageNames::of(of_images.chain(plan.steps.iter().flat_map(|step| &step.image)));
    for step in &plan.steps {
        lines.extend([Line::new(), heading(capitalized(&step_title(step)))]);
        lines.extend(task(step, &names));
    }
    for (subjects, changes) in alike(&plan.changes) {
        lines.extend([Line::new(), heading(format!("Changes to {}", listed(subjects)))]);
        for changes in changes.chunk_by(|a, b| a.container == b.container) {
            let part = changes[0].container.as_ref().map(|name| format!("container {name}"));
            lines.push(Line::new().plain("  ").plain(part.as_deref().unwrap_or("task")));
            lines.extend(changes.iter().flat_map(|change| diff(change, &names)));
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

fn task(step: &StepStatus, names: &ImageNames) -> Vec<Line> {
    let label = |label| Line::new().plain("  ").cell(Tone::Quiet, label, "containers".len());
    let StepInputs { command, secrets } = &step.inputs;
    // It is not wrapped as prose is, so that it can be copied.
    let command = (!command.is_empty())
        .then(|| label("command").plain(shell(command.iter().map(String::as_str))));
    let image = step.image.iter().map(|image| label("image").prose(names.short(image)));
    let containers = step.containers.iter().map(|all| label("containers").prose(listed(all)));
    let secrets =
        secrets.iter().map(|(name, source)| label("secret").prose(format!("{name} from {source}")));
    let skipped = step.reason.iter().map(|why| label("skipped").prose(why));
    command.into_iter().chain(image).chain(containers).chain(secrets).chain(skipped).collect()
}

fn diff(change: &Change, names: &ImageNames) -> impl Iterator<Item = Line> {
    let sides = [(Tone::Bad, '-', &change.from), (Tone::Good, '+', &change.to)];
    sides.into_iter().filter_map(|(tone, sign, value)| {
        let field = format!("    {sign} {}: ", change.field);
        let value = value.as_ref()?;
        let value = if change.field == "image" { names.short(value) } else { value.clone() };
        Some(Line::new().toned(tone, field).prose(value))
    })
}
