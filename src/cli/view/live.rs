//! What is live, as a table with a row for each service and each family.

use jiff::Timestamp;

use super::names::{self, ImageNames, short_digest};
use super::table::{self, Row, plain};
use super::{Line, Tone, span};
use crate::api::{LiveFamily, LiveService, LiveState, ServiceList};
use crate::model::has_digest;

const HEADINGS: [&str; 6] = ["NAME", "TASKS", "VERSION", "REVISION", "RELEASED", "IMAGES"];

/// With `in_full`, the definition and each container get a line of their own.
pub fn table(list: &ServiceList, in_full: bool, now: Timestamp) -> Vec<Line> {
    let services = list.services.iter().map(|it| (&it.live, Some(it)));
    let all: Vec<_> = services.chain(list.families.iter().map(|it| (it, None))).collect();
    let names = ImageNames::of(all.iter().flat_map(|(live, _)| live.images.values()));
    let row = |(live, service): &(&LiveFamily, _)| {
        let is_named = names::are_named_by(live.version.as_deref(), live.images.values());
        let is_told = in_full || live.drift.is_some() || is_named;
        let images = if is_told { String::new() } else { names.list(live.images.values()) };
        Row { cells: cells(live, *service, now), last: images }
    };
    let rows: Vec<_> = all.iter().map(row).collect();
    let mut headings = HEADINGS;
    headings[5] = if rows.iter().all(|row| row.last.is_empty()) { "" } else { HEADINGS[5] };
    let mut rows = table::table(&headings, rows).into_iter().map(|line| line.cut_at(usize::MAX));

    let mut lines = Vec::from_iter(rows.next().filter(|_| !all.is_empty()));
    for (row, (live, service)) in rows.zip(&all) {
        lines.push(row);
        lines.extend(notes(live, *service, &names));
        lines.extend(details(live).filter(|_| in_full));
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
    // Whoever made the last release did not put a drifted revision there.
    let at = live.released.released_at.filter(|_| live.drift.is_none());
    let age = at.map(|at| format!("{} ago", span(at, now)));
    let by = live.released.actor.as_deref().map(|actor| format!(" by {}", names::actor(actor)));
    let revision = live.task_definition.as_ref().map(names::revision).unwrap_or_default();
    let released = age.map(|age| age + &by.unwrap_or_default()).unwrap_or_default();
    vec![(Tone::Strong, live.name.clone()), tasks, version, plain(&revision), plain(&released)]
}

fn notes(
    live: &LiveFamily,
    service: Option<&LiveService>,
    names: &ImageNames,
) -> impl Iterator<Item = Line> {
    // A release that is under way has a line of its own.
    let idle = service.filter(|service| service.under_way.is_none());
    let state = idle.and_then(|service| match service.state.known()? {
        LiveState::Steady => None,
        LiveState::Deploying => Some((Tone::Wary, "a deployment is under way".into())),
        LiveState::Failed => {
            Some((Tone::Bad, "its last deployment has failed, or a check of it has".into()))
        }
    });
    let drift = live.drift.as_deref();
    let drift =
        drift.map(|it| (Tone::Wary, format!("{it}; it runs {}", names.list(live.images.values()))));
    drift.into_iter().chain(state).map(|(tone, text)| Line::new().toned(tone, "  ! ").prose(text))
}

fn details(live: &LiveFamily) -> impl Iterator<Item = Line> {
    let label = |text: &str| Line::new().toned(Tone::Quiet, format!("    {text}: "));
    let definition =
        live.task_definition.as_ref().map(|it| label("task definition").prose(it.name()));
    let version = live.version.as_ref().filter(|it| names::version(it) != **it);
    let version = version.map(|it| label("version").prose(it));
    let containers = live.images.iter().map(move |(container, image)| {
        let digest = live.digests.get(container).filter(|_| !has_digest(image));
        let digest = digest.map(|it| format!(" ({})", short_digest(it))).unwrap_or_default();
        label(container).prose(format!("{image}{digest}"))
    });
    definition.into_iter().chain(version).chain(containers)
}
