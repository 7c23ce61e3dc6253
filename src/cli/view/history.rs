//! Releases as a table, with one line for each.

use jiff::Timestamp;

use super::names::{self, ImageNames};
use super::table::{self, Row, plain};
use super::{Line, StateWord};
use crate::api::{ReleaseKind, ReleaseState, ReleaseStatus};
use crate::model::{listed, some_of};

const HEADINGS: [&str; 7] = ["ID", "TIME (UTC)", "STATE", "KIND", "VERSION", "ACTOR", "WHAT"];
const COLUMNS: usize = 120;

pub fn table(releases: &[ReleaseStatus], now: Timestamp) -> Vec<Line> {
    let year = |at: Timestamp| at.strftime("%Y").to_string();
    let rows = releases.iter().map(|it| {
        let state = StateWord::of(&it.state);
        let format = if year(it.accepted_at) == year(now) { "%b %d %R" } else { "%F %R" };
        let cells = vec![
            plain(it.id.as_str()),
            plain(&it.accepted_at.strftime(format).to_string()),
            (state.tone, state.text),
            plain(&it.kind.to_string()),
            plain(&it.version.as_deref().map(names::version).unwrap_or_default()),
            plain(&it.author.actor.as_deref().map(names::actor).unwrap_or_default()),
        ];
        Row { cells, last: what(it) }
    });
    table::table(&HEADINGS, rows).into_iter().map(|line| line.cut_at(COLUMNS)).collect()
}

/// What matters most comes first, since the end may be cut off.
fn what(release: &ReleaseStatus) -> String {
    let is_over = release.state == ReleaseState::Succeeded;
    let first_clause = release.clauses.first().map_or(&release.summary, |clause| &clause.text);
    let trouble = (!is_over).then(|| first_clause.clone());
    let fate = release.undone_by.as_ref().map(|_| "undone".to_owned());
    let undoes = release.rollback_of.as_ref().map(|id| format!("undoes {id}"));
    let parts = [
        fate,
        trouble,
        undoes,
        release.author.note.clone(),
        some_of(&release.variables_set).map(|names| format!("sets {names}")),
        code(release),
        Some(subjects(release)),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join("; ")
}

/// The images of a deploy, unless its version names them.
fn code(release: &ReleaseStatus) -> Option<String> {
    let of_steps = release.steps.iter().filter_map(|step| step.image.as_ref());
    let of_services = release.services.iter().flat_map(|service| service.images.values());
    let all = of_steps.chain(of_services);
    let is_named = names::are_named_by(release.version.as_deref(), all.clone());
    let images = ImageNames::of(all.clone()).list(all);
    (release.kind == ReleaseKind::Deploy && !is_named && !images.is_empty()).then_some(images)
}

fn subjects(release: &ReleaseStatus) -> String {
    let services = listed(release.services.iter().map(|service| &service.name));
    if services.is_empty() { format!("on {}", release.task_definition.name()) } else { services }
}
