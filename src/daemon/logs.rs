//! A daemon's output.

use super::confine;
use super::record::{Daemon, HostRecord, PastTask};
use super::storage::{daemon_key, find_host, no_such_daemon, read_all_hosts, read_hosts};
use crate::api::LogPage;
use crate::context::Context;
use crate::model::{Error, HostArn};
use crate::output::{Source, Start, Tail, definition, tail};
use crate::resource::ClusterTable;

/// A daemon's log may be weeks long, so it is not read from its start.
const FIRST_PAGE_LINES: usize = 200;

pub async fn tail_of(cx: &Context, daemon: &Daemon, task: &PastTask) -> Tail {
    tail(cx, source(cx, daemon, task).await).await
}

/// A page of the daemon's output on one host: that of a task which has just failed there, and then
/// that of the task which it has now.
pub async fn page(
    cx: &Context,
    table: ClusterTable<'_>,
    name: &str,
    host: Option<&str>,
    token: Option<&str>,
) -> Result<LogPage, Error> {
    let daemon = cx.table.value::<Daemon>(daemon_key(table, name)).await?;
    let daemon = daemon.ok_or_else(|| no_such_daemon(table, name))?;
    confine::require(cx, &daemon).await?;
    let place = token.map(Place::parse).transpose()?;
    let host = match (&place, host) {
        (Some(place), _) => {
            read_hosts(table, &[HostArn::from(place.host)]).await?.pop().map(|host| host.value)
        }
        (None, Some(host)) => Some(find_host(table, host).await?),
        (None, None) => default_host(cx, &daemon, read_all_hosts(table).await?),
    };
    let nothing = |message: &str| LogPage {
        host: host.as_ref().map(|host| host.label().to_owned()),
        next_token: token.map(str::to_owned),
        message: Some(message.into()),
        ..LogPage::default()
    };
    let Some(host) = &host else { return Ok(nothing("It has no task on any host.")) };
    let tasks = tasks_on(host, &daemon);
    let reached =
        place.as_ref().and_then(|at| tasks.iter().position(|it| it.arn.name() == at.task));
    let mut page = nothing("It has no task on this host.");
    for (index, task) in tasks.iter().enumerate().skip(reached.unwrap_or(0)) {
        let within = place.as_ref().filter(|_| reached == Some(index));
        let start = match within.map(|place| place.lines) {
            Some("") => Start::Head,
            Some(token) => Start::Token(token.to_owned()),
            None => Start::Last(FIRST_PAGE_LINES),
        };
        let read = source(cx, &daemon, task).await?.page(cx, start).await?;
        let (id, lines) = (task.arn.name(), read.next_token.as_deref().unwrap_or_default());
        let next_token = Some(format!("{}:{id}:{lines}", host.arn.name()));
        page = LogPage { host: page.host, task_arn: Some(task.arn.clone()), next_token, ..read };
        // An empty page is not the end of a task's log. That is where the token comes back
        // unchanged.
        if page.next_token.as_deref() != token {
            break;
        }
    }
    Ok(page)
}

/// What a `NextToken` holds.
struct Place<'a> {
    host: &'a str,
    task: &'a str,
    /// CloudWatch's own token, or nothing if the log had not begun.
    lines: &'a str,
}

impl<'a> Place<'a> {
    fn parse(token: &'a str) -> Result<Self, Error> {
        match token.splitn(3, ':').collect::<Vec<_>>()[..] {
            [host, task, lines] => Ok(Self { host, task, lines }),
            _ => Err(Error::invalid("NextToken: is not a token that GetLogs gave for a daemon")),
        }
    }
}

/// The host on which a rollout failed, or else the one that has had a problem for longest, or else
/// any.
fn default_host(cx: &Context, daemon: &Daemon, hosts: Vec<HostRecord>) -> Option<HostRecord> {
    let with_tasks = hosts.into_iter().filter(|host| !tasks_on(host, daemon).is_empty());
    with_tasks.min_by_key(|host| {
        let has_failed =
            daemon.failure.as_ref().is_some_and(|failure| failure.host == host.label());
        let since = host.problem(daemon, cx.now()).map(|problem| problem.since);
        (!has_failed, since.is_none(), since)
    })
}

/// Oldest first.
fn tasks_on(host: &HostRecord, daemon: &Daemon) -> Vec<PastTask> {
    let Some(slot) = host.slots.get(&daemon.name) else { return Vec::new() };
    let failure = daemon.failure.as_ref().filter(|failure| failure.host == host.label());
    let recent = slot.last_failed.as_ref().filter(|_| slot.failures > 0);
    let all = [failure.map(|failure| &failure.task), recent].into_iter().flatten().cloned();
    let mut tasks: Vec<_> = all.chain(slot.current_task()).collect();
    tasks.dedup_by(|later, earlier| later.arn == earlier.arn);
    tasks
}

async fn source(cx: &Context, daemon: &Daemon, task: &PastTask) -> Result<Source, Error> {
    let definition = definition(cx, &task.definition).await?;
    let overrides = || daemon.revisions().filter_map(|revision| revision.overrides.as_ref());
    let mut chosen = task.container.iter().chain(overrides().map(|overrides| &overrides.container));
    let container = (chosen.find_map(|name| definition.container(name)))
        .or(definition.main_container(None).ok())
        .or(definition.containers.iter().find(|container| container.essential));
    let container = container.map(|container| container.name.clone()).unwrap_or_default();
    // The task may be of either revision, so the values of both are hidden.
    let variables = overrides().map(|overrides| overrides.environment.clone()).collect();
    let is_forgotten = daemon.service.is_none() && daemon.revision(&task.revision).is_none();
    Ok(match Source::of(&task.arn, &definition, &container, variables)? {
        Source::Readable(stream, _) if is_forgotten => Source::Unreadable(format!(
            "gatepost no longer has the Environment that this task was given, so it cannot hide \
             those values in the output. Its logs are in the stream {} of the log group {}.",
            stream.name, stream.group
        )),
        source => source,
    })
}
