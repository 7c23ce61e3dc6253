//! The API's actions on releases.

use serde_json::Value;

use super::{read_with_spec, wait, waiter_of};
use crate::api::{
    CancelRelease, GetLogs, GetRelease, ListReleases, LogPage, ReleaseList, ReleaseStatus,
    ResolveStep,
};
use crate::context::Context;
use crate::model::{Error, to_json};
use crate::release::{self, Request, report, status};
use crate::spec::{self, Input};

pub async fn release(cx: &Context, input: Input) -> Result<Value, Error> {
    let asked = read_with_spec(input, spec::read)?;
    let waiter = waiter_of(&asked);
    let request = Request { spec: asked.spec, request_id: asked.request_id, waiter, hook: None };
    if asked.dry_run {
        return release::dry_run(cx, &request).await.map(to_json);
    }
    let release = release::accept(cx, &request).await?;
    if !asked.wait {
        return Ok(to_json(status(&release)));
    }
    let look = || async { Ok(report(&release::find(cx, release.id.as_str()).await?)) };
    wait(cx, report(&release), look).await
}

pub async fn get(cx: &Context, request: GetRelease) -> Result<ReleaseStatus, Error> {
    Ok(status(&release::find(cx, &request.id).await?))
}

pub async fn cancel(cx: &Context, request: CancelRelease) -> Result<ReleaseStatus, Error> {
    Ok(status(&release::cancel(cx, &request.id).await?))
}

pub async fn logs(cx: &Context, request: GetLogs) -> Result<LogPage, Error> {
    let release = release::find(cx, &request.id).await?;
    release::logs(cx, &release, request.step.as_deref(), request.next_token).await
}

pub async fn list(cx: &Context, request: ListReleases) -> Result<ReleaseList, Error> {
    release::list(cx, request.lock.as_deref(), request.next_token.as_deref()).await
}

pub async fn resolve_step(cx: &Context, request: ResolveStep) -> Result<ReleaseStatus, Error> {
    let ResolveStep { id, step, r#as, reason } = request;
    Ok(status(&release::resolve_step(cx, &id, &step, r#as, &reason).await?))
}
