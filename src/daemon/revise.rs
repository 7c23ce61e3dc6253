//! What a put makes of the daemon that is there already. Pure.

use jiff::Timestamp;

use super::account::Resolved;
use super::plan::service::note_service_revision;
use super::record::{Daemon, Phase, Revision, ServiceStage};
use crate::model::Error;
use crate::resource::Resource;

/// A repeat changes nothing, unless the last try failed.
pub fn revise(
    before: Option<&Daemon>,
    fresh: &Resolved,
    now: Timestamp,
) -> Result<Option<Daemon>, Error> {
    let mut daemon = fresh.daemon.clone();
    let Some(before) = before.filter(|before| before.phase != Phase::Deleted) else {
        begin_rollout(&mut daemon, fresh.current.as_ref(), now);
        return Ok(Some(daemon));
    };
    check_change(before, fresh)?;
    let (stored, mut before) = (before, before.clone());
    let is_same_service = service_name(&before) == service_name(&daemon);
    if let Some(current) = fresh.current.clone().filter(|_| before.canary().is_some()) {
        note_service_revision(&mut before, current, now);
    }
    let is_standing = matches!(before.phase, Phase::Rolling { .. } | Phase::Done);
    // Both must agree with the spec, since the stored one is what an unchanged put answers with.
    let is_repeat = [stored, &before].iter().all(|it| settings(it) == settings(&daemon));
    if is_repeat && is_standing && !(before.phase == Phase::Done && before.has_full_hosts) {
        return Ok(None);
    }

    daemon.retries = before.retries + u32::from(before.has_failed());
    // Hosts that the last rollout took down still count against `MaxUnavailable`.
    (daemon.turns, daemon.room_turns) = (before.turns.clone(), before.room_turns.clone());
    if let Some((unready, earlier)) = daemon.unready.as_mut().zip(before.unready.clone()) {
        (unready.hosts, unready.is_full) = (earlier.hosts, earlier.is_full);
    }
    daemon.restarts.count = before.restarts.count;
    // A restart that is cut short must not go on with no canary to judge it.
    if before.phase == Phase::Done || (is_standing && before.restarts.current.is_none()) {
        daemon.restarts.of_all = before.restarts.of_all;
    }
    let is_steered = daemon.canary().is_some() && before.canary().is_some() && is_same_service;
    if daemon.service.is_none() || is_steered {
        daemon.good.clone_from(&before.good);
    }
    if let Some(known) = before.revision(&daemon.wanted.id) {
        daemon.wanted.copy.clone_from(&known.copy);
    }
    if let Some((backing, earlier)) = daemon.service.as_mut().zip(before.service) {
        backing.call = earlier.call;
        // The put's read may not show gatepost's last update, or ECS's rollback of it.
        let sent = earlier.update.iter().flat_map(|update| &update.revision);
        let sent = sent.filter(|_| earlier.may_be_misread(now));
        backing.allow(sent.chain(&daemon.good).map(|it| it.definition.clone()));
        let is_of_use =
            is_steered || earlier.update.as_ref().is_some_and(|it| it.outcome.is_none());
        backing.update = earlier.update.filter(|_| is_of_use && is_same_service);
    }
    begin_rollout(&mut daemon, fresh.current.as_ref(), now);
    Ok(Some(daemon))
}

/// `current` is what a read says that the daemon's service is on.
fn begin_rollout(daemon: &mut Daemon, current: Option<&Revision>, now: Timestamp) {
    let is_new = daemon.fallback().is_some();
    if is_new {
        daemon.phase = Phase::Rolling { canaries: daemon.pace.canary };
    } else if daemon.good.is_some() {
        // A record of format 1 knows less of the same revision.
        daemon.good = Some(daemon.wanted.clone());
    }
    let Some(backing) = &mut daemon.service else { return };
    let is_there = !backing.may_be_misread(now)
        && current.is_some_and(|current| daemon.wanted.is(&current.id));
    backing.stage = match &backing.canary {
        Some(_) if is_new && daemon.pace.canary > 0 => ServiceStage::Canary,
        Some(_) if is_new || !is_there => ServiceStage::HandingBack,
        _ => ServiceStage::Watching,
    };
    if backing.stage == ServiceStage::Watching && backing.canary.is_some() {
        // Whatever gatepost last sent, the service is known to be on the wanted revision now.
        backing.update = None;
    }
    if backing.stage != ServiceStage::Canary {
        daemon.turns.clear();
    }
}

fn check_change(before: &Daemon, fresh: &Resolved) -> Result<(), Error> {
    let daemon = &fresh.daemon;
    if before.service.is_some() != daemon.service.is_some() {
        return Err(Error::invalid(format!(
            "Name: {} cannot change between TaskDefinition and Service; delete it first, or use \
             another name",
            daemon.name
        )));
    }
    // A change of `Where` is plainly meant. A constraint may have come with a definition unnoticed.
    let is_by_definition = daemon.service.is_none()
        && before.r#where == daemon.r#where
        && before.filter != daemon.filter;
    if fresh.matches_no_host && is_by_definition && before.good.is_some() && !before.is_leaving() {
        return Err(Error::invalid(format!(
            "TaskDefinition: no host meets the constraints of {}, so every host would lose the \
             daemon with no canary; add such a host first, or delete the daemon",
            daemon.wanted.definition.name()
        )));
    }
    Ok(())
}

fn service_name(daemon: &Daemon) -> Option<&str> {
    daemon.service.as_ref().map(|backing| backing.arn.name())
}

fn settings(daemon: &Daemon) -> impl PartialEq {
    (
        (service_name(daemon), daemon.canary().is_some()),
        (&daemon.filter, daemon.required, &daemon.needs, daemon.pace),
        (daemon.make_room, daemon.unready.as_ref().map(|unready| unready.limit)),
        &daemon.wanted.id,
    )
}
