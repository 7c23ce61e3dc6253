//! The `api` function: `{"Action": ..., ...}` in, a status out. It changes nothing in ECS.

mod grants;
mod history;
mod releases;
mod resources;

use std::time::Duration;

use serde::Serialize;
use serde_json::Value;
use strum::VariantNames;

use super::cloudformation::terraform;
use super::{in_time, malformed};
use crate::api::{
    Action, DeleteGrant, GetLogs, GetVersion, ImagesToInspect, ListAudit, ListGrants, LogPage,
    Nothing, Options, Request, StackVersion, VERSION, WithSpec, read_inspected,
};
use crate::cluster::Kind;
use crate::context::Context;
use crate::grant::{self, Guard, Thing};
use crate::inspect::Asked;
use crate::model::{Code, Error, Grant, listed, name_in, to_json};
use crate::output::service::Wanted;
use crate::resource::ClusterTable;
use crate::spec::{self, Input, Problems, Spec};
use crate::waiters::{Report, Waiter, remove_log_tails};
use crate::{daemon, output, release};

/// Room for the largest spec and its twenty task definitions, however they are laid out.
const MAX_REQUEST_BYTES: usize = 4 * 1024 * 1024;

pub async fn handle(cx: &Context, payload: &str) -> Result<Value, Error> {
    if payload.len() > MAX_REQUEST_BYTES {
        return Err(Error::invalid(format!(
            "the request has {} bytes, and the limit is 4 MiB; a spec's is 64 KiB",
            payload.len()
        )));
    }
    let mut input: Input =
        serde_json::from_str(payload).map_err(|error| malformed("the request", &error))?;
    if terraform::is_sender(&input) {
        return terraform::handle(cx, payload).await;
    }
    let action = read_action(&input.take("Action"))
        .map_err(|message| Error::invalid(format!("Action: {message}")))?;
    grant::permit(cx.grant(), action, is_set(&input, "DryRun"))?;
    let answer = in_time(cx, Duration::from_secs(1), dispatch(cx, action, input)).await;
    if cx.grant().is_none_or(Grant::allows_logs) {
        return answer;
    }
    answer.map(remove_log_tails).map_err(|error| error.with_log_tail(&[]))
}

/// For a key that is looked at before its request is read.
fn is_set(input: &Input, key: &str) -> bool {
    input.get(key).and_then(Input::text).is_some_and(|text| text.eq_ignore_ascii_case("true"))
}

fn read_action(given: &Input) -> Result<Action, String> {
    let Some(word) = given.text().filter(|word| !word.is_empty()) else {
        return Err(format!("is required, and is one of {}", listed(Action::VARIANTS)));
    };
    Ok(spec::choose(word, Action::VARIANTS)?.parse().expect("each name is that of an action"))
}

async fn dispatch(cx: &Context, action: Action, mut input: Input) -> Result<Value, Error> {
    // Terraform adds this under `lifecycle_scope = "CRUD"`.
    let terraform = input.take("tf");
    let operation = terraform.get("action").and_then(Input::text);
    match action {
        Action::PutDaemon => resources::put(cx, Kind::Daemon, input, &terraform).await,
        Action::PutFleet => resources::put(cx, Kind::Fleet, input, &terraform).await,
        Action::PutGrant => grants::put(cx, input, &terraform).await,
        // Only a put leaves something for Terraform to destroy.
        _ if operation == Some("delete") => Ok(to_json(Nothing {})),
        Action::Release
        | Action::Run
        | Action::Rollback
        | Action::Restart
        | Action::Freeze
        | Action::RestartDaemon
            if operation.is_some() =>
        {
            Err(Error::invalid(format!(
                "{action:?} cannot be used with lifecycle_scope = \"CRUD\", under which Terraform \
                 never retries a failed update; use the default scope"
            )))
        }
        Action::Release => releases::release(cx, input).await,
        Action::Run => releases::run(cx, input).await,
        Action::Rollback => releases::rollback(cx, input).await,
        Action::Restart => releases::restart(cx, input).await,
        Action::ListServices => serve(&input, |it| releases::list_services(cx, it)).await,
        Action::Freeze => serve(&input, async |it| release::freeze(cx, &it).await).await,
        Action::Unfreeze => serve(&input, async |it| release::unfreeze(cx, &it).await).await,
        Action::GetRelease => serve(&input, |it| releases::get(cx, it)).await,
        Action::GetLogs => serve(&input, |it| logs(cx, it)).await,
        Action::CancelRelease => serve(&input, |it| releases::cancel(cx, it)).await,
        Action::ListReleases => serve(&input, |it| history::releases(cx, it)).await,
        Action::ListAudit => serve(&input, |it: ListAudit| history::audit(cx, it.filter)).await,
        Action::ResolveStep => serve(&input, |it| releases::resolve_step(cx, it)).await,
        Action::GetDaemon => serve(&input, |it| resources::get_daemon(cx, it)).await,
        Action::DeleteDaemon => serve(&input, |it| resources::delete_daemon(cx, it)).await,
        Action::DeleteFleet => serve(&input, |it| resources::delete_fleet(cx, it)).await,
        Action::GetCluster => serve(&input, |it| resources::get_cluster(cx, it)).await,
        Action::ListHosts => serve(&input, |it| resources::list_hosts(cx, it)).await,
        Action::RestartDaemon => resources::restart_daemon(cx, spec::read(&input)?).await,
        Action::DeleteGrant => {
            let delete =
                async |it: DeleteGrant| grant::delete(cx, &it.name, &it.author, it.dry_run).await;
            serve(&input, delete).await
        }
        Action::ListGrants => serve(&input, async |_: ListGrants| Ok(grant::list(cx).await?)).await,
        Action::GetVersion => {
            serve(&input, async |_: GetVersion| Ok(StackVersion { version: VERSION.into() })).await
        }
    }
}

async fn logs(cx: &Context, request: GetLogs) -> Result<LogPage, Error> {
    let GetLogs { id, step, exact, cluster, service, container, since, name, host, next_token } =
        request;
    if let Some(cluster) = cluster {
        let (cluster, token) = (cx.cluster(&cluster)?, next_token.as_deref());
        let Some(service) = &service else {
            let (table, name) = (ClusterTable::new(cx, &cluster), name.unwrap_or_default());
            return daemon::logs::page(cx, table, &name, host.as_deref(), token).await;
        };
        Guard::new(cx).require(&[Thing::Service(name_in(service).to_owned())]).await?;
        let (container, since) = (container.as_deref(), since.as_deref());
        return output::service::page(cx, &cluster, Wanted { service, container, since, token })
            .await;
    }
    let release = release::find(cx, &id.unwrap_or_default()).await?;
    release::logs(cx, &release, step.as_deref(), exact, next_token).await
}

/// Reads a request, and has `act` give the type of answer that the request declares.
async fn serve<R, F>(input: &Input, act: impl FnOnce(R) -> F) -> Result<Value, Error>
where
    R: Request + Spec,
    F: Future<Output = Result<R::Answer, Error>>,
{
    act(spec::read(input)?).await.map(to_json)
}

/// Reads a request that has a spec, with the problems of both.
fn read_with_spec<S>(
    mut input: Input,
    read: impl Fn(&Input) -> Result<S, Problems>,
) -> Result<WithSpec<S>, Problems> {
    let given = input.take("Spec");
    let spec =
        if given.is_absent() { Err(Problems::one("Spec", "is required")) } else { read(&given) };
    let inspected = read_inspected(&input.take("Inspected"));
    let rest = Problems::both(spec::read::<WithSpec<Option<String>>>(&input), inspected);
    let ((rest, inspected), spec) = Problems::both(rest, spec)?;
    Ok(WithSpec { spec, inspected, order: rest.order, options: rest.options })
}

/// The answer, or else the images that the sender is to inspect before it asks again.
fn answer_or_ask(asked: Asked<impl Serialize>) -> Value {
    match asked {
        Asked::Answer(answer) => to_json(answer),
        Asked::Inspect(images) => to_json(ImagesToInspect { inspect: images }),
    }
}

fn waiter_of(cx: &Context, options: &Options) -> Waiter {
    let gets_logs = cx.grant().is_none_or(Grant::allows_logs);
    let task = if gets_logs { Waiter::Task } else { Waiter::TaskWithoutLogs };
    options.task_token.clone().map_or(Waiter::Poller, task)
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
            return verdict.map(|()| report.status);
        }
        if cx.time_left() < INTERVAL * 4 {
            let summary = report.summary();
            return Err(Error::unavailable(format!(
                "the function's time ran out ({summary}). The work goes on; send the same request \
                 again to keep waiting for it"
            )));
        }
        tokio::time::sleep(INTERVAL).await;
        match look().await {
            Ok(latest) => report = latest,
            Err(error) if error.code == Code::Unavailable => {
                tracing::warn!(%error, "the status could not be read, and will be read again")
            }
            Err(error) => return Err(error),
        }
    }
}
