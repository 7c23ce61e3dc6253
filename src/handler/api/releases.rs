//! The API's actions on releases.

use futures_util::future::try_join;
use serde_json::Value;

use super::{answer_or_ask, read_with_spec, wait, waiter_of};
use crate::api::{
    CancelRelease, GetRelease, ImagesToInspect, ListServices, Options, Refusal, RefusalOptions,
    ReleaseKind, ReleaseStatus, ResolveStep, Restart, Rollback, ServiceList, WithSpec,
    read_inspected,
};
use crate::cluster::Canaries;
use crate::context::Context;
use crate::grant;
use crate::inspect::Asked;
use crate::model::{Code, Error, Permission, name_in, to_json};
use crate::release::{
    self, Accepted, Caller, Request, RestartRequest, RollbackRequest, RunSpec, Undone, report,
    status,
};
use crate::spec::{self, Input, Problems};
use crate::waiters::Report;

pub async fn release(cx: &Context, input: Input) -> Result<Value, Error> {
    start_or_refuse(cx, ReleaseKind::Deploy, input, |input| Ok(read_with_spec(input, spec::read)?))
        .await
}

pub async fn run(cx: &Context, input: Input) -> Result<Value, Error> {
    let read = |input| {
        let request = read_with_spec(input, |it| spec::read::<RunSpec>(it).map(Into::into))?;
        request.order.refuse()?;
        Ok(request)
    };
    start_or_refuse(cx, ReleaseKind::Run, input, read).await
}

async fn start_or_refuse(
    cx: &Context,
    kind: ReleaseKind,
    mut input: Input,
    read: fn(Input) -> Result<WithSpec<release::ReleaseSpec>, Error>,
) -> Result<Value, Error> {
    let RefusalOptions { list_problems } = RefusalOptions::take(&mut input)?;
    let answer = async { start(cx, kind, read(input)?).await };
    match answer.await {
        Err(error) if list_problems && !error.problems.is_empty() => {
            tracing::warn!(code = ?error.code, %error, "the request was refused");
            Ok(to_json(Refusal::from(error)))
        }
        answer => answer,
    }
}

async fn start(
    cx: &Context,
    kind: ReleaseKind,
    WithSpec { spec, inspected, order, options }: WithSpec<release::ReleaseSpec>,
) -> Result<Value, Error> {
    let request = Request {
        kind,
        spec,
        order,
        caller: caller(cx, &options),
        hook: None,
        reported: inspected,
    };
    if options.dry_run {
        return release::dry_run(cx, &request, &Canaries).await.map(answer_or_ask);
    }
    answer(cx, release::accept(cx, &request, &Canaries).await?, &options).await
}

pub async fn rollback(cx: &Context, mut input: Input) -> Result<Value, Error> {
    let reported = read_inspected(&input.take("Inspected"));
    let (Rollback { id, cluster, service, to, options, .. }, reported) =
        Problems::both(spec::read(&input), reported)?;
    let undone = match cluster.zip(service) {
        Some((cluster, service)) => Undone::LastOf { cluster: cx.cluster(&cluster)?, service, to },
        None => Undone::Id(id.unwrap_or_default()),
    };
    let request = RollbackRequest { undone, caller: caller(cx, &options), reported };
    if options.dry_run {
        return release::dry_run_rollback(cx, &request).await.map(answer_or_ask);
    }
    let cx = &Context { ecs: cx.ecs.clone().urgent(), ..cx.clone() };
    answer(cx, release::roll_back(cx, &request).await?, &options).await
}

pub async fn restart(cx: &Context, mut input: Input) -> Result<Value, Error> {
    let reported = read_inspected(&input.take("Inspected"));
    let (Restart { cluster, services, options, .. }, reported) =
        Problems::both(spec::read(&input), reported)?;
    let cluster = cx.cluster(&cluster)?;
    let services = services.iter().map(|it| name_in(it).to_owned()).collect();
    let request = RestartRequest { cluster, services, caller: caller(cx, &options), reported };
    if options.dry_run {
        return release::dry_run_restart(cx, &request, &Canaries).await.map(answer_or_ask);
    }
    answer(cx, release::restart(cx, &request, &Canaries).await?, &options).await
}

fn caller(cx: &Context, options: &Options) -> Caller {
    let (request_id, author) = (options.request_id.clone(), options.author.clone());
    Caller { request_id, waiter: waiter_of(cx, options), author }
}

/// The status now or, if the caller waits, at the end.
async fn answer(cx: &Context, asked: Asked<Accepted>, options: &Options) -> Result<Value, Error> {
    let (release, replayed) = match &asked {
        Asked::Answer(accepted) => (&accepted.release, accepted.is_replay),
        Asked::Inspect(images) => return Ok(to_json(ImagesToInspect { inspect: images.clone() })),
    };
    let now = ReleaseStatus { replayed, ..release::status_now(cx, release).await? };
    if !options.wait {
        return Ok(to_json(now));
    }
    let look = || async {
        let release = release::find(cx, release.id.as_str()).await?;
        Ok(Report {
            status: to_json(ReleaseStatus { replayed, ..status(&release) }),
            ..report(&release)
        })
    };
    let noun = if release.kind() == ReleaseKind::Run { "run" } else { "restart" };
    let is_repeatable = matches!(release.kind(), ReleaseKind::Deploy | ReleaseKind::Rollback)
        || options.request_id.is_some();
    wait(cx, Report { status: to_json(now), ..report(release) }, look).await.map_err(|error| match error.code {
        // Callers retry that code, and a second request would do it all again.
        Code::Unavailable if !is_repeatable => Error::new(
            Code::OutcomeUnknown,
            format!(
                "the function stopped waiting for {noun} {}, which may still be running. Follow it \
                 with GetRelease. Do not repeat the request: it has no RequestId, so it would \
                 start another {noun}",
                release.id
            ),
        ),
        _ => error,
    })
}

pub async fn get(cx: &Context, request: GetRelease) -> Result<ReleaseStatus, Error> {
    let release = release::find(cx, &request.id).await?;
    let to_start = match release.kind() {
        ReleaseKind::Deploy | ReleaseKind::Restart => Permission::Release,
        ReleaseKind::Rollback => Permission::Rollback,
        ReleaseKind::Run => Permission::Run,
    };
    if let Some(grant) = cx.grant().filter(|grant| !grant.allows(to_start)) {
        grant::require(grant, Permission::Read, "GetRelease")?;
    }
    Ok(release::status_now(cx, &release).await?)
}

pub async fn cancel(cx: &Context, request: CancelRelease) -> Result<ReleaseStatus, Error> {
    Ok(release::status_now(cx, &release::cancel(cx, &request.id, &request.author).await?).await?)
}

pub async fn list_services(cx: &Context, request: ListServices) -> Result<ServiceList, Error> {
    let cluster = cx.cluster(&request.cluster)?;
    let freezes = async {
        let is_first = request.next_token.is_none();
        Ok(if is_first { release::freezes(cx, &cluster).await? } else { Vec::new() })
    };
    let (list, freezes) = try_join(release::list_services(cx, &cluster, &request), freezes).await?;
    Ok(ServiceList { freezes, ..list })
}

pub async fn resolve_step(cx: &Context, request: ResolveStep) -> Result<ReleaseStatus, Error> {
    let ResolveStep { id, step, r#as, reason, author } = request;
    let release = release::resolve_step(cx, &id, &step, r#as, &reason, &author).await?;
    Ok(release::status_now(cx, &release).await?)
}
