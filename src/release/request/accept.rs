//! Taking a request: as a new release in its queues, or as one more waiter of a known
//! release.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures_util::future::{FutureExt, try_join};

use super::freeze::refuse_if_frozen;
use crate::api::{Change, DryRunStatus, Order, ReleaseKind, StepInputs};
use crate::context::Context;
use crate::inspect::{Asked, inspect, inspect_rest, to_ask_about};
use crate::model::{
    Author, ClusterArn, Code, Environment, Error, Inspections, Observed, Placement, Provenance,
    ReleaseId, ServiceArn, digest, keep_only_labels, quoted,
};
use crate::ports::{Stored, Wake, Write};
use crate::release::confine::{Confinement, families_in, services_in};
use crate::release::passes;
use crate::release::queue::{Entry, Queue, Queues, place_in};
use crate::release::read_account::DaemonServices;
use crate::release::record::{
    Deploy, Kind, Outcome, Place, Planned, Policy, QueueId, Release, Step, StepState, Unprepared,
    Verdict,
};
use crate::release::report::dry_run_status;
use crate::release::resolve::{Account, Origin, Resolved, default_timeout, needs, resolve};
use crate::release::save::save;
use crate::release::spec::{FullStep, OnFailure, ReleaseSpec};
use crate::release::store::{self, RequestNote, given, size};
use crate::release::timeline::Reader;
use crate::waiters::Waiter;

/// Who sends a request, and how they are to be answered.
pub struct Caller {
    pub request_id: Option<String>,
    pub waiter: Waiter,
    pub author: Author,
}

pub struct Request {
    /// `Deploy` or `Run`.
    pub kind: ReleaseKind,
    pub spec: ReleaseSpec,
    pub order: Order,
    pub caller: Caller,
    /// Set if the request comes from a deployment's hook.
    pub hook: Option<DeploymentHook>,
    /// What its sender has found out about images, if it can inspect any.
    pub reported: Option<Inspections>,
}

/// For a request that names no service.
pub(super) struct NoServices;

impl DaemonServices for NoServices {
    async fn canary_for(&self, _: &Context, _: &ClusterArn, _: &ServiceArn) -> Observed<String> {
        Ok(None)
    }
}

/// The release that answers a request.
pub struct Accepted {
    pub release: Release,
    /// Whether the request had a known `RequestId`.
    pub is_replay: bool,
}

pub struct DeploymentHook {
    /// The service whose deployment waits.
    pub service: ServiceArn,
    /// The deployment's launch settings, which the steps borrow.
    pub placement: Placement,
}

impl Request {
    fn allows_older(&self) -> bool {
        self.order.allow_older || self.spec.allow_older == Some(true)
    }

    fn digest(&self) -> String {
        // A deploy's digest leaves out the kind, so that it matches those stored in format 1.
        if self.kind == ReleaseKind::Deploy {
            digest(&self.spec)
        } else {
            digest(&(self.kind, &self.spec))
        }
    }
}

pub async fn accept(
    cx: &Context,
    request: &Request,
    daemons: &impl DaemonServices,
) -> Result<Asked<Accepted>, Error> {
    let digest = request.digest();
    // A repeat gets its release even if the account has changed since, so look before checking.
    let known = cx.table.transact(|| rejoin(cx, &request.caller, &digest)).await?;
    let (accepted, superseded) = match known {
        Some(release) => (Accepted { release, is_replay: true }, BTreeSet::new()),
        None => match draft(cx, request, daemons).await? {
            Asked::Answer(draft) => {
                cx.table.transact(|| enter(cx, request, &digest, &draft)).await?
            }
            Asked::Inspect(images) => return Ok(Asked::Inspect(images)),
        },
    };
    for id in superseded {
        cx.wake_now(&Wake::Release(id)).await;
    }
    wake(cx, &accepted.release, &request.caller).await;
    Ok(Asked::Answer(accepted))
}

/// A release that already has a wake-up coming needs another only for a new callback.
pub(super) async fn wake(cx: &Context, release: &Release, caller: &Caller) {
    if release.is_open() && (release.wake_at.is_none() || caller.waiter.is_callback()) {
        cx.wake_now(&Wake::Release(release.id.clone())).await;
    }
}

/// What `accept` would start, with nothing recorded.
pub async fn dry_run(
    cx: &Context,
    request: &Request,
    daemons: &impl DaemonServices,
) -> Result<Asked<DryRunStatus>, Error> {
    if let Some(plan) = plan_of_repeat(cx, &request.caller, &request.digest()).await? {
        return Ok(Asked::Answer(plan));
    }
    let Draft { mut release, changes, step_inputs, unknown_images, .. } =
        match draft(cx, request, daemons).await? {
            Asked::Answer(draft) => draft,
            Asked::Inspect(images) => return Ok(Asked::Inspect(images)),
        };
    release.place = queue(cx, &mut load_queues(cx, &release).await?, &release).await?;
    for index in 0..release.work.steps.len() {
        let step = &release.work.steps[index];
        if !passes::may_be_skipped(&release, step) {
            continue;
        }
        let evidence = passes::evidence(cx, &release, step).await?;
        if let Some(reason) = evidence.skip_reason(&release, step) {
            let skipped = Outcome::new(Verdict::Skipped, reason, cx.now());
            release.work.steps[index].state = StepState::Ended(skipped);
        }
    }
    Ok(Asked::Answer(dry_run_status(&release, changes, step_inputs, unknown_images)))
}

/// The release that a request would be, checked against the account.
struct Draft<'a> {
    release: Release,
    changes: Vec<Change>,
    step_inputs: Vec<StepInputs>,
    unknown_images: BTreeMap<String, String>,
    untried: Vec<Planned>,
    /// Of the timelines that it was worked out from.
    reader: Reader<'a>,
}

async fn draft<'a>(
    cx: &'a Context,
    request: &Request,
    daemons: &impl DaemonServices,
) -> Result<Asked<Draft<'a>>, Error> {
    let spec = &request.spec;
    spec.check_intent()?;
    let cluster = cx.cluster(&spec.cluster)?;
    let (hook, is_run) = (request.hook.as_ref(), request.kind == ReleaseKind::Run);
    let build = request.order.provenance();
    let origin = Origin {
        gated: hook.map(|hook| &hook.service),
        lent: hook.map(|hook| &hook.placement),
        is_accepted: false,
        is_run,
        in_order: build.as_ref().filter(|_| !request.allows_older()),
    };

    let mut confinement = Confinement::new(cx);
    confinement.require(&services_in(spec)).await?;
    // The images that the request gives need not wait for the account.
    let (given, reported) =
        (spec.all_images().iter().cloned().collect(), request.reported.as_ref());
    let ((mut account, reader), mut inspections) = try_join(
        Account::read(cx, &cluster, spec, origin.gated).boxed(),
        inspect(cx, given, reported).map(Ok).boxed(),
    )
    .await?;
    if cx.confining_grant().is_some() {
        confinement.note_account(&account);
        confinement.require(&families_in(spec)).await?;
    }
    account.allow_for_queued(cx, spec).await?;
    if !spec.services.is_empty() {
        account.read_canaries(cx, daemons).await?;
    }

    let needs = needs(spec, &account, origin);
    inspect_rest(cx, &needs.images, &mut inspections, reported).await;
    let untried = to_ask_about(&inspections, reported);
    if !untried.is_empty() {
        return Ok(Asked::Inspect(untried));
    }
    let resolved = resolve(spec, &account, origin, &needs, &inspections)?;

    let labels: Vec<_> = spec.full_steps().iter().flat_map(FullStep::labels).cloned().collect();
    keep_only_labels(&mut inspections, &labels);
    let unprepared = Unprepared::Unresolved {
        spec: Box::new(ReleaseSpec { definitions: None, ..account.pin(spec) }),
        given: account.given.keys().cloned().collect(),
        inspections,
    };
    let kind = kind(request, &resolved);
    let now = cx.now();
    let updated =
        resolved.work.changes.services.iter().filter_map(|it| account.service(it.arn.as_str()));
    let policy = if let Kind::Deploy(deploy) = &kind { deploy.policy } else { Policy::default() };
    let deadline = now
        + spec
            .timeout
            .map_or_else(|| default_timeout(&resolved.work.steps, updated, policy), Duration::from);
    let Caller { waiter, author, .. } = &request.caller;
    let deadline = waiter.answer_by().map_or(deadline, |at| at.min(deadline));
    let mut release = Release {
        author: author.clone(),
        unprepared: Some(unprepared),
        queues: resolved.queues,
        ..Release::new(kind, resolved.lock, cluster, resolved.work, now, deadline)
    };
    confinement.admit(&release, &resolved.untried).await?;
    release.waiters.join(waiter)?;
    size::check(&release)?;
    Ok(Asked::Answer(Draft {
        release,
        changes: resolved.changes,
        step_inputs: resolved.step_inputs,
        unknown_images: resolved.unknown_images,
        untried: resolved.untried,
        reader,
    }))
}

fn kind(request @ Request { kind, spec, order, hook, .. }: &Request, resolved: &Resolved) -> Kind {
    if *kind == ReleaseKind::Run {
        let commands = resolved.step_inputs.iter().map(|it| it.command.clone()).collect();
        return Kind::Run { service: resolved.launched_like.clone(), commands };
    }
    Kind::Deploy(Box::new(Deploy {
        fingerprints: resolved.fingerprints.clone(),
        version: spec.version.clone(),
        provenance: order.provenance(),
        lock_source: resolved.lock_source,
        policy: Policy {
            rerun: spec.rerun,
            forces: spec.force_new_deployment,
            brings_code: spec.brings_code(),
            supersedes: spec.supersede,
            allows_older: request.allows_older(),
            ignores_freeze: spec.ignore_freeze == Some(true),
            rolls_back: spec.on_failure == Some(OnFailure::Rollback),
            max_failed_tasks: spec.max_failed_tasks,
            progress_timeout: spec.progress_timeout,
        },
        gated: hook.as_ref().map(|hook| hook.service.clone()),
        launched_like: resolved.launched_like.clone(),
        retreat: None,
        variables: spec
            .set_environment
            .iter()
            .flat_map(Environment::iter)
            .map(|it| it.0.into())
            .collect(),
    }))
}

/// Joins the release that the request's `RequestId` is known for, if it is known.
pub(super) async fn rejoin(
    cx: &Context,
    caller: &Caller,
    digest: &str,
) -> Result<(Vec<Write>, Option<Release>), Error> {
    let Some(request_id) = &caller.request_id else { return Ok((Vec::new(), None)) };
    let Some(note) = cx.table.value::<RequestNote>(store::request_key(&cx.via, request_id)).await?
    else {
        return Ok((Vec::new(), None));
    };
    let (request_id, id) = (quoted(request_id), &note.release);
    if note.spec_digest != digest {
        let message = format!(
            "RequestId: {request_id} was used with another spec, for release {id}; give this \
             request a new id"
        );
        return Err(Error::invalid(message));
    }
    let expired = || {
        Error::not_found(format!(
            "RequestId: {request_id} was used for release {id}, whose record has expired; give \
             this request a new id"
        ))
    };
    let mut known = store::load(&cx.table, id).await?.ok_or_else(expired)?;
    Confinement::new(cx).require_to_see(&known.value).await?;
    Ok((join(cx, &mut known, &caller.waiter)?, Some(known.value)))
}

/// The dry run of a request whose `RequestId` is known.
pub(super) async fn plan_of_repeat(
    cx: &Context,
    caller: &Caller,
    digest: &str,
) -> Result<Option<DryRunStatus>, Error> {
    let (_, known) = rejoin(cx, caller, digest).await?;
    Ok(known.map(|release| DryRunStatus {
        summary: format!("would start nothing, since release {} has this RequestId", release.id),
        ..dry_run_status(&release, Vec::new(), Vec::new(), BTreeMap::new())
    }))
}

/// The write by which a repeat of the request finds `release`.
pub(super) fn remember(
    cx: &Context,
    caller: &Caller,
    digest: &str,
    release: &Release,
) -> Option<Write> {
    let note = RequestNote { release: release.id.clone(), spec_digest: digest.to_owned() };
    Some(note.write(cx, caller.request_id.as_ref()?, release.deadline.max(cx.now())))
}

/// Its own queues, and those where a freeze holds it too: its cluster's, and that of a service which
/// it gates.
async fn load_queues(cx: &Context, release: &Release) -> Result<Queues, Error> {
    let gated = release.gated().map(|service| QueueId::service(&release.cluster, service.name()));
    let cluster = release.deploy().map(|_| QueueId::Cluster(release.cluster.clone()));
    Ok(Queues::load_to_enter(cx, release.queues.iter().chain(&gated).chain(&cluster)).await?)
}

/// Puts `release` at the end of each of its queues, and gives its place.
async fn queue(cx: &Context, queues: &mut Queues, release: &Release) -> Result<Place, Error> {
    if release.queues.is_empty() {
        return Ok(Place::Alone);
    }
    refuse_if_frozen(cx, queues, release).await?;
    check_superseded(cx, queues, release).await?;
    for (id, queue) in queues.iter_mut().filter(|(id, _)| release.queues.contains(id)) {
        queue.enter(id, release)?;
    }
    Ok(place_in(queues.iter(), release))
}

/// `Supersede` must end nothing that is outside the grant. Nor may it end a later build that is not
/// live yet, and leave the older code in place.
async fn check_superseded(cx: &Context, queues: &Queues, release: &Release) -> Result<(), Error> {
    let (policy, mut confinement) = (release.policy(), Confinement::new(cx));
    let build = release.provenance().filter(|_| !policy.allows_older);
    if !policy.supersedes || (build.is_none() && cx.confining_grant().is_none()) {
        return Ok(());
    }
    let own = queues.iter().filter(|(id, _)| release.queues.contains(id));
    let ids: BTreeSet<_> =
        own.flat_map(|(_, queue)| &queue.entries).map(|it| it.release.clone()).collect();
    for ids in Vec::from_iter(ids).chunks(20) {
        let others = store::load_each(&cx.table, ids).await?.into_iter().flatten().flatten();
        for other in others.map(|it| it.value).filter(|it| !it.is_going_back()) {
            confinement.require_to_end(&other).await?;
            if let Some((build, later)) = build.zip(other.provenance())
                && other.is_in_progress()
                && later.is_later_than(build)
            {
                let what =
                    format!("build {}, which release {} is releasing", later.build, other.id);
                return Err(Error::new(Code::Outdated, build.refusal(&what)));
            }
        }
    }
    Ok(())
}

pub(super) fn join(
    cx: &Context,
    known: &mut Stored<Release>,
    waiter: &Waiter,
) -> Result<Vec<Write>, Error> {
    join_as(cx, known, waiter, None)
}

/// A release stands for the latest `build` that has asked for it.
fn join_as(
    cx: &Context,
    known: &mut Stored<Release>,
    waiter: &Waiter,
    build: Option<&Provenance>,
) -> Result<Vec<Write>, Error> {
    let before = known.value.clone();
    let is_later = |own: &&Provenance| before.provenance().is_none_or(|it| own.is_later_than(it));
    if let Some((deploy, build)) = known.value.deploy_mut().zip(build.filter(is_later)) {
        deploy.provenance = Some(build.clone());
    }
    known.value.waiters.join(waiter)?;
    if known.value == before {
        return Ok(Vec::new());
    }
    if waiter.is_callback() {
        size::check(&known.value)?;
    }
    Ok(save(cx, Some(&before), known))
}

/// Joins the last release in its queues, or queues `draft`. Also gives the releases that it
/// supersedes.
async fn enter(
    cx: &Context,
    request: &Request,
    digest: &str,
    Draft { release: draft, untried, reader, .. }: &Draft<'_>,
) -> Result<(Vec<Write>, (Accepted, BTreeSet<ReleaseId>)), Error> {
    let mut superseded = BTreeSet::new();
    if let (writes, Some(release)) = rejoin(cx, &request.caller, digest).await? {
        return Ok((writes, (Accepted { release, is_replay: true }, superseded)));
    }
    let mut queues = load_queues(cx, draft).await?;
    let last = match last_in_all(&queues, draft) {
        Some(id) => store::load(&cx.table, id).await?,
        None => None,
    };
    let (mut writes, release) = if let Some(mut last) =
        last.filter(|last| may_join(&last.value, draft))
    {
        (join_as(cx, &mut last, &request.caller.waiter, draft.provenance())?, last.value)
    } else {
        let own =
            queues.iter().filter(|(id, _)| request.spec.supersede && draft.queues.contains(id));
        superseded.extend(own.flat_map(|(_, queue)| &queue.entries).map(|it| it.release.clone()));
        let mut release = Release { place: queue(cx, &mut queues, draft).await?, ..draft.clone() };
        // Unless another release has come first, what was worked out still holds.
        if !matches!(release.place, Place::Behind(..)) && reader.is_up_to_date().await? {
            reader.save_for(&release.work.changes).await?;
            let needs_copies =
                !untried.is_empty() || release.work.steps.iter().any(Step::needs_copy);
            release.unprepared = needs_copies.then(|| Unprepared::Uncopied(untried.clone()));
        }
        let mut new = Stored::new(store::release_key(&draft.id), release);
        let mut writes = save(cx, None, &mut new);
        writes.extend(given::writes(draft, request.spec.given()));
        // To write the cluster's would make any two of its releases conflict.
        queues.save(&mut writes, |id| !matches!(id, QueueId::Cluster(_)));
        writes.extend(queues.checks(|id| matches!(id, QueueId::Cluster(_))));
        (writes, new.value)
    };
    writes.extend(remember(cx, &request.caller, digest, &release));
    Ok((writes, (Accepted { release, is_replay: false }, superseded)))
}

/// The last release in the lock of `draft`, unless another is to change its services afterwards.
fn last_in_all<'a>(queues: &'a Queues, draft: &Release) -> Option<&'a ReleaseId> {
    let own = || draft.queues.iter().filter_map(|id| Some((id, queues.get(id)?)));
    let last = queues.get(&QueueId::Lock(draft.lock.clone()?))?.entries.last()?;
    let is_followed = |(id, queue): (&QueueId, &Queue)| {
        let is_last = queue.entries.last().is_none_or(|it| it.release == last.release);
        queue.entry_of(&last.release).is_some_and(Entry::is_to_end)
            || (!is_last && matches!(id, QueueId::Service { .. }))
    };
    (!own().any(is_followed)).then_some(&last.release)
}

/// A release that has ended takes no more waiters, since a retry must run. One with an unknown
/// outcome does: that is the true answer to a retry, and a second run could do harm.
fn may_join(last: &Release, draft: &Release) -> bool {
    let Some((theirs, ours)) = last.deploy().zip(draft.deploy()) else { return false };
    (last.is_in_progress() || last.unknown_step().is_some())
        && ours.fingerprints.iter().any(|fingerprint| theirs.fingerprints.contains(fingerprint))
}
