//! Freezing a lock, a service and its lock, or a cluster, so that nothing is released there.
//!
//! The freeze is in the queue's own record. So a release either enters the queue before it, and is
//! ended by it, or comes after it and is refused.

use std::collections::BTreeSet;
use std::time::Duration;

use super::control::{change, end_now};
use crate::api::{self, Action, Audited, Clause, FreezeAnswer, FreezeStatus, LockChoice};
use crate::audit;
use crate::context::Context;
use crate::grant::Thing;
use crate::model::{
    Author, ClusterArn, Code, DefinitionArn, Error, Fault, ReleaseId, listed, moment, name_in,
    printable, quoted,
};
use crate::ports::{Key, Query, Stored, Write};
use crate::release::confine::{Confinement, thing_of};
use crate::release::queue::{Freeze, Queue, Queues};
use crate::release::record::{Failure, Place, QueueId, Release};
use crate::release::save::save;
use crate::release::store::{
    self,
    history::{self, Filter},
};
use crate::release::timeline::{Course, Reader, Subject};

/// The partition that lists frozen locks. A frozen service's lock is frozen too.
const INDEX: &str = "frozen";

pub async fn freeze(cx: &Context, request: &api::Freeze) -> Result<FreezeAnswer, Error> {
    let mut confinement = Confinement::new(cx);
    let named = named(cx, &request.which, &mut confinement).await?;
    let (lock, mut clusters) = match &named {
        QueueId::Service { cluster, name } => {
            (lock_of(cx, cluster, name, &mut confinement).await?, BTreeSet::from([cluster.clone()]))
        }
        QueueId::Cluster(cluster) => (String::new(), BTreeSet::from([cluster.clone()])),
        QueueId::Lock(lock) | QueueId::Step(lock) => (lock.clone(), BTreeSet::new()),
    };
    if !lock.is_empty() {
        let filter = Filter { lock: Some(&lock), ..Filter::default() };
        clusters.extend(history::page(cx, filter, None).await?.0.into_iter().map(|it| it.cluster));
    }
    let unused = clusters.is_empty().then(|| {
        let days = cx.config.retention.as_secs() / (24 * 3600);
        format!(
            "No release has used the lock {} in {days} days. Check its spelling.",
            quoted(&lock)
        )
    });
    let freeze = Freeze {
        of: Some(named.clone()),
        lock: Some(lock.clone()),
        reason: request.reason.clone(),
        since: cx.now(),
        until: request.r#for.map(|time| cx.now() + Duration::from(time)),
        author: request.author.clone(),
        clusters: clusters.into_iter().collect(),
    };
    let failure = Failure::new(Code::Frozen, freeze.describe(&named));
    let decide = || async {
        let (mut writes, effect) = impose(cx, &named, &lock, &freeze, &failure).await?;
        let until = freeze.until.map(|at| format!(" until {}", moment(at))).unwrap_or_default();
        let summary = format!("froze {named}{until}: {}", printable(&freeze.reason));
        let about = about(&named, &lock, &freeze);
        writes.extend(audit::record(cx, Action::Freeze, summary, about, &request.author));
        Ok::<_, Error>((if request.dry_run { Vec::new() } else { writes }, effect))
    };
    let mut effect = cx.table.transact(decide).await?;
    if let QueueId::Cluster(cluster) = &named {
        clear(cx, cluster, &failure, request.dry_run, &mut effect).await?;
    }
    if !request.dry_run {
        tracing::info!(lock, "{}", failure.what);
        audit::publish_soon(cx).await;
        end_now(cx, &effect.ended, &failure).await;
    }
    let replaced = (effect.replaced.iter())
        .map(|old| format!("This replaces an earlier freeze: {}", old.describe(&named)));
    let (summary, clauses) =
        worded(effect.clauses(&in_words(&named, &lock), &freeze, request.dry_run));
    Ok(FreezeAnswer {
        summary,
        clauses,
        freeze: Some(status(&lock, &freeze)),
        warnings: unused.into_iter().chain(replaced).collect(),
        ended: effect.ended,
        under_way: effect.under_way.into_iter().next().map(|(id, _)| id),
        was_frozen: false,
        dry_run: request.dry_run,
        lock,
    })
}

async fn named(
    cx: &Context,
    which: &LockChoice,
    confinement: &mut Confinement<'_>,
) -> Result<QueueId, Error> {
    let named = match (&which.cluster, &which.service) {
        (Some(cluster), Some(service)) => QueueId::service(&cx.cluster(cluster)?, name_in(service)),
        (Some(cluster), None) => QueueId::Cluster(cx.cluster(cluster)?),
        (None, _) => QueueId::Lock(which.lock.clone().unwrap_or_default()),
    };
    confinement.require(thing_of(&named).as_slice()).await?;
    Ok(named)
}

/// What the audit says that the imposing or lifting of `freeze` was about.
fn about(named: &QueueId, lock: &str, freeze: &Freeze) -> Audited {
    let (cluster, service) = match (named, &freeze.clusters[..]) {
        (QueueId::Service { cluster, name }, _) => (Some(cluster), Some(name.clone())),
        (QueueId::Cluster(cluster), _) | (_, [cluster]) => (Some(cluster), None),
        (QueueId::Lock(_) | QueueId::Step(_), _) => (None, None),
    };
    Audited {
        cluster: cluster.map(|it| it.name().to_owned()),
        services: Vec::from_iter(service),
        lock: Some(lock.to_owned()).filter(|it| !it.is_empty()),
        ..Audited::default()
    }
}

fn in_words(named: &QueueId, lock: &str) -> String {
    match named {
        QueueId::Service { .. } => format!("{named}, with the lock {lock},"),
        QueueId::Lock(_) | QueueId::Step(_) | QueueId::Cluster(_) => named.to_string(),
    }
}

/// The lock that a service remembers, or else that of its last deploy, or else its default. Only
/// the last needs ECS, which may be down.
async fn lock_of(
    cx: &Context,
    cluster: &ClusterArn,
    name: &str,
    confinement: &mut Confinement<'_>,
) -> Result<String, Error> {
    let mut reader = Reader::new(cx, cluster);
    reader.load([Subject::Service(name.to_owned())]).await?;
    if let Some(lock) = reader.timelines.service(name).remembered_lock() {
        return Ok(lock.clone());
    }
    if let Some(lock) = history::last_deploy(cx, cluster, name).await?.and_then(|it| it.lock) {
        confinement.note_lock(name, &reader.timelines);
        let subject = format!("the last release of {name} took");
        confinement.require_unnamed(&subject, &[Thing::Lock(lock.clone())]).await?;
        return Ok(lock);
    }
    let service = cx.ecs.services(cluster, &[name]).await?.pop();
    let missing = || {
        Error::not_found(format!(
            "Service: there is no active service {name} in {}",
            cluster.name()
        ))
    };
    let definition = service.ok_or_else(missing)?.definition;
    Ok(QueueId::default_lock(cluster, definition.as_ref().map_or(name, DefinitionArn::family)))
}

/// What a freeze does to its queues.
#[derive(Default)]
struct Effect {
    ended: Vec<ReleaseId>,
    /// Each with whether it has been superseded. It will then end with its step, even if the freeze
    /// ends the one that supersedes it.
    under_way: Vec<(ReleaseId, bool)>,
    /// Queued releases that stay, such as runs.
    let_through: Vec<ReleaseId>,
    replaced: Option<Freeze>,
}

async fn impose(
    cx: &Context,
    named: &QueueId,
    lock: &str,
    freeze: &Freeze,
    failure: &Failure,
) -> Result<(Vec<Write>, Effect), Error> {
    let mut queues = Queues::load_to_enter(cx, [named].into_iter().chain(&queue_of(lock))).await?;
    let (mut effect, mut writes) = (Effect::default(), Vec::new());
    for mut stored in store::open_as_stored(cx).await? {
        let release = stored.value.clone();
        let entries: Vec<_> =
            queues.iter().filter_map(|(_, queue)| queue.entry_of(&release.id)).collect();
        if entries.is_empty() || !release.is_in_progress() {
            continue;
        }
        if release.place == Place::Holder {
            let is_superseded = entries.iter().any(|entry| entry.superseded_by.is_some());
            effect.under_way.push((release.id, is_superseded));
        } else if is_let_through(cx, &release).await == Ok(true) {
            // A freeze must work while ECS is down, so a failed read lets nothing through.
            effect.let_through.push(release.id);
        } else {
            // It may have seen its turn come, and be about to begin.
            if queues.iter().all(|(_, queue)| queue.ahead_of(&release).is_none()) {
                stored.value.end(Some(failure.clone()), cx.now());
                writes.extend(save(cx, Some(&release), &mut stored));
            }
            let entries = queues.iter_mut().flat_map(|(_, queue)| &mut queue.entries);
            entries.filter(|it| it.release == release.id).for_each(|it| it.is_frozen_out = true);
            effect.ended.push(release.id);
        }
    }
    for (_, queue) in queues.iter_mut() {
        queue.freezes.retain(|old| old.is_in_force(cx.now()));
        let replaced =
            queue.freezes.extract_if(.., |old| old.of.as_ref().is_none_or(|of| of == named));
        effect.replaced = replaced.last().or(effect.replaced);
        queue.freezes.push(freeze.clone());
    }
    queues.save(&mut writes, |_| true);
    writes.extend(index_writes(&queues));
    Ok((writes, effect))
}

/// A cluster's freeze holds no lock.
fn queue_of(lock: &str) -> Option<QueueId> {
    (!lock.is_empty()).then(|| QueueId::Lock(lock.to_owned()))
}

/// Ends the queued releases of a cluster that no new one can enter any more. They may be in any
/// number of queues, so each has a transaction of its own.
async fn clear(
    cx: &Context,
    cluster: &ClusterArn,
    failure: &Failure,
    dry_run: bool,
    effect: &mut Effect,
) -> Result<(), Error> {
    let is_queued = |it: &Release| it.is_in_progress() && matches!(it.place, Place::Behind(..));
    // The newest first, so that the end of one does not give the next its turn.
    for mut release in store::open(cx).await?.into_iter().rev().filter(|it| it.cluster == *cluster)
    {
        let is_held = release.is_in_progress() && is_let_through(cx, &release).await != Ok(true);
        let end = |release: &mut Release| {
            if is_queued(release) {
                release.end(Some(failure.clone()), cx.now());
            }
            Ok(())
        };
        if is_held && dry_run {
            end(&mut release)?;
        } else if is_held && is_queued(&release) {
            release = change(cx, release.id.as_str(), end).await?;
        }
        match release.failure() {
            Some(ending) if ending == failure => effect.ended.push(release.id),
            None if is_held && release.is_in_progress() => {
                effect.under_way.push((release.id, false))
            }
            Some(_) | None => {}
        }
    }
    Ok(())
}

fn index_writes(queues: &Queues) -> Vec<Write> {
    let write = |(id, queue): (&QueueId, &Queue)| {
        let QueueId::Lock(name) = id else { return None };
        let mut listed = Stored::replacing(Key::new(INDEX, name), ());
        let ends: Option<Vec<_>> = queue.freezes.iter().map(|freeze| freeze.until).collect();
        let end = ends.and_then(|ends| ends.into_iter().max());
        Some(if queue.freezes.is_empty() { listed.delete() } else { listed.put().expiring(end) })
    };
    queues.iter().filter_map(write).collect()
}

impl Effect {
    fn clauses(&self, what: &str, freeze: &Freeze, dry_run: bool) -> Vec<String> {
        let end = freeze.until.map_or("it is unfrozen".into(), moment);
        let (is, was) = if dry_run { ("would be", "would be") } else { ("is", "was") };
        let mut clauses = vec![format!("{what} {is} frozen until {end}")];
        clauses.extend(self.ended.iter().map(|id| format!("the queued release {id} {was} ended")));
        clauses.extend(self.under_way.iter().map(|(id, is_superseded)| {
            if *is_superseded {
                format!(
                    "release {id} is under way, but has been superseded, and will update no service"
                )
            } else {
                format!("release {id} is under way, and {is} left to finish")
            }
        }));
        clauses.extend(self.let_through.iter().map(|id| format!("release {id} {is} let through")));
        clauses
    }
}

/// An answer's `Summary` and `Clauses`.
fn worded(texts: Vec<String>) -> (String, Vec<Clause>) {
    (texts.join("; "), texts.into_iter().map(|text| Clause { text, is_repeat: false }).collect())
}

pub async fn unfreeze(cx: &Context, request: &api::Unfreeze) -> Result<FreezeAnswer, Error> {
    let named = named(cx, &request.which, &mut Confinement::new(cx)).await?;
    let decide = || async {
        let (writes, outcome) = lift(cx, &named, &request.author).await?;
        Ok::<_, Error>((if request.dry_run { Vec::new() } else { writes }, outcome))
    };
    let (lock, was_frozen) = cx.table.transact(decide).await?;
    let what = in_words(&named, &lock);
    let (summary, clauses) = worded(match (was_frozen, request.dry_run) {
        (true, true) => vec![format!("{what} would no longer be frozen")],
        (true, false) => {
            audit::publish_soon(cx).await;
            tracing::info!(lock, "a freeze was lifted{}", request.author.attribution());
            vec![
                format!("{what} is no longer frozen"),
                "releases that the freeze ended or refused do not start again".into(),
            ]
        }
        (false, _) => vec![format!("{named} is not frozen, so there is nothing to lift")],
    });
    let mut others = if request.dry_run && was_frozen {
        Vec::new()
    } else {
        in_force(cx, &cx.config.clusters).await?
    };
    let cluster = request.which.cluster.as_ref().map(|it| cx.cluster(it)).transpose()?;
    others.retain(|(other, freeze)| {
        let is_here = cluster.as_ref().is_none_or(|it| freeze.clusters.contains(it));
        !was_frozen
            || (*other == lock && !lock.is_empty())
            || (is_here && (other.is_empty() || lock.is_empty()))
    });
    let name = |(lock, freeze): &(String, Freeze)| {
        freeze
            .of
            .as_ref()
            .filter(|_| lock.is_empty())
            .map_or_else(|| quoted(lock), ToString::to_string)
    };
    let others = listed(others.iter().map(name).collect::<BTreeSet<_>>());
    let still = if was_frozen { "Another freeze still holds" } else { "These are frozen:" };
    Ok(FreezeAnswer {
        lock,
        summary,
        clauses,
        freeze: None,
        was_frozen,
        ended: Vec::new(),
        under_way: None,
        warnings: Vec::from_iter((!others.is_empty()).then(|| format!("{still} {others}."))),
        dry_run: request.dry_run,
    })
}

/// A service lifts the freeze that named it. A lock lifts every freeze that holds it. Gives the
/// lock, and whether a freeze was in force.
async fn lift(
    cx: &Context,
    named: &QueueId,
    author: &Author,
) -> Result<(Vec<Write>, (String, bool)), Error> {
    let mut confinement = Confinement::new(cx);
    let found = Queues::load(cx, [named]).await?;
    let freezes = || found.iter().flat_map(|(_, queue)| &queue.freezes);
    let lock = match (named, freezes().find_map(|freeze| freeze.lock.clone())) {
        (QueueId::Service { .. }, Some(lock)) => lock,
        (QueueId::Service { cluster, name }, None) => {
            lock_of(cx, cluster, name, &mut confinement).await?
        }
        (QueueId::Lock(lock) | QueueId::Step(lock), _) => lock.clone(),
        (QueueId::Cluster(_), _) => String::new(),
    };
    let is_meant = |freeze: &Freeze| match named {
        QueueId::Service { .. } | QueueId::Cluster(_) => {
            freeze.of.as_ref().is_none_or(|of| of == named)
        }
        QueueId::Lock(_) | QueueId::Step(_) => freeze.lock.as_ref().is_none_or(|its| *its == lock),
    };
    let held = freezes().filter_map(|freeze| freeze.of.clone()).chain(queue_of(&lock));
    let mut queues = Queues::load(cx, &held.collect::<Vec<_>>()).await?;
    let lifted =
        queues.iter_mut().flat_map(|(_, queue)| queue.freezes.extract_if(.., |it| is_meant(it)));
    let lifted: Vec<_> = lifted.collect();
    let mut writes = Vec::new();
    if !lifted.is_empty() {
        queues.save(&mut writes, |_| true);
        writes.extend(index_writes(&queues));
    }
    let in_force: Vec<_> = lifted.iter().filter(|freeze| freeze.is_in_force(cx.now())).collect();
    let services: Vec<_> = in_force.iter().flat_map(|freeze| service_of(freeze)).collect();
    confinement.require_unnamed("this would lift the freeze of", &services).await?;
    if let Some(freeze) = in_force.first() {
        let (summary, about) = (format!("unfroze {named}"), about(named, &lock, freeze));
        writes.extend(audit::record(cx, Action::Unfreeze, summary, about, author));
    }
    Ok((writes, (lock, !in_force.is_empty())))
}

/// The service that `freeze` named, if it named one.
fn service_of(freeze: &Freeze) -> Vec<Thing> {
    let Some(QueueId::Service { cluster, name }) = &freeze.of else { return Vec::new() };
    vec![Thing::Cluster(cluster.name().to_owned()), Thing::Service(name.clone())]
}

pub(super) async fn refuse_if_frozen(
    cx: &Context,
    queues: &Queues,
    release: &Release,
) -> Result<(), Error> {
    match queues.iter().find_map(|(id, queue)| Some((id, queue.freeze_at(cx.now())?))) {
        Some((id, freeze)) if !is_let_through(cx, release).await? => Err(freeze.refusal(id)),
        _ => Ok(()),
    }
}

async fn is_let_through(cx: &Context, release: &Release) -> Result<bool, Fault> {
    if release.deploy().is_none_or(|deploy| deploy.policy.ignores_freeze) {
        return Ok(true);
    }
    let Some(service) = release.gated() else { return Ok(false) };
    // The hook cannot tell a stack's rollback from any other deployment. A rollback returns to the
    // last deployment that succeeded or, if the stack failed after that one, to the one before.
    let mut reader = Reader::new(cx, &release.cluster);
    reader.read_services(&cx.ecs.services(&release.cluster, &[service.as_str()]).await?).await?;
    let succeeded = reader
        .timelines
        .service(service.name())
        .changes()
        .rev()
        .filter(|it| it.course == Course::Deployed && !it.is_a_restart());
    Ok(succeeded.take(2).any(|entry| entry.is_on(release.work.definition.arn())))
}

/// The freezes of `cluster`, and on locks that have been used there or have not been used at all.
pub async fn freezes(cx: &Context, cluster: &ClusterArn) -> Result<Vec<FreezeStatus>, Fault> {
    let mut all = in_force(cx, std::slice::from_ref(cluster)).await?;
    all.retain(|(_, freeze)| freeze.clusters.is_empty() || freeze.clusters.contains(cluster));
    Ok(all.iter().map(|(lock, freeze)| status(lock, freeze)).collect())
}

/// The freezes of all locks and of `clusters` that the request may see, each with its lock.
async fn in_force(cx: &Context, clusters: &[ClusterArn]) -> Result<Vec<(String, Freeze)>, Fault> {
    let locks = cx.table.names(&Query::all(INDEX, "")).await?.into_iter().map(QueueId::Lock);
    let ids: Vec<_> = locks.chain(clusters.iter().cloned().map(QueueId::Cluster)).collect();
    let (mut all, mut confinement) = (Vec::new(), Confinement::new(cx));
    for (id, queue) in Queues::load(cx, &ids).await?.iter() {
        let (lock, held) = match id {
            QueueId::Cluster(cluster) => (String::new(), Thing::Cluster(cluster.name().to_owned())),
            QueueId::Lock(name) => (name.clone(), Thing::Lock(name.clone())),
            QueueId::Service { .. } | QueueId::Step(_) => continue,
        };
        for freeze in queue.freezes.iter().filter(|it| it.is_in_force(cx.now())) {
            let service = service_of(freeze);
            if !service.is_empty() && confinement.covers(&service).await? {
                all.push((lock.clone(), freeze.clone()));
            } else if confinement.covers(std::slice::from_ref(&held)).await? {
                // Somebody else's service may hold a lock that the grant shares.
                all.push((lock.clone(), Freeze { of: Some(id.clone()), ..freeze.clone() }));
            }
        }
    }
    Ok(all)
}

fn status(lock: &str, freeze: &Freeze) -> FreezeStatus {
    let Freeze { of, reason, since, until, author, .. } = freeze.clone();
    let service = if let Some(QueueId::Service { name, .. }) = of { Some(name) } else { None };
    FreezeStatus { lock: lock.to_owned(), service, reason, since, until, author }
}
