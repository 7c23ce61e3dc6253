//! The custom resources of `terraform/release`. They come to the `api` function, so that a grant
//! can confine them.
//!
//! The module makes a stack for each attempt at a release, because the provider polls a stack. A
//! custom resource may take an hour at most, so a wait condition does the waiting, between two that
//! are answered at once. Both send the same release under the stack's id:
//!
//! | Resource | Has | Is answered with |
//! |---|---|---|
//! | `Start` | The wait condition's `Handle`, and `StartBy` | Whether the release is accepted |
//! | `Result` | Neither | The release's verdict |
//!
//! The signal does not carry the verdict, because whoever may describe the stack can see the handle,
//! and so can send one.

use jiff::Timestamp;
use serde_json::Value;

use super::request::{Action, Request, is_on_s3};
use super::{Outcome, answer};
use crate::api::{self, Order, ReleaseKind};
use crate::cluster::Canaries;
use crate::context::Context;
use crate::grant;
use crate::handler::malformed;
use crate::inspect::Asked;
use crate::model::{Author, Code, Error, Secret, digest};
use crate::release::{self, Accepted, Caller};
use crate::spec::{self, Input, Problems};
use crate::waiters::Waiter;

const RESOURCE_TYPE: &str = "Custom::GatepostTerraformRelease";

/// Whether a payload is CloudFormation's, and so is to be answered at its URL.
pub fn is_sender(payload: &Input) -> bool {
    payload.get("ResponseURL").is_some()
}

pub async fn handle(cx: &Context, payload: &str) -> Result<Value, Error> {
    let request = Request::read(payload, cx.config.endpoint_overridden)?;
    answer(cx, &request, || decide(cx, &request)).await
}

async fn decide(cx: &Context, request: &Request) -> Result<Outcome, Error> {
    match request.action()? {
        // A destroy, or the next attempt, neither ends a release nor undoes one.
        Action::Delete => return Ok(Outcome::Now(Vec::new())),
        Action::Create if request.resource_type == RESOURCE_TYPE => {}
        Action::Create | Action::Update => {
            return Err(Error::invalid(format!(
                "the api function only creates {RESOURCE_TYPE}, for the Terraform module. Other \
                 resources take the stack's output ServiceToken"
            )));
        }
    }
    if let Some(handle) = request.resource_properties.get("Handle") {
        refuse_if_late(cx, &request.resource_properties)?;
        accept(cx, request, wait_condition(cx, handle)?).await?;
        return Ok(Outcome::Now(Vec::new()));
    }
    let release = accept(cx, request, Waiter::Poller).await?.release;
    let report = release::report(&release);
    let Some(verdict) = report.verdict.clone() else {
        let message = format!(
            "something else signalled the stack, and release {} has not ended ({}). Apply again to \
             keep waiting for it",
            release.id,
            report.summary()
        );
        return Err(Error::new(Code::Conflict, message));
    };
    verdict.map(|()| Outcome::Now(report.attributes()))
}

/// Lambda keeps a throttled event for up to six hours. By then its apply has failed, and a release
/// would come as a surprise, perhaps on top of a later one.
/// <https://docs.aws.amazon.com/lambda/latest/dg/invocation-async-error-handling.html>
fn refuse_if_late(cx: &Context, properties: &Input) -> Result<(), Error> {
    let given = properties.get("StartBy").and_then(|it| it.text()?.parse::<Timestamp>().ok());
    let start_by = given.ok_or_else(|| Error::invalid("StartBy: must be an RFC 3339 time"))?;
    if cx.now() > start_by {
        let message = format!(
            "the release was to start by {start_by}, and its request came later. Apply again. If \
             this repeats, check the clock where Terraform runs"
        );
        return Err(Error::new(Code::TimedOut, message));
    }
    Ok(())
}

fn wait_condition(cx: &Context, handle: &Input) -> Result<Waiter, Error> {
    let url = handle.text().filter(|url| cx.config.endpoint_overridden || is_on_s3(url));
    let url = url.ok_or_else(|| Error::invalid("Handle: must be HTTPS on Amazon S3"))?;
    Ok(Waiter::WaitCondition(Secret::new(url.to_owned())))
}

async fn accept(cx: &Context, request: &Request, waiter: Waiter) -> Result<Accepted, Error> {
    grant::permit(cx.grant(), api::Action::Release, false)?;
    let mut input = decode(request.resource_properties.get("Release"))?;
    let order = Order::take(&mut input);
    let (spec, order) = Problems::both(spec::read(&input), order)?;
    let caller = Caller {
        request_id: Some(format!("terraform#{}", digest(&request.stack_id))),
        waiter,
        author: Author { actor: Some("Terraform".into()), note: None },
    };
    let kind = ReleaseKind::Deploy;
    let request = release::Request { kind, spec, order, caller, hook: None, reported: None };
    match release::accept(cx, &request, &Canaries).await? {
        Asked::Answer(accepted) => Ok(accepted),
        Asked::Inspect(_) => unreachable!("only a sender that reports on images is asked to"),
    }
}

/// The module sends JSON as base64, in pieces that each fit in a stack's parameter.
fn decode(pieces: Option<&Input>) -> Result<Input, Error> {
    let text: Option<String> = pieces.and_then(|it| it.items().iter().map(Input::text).collect());
    let json = text.and_then(|text| aws_smithy_types::base64::decode(text).ok());
    let json = json.ok_or_else(|| Error::invalid("Release: must be a list of pieces of base64"))?;
    serde_json::from_slice(&json).map_err(|error| malformed("the release", &error))
}
