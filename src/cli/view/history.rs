//! Releases as a table: who asked for what, and when.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::release::fate;
use super::table::{self, Row, plain};
use super::{Line, StateWord, span};
use crate::api::ReleaseStatus;
use crate::model::listed;

const HEADINGS: [&str; 8] =
    ["ID", "STATE", "AGE", "ACCEPTED (UTC)", "KIND", "ACTOR", "LOCK", "SUMMARY"];

pub fn table(releases: &[ReleaseStatus], now: Timestamp) -> Vec<Line> {
    let rows = releases.iter().map(|it| {
        let state = StateWord::of(&it.state);
        let cells = vec![
            plain(it.id.as_str()),
            (state.tone, state.text),
            plain(&span(it.accepted_at, now)),
            plain(&it.accepted_at.strftime("%F %R").to_string()),
            plain(&it.kind.to_string()),
            plain(it.author.actor.as_deref().map(short_actor).unwrap_or_default()),
            plain(&it.lock),
        ];
        Row { cells, last: what(it) }
    });
    table::table(&HEADINGS, rows)
}

/// An AWS identity without its account, such as `user/deploy`.
fn short_actor(actor: &str) -> &str {
    actor.strip_prefix("arn:").and_then(|arn| arn.splitn(5, ':').nth(4)).unwrap_or(actor)
}

/// An image without its registry, whose name in ECR is longer than all the rest.
fn short_image(image: &str) -> &str {
    image.split_once('/').filter(|(host, _)| host.contains('.')).map_or(image, |(_, rest)| rest)
}

fn what(release: &ReleaseStatus) -> String {
    let of_services = release.services.iter().flat_map(|service| service.images.values());
    let images: BTreeSet<_> =
        of_services.chain(release.steps.iter().flat_map(|it| &it.image)).collect();
    let undone = release.rollback_of.iter().map(|id| format!("undoes {id}"));
    let version = release.version.iter().map(|version| format!("version {version}"));
    let code = listed(
        undone
            .chain(fate(release))
            .chain(version)
            .chain(images.into_iter().map(|it| short_image(it).into())),
    );
    let code = if code.is_empty() { code } else { format!("[{code}] ") };
    let note = release.author.note.as_ref().map(|note| format!("({note}) "));
    format!("{code}{}{}", note.unwrap_or_default(), release.summary)
}
