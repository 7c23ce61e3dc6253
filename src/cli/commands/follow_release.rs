//! Following a release to its end.

use std::collections::BTreeSet;

use super::logs::Tail;
use crate::api::{GetRelease, ReleaseKind, ReleaseState, ReleaseStatus, ServiceState, StepStatus};
use crate::cli::answer::Answer;
use crate::cli::args::Mode;
use crate::cli::failure::{Exit, Failure, Hint, Outcome};
use crate::cli::session::Session;
use crate::cli::view::{self, release};
use crate::model::Code;
use crate::ports::{Clock, SystemClock};

pub async fn follow_unless_detached(
    session: &Session<'_>,
    mode: Mode,
    status: Answer<ReleaseStatus>,
) -> Outcome {
    if detaches(session, mode, &status) { Ok(()) } else { follow(session, status).await }
}

/// Under `--no-wait`, says how to get back to a release that has just been accepted. A known request
/// id can give a release that has ended, whose outcome is then the answer.
pub fn detaches(session: &Session, mode: Mode, status: &Answer<ReleaseStatus>) -> bool {
    let (screen, detaches) = (session.screen, mode.no_wait && status.ended_at.is_none());
    if detaches {
        screen.answer(&status.json, release::opening(status));
        status.warnings.iter().for_each(|warning| screen.warn(warning));
        screen.suggest(&ways_back(session, status.id.as_str()));
    }
    detaches
}

pub async fn follow(session: &Session<'_>, mut status: Answer<ReleaseStatus>) -> Outcome {
    let (screen, id) = (session.screen, status.id.to_string());
    session
        .if_cut_off(format!("Detached from release {id}, which goes on."), ways_back(session, &id));
    screen.say(release::opening(&status));
    if status.replayed && status.undone_by.is_some() && status.state == ReleaseState::Succeeded {
        // Its story would read as news, and is no longer true.
        session.settle();
        screen.answer(&status.json, []);
        return verdict(&status);
    }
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
        status = look_again(session, &status).await?;
    }
}

/// Only the first answer says that a request was a replay, so this carries that over.
pub async fn look_again(
    session: &Session<'_>,
    last: &ReleaseStatus,
) -> Outcome<Answer<ReleaseStatus>> {
    let mut status = session.look(&GetRelease { id: last.id.to_string() }).await?;
    if last.replayed {
        (status.read.replayed, status.json["Replayed"]) = (true, true.into());
    }
    Ok(status)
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
        screen.answer(&status.json, verdict.iter().flat_map(|()| release::success(status)));
        let hints = [way_to_resolve(session, status), way_to_roll_back(session, status)];
        verdict.map_err(|failure| failure.with_hints(hints.into_iter().flatten()))
    }
}

/// Whether `line` is the last of `log_tail`, in which a long line is cut short.
fn ends_with(log_tail: &[String], line: Option<&str>) -> bool {
    (log_tail.last().zip(line))
        .is_some_and(|(last, line)| line.starts_with(last.trim_end_matches('…')))
}

/// Of a release that has ended. Only an explicit success is one, and a request that gets an old
/// success has failed if that has been undone.
pub fn verdict(release: &ReleaseStatus) -> Outcome {
    if release.state == ReleaseState::Succeeded {
        let Some(rollback) = release.undone_by.as_ref().filter(|_| release.replayed) else {
            return Ok(());
        };
        return Err(Failure::failed(format!(
            "{} {} was undone by {rollback}, and nothing was deployed this time\nTo deploy it \
             again, give another --request-id.",
            release::noun(&release.kind),
            release.id
        )));
    }
    let exit = if release.unknown_step().is_some() { Exit::Unknown } else { Exit::Failed };
    let message = match &release.error {
        Some(error) => {
            let sentences = release::error_lines(release, error).join("\n");
            format!(
                "{} {} failed with {}\n{sentences}",
                release::noun(&release.kind),
                release.id,
                error.code
            )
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

/// For a release that has failed, and has left a service on its code.
fn way_to_roll_back(session: &Session, release: &ReleaseStatus) -> Option<Hint> {
    let is_back = |state| state == ServiceState::Untouched || state == ServiceState::RolledBack;
    let mut moved =
        release.services.iter().filter(|it| it.previous.as_ref() != Some(&it.task_definition));
    let is_superseded = release.error.as_ref().is_some_and(|error| error.code == Code::Superseded);
    let is_due = release.kind == ReleaseKind::Deploy
        && !is_superseded
        && release.undone_by.is_none()
        && moved.any(|it| !it.state.known().is_some_and(is_back));
    is_due
        .then(|| ("To put its services back", session.command(&["rollback", release.id.as_str()])))
}

pub fn way_to_resolve(session: &Session, release: &ReleaseStatus) -> Option<Hint> {
    let step = release.unknown_step().filter(|_| !release.lock.is_empty())?;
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
