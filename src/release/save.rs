//! Saving a release, in one transaction with every record that must change with it.

use jiff::Timestamp;

use super::record::{Release, Target, TargetState};
use super::report::{states, status};
use super::store::{Listing, ServiceNote, baseline, event_subject, index, open_key, service_key};
use super::{passes, timeline};
use crate::api::ReleaseStatus;
use crate::context::Context;
use crate::model::{Event, to_json};
use crate::outbox;
use crate::ports::{Key, Stored, Write};

/// The writes that save `stored`. `before` is the release as it was read, unless it is new.
pub fn save(cx: &Context, before: Option<&Release>, stored: &mut Stored<Release>) -> Vec<Write> {
    let now = cx.now();
    let expires = (!stored.value.is_open()).then(|| now + cx.config.retention);
    if before.is_none() {
        stored.value.via.clone_from(&cx.via);
    }
    let mut writes = Vec::new();
    if before.is_none_or(|before| states(before) != states(&stored.value)) {
        writes.push(announce(&mut stored.value, now));
    }
    writes.push(stored.put().expiring(expires));
    let release = &stored.value;

    if before.is_none_or(|before| before.is_open() != release.is_open()) {
        let mut open = Stored::replacing(open_key(&release.id), ());
        writes.push(if release.is_open() { open.put() } else { open.delete() });
        for index in
            [index(None)].into_iter().chain(release.lock.as_deref().map(|it| index(Some(it))))
        {
            let key = Key::new(index.pk, format!("{}{}", index.prefix, release.id));
            writes.push(Stored::replacing(key, Listing::of(release)).put().expiring(expires));
        }
    }
    writes.extend(passes::record(before, release, now));
    writes.extend(timeline::writes(before, release));
    for target in &release.work.changes.services {
        let was =
            before.and_then(|it| it.work.changes.services.iter().find(|was| was.arn == target.arn));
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

/// The event that tells how `release` stands now.
fn announce(release: &mut Release, now: Timestamp) -> Write {
    release.sequence += 1;
    // A change of what it waits for makes no event, so no event says that.
    let mut status = ReleaseStatus { waiting_for: None, ..status(release) };
    // A command or a log may hold anything, and an event goes to whoever has a rule for it.
    status.steps.iter_mut().for_each(|step| step.inputs.command.clear());
    let mut detail = to_json(status);
    if let Some(error) = detail.get_mut("Error").and_then(|error| error.as_object_mut()) {
        error.remove("LogTail");
    }
    let services = release.subjects().map(ToString::to_string);
    let resources = [release.cluster.to_string()].into_iter().chain(services).collect();
    let event = Event { detail_type: "Release State Change".into(), at: now, resources, detail };
    outbox::write(&event_subject(&release.id), release.sequence, event)
}

fn is_deploying(target: &Target) -> bool {
    matches!(target.state, TargetState::Updating { .. } | TargetState::Deploying(_))
        || (target.state == TargetState::Untouched && target.obstruction.is_some())
}
