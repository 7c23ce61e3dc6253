//! What a stopped task means for its step.

use jiff::Timestamp;

use crate::model::{Code, Overrides, Task, clip, printable};
use crate::release::record::{Outcome, Verdict};

#[derive(Debug, PartialEq, Eq)]
pub enum Judgement {
    Ran(Outcome),
    NeverRan { outcome: Outcome, may_pass: bool },
}

/// A pass is an explicit 0 from the step's container, in a task that this exit stopped. The
/// container is the task's only essential one, so no other exit gives that stop code.
pub fn judge(task: &Task, step: &Overrides, now: Timestamp) -> Judgement {
    let container = task.container(&step.container);
    let exit_code = container.and_then(|container| container.exit_code);
    let stopped = task.why_stopped();
    let said = [stopped.as_deref(), container.and_then(|c| c.reason.as_deref())];
    let said = said.into_iter().flatten().collect::<Vec<_>>().join("; ");
    let said = if said.is_empty() {
        "no reason given".into()
    } else {
        clip(&printable(&step.environment.redact(&said)), 1000)
    };
    let stop_code = task.stop_code.as_deref();
    let outcome = |verdict, reason: String| Outcome {
        verdict,
        at: now,
        reason,
        task: Some(task.arn.clone()),
        exit_code,
        volume: task.volume.clone(),
        stop: Some(stop_code.map_or_else(|| said.clone(), |code| format!("{code}, {said}"))),
    };
    let failed = |code, reason| outcome(Verdict::Failed(code), reason);
    match (stop_code, exit_code) {
        (Some("EssentialContainerExited"), Some(0)) => {
            Judgement::Ran(outcome(Verdict::Passed, "exited with 0".into()))
        }
        (Some("EssentialContainerExited" | "TaskFailedToStart") | None, Some(code))
            if code != 0 =>
        {
            Judgement::Ran(failed(Code::StepFailed, format!("exited with {code}")))
        }
        (Some("TaskFailedToStart" | "EssentialContainerExited") | None, None)
            if task.started_at.is_none() =>
        {
            Judgement::NeverRan {
                outcome: failed(Code::LaunchFailed, format!("did not start: {said}")),
                may_pass: stop_code == Some("TaskFailedToStart")
                    && task.stop_reason.as_deref().is_some_and(cause_may_pass),
            }
        }
        (Some("EssentialContainerExited") | None, None) => Judgement::Ran(failed(
            Code::StepInterrupted,
            format!("ended with no exit code: {said}"),
        )),
        _ => Judgement::Ran(failed(
            Code::StepInterrupted,
            format!("was stopped before it could finish: {said}"),
        )),
    }
}

/// Whether a task that ECS could not place for `reason` may be placed later.
pub fn cause_may_pass(reason: &str) -> bool {
    const PASSING: [&str; 7] = [
        "RESOURCE:",
        "AGENT",
        "NO ACTIVE INSTANCES",
        "EMPTY CAPACITY PROVIDER",
        "Capacity is unavailable",
        "limit on the number of",
        "Rate exceeded",
    ];
    // Only ECS's own opening words count: the rest can quote an image's or a secret's name.
    let reason = reason.strip_prefix("TaskFailedToStart: ").unwrap_or(reason);
    let reason = reason.strip_prefix("You've reached the ").unwrap_or(reason);
    PASSING.iter().any(|opening| reason.starts_with(opening))
}
