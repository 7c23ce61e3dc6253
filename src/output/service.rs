//! A service's output: that of all its tasks, merged by time.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures_util::future::try_join_all;
use jiff::Timestamp;

use super::cursors::{Cursor, Cursors};
use super::{Filter, Source, definition};
use crate::api::{LineOrigin, LogPage};
use crate::aws::logs::{Event, Stream};
use crate::context::Context;
use crate::model::{
    ClusterArn, Definition, Error, LogTarget, READ_AGE, Task, listed, name_in, quoted,
};
use crate::spec::time;

/// One search takes this many streams.
const STREAMS_AT_ONCE: usize = 100;
/// The newest tasks' streams are read. More would not fit in a token.
const MOST_STREAMS: usize = 600;
/// The account has five searches a second, for everybody.
/// <https://repost.aws/knowledge-center/cloudwatch-logs-throttling>
const BETWEEN_SEARCHES: Duration = Duration::from_millis(500);
/// Pages of one search, before what it has found is given.
const MOST_PAGES: usize = 20;
/// Well within the 6 MB of a function's answer, with each line's origin.
const PAGE_BYTES: usize = 2_000_000;
const ORIGIN_BYTES: usize = 150;
/// <https://docs.aws.amazon.com/AmazonECS/latest/APIReference/API_DescribeTasks.html>
const TASK_MEMORY: Duration = Duration::from_hours(1);

/// One container of one task.
struct Log<'a> {
    task: &'a Task,
    container: &'a str,
    stream: Stream,
    filter: Filter,
}

/// An event that has not been given yet, with the cursor that follows it.
struct Found<'a> {
    log: &'a Log<'a>,
    cursor: Cursor,
    message: String,
}

pub struct Wanted<'a> {
    pub service: &'a str,
    pub container: Option<&'a str>,
    pub since: Option<&'a str>,
    pub token: Option<&'a str>,
}

pub async fn page(
    cx: &Context,
    cluster: &ClusterArn,
    wanted: Wanted<'_>,
) -> Result<LogPage, Error> {
    let (name, now) = (name_in(wanted.service), cx.now());
    let mut left_out = BTreeSet::new();
    let mut cursors = if let Some(token) = wanted.token {
        Cursors::parse(token)?
    } else {
        let since = time::since(wanted.since.unwrap_or("10m"), now);
        let since = since.map_err(|why| Error::invalid(format!("Since: {why}")))?;
        if cx.ecs.services(cluster, &[name]).await?.is_empty() {
            let why = format!("Service: there is no active service {name} in {}", cluster.name());
            return Err(Error::not_found(why));
        }
        if crate::model::with_margin(since) < now - TASK_MEMORY {
            left_out.insert(
                "Tasks that stopped over an hour ago may be left out, since ECS forgets them."
                    .into(),
            );
        }
        Cursors::new(since.as_millisecond())
    };

    let mut tasks = cx.ecs.recent_tasks(cluster, name).await?;
    tasks.retain(|it| it.stopped_at.is_none_or(|at| at.as_millisecond() >= cursors.since));
    tasks.sort_by_key(|task| (task.stopped_at.is_some(), std::cmp::Reverse(task.created_at)));
    let arns: BTreeSet<_> = tasks.iter().map(|task| task.definition.as_str()).collect();
    let definitions = try_join_all(arns.into_iter().map(|arn| definition(cx, arn))).await?;
    let mut logs = logs_of(&tasks, &definitions, wanted.container, &mut left_out)?;
    if logs.len() > MOST_STREAMS {
        logs.truncate(MOST_STREAMS);
        left_out.insert(format!("Only the newest {MOST_STREAMS} containers' logs are read."));
    }
    let streams = logs.iter().map(|log| log.stream.name.as_str());
    cursors.forget_others(streams, (now - TASK_MEMORY - READ_AGE).as_millisecond());
    logs.retain(|log| {
        let read_until = cursors.get(&log.stream.name).0;
        log.task.stopped_at.is_none_or(|at| at.as_millisecond() >= read_until)
    });

    let mut page = read(cx, &logs, &mut cursors).await?;
    (page.left_out, page.next_token) = (left_out.into_iter().collect(), Some(cursors.token()));
    page.message = tasks.is_empty().then(|| "It has had no task in that time.".into());
    Ok(page)
}

fn logs_of<'a>(
    tasks: &'a [Task],
    definitions: &'a [Definition],
    only: Option<&str>,
    left_out: &mut BTreeSet<String>,
) -> Result<Vec<Log<'a>>, Error> {
    let names: BTreeSet<_> =
        definitions.iter().flat_map(|it| &it.containers).map(|it| it.name.as_str()).collect();
    if let Some(only) = only.filter(|only| !names.is_empty() && !names.contains(only)) {
        let why = format!("Container: there is no {}; there are {}", quoted(only), listed(names));
        return Err(Error::not_found(why));
    }
    let mut logs = Vec::new();
    for task in tasks {
        let Some(definition) = definitions.iter().find(|it| it.arn == task.definition) else {
            continue;
        };
        for found in definition.containers.iter().filter(|it| only.is_none_or(|on| on == it.name)) {
            let container = found.name.as_str();
            if let LogTarget::Elsewhere(place) = &found.logs {
                left_out
                    .insert(format!("The container {container} is left out. It logs to {place}."));
            }
            // A stream is made when its container is.
            if task.container(container).is_some_and(|it| it.runtime_id.is_some())
                && let Source::Readable(stream, filter) =
                    Source::of(&task.arn, definition, container, Vec::new())?
            {
                logs.push(Log { task, container, stream, filter });
            }
        }
    }
    Ok(logs)
}

/// Gives the lines that come after `cursors`, and moves those past them.
async fn read(cx: &Context, logs: &[Log<'_>], cursors: &mut Cursors) -> Result<LogPage, Error> {
    let now = cx.now().as_millisecond();
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for log in logs {
        groups.entry((&log.stream.group, &log.stream.region)).or_default().push(log);
    }
    // No line is given from beyond where the slowest search has got, or they would be out of order.
    let (mut found, mut horizon) = (Vec::new(), i64::MAX);
    for (index, batch) in groups.values().flat_map(|it| it.chunks(STREAMS_AT_ONCE)).enumerate() {
        if index > 0 {
            tokio::time::sleep(BETWEEN_SEARCHES).await;
        }
        horizon = horizon.min(search(cx, batch, cursors, &mut found).await?);
    }
    found.sort_by_key(|it| it.cursor.0);

    let (mut page, mut bytes) = (LogPage::default(), 0);
    for Found { log, cursor, message } in found {
        if bytes > PAGE_BYTES {
            horizon = horizon.min(cursor.0);
        }
        if bytes > PAGE_BYTES || cursor.0 > horizon {
            break;
        }
        let time = Timestamp::from_millisecond(cursor.0).unwrap_or_default();
        for line in log.filter.lines(&[message]) {
            let (task, container) = (log.task.arn.name().to_owned(), log.container.to_owned());
            bytes += line.len() + ORIGIN_BYTES;
            page.lines.push(line);
            page.origins.push(LineOrigin { time, task, container });
        }
        cursors.raise(&log.stream.name, cursor);
    }
    page.has_more = horizon < i64::MAX;
    // If all its pages held only what had been given before, late lines are no longer waited for.
    let now = if page.has_more && page.lines.is_empty() { i64::MAX } else { now };
    for log in logs {
        cursors.settle(&log.stream.name, horizon, now);
    }
    Ok(page)
}

/// Adds some new events of `batch` to `found`. Gives the time that it has got to, unless it has got
/// to the end.
async fn search<'a>(
    cx: &Context,
    batch: &[&'a Log<'a>],
    cursors: &Cursors,
    found: &mut Vec<Found<'a>>,
) -> Result<i64, Error> {
    let streams: Vec<_> = batch.iter().map(|log| &log.stream).collect();
    let place = |log: &&'a Log<'a>| {
        let name = log.stream.name.as_str();
        (name, (*log, cursors.get(name), Cursor(0, 0)))
    };
    let mut places: BTreeMap<_, _> = batch.iter().map(place).collect();
    let start = places.values().map(|(_, given, _)| given.0).min().unwrap_or_default();
    let (known, mut reached, mut token) = (found.len(), None, None);
    for pages in 1.. {
        let (events, next) = cx.logs.search(&streams, start, token).await?;
        for Event { stream, millisecond, message } in events {
            let Some((log, given, cursor)) = places.get_mut(stream.as_str()) else { continue };
            (*cursor, reached) = (cursor.past(millisecond), Some(millisecond));
            found.extend((cursor > given).then_some(Found { log, cursor: *cursor, message }));
        }
        if next.is_none() {
            return Ok(i64::MAX);
        } else if found.len() > known || pages >= MOST_PAGES {
            break;
        }
        token = next;
        tokio::time::sleep(BETWEEN_SEARCHES).await;
    }
    reached.filter(|at| *at > start || found.len() > known).ok_or_else(|| {
        Error::unavailable("CloudWatch Logs has yet to find a line; try again, with a later Since")
    })
}
