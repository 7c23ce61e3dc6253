//! Leaving a daemon's service alone once somebody else has moved it.

use crate::daemon::record::{Backing, Daemon, Phase, ServiceStage};
use crate::model::{Edits, Service};
use crate::resource::Resource;

/// Whether gatepost has yet to give the daemon's service a revision, and so must know where it is.
/// A restart gives none.
pub fn is_to_move_service(daemon: &Daemon) -> bool {
    let Some(backing) = &daemon.service else { return false };
    let is_ahead = matches!(backing.stage, ServiceStage::Canary | ServiceStage::HandingBack);
    let is_unsent = backing.update.as_ref().is_some_and(|update| update.outcome.is_none());
    (is_ahead || is_unsent) && daemon.restarts.current.is_none()
}

/// Gives up an update that would undo somebody else's.
pub fn yield_to_others(daemon: &mut Daemon, service: &Service) {
    let (Some(backing), Some(current)) = (&daemon.service, &service.definition) else { return };
    // An update whose answer was lost may have put it there, or on a copy.
    let sent = backing.update.iter().filter(|it| it.outcome.is_none()).flat_map(|it| &it.revision);
    let is_ours = sent.chain([&daemon.wanted]).any(|revision| revision.is(current.name()))
        || current.family().ends_with(Edits::FAMILY_SUFFIX);
    let is_moved = backing.expected.as_ref().is_some_and(|it| it.is_contradicted_by(service));
    if !is_to_move_service(daemon) || !is_moved || is_ours {
        return;
    }
    let (wanted, other) = (daemon.wanted.name(), current.name());
    let why = format!(
        "something else moved its service to {other} during the rollout of {wanted}, so it is left \
         there; apply the daemon again to replace {other}"
    );
    let backing = daemon.service.as_mut().expect("it was there above");
    backing.update.take_if(|update| update.outcome.is_none());
    if !daemon.is_leaving() {
        halt(daemon, why);
    }
}

/// Ends the rollout, with no rollback.
pub fn halt(daemon: &mut Daemon, why: String) {
    daemon.phase = Phase::Halted(why);
    daemon.turns.clear();
    if let Some(Backing { stage, has_conflict, .. }) = &mut daemon.service {
        (*stage, *has_conflict) = (ServiceStage::Watching, true);
    }
}
