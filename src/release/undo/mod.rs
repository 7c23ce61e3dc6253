//! Returning to a moment. The `Rollback` action, `OnFailure`, a stack's rollback and following ECS's
//! own differ only in the [`Scope`] that they ask for.

mod families;
mod images;
mod rules;
mod survey;

use std::collections::BTreeSet;

use jiff::Timestamp;

pub use images::taken_out;
pub use rules::Undo;
pub use survey::Survey;

use super::record::{Changes, Extent, Registration, Release, Setback};
use crate::context::Context;
use crate::model::{Error, ReleaseId};

/// What a rollback covers.
#[derive(Clone, Debug)]
pub struct Scope {
    pub moment: Timestamp,
    pub services: BTreeSet<String>,
    pub families: BTreeSet<String>,
    /// Those whose changes it is meant to undo.
    pub releases: BTreeSet<ReleaseId>,
    /// Whether a person has asked for it. If not, it leaves alone what others have done since.
    pub is_asked_for: bool,
    /// Whether it passes over states whose checks never finished.
    pub needs_checks: bool,
}

impl Scope {
    /// Just before `release`, and only what that names.
    pub fn before(release: &Release) -> Self {
        let changes = release.intended();
        Self {
            moment: changes.at,
            services: changes.service_names(),
            families: changes.family_names(),
            releases: [release.id.clone()].into(),
            is_asked_for: false,
            needs_checks: false,
        }
    }
}

/// The way back for a deploy that has failed.
pub async fn for_retreat(cx: &Context, release: &Release) -> Result<Undo, Error> {
    let follows_ecs = release.retreat().is_some_and(|it| it.extent == Extent::FollowingEcs);
    let mut scope = Scope { needs_checks: !follows_ecs, ..Scope::before(release) };
    if follows_ecs {
        let services = release.intended().services.iter();
        let reverted = || services.clone().filter(|it| it.setback() == Some(Setback::Reverted));
        scope.services = reverted().map(|target| target.arn.name().to_owned()).collect();
        scope.families = reverted().map(|target| target.definition().family().to_owned()).collect();
    }
    let mut survey = Survey::new(cx, &release.cluster);
    let mut undo = survey.undo(&scope, None).await?;
    survey.reader.save().await?;
    if follows_ecs {
        undo.changes.services.clear();
        undo.changes.families.retain(Registration::is_publication);
        undo.warnings.clear();
    }
    await_calls_of(release, &mut undo.changes);
    Ok(undo)
}

/// A call of `other` that has had no answer may be on its way, and must not land after those of the
/// rollback that makes `changes`.
pub fn await_calls_of(other: &Release, changes: &mut Changes) {
    for theirs in other.targets().filter(|target| target.update.unanswered) {
        for ours in changes.services.iter_mut().filter(|ours| ours.arn == theirs.arn) {
            let [own, other] =
                [ours.update, theirs.update].map(|it| it.last.map(|send| send.flight));
            if own < other {
                (ours.update.last, ours.update.unanswered) = (theirs.update.last, true);
            }
        }
    }
    let families = changes.family_names();
    let theirs = other.work.changes.families.iter().filter(|it| families.contains(it.family()));
    let until = theirs.filter_map(Registration::in_flight).max();
    if let Some(undoing) = &mut changes.undoing {
        undoing.not_before = undoing.not_before.max(until);
    }
}
