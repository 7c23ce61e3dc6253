//! What is live, as a table with a row for each service and each family.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::names::{self, ImageNames, short_digest};
use super::table::{self, Row, plain};
use super::{Line, Tone, span};
use crate::api::{LiveFamily, LiveService, LiveState, ServiceList};
use crate::model::{DefinitionArn, has_digest, listed};

const HEADINGS: [&str; 6] = ["NAME", "TASKS", "VERSION", "DEFINITION", "RELEASED", "IMAGES"];

/// With `in_full`, each container gets a line of its own.
pub fn table(list: &ServiceList, in_full: bool, now: Timestamp) -> Vec<Line> {
    let services = list.services.iter().map(|it| (&it.live, Some(it)));
    let all: Vec<_> = services.chain(list.families.iter().map(|it| (it, None))).collect();
    let names = ImageNames::of(all.iter().flat_map(|(live, _)| live.images.values()));
    let rows = all.iter().map(|(live, service)| {
        let mut seen = BTreeSet::new();
        let images = live.images.values().filter(|image| !in_full && seen.insert(*image));
        Row { cells: cells(live, *service, now), last: listed(images.map(|it| names.short(it))) }
    });
    let mut headings = HEADINGS;
    headings[5] = if in_full { "" } else { HEADINGS[5] };
    let mut rows = table::table(&headings, rows).into_iter().map(|line| line.cut_at(usize::MAX));

    let mut lines = Vec::from_iter(rows.next().filter(|_| !all.is_empty()));
    for (row, (live, service)) in rows.zip(&all) {
        lines.push(row);
        lines.extend(notes(live, *service));
        lines.extend(containers(live).filter(|_| in_full));
    }
    let missing = |name| Line::new().toned(Tone::Bad, name).prose(" does not exist in ECS");
    lines.into_iter().chain(list.missing.iter().map(missing)).collect()
}

fn cells(live: &LiveFamily, service: Option<&LiveService>, now: Timestamp) -> Vec<(Tone, String)> {
    let tasks = service.map_or(plain("family"), |it| {
        let tone = if it.running < it.desired { Tone::Bad } else { Tone::Plain };
        (tone, format!("{}/{}", it.running, it.desired))
    });
    let version = match (&live.drift, &live.version) {
        (Some(_), _) => (Tone::Wary, "drifted".into()),
        (None, version) => plain(&version.as_deref().map(names::version).unwrap_or_default()),
    };
    let age = live.released.released_at.map(|at| format!("{} ago", span(at, now)));
    let by = live.released.actor.as_deref().map(|actor| format!(" by {}", names::actor(actor)));
    let definition = live.task_definition.as_ref().map(DefinitionArn::name).unwrap_or_default();
    // A family's row has its name already.
    let definition =
        definition.strip_prefix(&live.name).filter(|_| service.is_none()).unwrap_or(definition);
    let released = age.map(|age| age + &by.unwrap_or_default()).unwrap_or_default();
    vec![(Tone::Strong, live.name.clone()), tasks, version, plain(definition), plain(&released)]
}

fn notes(live: &LiveFamily, service: Option<&LiveService>) -> impl Iterator<Item = Line> {
    // A release that is under way has a line of its own.
    let idle = service.filter(|service| service.under_way.is_none());
    let state = idle.and_then(|service| match service.state.known()? {
        LiveState::Steady => None,
        LiveState::Deploying => Some((Tone::Wary, "a deployment is under way")),
        LiveState::Failed => {
            Some((Tone::Bad, "its last deployment has failed, or a check of it has"))
        }
    });
    let drift = live.drift.as_deref().map(|drift| (Tone::Wary, drift));
    drift.into_iter().chain(state).map(|(tone, text)| Line::new().toned(tone, "  ! ").prose(text))
}

fn containers(live: &LiveFamily) -> impl Iterator<Item = Line> {
    live.images.iter().map(|(container, image)| {
        let digest = live.digests.get(container).filter(|_| !has_digest(image));
        let digest = digest.map(|it| format!(" ({})", short_digest(it))).unwrap_or_default();
        Line::new()
            .toned(Tone::Quiet, format!("    {container}: "))
            .prose(format!("{image}{digest}"))
    })
}
