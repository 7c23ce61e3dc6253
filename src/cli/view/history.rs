//! Releases and the entries of the audit as a table, with one line for each.

use std::cmp::Reverse;

use jiff::Timestamp;

use super::names::{self, ImageNames};
use super::release::commands;
use super::table::{self, Row, plain};
use super::{Line, StateWord};
use crate::api::{Action, AuditEntry, Open, ReleaseKind, ReleaseState, ReleaseStatus};
use crate::model::{Author, Via, listed, some_of};

const HEADINGS: [&str; 7] = ["ID", "TIME (UTC)", "STATE", "KIND", "VERSION", "ACTOR", "WHAT"];
const COLUMNS: usize = 120;

/// The newest `limit` of both.
pub fn table(
    releases: &[ReleaseStatus],
    audit: &[AuditEntry],
    limit: usize,
    now: Timestamp,
) -> Vec<Line> {
    let year = |at: Timestamp| at.strftime("%Y").to_string();
    let time = |at: Timestamp| {
        plain(&at.strftime(if year(at) == year(now) { "%b %d %R" } else { "%F %R" }).to_string())
    };
    let actor = |it: &Author| plain(&it.actor.as_deref().map(names::actor).unwrap_or_default());
    let of_releases = releases.iter().map(|it| {
        let state = StateWord::of(&it.state);
        let cells = vec![
            plain(it.id.as_str()),
            time(it.accepted_at),
            (state.tone, state.text),
            plain(&it.kind.to_string()),
            plain(&it.version.as_deref().map(names::version).unwrap_or_default()),
            actor(&it.author),
        ];
        (it.accepted_at, Row { cells, last: what(it) })
    });
    let of_audit = audit.iter().map(|it| {
        let kind = plain(&kind(&it.action));
        let cells = vec![plain(&it.id), time(it.at), plain(""), kind, plain(""), actor(&it.author)];
        let parts = [Some(it.summary.clone()), it.author.note.clone(), grant(&it.via)];
        (it.at, Row { cells, last: joined(parts) })
    });
    let mut rows: Vec<_> = of_audit.chain(of_releases).collect();
    rows.sort_by_key(|(at, _)| Reverse(*at));
    let rows = rows.into_iter().take(limit).map(|(_, row)| row);
    table::table(&HEADINGS, rows).into_iter().map(|line| line.cut_at(COLUMNS)).collect()
}

/// No wider than a release's kind.
fn kind(action: &Open<Action>) -> String {
    match action.known() {
        Some(Action::CancelRelease) => "Cancel".into(),
        Some(Action::ResolveStep) => "Resolve".into(),
        Some(Action::PutGrant | Action::DeleteGrant) => "Grant".into(),
        Some(Action::PutDaemon | Action::RestartDaemon | Action::DeleteDaemon) => "Daemon".into(),
        Some(Action::PutFleet | Action::DeleteFleet) => "Fleet".into(),
        _ => action.to_string(),
    }
}

fn grant(via: &Via) -> Option<String> {
    via.grant.as_ref().map(|name| format!("under {name}"))
}

fn joined(parts: impl IntoIterator<Item = Option<String>>) -> String {
    parts.into_iter().flatten().collect::<Vec<_>>().join("; ")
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
        some_of(&release.overrides).map(|keys| format!("with {keys}")),
        commands(release),
        release.author.note.clone(),
        some_of(&release.variables_set).map(|names| format!("sets {names}")),
        code(release),
        Some(subjects(release)),
        grant(&release.via),
    ];
    joined(parts)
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
