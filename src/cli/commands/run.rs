//! `gatepost run`. Standard output has the task's output and nothing else, so that it can be piped.
//! Unless it goes to a terminal, it is exactly what the task printed.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::follow_release::{detaches, look_again, verdict, way_to_resolve, ways_back};
use super::logs::Tail;
use super::submission::Submission;
use crate::api::{DryRunRun, LogPage, ReleaseStatus, Run, WithSpec};
use crate::cli::answer::Answer;
use crate::cli::args;
use crate::cli::failure::{Failure, Outcome};
use crate::cli::screen::Screen;
use crate::cli::session::Session;
use crate::cli::view::{self, Line, release};
use crate::release::RunSpec;
use crate::spec::{self, Input};

pub fn spec(args: &args::Run) -> Outcome<Value> {
    let names_sidecars = args.no_sidecars || !args.sidecars.is_empty();
    let keys = json!({
        "Cluster": args.cluster,
        "Service": args.service,
        "TaskDefinition": args.task_definition,
        "Container": args.container,
        "Sidecars": names_sidecars.then_some(&args.sidecars),
        "Cpu": args.cpu,
        "Memory": args.memory,
        "StepTimeout": args.step_timeout,
        "Timeout": args.timeout,
        "CaptureLogs": args.capture_logs.then_some(true),
        "Lock": args.lock,
        "Command": args.command,
    });
    let input: Input = serde_json::from_value(keys).expect("any JSON is an input");
    let read = spec::understand::<RunSpec>(&input);
    read.map(|(_, given)| given).map_err(|problems| Failure::usage(problems.to_string()))
}

pub async fn run(session: &Session<'_>, args: &args::Run, spec: Value) -> Outcome {
    if args.mode.dry_run {
        let plan = session.ask(&DryRunRun::of(spec)).await?;
        session.screen.answer(&plan.json, view::plan::plan(&plan));
        return Ok(());
    }
    let submission = Submission::new(session, args.request_id.as_deref(), &args.author).await;
    let options = submission.options(session, "run", 1);
    let status = submission.send(session, &Run(WithSpec::with(spec, options))).await?;
    if detaches(session, args.mode, &status) { Ok(()) } else { follow(session, status).await }
}

async fn follow(session: &Session<'_>, mut status: Answer<ReleaseStatus>) -> Outcome {
    let (screen, id) = (session.screen, status.id.to_string());
    session.if_cut_off(format!("Detached from run {id}, which goes on."), ways_back(session, &id));
    screen.aside(release::opening(&status));
    let tail = if screen.takes_data() { Tail::exact(&id) } else { Tail::new(&id) };
    let mut output = Output { tail, has_lines: false, log_problem: None };
    let mut told = BTreeSet::new();
    while status.ended_at.is_none() {
        let warnings = status.warnings.iter().filter(|&warning| told.insert(warning.clone()));
        warnings.for_each(|warning| screen.warn(warning));
        if !output.has_lines && told.insert(status.summary.clone()) {
            screen.aside([view::event(session.elapsed(), &status.summary)]);
        }
        output.print(session, &status).await;
        session.pause().await;
        status = look_again(session, &status).await?;
    }
    session.settle();
    // A task's last lines can reach the log some seconds after its verdict.
    while output.print(session, &status).await && output.tail.may_grow(&status.steps) {
        session.pause().await;
    }
    if let Some(why) = output.log_problem {
        screen.warn(&format!("the task's output could not all be shown: {why}"));
    }
    let verdict = verdict(&status);
    screen.aside(verdict.iter().flat_map(|()| release::success(&status)));
    screen.answer(&status.json, []);
    verdict.map_err(|failure| failure.with_hints(way_to_resolve(session, &status)))
}

struct Output {
    tail: Tail,
    has_lines: bool,
    /// Why the last read showed nothing.
    log_problem: Option<String>,
}

impl Output {
    /// Prints the lines that are new, and says whether the log could be read. If not, the run is
    /// followed to its end all the same.
    async fn print(&mut self, session: &Session<'_>, status: &ReleaseStatus) -> bool {
        let Self { tail, has_lines, log_problem } = self;
        for step in &status.steps {
            let ask = async |request: &_| session.ask(request).await;
            let show = |page: &Answer<LogPage>| {
                print_page(session.screen, page, !*has_lines);
                *has_lines |= !page.lines.is_empty();
                *log_problem = page.message.clone().filter(|_| !page.not_begun);
            };
            if let Err(failure) = tail.read(step, ask, show).await {
                *log_problem = Some(failure.message);
                return false;
            }
        }
        true
    }
}

fn print_page(screen: &Screen, page: &LogPage, is_first: bool) {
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
