//! `gatepost run`.

use serde_json::Value;

use super::flags::{Setting, overlay, variables};
use super::follow_release::{Manner, follow_unless_detached};
use super::live;
use super::submission::Submission;
use crate::api::{DryRunRun, Run, WithSpec};
use crate::cli::application::{Application, Named};
use crate::cli::args::{self, Global};
use crate::cli::destination::Destination;
use crate::cli::failure::{Failure, Outcome};
use crate::cli::files::Sources;
use crate::cli::screen::Screen;
use crate::cli::session::Session;
use crate::cli::view;
use crate::release::RunSpec;
use crate::spec::{self, Input};

pub fn run(global: &Global, screen: &Screen, args: &args::Run) -> Outcome {
    let named = Named {
        cluster: args.cluster.as_ref(),
        services: args.service.as_slice(),
        stands_alone: false,
    };
    let app = Application::find(screen, &args.app, named)?;
    let (cluster, service) = (app.cluster()?, app.first_service()?);
    let own =
        |key| app.for_steps(&service, key).map(|it| it.filter(|_| args.task_definition.is_none()));
    let (container, sidecars) = (own("Container")?.and_then(|mut it| it.pop()), own("Sidecars")?);
    let mut of_file = Input::Map(Vec::new());
    of_file.set(
        "CaptureLogs",
        own("CaptureLogs")?.and_then(|mut it| it.pop()).map_or(Input::Null, Input::Text),
    );
    spec(args, &cluster, &service, of_file.clone())?;

    Destination::of([&cluster]).changing(!args.mode.dry_run).reach(
        global,
        screen,
        async |session| {
            // The file names the containers of its steps' definition, which another service may lack.
            if container.is_some() || sidecars.is_some() {
                let live =
                    live::services(session, &cluster, std::slice::from_ref(&service)).await?;
                let has = |name: &String| live.iter().any(|it| it.live.images.contains_key(name));
                of_file.set("Container", container.filter(has).map_or(Input::Null, Input::Text));
                let kept = sidecars.filter(|all| all.is_empty() || all.iter().any(has));
                of_file.set(
                    "Sidecars",
                    kept.map_or(Input::Null, |all| Input::texts(all.into_iter().filter(has))),
                );
            }
            send(session, args, spec(args, &cluster, &service, of_file)?).await
        },
    )
}

/// The flags, over what the file gives.
fn spec(
    args: &args::Run,
    cluster: &String,
    service: &String,
    mut input: Input,
) -> Outcome<(Value, Sources)> {
    let settings = vec![
        Setting::text("--cluster", "Cluster", Some(cluster)),
        Setting::text("--service", "Service", Some(service)),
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
    let mut sources = Sources::default();
    overlay(settings, &mut input, &mut sources);
    variables(("--env", "Environment"), &args.env, &mut input, &mut sources)
        .map_err(Failure::usage)?;
    match spec::understand::<RunSpec>(&input) {
        Ok((_, given)) => Ok((given, sources)),
        Err(problems) => Err(Failure::usage(sources.describe("", problems))),
    }
}

async fn send(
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
    follow_unless_detached(session, args.mode, status, Manner::Output).await
}
