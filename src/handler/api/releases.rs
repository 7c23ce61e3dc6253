//! The API's actions on releases.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Options, wait};
use crate::context::Context;
use crate::model::{Error, to_json};
use crate::release::{self, Asker, Request, Resolution, Status};
use crate::spec::{self, Input, Name, Problems, Spec};

pub async fn release(cx: &Context, input: Input) -> Result<Value, Error> {
    let (options, spec) = Options::with_spec(input, spec::read)?;
    let asker = options.caller().map_or(Asker::Unseen, Asker::Caller);
    let request = Request { spec, request_id: options.request_id, asker };
    if options.dry_run {
        return release::dry_run(cx, &request).await.map(to_json);
    }
    let release = release::accept(cx, &request).await?;
    if !options.wait {
        return Ok(to_json(Status::of(&release)));
    }
    let look = || async { Ok(Status::of(&release::find(cx, release.id.as_str()).await?).report()) };
    wait(cx, Status::of(&release).report(), look).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
struct ById {
    id: String,
}

impl Spec for ById {
    fn check(&self, problems: &mut Problems) {
        problems.name("Id", Name::Label, &self.id);
    }
}

pub async fn get(cx: &Context, input: &Input) -> Result<Value, Error> {
    let ById { id } = spec::read(input)?;
    Ok(to_json(Status::of(&release::find(cx, &id).await?)))
}

pub async fn cancel(cx: &Context, input: &Input) -> Result<Value, Error> {
    let ById { id } = spec::read(input)?;
    Ok(to_json(Status::of(&release::cancel(cx, &id).await?)))
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
struct GetLogs {
    #[serde(flatten)]
    release: ById,
    step: Option<String>,
    next_token: Option<String>,
}

impl Spec for GetLogs {
    fn check(&self, problems: &mut Problems) {
        self.release.check(problems);
    }
}

pub async fn logs(cx: &Context, input: &Input) -> Result<Value, Error> {
    let GetLogs { release, step, next_token } = spec::read(input)?;
    let release = release::find(cx, &release.id).await?;
    release::logs(cx, &release, step.as_deref(), next_token).await.map(to_json)
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
struct ListReleases {
    lock: Option<String>,
    next_token: Option<String>,
}

impl Spec for ListReleases {
    fn check(&self, problems: &mut Problems) {
        problems.name("Lock", Name::Label, &self.lock);
        problems.name("NextToken", Name::Word, &self.next_token);
    }
}

pub async fn list(cx: &Context, input: &Input) -> Result<Value, Error> {
    let ListReleases { lock, next_token } = spec::read(input)?;
    release::list(cx, lock.as_deref(), next_token.as_deref()).await.map(to_json)
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
struct ResolveStep {
    #[serde(flatten)]
    release: ById,
    step: String,
    r#as: Resolution,
    reason: String,
}

impl Spec for ResolveStep {
    fn check(&self, problems: &mut Problems) {
        self.release.check(problems);
        if self.reason.len() > 2000 {
            problems
                .add("Reason", format!("has {} bytes, and the limit is 2000", self.reason.len()));
        }
    }
}

pub async fn resolve_step(cx: &Context, input: &Input) -> Result<Value, Error> {
    let ResolveStep { release, step, r#as, reason } = spec::read(input)?;
    Ok(to_json(Status::of(&release::resolve_step(cx, &release.id, &step, r#as, &reason).await?)))
}
