//! The `api` function: `{"Action": ..., ...}` in, a status out. It changes nothing in ECS.

mod daemons;
mod releases;

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{in_time, malformed};
use crate::context::Context;
use crate::daemon::Kind;
use crate::model::{Code, Error, Secret, listed};
use crate::reply::{Caller, Report};
use crate::spec::{self, Input, Name, Problems, Spec};

const ACTIONS: [&str; 12] = [
    "Release",
    "GetRelease",
    "GetLogs",
    "CancelRelease",
    "ListReleases",
    "ResolveStep",
    "PutDaemon",
    "GetDaemon",
    "DeleteDaemon",
    "PutFleet",
    "DeleteFleet",
    "GetCluster",
];

/// Room for the largest spec however it is laid out, and for Terraform's copy of the one before.
const MAX_REQUEST_BYTES: usize = 1024 * 1024;

pub async fn handle(cx: &Context, payload: &str) -> Result<Value, Error> {
    if payload.len() > MAX_REQUEST_BYTES {
        return Err(Error::invalid(format!(
            "the request has {} bytes, and a spec's limit is 64 KiB",
            payload.len()
        )));
    }
    let mut input: Input =
        serde_json::from_str(payload).map_err(|error| malformed("the request", &error))?;
    let action = match input.take("Action").text().filter(|action| !action.is_empty()) {
        Some(action) => spec::choose(action, &ACTIONS),
        None => Err(format!("is required, and is one of {}", listed(ACTIONS))),
    };
    let action = action.map_err(|message| Error::invalid(format!("Action: {message}")))?;
    in_time(cx, Duration::from_secs(1), dispatch(cx, action, input)).await
}

async fn dispatch(cx: &Context, action: &str, mut input: Input) -> Result<Value, Error> {
    // Terraform adds this under `lifecycle_scope = "CRUD"`.
    let terraform = input.take("tf");
    match (action, terraform.get("action").and_then(Input::text)) {
        ("PutDaemon", _) => daemons::put(cx, Kind::Daemon, input, &terraform).await,
        ("PutFleet", _) => daemons::put(cx, Kind::Fleet, input, &terraform).await,
        (_, Some("delete")) => Ok(json!({})),
        ("Release", Some(_)) => Err(Error::invalid(
            "Release cannot be used with lifecycle_scope = \"CRUD\", under which Terraform never \
             retries a failed update; use the default scope",
        )),
        ("Release", None) => releases::release(cx, input).await,
        ("GetRelease", _) => releases::get(cx, &input).await,
        ("GetLogs", _) => releases::logs(cx, &input).await,
        ("CancelRelease", _) => releases::cancel(cx, &input).await,
        ("ListReleases", _) => releases::list(cx, &input).await,
        ("ResolveStep", _) => releases::resolve_step(cx, &input).await,

        ("GetDaemon", _) => daemons::get(cx, &input).await,
        ("DeleteDaemon", _) => daemons::delete(cx, &input).await,
        ("DeleteFleet", _) => daemons::delete_fleet(cx, &input).await,
        ("GetCluster", _) => daemons::cluster(cx, &input).await,
        _ => unreachable!("{action} is in ACTIONS"),
    }
}

/// What goes with a spec.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
struct Options {
    request_id: Option<String>,
    task_token: Option<Secret>,
    #[serde(default)]
    wait: bool,
    #[serde(default)]
    dry_run: bool,
    /// Taken out before this is read. It is here to be the nearest key to a typo.
    spec: Option<String>,
}

impl Spec for Options {
    fn check(&self, problems: &mut Problems) {
        problems.name("RequestId", Name::Label, &self.request_id);
        if self.spec.is_some() {
            problems.add("Spec", "is given twice");
        }
        match &self.task_token {
            Some(_) if self.dry_run => {
                problems.add("TaskToken", "would never be answered in a DryRun")
            }
            Some(token) if token.expose().len() > 2048 => {
                problems.add("TaskToken", "is longer than any task token")
            }
            _ => {}
        }
    }
}

impl Options {
    /// Reads a request's options and its spec, with the problems of both.
    fn with_spec<T>(
        mut input: Input,
        read: impl Fn(&Input) -> Result<T, Problems>,
    ) -> Result<(Self, T), Problems> {
        let given = input.take("Spec");
        let spec = if given.is_absent() {
            Err(Problems::one("Spec", "is required"))
        } else {
            read(&given)
        };
        Problems::both(spec::read(&input), spec)
    }

    fn caller(&self) -> Option<Caller> {
        self.task_token.clone().map(Caller::Task)
    }
}

/// For `Wait: true`: looks until there is a verdict, and makes a failure the function's error.
async fn wait<F>(
    cx: &Context,
    mut report: Report,
    mut look: impl FnMut() -> F,
) -> Result<Value, Error>
where
    F: Future<Output = Result<Report, Error>>,
{
    const INTERVAL: Duration = Duration::from_secs(1);
    loop {
        if let Some(verdict) = report.verdict {
            return verdict.map(|_| report.status);
        }
        if cx.time_left() < INTERVAL * 4 {
            let summary = report.summary;
            return Err(Error::unavailable(format!(
                "the function's time ran out ({summary}); the work goes on, and the same request \
                 joins it"
            )));
        }
        tokio::time::sleep(INTERVAL).await;
        match look().await {
            Ok(latest) => report = latest,
            Err(error) if error.code == Code::Unavailable => {
                tracing::warn!(%error, "a look failed")
            }
            Err(error) => return Err(error),
        }
    }
}
