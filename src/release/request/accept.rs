//! Taking a request: as a new release in its lock's queue, or as one more waiter of a known
//! release.

use std::time::Duration;

use super::account::Account;
use super::freeze::refuse_if_frozen;
use super::lock::Lock;
use super::record::{Outcome, Place, Release, StepState, Verdict};
use super::resolve::{Origin, resolve};
use super::save::save;
use super::spec::ReleaseSpec;
use super::status::dry_run_status;
use super::storage::{self, RequestNote};
use super::{given, passes, record_size};
use crate::api::{Change, DryRunStatus, ReleaseKind};
use crate::context::Context;
use crate::model::{Author, Error, Placement, ReleaseId, Seconds, ServiceArn, digest, quoted};
use crate::ports::{Stored, Wake, Write};
use crate::waiters::Waiter;

pub(super) const DEFAULT_TIMEOUT: Seconds = Seconds(3 * 3600);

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
    pub caller: Caller,
    /// Set if the request comes from a deployment's hook.
    pub hook: Option<DeploymentHook>,
}

pub struct DeploymentHook {
    /// The service whose deployment waits.
    pub service: ServiceArn,
    /// The deployment's launch settings, which the steps borrow.
    pub placement: Placement,
}

impl Request {
    fn digest(&self) -> String {
        // A deploy's digest leaves out the kind, so that it matches those stored in format 1.
        if self.kind == ReleaseKind::Deploy {
            digest(&self.spec)
        } else {
            digest(&(self.kind, &self.spec))
        }
    }
}

pub async fn accept(cx: &Context, request: &Request) -> Result<Release, Error> {
    let digest = request.digest();
    // A repeat gets its release even if the account has changed since, so look before checking.
    let (release, superseded) =
        if let Some(known) = cx.table.transact(|| rejoin(cx, &request.caller, &digest)).await? {
            (known, Vec::new())
        } else {
            let draft = draft(cx, request).await?;
            cx.table.transact(|| enter(cx, request, &digest, &draft)).await?
        };
    for id in superseded {
        cx.wake_now(&Wake::Release(id)).await;
    }
    wake(cx, &release, &request.caller).await;
    Ok(release)
}

/// A release that already has a wake-up coming needs another only for a new callback.
pub(super) async fn wake(cx: &Context, release: &Release, caller: &Caller) {
    if release.is_open() && (release.wake_at.is_none() || caller.waiter.is_callback()) {
        cx.wake_now(&Wake::Release(release.id.clone())).await;
    }
}

/// What `accept` would start, with nothing recorded.
pub async fn dry_run(cx: &Context, request: &Request) -> Result<DryRunStatus, Error> {
    let Draft { mut release, changes, .. } = draft(cx, request).await?;
    let mut lock = storage::load_lock(&cx.table, &release.lock).await?.value;
    release.place = queue(cx, &mut lock, &release, request.spec.supersede).await?;
    for index in 0..release.work.steps.len() {
        let step = &release.work.steps[index];
        if !passes::may_be_skipped(&release.work, step) {
            continue;
        }
        let evidence = passes::evidence(cx, &release, step).await?;
        if let Some(reason) = evidence.skip_reason(&release.work, step) {
            let skipped = Outcome::new(Verdict::Skipped, reason, cx.now());
            release.work.steps[index].state = StepState::Ended(skipped);
        }
    }
    Ok(dry_run_status(&release, changes))
}

/// The release that a request would be, checked against the account.
struct Draft {
    release: Release,
    changes: Vec<Change>,
    needs_copies: bool,
}

async fn draft(cx: &Context, request: &Request) -> Result<Draft, Error> {
    let spec = &request.spec;
    let cluster = cx.config.cluster(&spec.cluster)?;
    let (hook, is_run) = (request.hook.as_ref(), request.kind == ReleaseKind::Run);
    let origin = Origin {
        gated: hook.map(|hook| &hook.service),
        lent: hook.map(|hook| &hook.placement),
        is_accepted: false,
        is_run,
    };
    let account = Account::read(cx, &cluster, spec, origin.gated).await?;
    let resolved = resolve(spec, &account, origin)?;
    let now = cx.now();
    let deadline = now + Duration::from(spec.timeout.unwrap_or(DEFAULT_TIMEOUT));
    let Caller { waiter, author, .. } = &request.caller;
    let deadline = waiter.answer_by().map_or(deadline, |at| at.min(deadline));
    let mut release = Release {
        author: author.clone(),
        // With no fingerprint, no other request joins it. Each run is meant to run.
        fingerprints: if is_run { Vec::new() } else { account.fingerprints(spec) },
        unprepared: Some(Box::new(ReleaseSpec { definitions: None, ..account.pin(spec) })),
        ..Release::new(request.kind, resolved.lock, cluster, resolved.work, now, deadline)
    };
    release.waiters.join(waiter)?;
    record_size::check(&release)?;
    Ok(Draft { release, changes: resolved.changes, needs_copies: resolved.needs_copies })
}

/// Joins the release that the request's `RequestId` is known for, if it is known.
pub(super) async fn rejoin(
    cx: &Context,
    caller: &Caller,
    digest: &str,
) -> Result<(Vec<Write>, Option<Release>), Error> {
    let Some(request_id) = &caller.request_id else { return Ok((Vec::new(), None)) };
    let Some(note) = cx.table.value::<RequestNote>(storage::request_key(request_id)).await? else {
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
    let mut known = storage::load(&cx.table, id).await?.ok_or_else(expired)?;
    Ok((join(cx, &mut known, &caller.waiter)?, Some(known.value)))
}

/// The write by which a repeat of the request finds `release`.
pub(super) fn remember(
    cx: &Context,
    caller: &Caller,
    digest: &str,
    release: &Release,
) -> Option<Write> {
    let note = RequestNote { release: release.id.clone(), spec_digest: digest.to_owned() };
    Some(note.write(caller.request_id.as_ref()?, cx.now()))
}

/// Puts `release` at the end of `lock`'s queue, and gives its place.
async fn queue(
    cx: &Context,
    lock: &mut Lock,
    release: &Release,
    supersede: bool,
) -> Result<Place, Error> {
    if release.lock.is_empty() {
        return Ok(Place::Alone);
    }
    refuse_if_frozen(cx, lock, release).await?;
    lock.enter(&release.lock, &release.id, supersede)?;
    Ok(lock.place_of(&release.id))
}

pub(super) fn join(
    cx: &Context,
    known: &mut Stored<Release>,
    waiter: &Waiter,
) -> Result<Vec<Write>, Error> {
    let before = known.value.clone();
    known.value.waiters.join(waiter)?;
    if known.value == before {
        return Ok(Vec::new());
    }
    if waiter.is_callback() {
        record_size::check(&known.value)?;
    }
    Ok(save(Some(&before), known, cx.now()))
}

/// Joins the last release in the queue, or queues `draft`. Also gives the releases that it
/// supersedes.
async fn enter(
    cx: &Context,
    request: &Request,
    digest: &str,
    Draft { release: draft, needs_copies, .. }: &Draft,
) -> Result<(Vec<Write>, (Release, Vec<ReleaseId>)), Error> {
    if let (writes, Some(known)) = rejoin(cx, &request.caller, digest).await? {
        return Ok((writes, (known, Vec::new())));
    }
    let mut lock = storage::load_lock(&cx.table, &draft.lock).await?;
    let last = match lock.value.queue.last().filter(|entry| !entry.is_to_end()) {
        Some(entry) => storage::load(&cx.table, &entry.release).await?,
        None => None,
    };
    let mut superseded = Vec::new();
    let (mut writes, release) =
        if let Some(mut last) = last.filter(|last| may_join(&last.value, draft)) {
            (join(cx, &mut last, &request.caller.waiter)?, last.value)
        } else {
            if request.spec.supersede {
                superseded.extend(lock.value.queue.iter().map(|entry| entry.release.clone()));
            }
            let place = queue(cx, &mut lock.value, draft, request.spec.supersede).await?;
            let mut release = Release { place, ..draft.clone() };
            if !matches!(release.place, Place::Behind(_))
                && !needs_copies
                && !request.spec.brings_code()
            {
                release.unprepared = None;
            }
            let mut new = Stored::new(storage::release_key(&draft.id), release);
            let mut writes = save(None, &mut new, cx.now());
            writes.extend(given::writes(draft, request.spec.given()));
            writes.extend((new.value.place != Place::Alone).then(|| lock.put()));
            (writes, new.value)
        };
    writes.extend(remember(cx, &request.caller, digest, &release));
    Ok((writes, (release, superseded)))
}

/// A release that has ended takes no more waiters, since a retry must run. One with an unknown
/// outcome does: that is the true answer to a retry, and a second run could do harm.
fn may_join(last: &Release, draft: &Release) -> bool {
    (last.is_in_progress() || last.unknown_step().is_some())
        && draft.fingerprints.iter().any(|fingerprint| last.fingerprints.contains(fingerprint))
}
