//! The output of a step, or of a service's failed task.

use crate::api::{LogPage, ReleaseKind};
use crate::context::Context;
use crate::model::{Error, listed, quoted};
use crate::output::{Source, Start, Tail, definition, tail};
use crate::release::record::{Release, Step};

const SERVICES_TRIED: usize = 3;

async fn source_of_step(cx: &Context, step: &Step) -> Result<Source, Error> {
    let Some(task) = step.task() else { return Ok(Source::Unreadable("It has no task.".into())) };
    let (container, variables) = (&step.overrides.container, step.overrides.environment.clone());
    let definition = definition(cx, step.runs().as_str()).await?;
    Ok(match Source::of(task, &definition, container, vec![variables])? {
        Source::Unreadable(why) => {
            Source::Unreadable(format!("{why} To see them here next time, set CaptureLogs."))
        }
        readable @ Source::Readable(..) => readable,
    })
}

pub async fn tail_of_step(cx: &Context, step: &Step) -> Tail {
    tail(cx, source_of_step(cx, step).await).await
}

/// Of a task that made a deployment fail: the first of a few services' that has lines to show.
pub async fn tail_of_services(cx: &Context, release: &Release) -> Option<Tail> {
    let services = release.work.changes.services.iter();
    let failed = services.filter_map(|target| Some((target, target.failed_task()?)));
    let mut first = None;
    for (target, task) in failed.take(SERVICES_TRIED) {
        let source = definition(cx, target.definition().as_str())
            .await
            .and_then(|definition| Source::of(&task.arn, &definition, &task.container, Vec::new()));
        let mut tail = tail(cx, source).await;
        let name = target.arn.name();
        tail.location.insert_str(0, &format!("The last task of {name} to fail is {}. ", task.arn));
        if !tail.lines.is_empty() {
            return Some(tail);
        }
        first.get_or_insert(tail);
    }
    first
}

/// A page of the named step's output, or of the last step that has a task.
pub async fn page(
    cx: &Context,
    release: &Release,
    step: Option<&str>,
    exact: bool,
    token: Option<String>,
) -> Result<LogPage, Error> {
    // A run's output is the result that its sender asked for. A step's is only a log.
    if exact && release.kind() != ReleaseKind::Run {
        return Err(Error::invalid(format!("Exact: is for a run, and {} is not one", release.id)));
    }
    let steps = &release.work.steps;
    let step = match step {
        Some(name) => steps.iter().find(|step| step.name == name).ok_or_else(|| {
            let names = listed(steps.iter().map(|step| &step.name));
            Error::not_found(format!(
                "Step: release {} has no step {}; it has {names}",
                release.id,
                quoted(name)
            ))
        })?,
        None => (steps.iter().rfind(|step| step.task().is_some()).or(steps.first()))
            .ok_or_else(|| Error::not_found(format!("release {} has no steps", release.id)))?,
    };
    let start = token.map_or(Start::Head, Start::Token);
    let source = source_of_step(cx, step).await?;
    let page = if exact { source.exact() } else { source }.page(cx, start).await?;
    Ok(LogPage { step: step.name.clone(), exact, ..page })
}
