//! The entries of releases that were stored before there were timelines. Pure.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::{Entry, Maker, Subject, of_release};
use crate::model::{DefinitionArn, ReleaseId};
use crate::release::record::Release;

/// The entries of `releases`, oldest first, for `service` and for their families.
pub fn entries(service: &str, releases: &[Release]) -> Vec<(Subject, Entry)> {
    let places: BTreeMap<&ReleaseId, Timestamp> =
        releases.iter().map(|release| (&release.id, release.intended().at)).collect();
    let mut entries = Vec::new();
    for release in releases {
        // Such a rollback names the release that it undid, and no moment.
        let moment = release.rollback().and_then(|it| places.get(it.of.as_ref()?));
        for (subject, mut entry) in of_release::entries(release) {
            if let (Maker::Release(mark), Some(moment)) = (&mut entry.by, moment) {
                mark.returns_to = Some(*moment);
            }
            entries.push((subject, entry));
        }
    }
    entries.retain(|(subject, _)| !matches!(subject, Subject::Service(other) if other != service));
    entries.sort_by_key(|(_, entry)| entry.at);

    // Each names the revision that it was copied from, which may be a copy too.
    let mut origins: BTreeMap<DefinitionArn, DefinitionArn> = BTreeMap::new();
    for (_, Entry { state, .. }) in &mut entries {
        if let Some(origin) = origins.get(&state.definition).or(origins.get(&state.settings_from)) {
            state.settings_from = origin.clone();
        }
        if state.settings_from != state.definition {
            origins.insert(state.definition.clone(), state.settings_from.clone());
        }
    }
    entries
}
