//! `gatepost run`. Standard output has the task's output and nothing else, so that it can be piped.
//! Unless it goes to a terminal, it is exactly what the task printed.

use std::collections::BTreeSet;

use serde_json::Value;

use super::flags::{Setting, overlay};
use super::follow_release::{detaches, look_again, verdict, way_to_resolve, ways_back};
use super::logs::Tail;
use super::submission::Submission;
use crate::api::{DryRunRun, LogPage, ReleaseStatus, Run, WithSpec};
use crate::cli::answer::Answer;
use crate::cli::args;
use crate::cli::failure::{Failure, Outcome};
use crate::cli::files::Sources;
use crate::cli::screen::Screen;
use crate::cli::session::Session;
use crate::cli::view::{self, Line, release};
use crate::release::RunSpec;
use crate::spec::{self, Input};

pub fn spec(args: &args::Run) -> Outcome<(Value, Sources)> {
    let settings = vec![
        Setting::text("--cluster", "Cluster", Some(&args.cluster)),
        Setting::text("--service", "Service", Some(&args.service)),
        Setting::text("--task-definition", "TaskDefinition", args.task_definition.as_ref()),
        Setting::text("--container", "Container", args.container.as_ref()),
        Setting::list("--sidecar", "Sidecars", &args.sidecars),
        Setting::none("--no-sidecars", "Sidecars", args.no_sidecars),
        Setting::text("--cpu", "Cpu", args.cpu.as_ref()),
        Setting::text("--memory", "Memory", args.memory.as_ref()),
        Setting::text("--step-timeout", "StepTimeout", args.step_timeout.as_ref()),
        Setting::text("--timeout", "Timeout", args.timeout.as_ref()),
        Setting::switch("--capture-logs", "CaptureLogs", args.capture_logs),
        Setting::text("--lock", "Lock", args.lock.as_ref()),
        Setting::command(&args.command),
    ];
    let (mut input, mut sources) = (Input::Map(Vec::new()), Sources::default());
    overlay(settings, &mut input, &mut sources);
    match spec::understand::<RunSpec>(&input) {
        Ok((_, given)) => Ok((given, sources)),
        Err(problems) => Err(Failure::usage(sources.describe("", problems))),
    }
}

pub async fn run(
    session: &Session<'_>,
    args: &args::Run,
    (spec, sources): (Value, Sources),
) -> Outcome {
    let add_flag = |failure| sources.add_to("", failure);
    if args.mode.dry_run {
        let plan = session.ask(&DryRunRun::of(spec)).await.map_err(add_flag)?;
        session.screen.answer(&plan.json, view::plan::plan(&plan));
        return Ok(());
    }
    let submission = Submission::new(session, args.request_id.as_deref(), &args.author).await;
    let request = Run(WithSpec::with(spec, submission.options(session, "run", 1)));
    let status = submission.send(session, &request).await.map_err(add_flag)?;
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
