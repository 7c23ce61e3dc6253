//! Saving a release, in one transaction with every record that must change with it.

use jiff::Timestamp;

use super::record::{Release, Target, TargetState};
use super::storage::{RETENTION, ServiceNote, history, open_key, service_key};
use super::{baseline, passes};
use crate::ports::{Key, Stored, Write};

/// The writes that save `stored`. `before` is the release as it was read, unless it is new.
pub fn save(before: Option<&Release>, stored: &mut Stored<Release>, now: Timestamp) -> Vec<Write> {
    let expires = (!stored.value.is_open()).then(|| now + RETENTION);
    let mut writes = vec![stored.put().expiring(expires)];
    let release = &stored.value;

    if before.is_none_or(|before| before.is_open() != release.is_open()) {
        let mut open = Stored::replacing(open_key(&release.id), ());
        writes.push(if release.is_open() { open.put() } else { open.delete() });
        for index in [history(None), history(Some(&release.lock))] {
            let key = Key::new(index.pk, format!("{}{}", index.prefix, release.id));
            writes.push(Stored::replacing(key, ()).put().expiring(expires));
        }
    }
    for (index, step) in release.work.steps.iter().enumerate() {
        let was = before.and_then(|before| before.work.steps.get(index));
        writes.extend(passes::record(release, was, step));
    }
    for (index, target) in release.work.services.iter().enumerate() {
        let was = before.and_then(|before| before.work.services.get(index));
        if is_deploying(target) && !was.is_some_and(is_deploying) {
            let note = ServiceNote { release: release.id.clone() };
            writes.push(Stored::replacing(service_key(&target.arn), note).put());
        }
    }
    let succeeded = release.ending.as_ref().is_some_and(|ending| ending.failure.is_none());
    if succeeded && before.is_none_or(Release::is_in_progress) {
        writes.extend(baseline::record(release));
    }
    writes
}

fn is_deploying(target: &Target) -> bool {
    matches!(target.state, TargetState::Updating { .. } | TargetState::Deploying(_))
}
