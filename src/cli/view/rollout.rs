//! Daemons and fleets as lines.

use jiff::Timestamp;

use super::{Line, Tone, marked, span, tone, widest};
use crate::cli::answers::{HostProblem, Rollout};

const BAR: usize = 24;
const MOST_LIVE_PROBLEMS: usize = 5;

/// What a plain log says of a rollout. An entry is printed when it first appears.
pub fn facts(rollout: &Rollout) -> Vec<String> {
    let problems = rollout.problems.iter().map(|it| format!("{}: {}", it.host, it.reason));
    [format!("{}: {}", rollout.state, rollout.summary)].into_iter().chain(problems).collect()
}

/// The live block: a bar that fills as hosts are updated, and the oldest problems.
pub fn progress(rollout: &Rollout, now: Timestamp) -> Vec<Line> {
    let mut line = marked(&rollout.state);
    if rollout.desired > 0 && rollout.state != "DELETING" {
        let filled = (rollout.up_to_date * BAR / rollout.desired).min(BAR);
        line = line.toned(tone(&rollout.state), "█".repeat(filled));
        line = line.toned(Tone::Quiet, "░".repeat(BAR - filled)).plain(" ");
    }
    let shown = &rollout.problems[..rollout.problems.len().min(MOST_LIVE_PROBLEMS)];
    [line.prose(&rollout.summary)].into_iter().chain(problems(shown, "    ", now)).collect()
}

/// A row for each, with its problems below it.
pub fn rows(rollouts: &[Rollout], now: Timestamp) -> Vec<Line> {
    let definition = |it: &Rollout| it.task_definition.as_ref().map(|arn| arn.name().to_owned());
    let names = widest(rollouts.iter().map(|it| &it.name));
    let states = widest(rollouts.iter().map(|it| &it.state));
    let definitions = widest(rollouts.iter().filter_map(definition));
    let mut lines = Vec::new();
    for it in rollouts {
        let mut line = marked(&it.state).cell(Tone::Plain, &it.name, names);
        line = line.cell(tone(&it.state), &it.state, states);
        let mut summary = it.summary.clone();
        if let Some(definition) = definition(it) {
            line = line.cell(Tone::Plain, &definition, definitions);
            // In these two states the summary gives the coverage already.
            if !matches!(it.state.as_str(), "STEADY" | "DEGRADED") {
                summary = format!("{summary}; ready on {} of {}", it.ready, it.desired);
            }
        }
        lines.push(line.prose(summary));
        lines.extend(problems(&it.problems, "      ", now));
    }
    lines
}

pub fn problems(problems: &[HostProblem], indent: &str, now: Timestamp) -> Vec<Line> {
    let width = widest(problems.iter().map(|it| &it.host));
    let line = |HostProblem { host, reason, since }: &HostProblem| {
        let age = since.map(|since| format!(" (for {})", span(since, now))).unwrap_or_default();
        Line::new().plain(indent).cell(Tone::Wary, host, width).prose(format!("{reason}{age}"))
    };
    problems.iter().map(line).collect()
}
