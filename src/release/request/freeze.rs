//! Freezing a lock, so that nothing is released on it.
//!
//! The freeze is in the lock's own record. So a release either enters the queue before it, and is
//! ended by it, or comes after it and is refused.

use std::collections::BTreeSet;
use std::time::Duration;

use super::control::end_now;
use super::history::{self, Filter};
use super::lock::{Freeze, Lock};
use super::record::{Failure, Place, Release};
use super::save::save;
use super::storage;
use crate::api::{self, FreezeAnswer, FreezeStatus, LockChoice, ReleaseKind};
use crate::context::Context;
use crate::model::{ClusterArn, Code, Error, Fault, ReleaseId, listed, moment, quoted};
use crate::ports::{Key, Query, Stored, Write};

/// The partition that lists frozen locks.
const INDEX: &str = "frozen";

pub async fn freeze(cx: &Context, request: &api::Freeze) -> Result<FreezeAnswer, Error> {
    let name = lock_name(cx, &request.which).await?;
    let (recent, _) =
        history::page(cx, Filter { lock: Some(&name), ..Filter::default() }, None).await?;
    let clusters: BTreeSet<_> = recent.iter().map(|release| release.cluster.clone()).collect();
    let freeze = Freeze {
        reason: request.reason.clone(),
        since: cx.now(),
        until: request.r#for.map(|time| cx.now() + Duration::from(time)),
        author: request.author.clone(),
        clusters: clusters.into_iter().collect(),
    };
    let failure = Failure::new(Code::Frozen, freeze.describe(&name));
    let decide = || async {
        let (writes, effect) = impose(cx, &name, &freeze, &failure).await?;
        Ok::<_, Error>((if request.dry_run { Vec::new() } else { writes }, effect))
    };
    let effect = cx.table.transact(decide).await?;
    if !request.dry_run {
        tracing::info!(lock = name, "{}", failure.what);
        end_now(cx, &effect.ended, &failure).await;
    }
    let unused = recent.is_empty().then(|| {
        format!("No release has used the lock {} in 90 days. Check its spelling.", quoted(&name))
    });
    let replaced = (effect.replaced.iter())
        .map(|old| format!("This replaces an earlier freeze: {}", old.describe(&name)));
    Ok(FreezeAnswer {
        summary: effect.summary(&name, &freeze, request.dry_run),
        freeze: Some(status(&name, &freeze)),
        warnings: unused.into_iter().chain(replaced).collect(),
        ended: effect.ended,
        under_way: effect.under_way,
        dry_run: request.dry_run,
        lock: name,
    })
}

/// What a freeze does to its lock's queue.
#[derive(Default)]
struct Effect {
    ended: Vec<ReleaseId>,
    under_way: Option<ReleaseId>,
    /// That release will end with its step, even if the freeze ends the one that supersedes it.
    is_superseded: bool,
    /// Queued releases that stay, such as runs.
    let_through: Vec<ReleaseId>,
    replaced: Option<Freeze>,
}

async fn impose(
    cx: &Context,
    name: &str,
    freeze: &Freeze,
    failure: &Failure,
) -> Result<(Vec<Write>, Effect), Error> {
    let mut lock = storage::load_lock(&cx.table, name).await?;
    let mut effect =
        Effect { replaced: lock.value.freeze_at(cx.now()).cloned(), ..Effect::default() };
    let mut writes = Vec::new();
    let mut open = storage::open_as_stored(cx).await?;
    for (position, entry) in lock.value.queue.iter_mut().enumerate() {
        let Some(stored) = open.iter_mut().find(|it| it.value.id == entry.release) else {
            entry.is_frozen_out = true;
            continue;
        };
        let release = stored.value.clone();
        if !release.is_in_progress() {
            continue;
        }
        if release.place == Place::Holder {
            effect.under_way = Some(release.id);
            effect.is_superseded = entry.superseded_by.is_some();
        } else if is_let_through(cx, &release).await == Ok(true) {
            // A freeze must work while ECS is down, so a failed read lets nothing through.
            effect.let_through.push(release.id);
        } else {
            entry.is_frozen_out = true;
            // The first in the queue may have seen its turn come, and be about to begin.
            if position == 0 {
                stored.value.end(Some(failure.clone()), cx.now());
                writes.extend(save(Some(&release), stored, cx.now()));
            }
            effect.ended.push(release.id);
        }
    }
    lock.value.freeze = Some(freeze.clone());
    writes.push(lock.put());
    writes.push(Stored::replacing(Key::new(INDEX, name), ()).put().expiring(freeze.until));
    Ok((writes, effect))
}

impl Effect {
    fn summary(&self, lock: &str, freeze: &Freeze, dry_run: bool) -> String {
        let end = freeze.until.map_or("it is unfrozen".into(), moment);
        let (is, was) = if dry_run { ("would be", "would be") } else { ("is", "was") };
        let mut clauses = vec![format!("the lock {lock} {is} frozen until {end}")];
        clauses.extend(self.ended.iter().map(|id| format!("the queued release {id} {was} ended")));
        let fate = if self.is_superseded {
            "but has been superseded, and will update no service".to_owned()
        } else {
            format!("and {is} left to finish")
        };
        clauses
            .extend(self.under_way.iter().map(|id| format!("release {id} is under way, {fate}")));
        clauses.extend(self.let_through.iter().map(|id| format!("release {id} {is} let through")));
        clauses.join("; ")
    }
}

pub async fn unfreeze(cx: &Context, request: &api::Unfreeze) -> Result<FreezeAnswer, Error> {
    let name = lock_name(cx, &request.which).await?;
    let decide = || async {
        let mut lock = storage::load_lock(&cx.table, &name).await?;
        let was_frozen = lock.value.freeze_at(cx.now()).is_some();
        if request.dry_run || lock.value.freeze.take().is_none() {
            return Ok::<_, Fault>((Vec::new(), was_frozen));
        }
        Ok((vec![lock.put(), Stored::replacing(Key::new(INDEX, &name), ()).delete()], was_frozen))
    };
    let mut warnings = Vec::new();
    let summary = match cx.table.transact(decide).await? {
        true if request.dry_run => format!("the lock {name} would no longer be frozen"),
        true => {
            tracing::info!(lock = name, "a freeze was lifted{}", request.author.attribution());
            format!(
                "the lock {name} is no longer frozen; releases that the freeze ended or refused do not start again"
            )
        }
        false => {
            let others = in_force(cx).await?;
            let others = listed(others.iter().map(|(lock, _)| quoted(lock)));
            warnings
                .extend((!others.is_empty()).then(|| format!("These locks are frozen: {others}.")));
            format!("the lock {name} is not frozen, so there is nothing to lift")
        }
    };
    Ok(FreezeAnswer {
        lock: name,
        summary,
        freeze: None,
        ended: Vec::new(),
        under_way: None,
        warnings,
        dry_run: request.dry_run,
    })
}

pub(super) async fn refuse_if_frozen(
    cx: &Context,
    lock: &Lock,
    release: &Release,
) -> Result<(), Error> {
    match lock.freeze_at(cx.now()) {
        Some(freeze) if !is_let_through(cx, release).await? => Err(freeze.refusal(&release.lock)),
        _ => Ok(()),
    }
}

async fn is_let_through(cx: &Context, release: &Release) -> Result<bool, Fault> {
    if release.kind() != ReleaseKind::Deploy || release.work.ignores_freeze {
        return Ok(true);
    }
    let Some(service) = &release.work.gated else { return Ok(false) };
    // The hook cannot tell a stack's rollback from any other deployment. A rollback returns to the
    // last deployment that succeeded or, if the stack failed after that one, to the one before.
    let last_two = cx.ecs.past_deployments(&release.cluster, service, 2).await?;
    Ok(last_two.iter().any(|past| past.definition == release.work.definition))
}

/// The freezes on locks that have been used in `cluster`, or have not been used at all.
pub async fn freezes(cx: &Context, cluster: &ClusterArn) -> Result<Vec<FreezeStatus>, Fault> {
    let mut all = in_force(cx).await?;
    all.retain(|(_, freeze)| freeze.clusters.is_empty() || freeze.clusters.contains(cluster));
    Ok(all.iter().map(|(lock, freeze)| status(lock, freeze)).collect())
}

async fn in_force(cx: &Context) -> Result<Vec<(String, Freeze)>, Fault> {
    let mut all = Vec::new();
    for name in cx.table.names(&Query::all(INDEX, "")).await? {
        let lock = storage::load_lock(&cx.table, &name).await?.value;
        all.extend(lock.freeze_at(cx.now()).map(|freeze| (name, freeze.clone())));
    }
    Ok(all)
}

fn status(lock: &str, freeze: &Freeze) -> FreezeStatus {
    let Freeze { reason, since, until, author, clusters: _ } = freeze.clone();
    FreezeStatus { lock: lock.to_owned(), reason, since, until, author }
}

async fn lock_name(cx: &Context, which: &LockChoice) -> Result<String, Error> {
    match (&which.lock, &which.cluster, &which.service) {
        (None, Some(cluster), Some(service)) => {
            let cluster = cx.config.cluster(cluster)?;
            let last = history::last_deploy(cx, &cluster, service).await?;
            last.map(|release| release.lock).ok_or_else(|| {
                Error::not_found(format!(
                    "Service: gatepost has not released {service} in {} in the last 90 days, so its \
                     lock is not known; give Lock (--lock)",
                    cluster.name()
                ))
            })
        }
        (lock, ..) => Ok(lock.clone().unwrap_or_default()),
    }
}
