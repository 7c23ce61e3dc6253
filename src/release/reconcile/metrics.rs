//! The metrics of releases.

use crate::context::Context;
use crate::model::elapsed;
use crate::release::record::{Place, Release};
use crate::telemetry::Metric;

/// Marks a release's ending as counted, so that [`measure`] counts it once. A handler such as
/// `CancelRelease` may have ended it, so this waits for the reconcile that has nothing more to do.
pub(super) fn count_once(release: &mut Release) {
    let is_settled = !release.is_open() || release.unknown_step().is_some();
    if let Some(ending) = &mut release.ending {
        ending.counted |= is_settled;
    }
}

/// Measures a change that has been recorded.
pub(super) fn measure(cx: &Context, before: &Release, after: &Release) {
    let age = elapsed(after.accepted_at, cx.now());
    if matches!(before.place, Place::Behind(..)) && after.place == Place::Holder {
        cx.measure(&after.cluster, Metric::LockWait(age));
    }
    let was_counted = before.ending.as_ref().is_some_and(|ending| ending.counted);
    if let Some(ending) = after.ending.as_ref().filter(|ending| ending.counted && !was_counted) {
        let failed = ending.failure.is_some();
        cx.measure(
            &after.cluster,
            if failed { Metric::ReleasesFailed } else { Metric::ReleasesSucceeded },
        );
        cx.measure(&after.cluster, Metric::ReleaseDuration(elapsed(after.accepted_at, ending.at)));
    }
}

pub(super) fn measure_blocked_locks(cx: &Context, open: &[Release]) {
    for release in open.iter().filter(|release| release.blocks_its_lock()) {
        cx.measure(&release.cluster, Metric::BlockedLocks);
    }
}
