//! Following a release to its end.

use std::collections::BTreeSet;

use super::logs::Tail;
use crate::api::{
    GetRelease, LogPage, ReleaseKind, ReleaseState, ReleaseStatus, ServiceState, StepStatus,
};
use crate::cli::answer::Answer;
use crate::cli::args::Mode;
use crate::cli::failure::{Exit, Failure, Hint, Outcome};
use crate::cli::session::Session;
use crate::cli::view::{self, Line, release};
use crate::model::Code;
use crate::ports::{Clock, SystemClock};

/// What standard output is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Manner {
    /// The release's progress, with its steps' lines quoted.
    Story,
    /// The task's output and nothing else, so that it can be piped. Unless it goes to a terminal, it
    /// is exactly what the task printed.
    Output,
}

/// Under `--no-wait`, only says how to get back to a release that has just been accepted. A known
/// request id can give a release that has ended, whose outcome is then the answer.
pub async fn follow_unless_detached(
    session: &Session<'_>,
    mode: Mode,
    status: Answer<ReleaseStatus>,
    manner: Manner,
) -> Outcome {
    if !mode.no_wait || status.ended_at.is_some() {
        return follow(session, status, manner).await;
    }
    session.screen.answer(&status.json, release::opening(&status));
    status.warnings.iter().for_each(|warning| session.screen.warn(warning));
    session.screen.suggest(&ways_back(session, status.id.as_str()));
    Ok(())
}

pub async fn follow(
    session: &Session<'_>,
    mut status: Answer<ReleaseStatus>,
    manner: Manner,
) -> Outcome {
    let (screen, id, noun) = (session.screen, status.id.to_string(), release::noun(&status.kind));
    session
        .if_cut_off(format!("Detached from {noun} {id}, which goes on."), ways_back(session, &id));
    let is_exact = manner == Manner::Output && screen.takes_data();
    let mut follower = Follower {
        session,
        manner,
        tail: if is_exact { Tail::exact(&id) } else { Tail::new(&id) },
        last_line: None,
        log_problem: None,
        told: Vec::new(),
    };
    follower.narrate(release::opening(&status));
    if status.replayed && status.undone_by.is_some() && status.state == ReleaseState::Succeeded {
        // Its story would read as news, and is no longer true.
        session.settle();
        screen.answer(&status.json, []);
        return verdict(&status, false);
    }
    let (mut warned, mut looks) = (BTreeSet::new(), 0);
    loop {
        for warning in status.warnings.iter().filter(|&warning| warned.insert(warning.clone())) {
            screen.warn(warning);
        }
        // A step's output comes after the news that it runs, and before the news that it ended.
        follower.stream(status.steps.iter().filter(|step| step.has_ended())).await;
        if status.ended_at.is_some() {
            return follower.conclude(&status).await;
        }
        follower.report(&status);
        follower.stream(status.steps.iter().filter(|step| !step.has_ended())).await;
        session.pause_after(looks).await;
        looks += 1;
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

struct Follower<'a> {
    session: &'a Session<'a>,
    manner: Manner,
    tail: Tail,
    last_line: Option<String>,
    /// Why the last read of a log showed nothing.
    log_problem: Option<LogProblem>,
    /// The facts of the last look.
    told: Vec<String>,
}

enum LogProblem {
    Failed(String),
    Elsewhere(String),
}

impl Follower<'_> {
    fn has_rows(&self) -> bool {
        self.manner == Manner::Story && self.session.screen.is_live()
    }

    fn narrate(&self, lines: impl IntoIterator<Item = Line>) {
        match self.manner {
            Manner::Story => self.session.screen.say(lines),
            Manner::Output => self.session.screen.aside(lines),
        }
    }

    fn report(&mut self, status: &ReleaseStatus) {
        if self.has_rows() {
            self.session.screen.show(release::progress(status, SystemClock.now()));
        } else if self.manner == Manner::Story || self.last_line.is_none() {
            let facts = release::facts(status);
            let news = facts.iter().filter(|fact| !self.told.contains(*fact));
            self.narrate(news.map(|news| view::event(self.session.elapsed(), news)));
            self.told = facts;
        }
    }

    /// Logs that cannot be read must not end the follow. Nor may they hold it up, unless they are what
    /// it is for.
    async fn stream(&mut self, steps: impl Iterator<Item = &StepStatus>) {
        let Self { session, manner, tail, last_line, log_problem, .. } = self;
        for step in steps {
            let ask = async |request: &_| match manner {
                Manner::Story => session.client.try_once(request).await,
                Manner::Output => session.ask(request).await,
            };
            let read = tail.read(step, ask, |page| {
                print(session, *manner, page, last_line.is_none());
                *last_line = page.lines.last().cloned().or(last_line.take());
                *log_problem =
                    page.message.clone().filter(|_| !page.not_begun).map(LogProblem::Elsewhere);
            });
            if let Err(Failure { message, .. }) = read.await {
                if *manner == Manner::Story && !matches!(log_problem, Some(LogProblem::Failed(_))) {
                    session.screen.warn(&format!(
                        "the output of step {} could not be read: {message}",
                        step.name
                    ));
                }
                *log_problem = Some(LogProblem::Failed(message));
            }
        }
    }

    async fn conclude(mut self, status: &Answer<ReleaseStatus>) -> Outcome {
        let (session, screen, has_rows) = (self.session, self.session.screen, self.has_rows());
        session.settle();
        screen.show(Vec::new());
        let log_tail = status.error.as_ref().map(|error| &error.log_tail[..]).unwrap_or_default();
        if self.manner == Manner::Output {
            self.await_last_lines(status).await;
        } else if !ends_with(log_tail, self.last_line.as_deref()) {
            screen.say(log_tail.iter().map(|line| release::log_line(line)));
        }
        if has_rows {
            screen.say(release::rows(status, false));
        }
        let verdict = verdict(status, has_rows);
        let mut news = release::clauses(status, has_rows || self.manner == Manner::Output);
        news.retain(|clause| self.told.iter().all(|told| told != clause));
        self.narrate(verdict.iter().flat_map(|()| release::success(status, &news)));
        screen.answer(&status.json, []);
        let hints = [way_to_resolve(session, status), way_to_roll_back(session, status)];
        verdict.map_err(|failure| failure.with_hints(hints.into_iter().flatten()))
    }

    /// A task's last lines can reach the log some seconds after its verdict.
    async fn await_last_lines(&mut self, status: &ReleaseStatus) {
        self.stream(status.steps.iter()).await;
        while self.tail.may_grow(&status.steps)
            && !matches!(self.log_problem, Some(LogProblem::Failed(_)))
        {
            self.session.pause().await;
            self.stream(status.steps.iter()).await;
        }
        if let Some(LogProblem::Failed(why) | LogProblem::Elsewhere(why)) = &self.log_problem {
            self.session.screen.warn(&format!("the task's output could not all be shown: {why}"));
        }
    }
}

fn print(Session { screen, .. }: &Session, manner: Manner, page: &LogPage, is_first: bool) {
    if manner == Manner::Story {
        return screen.say(page.lines.iter().map(|line| release::log_line(line)));
    }
    if screen.takes_data() && page.exact {
        return screen.verbatim(&page.lines.iter().flat_map(|it| [it, "\n"]).collect::<String>());
    }
    if screen.takes_data() && is_first && !page.lines.is_empty() {
        screen.warn(
            "this output may not be exact, since the stack is older than 0.3 and hides \
             environment values in it; upgrade the stack with gatepost install",
        );
    }
    screen.say(page.lines.iter().map(|line| Line::new().plain(line)));
}

/// Whether `line` is the last of `log_tail`, in which a long line is cut short.
fn ends_with(log_tail: &[String], line: Option<&str>) -> bool {
    (log_tail.last().zip(line))
        .is_some_and(|(last, line)| line.starts_with(last.trim_end_matches('…')))
}

/// Of a release that has ended. Only an explicit success is one, and a request that gets an old
/// success has failed if that has been undone.
pub fn verdict(release: &ReleaseStatus, has_rows: bool) -> Outcome {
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
            let sentences = release::error_lines(release, error, has_rows).join("\n");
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

fn ways_back(session: &Session, id: &str) -> Vec<Hint> {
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
        && moved.any(|it| !it.reverted && !it.state.known().is_some_and(is_back));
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
