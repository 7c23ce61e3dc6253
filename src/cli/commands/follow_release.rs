//! Following a release to its end.

use std::collections::BTreeSet;

use super::logs::Tail;
use crate::api::{GetRelease, ReleaseState, ReleaseStatus, StepStatus};
use crate::cli::answer::Answer;
use crate::cli::failure::{Exit, Failure, Hint, Outcome};
use crate::cli::session::Session;
use crate::cli::view::{self, release};
use crate::ports::{Clock, SystemClock};

pub async fn follow(session: &Session<'_>, mut status: Answer<ReleaseStatus>) -> Outcome {
    let (screen, id) = (session.screen, status.id.to_string());
    session
        .if_cut_off(format!("Detached from release {id}, which goes on."), ways_back(session, &id));
    screen.say([release::title(&status)]);
    let mut output = Output { session, tail: Tail::new(&id), last_line: None, troubled: false };
    let (mut told, mut warned) = (Vec::new(), BTreeSet::new());
    loop {
        for warning in status.warnings.iter().filter(|&warning| warned.insert(warning.clone())) {
            screen.warn(warning);
        }
        // A step's output comes after the news that it runs, and before the news that it ended.
        output.stream(status.steps.iter().filter(|step| step.has_ended())).await;
        if !screen.is_live() {
            let facts = release::facts(&status);
            let news = facts.iter().filter(|fact| !told.contains(*fact));
            screen.say(news.map(|news| view::event(session.elapsed(), news)));
            told = facts;
        }
        if status.ended_at.is_some() {
            return output.conclude(&status);
        }
        screen.show(release::progress(&status, SystemClock.now()));
        output.stream(status.steps.iter().filter(|step| !step.has_ended())).await;
        session.pause().await;
        status = session.look(&GetRelease { id: id.clone() }).await?;
    }
}

struct Output<'a> {
    session: &'a Session<'a>,
    tail: Tail,
    last_line: Option<String>,
    troubled: bool,
}

impl Output<'_> {
    /// Logs that cannot be read must not end the follow, or hold it up.
    async fn stream(&mut self, steps: impl Iterator<Item = &StepStatus>) {
        let Self { session, tail, last_line, troubled } = self;
        for step in steps {
            let ask = async |request: &_| session.client.try_once(request).await;
            let read = tail.read(step, ask, |page| {
                session.screen.say(page.lines.iter().map(|line| release::log_line(line)));
                *last_line = page.lines.last().cloned().or(last_line.take());
            });
            if let (Err(failure), false) = (read.await, *troubled) {
                let (name, why) = (&step.name, failure.message);
                session.screen.warn(&format!("the output of step {name} could not be read: {why}"));
                *troubled = true;
            }
        }
    }

    fn conclude(&self, status: &Answer<ReleaseStatus>) -> Outcome {
        let (session, screen) = (self.session, self.session.screen);
        session.settle();
        screen.show(Vec::new());
        let log_tail = status.error.as_ref().map(|error| &error.log_tail[..]).unwrap_or_default();
        if !ends_with(log_tail, self.last_line.as_deref()) {
            screen.say(log_tail.iter().map(|line| release::log_line(line)));
        }
        if screen.is_live() {
            screen.say(release::rows(status));
        }
        let verdict = verdict(status);
        screen.answer(&status.json, verdict.is_ok().then(|| release::success(status)));
        verdict.map_err(|failure| failure.with_hints(way_to_resolve(session, status)))
    }
}

/// Whether `line` is the last of `log_tail`, in which a long line is cut short.
fn ends_with(log_tail: &[String], line: Option<&str>) -> bool {
    (log_tail.last().zip(line))
        .is_some_and(|(last, line)| line.starts_with(last.trim_end_matches('…')))
}

/// Of a release that has ended. Only an explicit success is one.
fn verdict(release: &ReleaseStatus) -> Outcome {
    if release.state == ReleaseState::Succeeded {
        return Ok(());
    }
    let exit = if release.unknown_step().is_some() { Exit::Unknown } else { Exit::Failed };
    let message = match &release.error {
        Some(error) => {
            let sentences = release::sentences(&error.message).join("\n");
            format!("release {} failed with {}\n{sentences}", release.id, error.code)
        }
        None => format!("release {} is {}\n{}", release.id, release.state, release.summary),
    };
    Err(Failure::new(exit, message))
}

pub fn ways_back(session: &Session, id: &str) -> Vec<Hint> {
    vec![
        ("To follow it", session.command(&["status", id, "--follow"])),
        ("To cancel it", session.command(&["cancel", id])),
    ]
}

pub fn way_to_resolve(session: &Session, release: &ReleaseStatus) -> Option<Hint> {
    let step = release.unknown_step()?;
    let words = [
        "resolve",
        release.id.as_str(),
        "--step",
        &step.name,
        "--as",
        "OUTCOME",
        "--reason",
        "WHY",
    ];
    Some(("To free the lock, with passed or failed as OUTCOME", session.command(&words)))
}
