//! The `cloudformation` function: custom resources.
//!
//! CloudFormation ignores what the function returns, and waits for an upload to the response URL.
//! Whatever is wrong with a request, it gets one: from here, or from the controller once the work
//! has ended.

mod history;
mod request;
mod resources;
pub(super) mod terraform;

use std::time::Duration;

use backon::Retryable;
use serde_json::{Value, json};

use super::in_time;
use crate::api::{Order, ReleaseKind};
use crate::cluster::{Canaries, Kind};
use crate::context::Context;
use crate::model::{Code, Error};
use crate::release::{self, Caller, ReleaseSpec};
use crate::spec::{self, Problems};
use crate::waiters::{CustomResource, Waiter};
use history::{Entry, Intent};
use request::{Action, Request};

/// Enough for a few tries at the upload.
const RESERVE: Duration = Duration::from_secs(25);
/// In seconds.
const RETRY_PAUSES: [u64; 3] = [1, 2, 3];

enum Outcome {
    Now(Vec<(&'static str, String)>),
    /// The controller will answer, or CloudFormation has moved on.
    NotHere,
}

pub async fn handle(cx: &Context, payload: &str) -> Result<Value, Error> {
    let request = Request::read(payload, cx.config.endpoint_overridden)?;
    answer(cx, &request, || decide(cx, &request)).await
}

async fn answer<F: Future<Output = Result<Outcome, Error>>>(
    cx: &Context,
    request: &Request,
    decide: impl FnMut() -> F,
) -> Result<Value, Error> {
    let verdict = match in_time(cx, RESERVE, with_retries(decide)).await {
        Ok(Outcome::NotHere) => return Ok(json!({})),
        Ok(Outcome::Now(data)) => Ok(data),
        Err(error) => {
            let resource = &request.logical_resource_id;
            tracing::error!(%error, resource, "a custom resource fails");
            Err(error)
        }
    };
    let response = request.resource(cx.now()).response(&verdict);
    // If this fails too, Lambda delivers the request again.
    with_retries(|| async { Ok(cx.ports.replies.send(&response).await?) }).await?;
    Ok(json!({}))
}

/// A failed custom resource fails its whole stack, so a transient fault is worth a few more tries.
async fn with_retries<T, F: Future<Output = Result<T, Error>>>(
    attempt: impl FnMut() -> F,
) -> Result<T, Error> {
    attempt
        .retry(RETRY_PAUSES.into_iter().map(Duration::from_secs))
        .when(|error| error.code == Code::Unavailable)
        .notify(|error, _| tracing::warn!(%error, "trying again"))
        .await
}

async fn decide(cx: &Context, request: &Request) -> Result<Outcome, Error> {
    let action = request.action()?;
    let kind = match request.resource_type.as_str() {
        "Custom::GatepostRelease" => None,
        "Custom::GatepostDaemon" => Some(Kind::Daemon),
        "Custom::GatepostFleet" => Some(Kind::Fleet),
        _ if action == Action::Delete => return Ok(Outcome::Now(Vec::new())),
        _ => {
            return Err(Error::invalid(
                "the resource's Type must be Custom::GatepostRelease, Custom::GatepostDaemon or \
                 Custom::GatepostFleet",
            ));
        }
    };
    let Some(entry) = history::record(cx, request).await? else { return Ok(Outcome::NotHere) };
    let resource = request.resource(entry.received_at);
    match kind {
        Some(kind) => resources::decide(cx, kind, request, &entry, resource).await,
        None => release_resource(cx, request, &entry, resource).await,
    }
}

async fn release_resource(
    cx: &Context,
    request: &Request,
    entry: &Entry,
    resource: CustomResource,
) -> Result<Outcome, Error> {
    let as_it_is = || {
        Outcome::Now(entry.baseline.as_ref().map(release::Baseline::attributes).unwrap_or_default())
    };
    let caller = |author| Caller {
        request_id: Some(entry.id.clone()),
        waiter: Waiter::CustomResource(resource.clone()),
        author,
    };
    match &entry.intent {
        Intent::Apply => {
            let mut properties = request.properties();
            let order = Order::take(&mut properties);
            let (mut spec, order): (ReleaseSpec, _) =
                Problems::both(spec::read(&properties), order)?;
            // A new resource may have a new, empty database, so old passes must not skip a step.
            spec.rerun |= request.action()? == Action::Create;
            let (kind, caller) = (ReleaseKind::Deploy, caller(request.author()?));
            release::accept(
                cx,
                &release::Request { kind, spec, order, caller, hook: None, reported: None },
                &Canaries,
            )
            .await?;
            Ok(Outcome::NotHere)
        }
        Intent::RollBack { abandoned } => {
            // The old properties name whoever made the last good release, and not who undoes this
            // one.
            let (baseline, caller) = (entry.baseline.as_ref(), caller(request.stack_as_author()));
            if release::roll_back_stack(cx, abandoned, baseline, &caller).await?.is_some() {
                return Ok(Outcome::NotHere);
            }
            Ok(as_it_is())
        }
        Intent::Stay => Ok(as_it_is()),
        Intent::Delete { last } => {
            if let Some(last) = last {
                let why = "its custom resource was deleted";
                release::detach_custom_resource(cx, last, &resource.physical_id, why).await?;
            }
            Ok(Outcome::Now(Vec::new()))
        }
    }
}
