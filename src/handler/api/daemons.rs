//! The API's actions on daemons, fleets and clusters.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Options, wait};
use crate::context::Context;
use crate::daemon::{self, Deletion, Kind, Request, Standing, Subject};
use crate::model::{Error, to_json};
use crate::release;
use crate::reply::{Audience, Report};
use crate::spec::{self, Input, Name, Problems, Spec};

/// `terraform` is what Terraform adds under its CRUD scope.
pub async fn put(
    cx: &Context,
    kind: Kind,
    input: Input,
    terraform: &Input,
) -> Result<Value, Error> {
    if terraform.get("action").and_then(Input::text) == Some("delete") {
        let deleted = destroy(cx, &input, identify(cx, kind, &input)).await?;
        return Ok(deleted.unwrap_or_else(|| json!({})));
    }
    let (options, spec) = Options::with_spec(input, |spec| kind.read(spec))?;
    let request = Request { spec, caller: options.caller(), request_id: options.request_id };
    if options.dry_run {
        return Ok(request.dry_run(cx).await?.status);
    }
    let subject = request.subject(cx)?;
    let status = follow(cx, &subject, request.put(cx).await?, options.wait, None).await?;
    // A rename: the old one goes only once the new one is in place.
    if let Some(before) = terraform.get("prev_input") {
        let action = before.get("Action").and_then(Input::text).unwrap_or_default();
        let kind = match spec::choose(action, &["PutDaemon", "PutFleet"]) {
            Ok("PutDaemon") => Kind::Daemon,
            Ok(_) => Kind::Fleet,
            Err(_) => return Ok(status),
        };
        destroy(cx, before, identify(cx, kind, before).filter(|old| *old != subject)).await?;
    }
    Ok(status)
}

/// What a put was for. Terraform keeps the input of a failed update, so the rest may be invalid.
fn identify(cx: &Context, kind: Kind, put: &Input) -> Option<Subject> {
    let text = |key| put.get("Spec")?.get(key)?.text();
    let cluster = cx.config.cluster(text("Cluster")?).ok()?;
    Some(Subject { cluster, kind, name: text(kind.name_key())?.to_owned() })
}

/// Undoes the put that Terraform once made.
async fn destroy(
    cx: &Context,
    put: &Input,
    subject: Option<Subject>,
) -> Result<Option<Value>, Error> {
    let is_set = |key| {
        put.get(key).and_then(Input::text).is_some_and(|text| text.eq_ignore_ascii_case("true"))
    };
    let Some(subject) = subject.filter(|_| !is_set("DryRun")) else { return Ok(None) };
    let Some(standing) = subject.delete(cx, Deletion::default()).await? else { return Ok(None) };
    let gone = Report { status: json!({}), summary: String::new(), verdict: Some(Ok(Vec::new())) };
    follow(cx, &subject, standing, is_set("Wait"), Some(gone)).await.map(Some)
}

/// The status now or, if the caller waits, at the end. `if_gone` is the end where no record is
/// left.
async fn follow(
    cx: &Context,
    subject: &Subject,
    first: Standing,
    waits: bool,
    if_gone: Option<Report>,
) -> Result<Value, Error> {
    if !waits {
        return Ok(first.report.status);
    }
    let look = || async {
        let report = match subject.standing(cx).await? {
            Some(latest) => (latest.generation == first.generation).then_some(latest.report),
            None => if_gone.clone(),
        };
        report.ok_or_else(Audience::superseded)
    };
    wait(cx, first.report.clone(), look).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
struct ByName {
    cluster: String,
    name: String,
}

impl Spec for ByName {
    fn check(&self, problems: &mut Problems) {
        problems.name("Name", Name::Word, &self.name);
    }
}

impl ByName {
    fn subject(self, cx: &Context) -> Result<Subject, Error> {
        Ok(Subject {
            cluster: cx.config.cluster(&self.cluster)?,
            kind: Kind::Daemon,
            name: self.name,
        })
    }
}

pub async fn get(cx: &Context, input: &Input) -> Result<Value, Error> {
    let daemon = spec::read::<ByName>(input)?.subject(cx)?;
    let missing = || {
        Error::not_found(format!("there is no daemon {} in {}", daemon.name, daemon.cluster.name()))
    };
    Ok(daemon.standing(cx).await?.ok_or_else(missing)?.report.status)
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
struct DeleteDaemon {
    #[serde(flatten)]
    daemon: ByName,
    #[serde(default)]
    keep_tasks: bool,
}

impl Spec for DeleteDaemon {
    fn check(&self, problems: &mut Problems) {
        self.daemon.check(problems);
    }
}

pub async fn delete(cx: &Context, input: &Input) -> Result<Value, Error> {
    let DeleteDaemon { daemon, keep_tasks } = spec::read(input)?;
    remove(cx, &daemon.subject(cx)?, keep_tasks).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
struct DeleteFleet {
    cluster: String,
    auto_scaling_group: String,
}

impl Spec for DeleteFleet {
    fn check(&self, problems: &mut Problems) {
        problems.name("AutoScalingGroup", Name::Group, &self.auto_scaling_group);
    }
}

pub async fn delete_fleet(cx: &Context, input: &Input) -> Result<Value, Error> {
    let DeleteFleet { cluster, auto_scaling_group: name } = spec::read(input)?;
    remove(cx, &Subject { cluster: cx.config.cluster(&cluster)?, kind: Kind::Fleet, name }, false)
        .await
}

async fn remove(cx: &Context, subject: &Subject, keep_tasks: bool) -> Result<Value, Error> {
    let standing = subject.delete(cx, Deletion { keep_tasks, ..Deletion::default() }).await?;
    Ok(standing.map_or_else(|| json!({}), |standing| standing.report.status))
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
struct GetCluster {
    cluster: String,
}

impl Spec for GetCluster {}

pub async fn cluster(cx: &Context, input: &Input) -> Result<Value, Error> {
    let cluster = cx.config.cluster(&spec::read::<GetCluster>(input)?.cluster)?;
    let mut overview = to_json(daemon::overview(cx, &cluster).await?);
    overview["Locks"] = to_json(release::held_locks(cx, &cluster).await?);
    Ok(overview)
}
