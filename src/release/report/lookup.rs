//! Statuses of stored releases, with what has become of each since it ended.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::status::status;
use crate::api::{ReleaseList, ReleaseStatus};
use crate::context::Context;
use crate::model::Fault;
use crate::release::confine::Confinement;
use crate::release::record::Release;
use crate::release::store::history::{self, Filter};
use crate::release::timeline::{Reader, Subject, Timelines};

pub async fn list(
    cx: &Context,
    filter: Filter<'_>,
    token: Option<&str>,
    confinement: &mut Confinement<'_>,
) -> Result<ReleaseList, Fault> {
    let (releases, next_token) = history::page(cx, filter, token).await?;
    let releases = confinement.keep_shown(releases).await?;
    Ok(ReleaseList { releases: statuses(cx, &releases).await?, next_token })
}

pub async fn status_now(cx: &Context, release: &Release) -> Result<ReleaseStatus, Fault> {
    Ok(statuses(cx, std::slice::from_ref(release)).await?.remove(0))
}

async fn statuses(cx: &Context, releases: &[Release]) -> Result<Vec<ReleaseStatus>, Fault> {
    let mut readers = BTreeMap::new();
    for cluster in releases.iter().map(|release| &release.cluster).collect::<BTreeSet<_>>() {
        let here = releases.iter().filter(|it| it.cluster == *cluster);
        // Nothing from before a release bears on what has become of it.
        let earliest = here.clone().map(first_place).fold(Timestamp::MAX, Timestamp::min);
        let mut reader = Reader::new(cx, cluster);
        reader.load_since(here.flat_map(subjects).collect(), earliest).await?;
        readers.insert(cluster, reader);
    }
    Ok(releases.iter().map(|it| with_fate(it, &readers[&it.cluster].timelines)).collect())
}

/// The earliest place that it has in any timeline.
fn first_place(release: &Release) -> Timestamp {
    let changes = release.intended();
    changes.families.iter().filter_map(|it| it.at).fold(changes.at, Timestamp::min)
}

/// The timelines that tell what has become of an ended release.
fn subjects(release: &Release) -> Vec<Subject> {
    let changes = release.intended();
    if release.is_in_progress() || !changes.have_begun() {
        Vec::new()
    } else if changes.services.is_empty() {
        changes.family_names().into_iter().map(Subject::Family).collect()
    } else {
        changes.service_names().into_iter().map(Subject::Service).collect()
    }
}

fn with_fate(release: &Release, timelines: &Timelines) -> ReleaseStatus {
    let own = subjects(release).into_iter().filter_map(|subject| {
        let timeline = timelines.of(&subject);
        Some((timeline, timeline.changes().rfind(|it| it.release() == Some(&release.id))?))
    });
    let own: Vec<_> = own.collect();
    // A rollback that another has gone on from is only replaced: what it undid stays undone.
    let mut deploys = own.iter().filter(|(_, entry)| entry.is_a_deploy());
    let undone_by =
        deploys.find_map(|(timeline, entry)| timeline.first_undoer_of(entry)?.release());
    let replaced_by = own.iter().find_map(|(timeline, entry)| timeline.replacer_of(entry));
    ReleaseStatus {
        replaced_by: replaced_by.filter(|_| undone_by.is_none()).cloned(),
        undone_by: undone_by.cloned(),
        ..status(release)
    }
}
