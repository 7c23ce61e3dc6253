//! `--service` beside a file, and what `--no-wait` asks of a file's order.

use crate::cli::args::ReleaseFlags;
use crate::cli::failure::{Failure, Outcome};
use crate::cli::files::{Draft, at};
use crate::cli::screen::Screen;
use crate::model::{listed, name_in, printable};
use crate::spec::Input;

/// Narrows a file to the named services. If it has none of them, they take the place of its own.
pub fn narrow(screen: &Screen, args: &ReleaseFlags, drafts: &mut Vec<Draft>) -> Outcome {
    let named = &args.services;
    let is_named = |service: &str| named.iter().any(|it| name_in(it) == name_in(service));
    let has_one = |draft: &Draft| draft.is_release() && services(&draft.input).any(is_named);
    if named.is_empty() {
        return Ok(());
    } else if !drafts.iter().any(has_one) {
        for draft in drafts.iter_mut().filter(|draft| draft.is_release()) {
            draft.input.set("Services", Input::texts(named));
            draft.input.take("Only");
            draft.sources.add_flag("Services", "--service");
        }
        return Ok(());
    }
    let is_kept = |draft: &Draft| !draft.is_release() || has_one(draft) || is_gate(&draft.input);
    for Draft { origin, .. } in drafts.extract_if(.., |draft| !is_kept(draft)) {
        screen.warn(&format!("{origin} is left out, since it has no service that --service names"));
    }
    let is_listed = |name: &str| {
        drafts.iter().flat_map(|it| services(&it.input)).any(|it| name_in(it) == name_in(name))
    };
    let extra: Vec<_> = named.iter().filter(|name| !is_listed(name)).cloned().collect();
    let mut narrowed: Vec<_> = drafts.iter_mut().filter(|draft| has_one(draft)).collect();
    if let ([first, _, ..], false) = (&narrowed[..], extra.is_empty()) {
        let why = format!(
            "--service names {}, which none of the file's specs has; add it to the Services of \
             one, or release it by itself",
            printable(&listed(&extra))
        );
        return Err(Failure::usage(at(&first.origin, &why)));
    }
    for Draft { input, sources, .. } in &mut narrowed {
        let mut list = input.take("Services").items().to_vec();
        for name in &extra {
            sources.add_flag(format!("Services[{}]", list.len()), "--service");
            list.push(Input::Text(name.clone()));
        }
        // As `--task-definition` could otherwise never reach such a service.
        let overridden = list.iter_mut().filter(|it| name_of(it).is_some_and(is_named));
        for service in overridden.filter(|_| args.task_definition.is_some()) {
            service.take("TaskDefinition");
        }
        let only: Vec<_> = list.iter().filter_map(name_of).filter(|it| is_named(it)).collect();
        input.set("Only", if only.len() < list.len() { Input::texts(only) } else { Input::Null });
        input.set("Services", Input::List(list));
    }
    Ok(())
}

/// Nothing makes a later spec wait for a gate but the command, which follows each to its end.
pub fn check_no_wait(drafts: &[Draft]) -> Outcome {
    let mut releases = drafts.iter().filter(|draft| draft.is_release());
    let gate = releases.find(|draft| !has_services(&draft.input));
    match gate.zip(releases.find(|draft| has_services(&draft.input))) {
        None => Ok(()),
        Some((gate, later)) => Err(Failure::usage(format!(
            "--no-wait would send {} at once, so its services would not wait for {} to pass; leave \
             out --no-wait. To run gates side by side, give --parallel",
            later.origin, gate.origin
        ))),
    }
}

pub fn has_services(spec: &Input) -> bool {
    spec.get("Services").is_some_and(|list| !list.items().is_empty())
}

/// It has no service, and does more than publish.
fn is_gate(spec: &Input) -> bool {
    let has_no_steps = spec.get("Steps").is_some_and(|steps| steps.items().is_empty());
    !(has_services(spec) || (has_no_steps && spec.get("Publish").is_some()))
}

fn services(spec: &Input) -> impl Iterator<Item = &str> {
    spec.get("Services").map(Input::items).unwrap_or_default().iter().filter_map(name_of)
}

fn name_of(service: &Input) -> Option<&str> {
    service.get("Name").unwrap_or(service).text()
}
