//! `deploy --parallel`: running a file's consecutive gates side by side.

mod turns;

use std::collections::BTreeSet;

use futures_util::future::join_all;

use super::follow_release::{look_again, verdict, way_to_resolve};
use super::submission::Submission;
use crate::api::{DryRunStatus, ReleaseStatus, StepState, StepStatus};
use crate::cli::answer::Answer;
use crate::cli::failure::{Exit, Failure, Outcome};
use crate::cli::files::Spec;
use crate::cli::session::Session;
use crate::cli::view::{self, Line, Tone, counted, release};
use crate::model::items;
use turns::{Needs, Stage};

/// Each call takes an instance of the function, and a new account may have only ten of those.
/// <https://docs.aws.amazon.com/lambda/latest/dg/gettingstarted-limits.html>
pub const CALLS_AT_ONCE: usize = 8;

pub struct Gate<'a> {
    /// Its place in the file, from 1.
    number: usize,
    spec: &'a Spec,
    lock: String,
    needs: Needs,
    status: Option<Answer<ReleaseStatus>>,
    outcome: Option<Outcome>,
}

impl<'a> Gate<'a> {
    /// `None` for a release that gives its code to services or to schedules. That must wait for
    /// every gate before it.
    pub fn new(number: usize, spec: &'a Spec, plan: &DryRunStatus) -> Option<Self> {
        let keys = spec.value();
        if ["Services", "Publish"].iter().any(|key| !items(&keys[key]).is_empty()) {
            return None;
        }
        let (lock, needs) = (plan.lock.clone(), Needs::of(&keys, plan));
        Some(Self { number, spec, lock, needs, status: None, outcome: None })
    }

    fn stage(&self) -> Stage {
        let has_failed =
            |it: &StepStatus| it.state == StepState::Failed || it.state == StepState::Unknown;
        match (&self.outcome, &self.status) {
            (Some(Ok(())), _) => Stage::Passed,
            (Some(Err(_)), _) => Stage::NotPassed,
            (None, Some(status)) if status.steps.iter().any(has_failed) => Stage::Failing,
            (None, Some(_)) => Stage::UnderWay,
            (None, None) => Stage::Unsent,
        }
    }
}

/// Keeps up to `most` of `gates` under way. After a failure it starts no more, and waits for the
/// rest.
pub async fn run(
    session: &Session<'_>,
    submission: &Submission,
    gates: Vec<Gate<'_>>,
    most: usize,
) -> Outcome {
    let mut group = Group { session, submission, gates, warned: BTreeSet::new() };
    group.introduce(most);
    let followed = group.follow(most).await;
    session.screen.show(Vec::new());
    for status in group.gates.iter().filter_map(|gate| gate.status.as_ref()) {
        session.screen.answer(&status.json, []);
    }
    followed?;
    group.conclude()
}

struct Group<'a> {
    session: &'a Session<'a>,
    submission: &'a Submission,
    gates: Vec<Gate<'a>>,
    /// Tenants' gates tend to have the same warnings, and each is said once.
    warned: BTreeSet<String>,
}

impl Group<'_> {
    fn at(&self, stage: Stage) -> Vec<usize> {
        (0..self.gates.len()).filter(|index| self.gates[*index].stage() == stage).collect()
    }

    fn to_send(&self, most: usize) -> Vec<usize> {
        turns::to_send(self.gates.iter().map(|gate| (gate.stage(), &gate.needs)), most)
    }

    fn introduce(&self, most: usize) {
        let (screen, count) = (self.session.screen, self.gates.len());
        screen.say([view::heading(format!("{count} gates, up to {} at once", most.min(count)))]);
        let held = count - self.to_send(count).len();
        if held > 0 {
            screen.warn(&format!(
                "{} must wait for an earlier one that has the same lock, has the same step and no \
                 Lock, or gives new code to the same family. If their databases differ, give each \
                 gate a Lock of its own, and the same images",
                counted(held, "gate")
            ));
        }
    }

    async fn follow(&mut self, most: usize) -> Outcome {
        let mut looks = 0;
        loop {
            let mut next = self.to_send(most);
            // A few at a time, so that a refusal keeps the others back.
            next.truncate(CALLS_AT_ONCE);
            if !next.is_empty() {
                self.send(&next).await;
                looks = 0;
                continue;
            }
            let under_way = [self.at(Stage::Failing), self.at(Stage::UnderWay)].concat();
            if under_way.is_empty() {
                return Ok(());
            }
            self.show_progress(under_way.len());
            self.session.pause_after(looks).await;
            looks += 1;
            for indexes in under_way.chunks(CALLS_AT_ONCE) {
                let last = indexes.iter().filter_map(|index| self.gates[*index].status.as_ref());
                let statuses = join_all(last.map(|last| look_again(self.session, last))).await;
                for (index, status) in indexes.iter().zip(statuses) {
                    self.note(*index, status?);
                }
            }
        }
    }

    async fn send(&mut self, indexes: &[usize]) {
        let gates = indexes.iter().map(|index| &self.gates[*index]);
        let sent = gates.map(|gate| self.submission.release(self.session, gate.spec, gate.number));
        for (&index, answer) in indexes.iter().zip(join_all(sent).await) {
            match answer {
                Ok(status) => {
                    if status.ended_at.is_none() {
                        self.tell(index, &format!("release {} has begun", status.id));
                    }
                    self.note(index, status);
                }
                Err(failure) => {
                    self.tell(index, &failure.message);
                    self.gates[index].outcome = Some(Err(failure));
                }
            }
        }
    }

    fn note(&mut self, index: usize, status: Answer<ReleaseStatus>) {
        let screen = self.session.screen;
        for warning in status.warnings.iter().filter(|&it| self.warned.insert(it.clone())) {
            screen.warn(warning);
        }
        if status.ended_at.is_some() {
            let (outcome, error) = (verdict(&status, false), status.error.as_ref());
            let news = outcome.as_ref().err().map_or(&status.summary, |failure| &failure.message);
            self.tell(index, news);
            screen.say(error.iter().flat_map(|it| &it.log_tail).map(|it| release::log_line(it)));
            self.gates[index].outcome = Some(outcome);
        }
        self.gates[index].status = Some(status);
    }

    fn tell(&self, index: usize, news: &str) {
        let mut lines = news.lines();
        let first = format!("{}: {}", self.gates[index].lock, lines.next().unwrap_or_default());
        let rest = lines.map(|line| Line::new().plain("        ").prose(line));
        self.session
            .screen
            .say([view::event(self.session.elapsed(), &first)].into_iter().chain(rest));
    }

    fn show_progress(&self, under_way: usize) {
        let what = format!("Detached from {}. Nothing more is sent.", counted(under_way, "gate"));
        self.session.if_cut_off(what, vec![self.submission.way_back()]);
        if self.session.screen.is_live() {
            let (passed, all) = (self.at(Stage::Passed).len(), self.gates.len());
            let counts = format!("  {passed} of {all} passed, {under_way} under way");
            self.session.screen.show(vec![Line::new().toned(Tone::Quiet, counts)]);
        }
    }

    /// The failure that leaves the most in doubt decides the exit code.
    fn conclude(&self) -> Outcome {
        let (session, count) = (self.session, self.gates.len());
        session.settle();
        let failures = self.gates.iter().filter_map(|gate| gate.outcome.as_ref()?.as_ref().err());
        let Some(worst) =
            failures.max_by_key(|it| (it.exit == Exit::Unknown, it.exit == Exit::Failed))
        else {
            session
                .screen
                .say([Line::new().toned(Tone::Good, format!("All {count} gates passed."))]);
            return Ok(());
        };
        let (mut lines, mut hints) = (Vec::new(), Vec::new());
        let is_replay =
            self.gates.iter().any(|gate| gate.status.as_ref().is_some_and(|it| it.replayed));
        for gate in self.gates.iter().filter(|gate| gate.stage() != Stage::Passed) {
            let fate = match (&gate.status, &gate.outcome) {
                (Some(status), _) => {
                    hints.extend(way_to_resolve(session, status));
                    let code = status.error.iter().map(|error| format!(" with {}", error.code));
                    format!("failed{} in release {}", code.collect::<String>(), status.id)
                }
                (None, Some(Err(Failure { exit: Exit::Unknown, .. }))) => {
                    hints.push(self.submission.way_back());
                    "may have been accepted".into()
                }
                (None, Some(_)) => "was refused".into(),
                (None, None) if is_replay => {
                    "was not sent this time, but may have been before".into()
                }
                (None, None) => "was not started".into(),
            };
            lines.push(format!("{}, on the lock {}, {fate}", gate.spec.origin, gate.lock));
        }
        hints.dedup();
        let message =
            format!("{} of {count} gates did not pass:\n{}", lines.len(), lines.join("\n"));
        let is_owed =
            |gate: &Gate| gate.stage() != Stage::Passed && gate.spec.value()["Rerun"] == true;
        let rerun = "Keep Rerun (--rerun) when you try again: a gate that did not start still has its old pass.";
        let remark = self.gates.iter().any(is_owed).then(|| rerun.into()).or(worst.remark.clone());
        Err(Failure { message, remark, hints, ..worst.clone() })
    }
}
