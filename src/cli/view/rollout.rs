//! Daemons and fleets as lines.

use jiff::Timestamp;

use super::release::log_line;
use super::{Line, StateWord, Tone, span, widest};
use crate::api::{HostProblem, ResourceState, ResourceStatus, RolloutWait};

const BAR: usize = 24;
const MAX_LIVE_PROBLEMS: usize = 5;

/// What a plain log says of a rollout. An entry is printed when it first appears.
pub fn facts(status: &ResourceStatus) -> Vec<String> {
    if has_counted_no_hosts(status) {
        return Vec::new();
    }
    let problems = problems_of(status).iter().map(|it| format!("{}: {}", it.host, it.reason));
    [format!("{}: {}", status.state(), status.summary())].into_iter().chain(problems).collect()
}

/// The live block: a bar that fills as hosts are updated, and the oldest problems.
pub fn progress(status: &ResourceStatus, now: Timestamp) -> Vec<Line> {
    let state = StateWord::of(status.state());
    let mut line = state.mark();
    if has_counted_no_hosts(status) {
        return vec![line.prose("starting")];
    }
    if let Some(daemon) = status.daemon()
        && daemon.desired > 0
        && daemon.state != ResourceState::Deleting
    {
        let filled = (daemon.up_to_date * BAR / daemon.desired).min(BAR);
        line = line.toned(state.tone, "█".repeat(filled));
        line = line.toned(Tone::Quiet, "░".repeat(BAR - filled)).plain(" ");
    }
    let all = problems_of(status);
    let shown = &all[..all.len().min(MAX_LIVE_PROBLEMS)];
    [line.prose(status.summary())].into_iter().chain(problems(shown, "    ", now)).collect()
}

/// A new daemon is accepted before the controller has looked at any host. Until it has, the
/// summary's count reads as if the cluster were empty.
fn has_counted_no_hosts(status: &ResourceStatus) -> bool {
    status.daemon().is_some_and(|daemon| daemon.waiting_for == Some(RolloutWait::FirstHost.into()))
}

/// A row for each, with its problems below it.
pub fn rows(statuses: &[ResourceStatus], now: Timestamp) -> Vec<Line> {
    let names = widest(statuses.iter().map(ResourceStatus::name));
    let states = widest(statuses.iter().map(|it| it.state().to_string()));
    let definitions =
        widest(statuses.iter().filter_map(|it| Some(it.daemon()?.task_definition.name())));
    let mut lines = Vec::new();
    for status in statuses {
        let state = StateWord::of(status.state());
        let mut line = state.mark().cell(Tone::Plain, status.name(), names);
        line = line.cell(state.tone, &state.text, states);
        let mut summary = status.summary().to_owned();
        if let Some(daemon) = status.daemon() {
            line = line.cell(Tone::Plain, daemon.task_definition.name(), definitions);
            // In these two states the summary gives the coverage already.
            if daemon.state != ResourceState::Steady && daemon.state != ResourceState::Degraded {
                summary = format!("{summary}; ready on {} of {}", daemon.ready, daemon.desired);
            }
        }
        let author = Some(status.author().attribution()).filter(|words| !words.is_empty());
        summary.extend(author.map(|words| format!("; last changed{words}")));
        lines.push(line.prose(summary));
        lines.extend(problems(problems_of(status), "      ", now));
    }
    lines
}

/// The last lines of the task that made a rollout fail.
pub fn log_tail(status: &ResourceStatus) -> impl Iterator<Item = Line> {
    status.daemon().into_iter().flat_map(|daemon| &daemon.log_tail).map(|line| log_line(line))
}

fn problems_of(status: &ResourceStatus) -> &[HostProblem] {
    status.daemon().map_or(&[], |daemon| &daemon.problems)
}

pub fn problems(problems: &[HostProblem], indent: &str, now: Timestamp) -> Vec<Line> {
    let width = widest(problems.iter().map(|it| &it.host));
    let line = |HostProblem { host, reason, since }: &HostProblem| {
        let age = since.map(|since| format!(" (for {})", span(since, now))).unwrap_or_default();
        Line::new().plain(indent).cell(Tone::Wary, host, width).prose(format!("{reason}{age}"))
    };
    problems.iter().map(line).collect()
}
