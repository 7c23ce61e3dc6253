//! `gatepost deploy`.

use serde_json::json;

use super::follow_release::{follow, ways_back};
use crate::cli::answers::{Forecast, Release};
use crate::cli::args::Deploy;
use crate::cli::failure::{Failure, Outcome};
use crate::cli::files::{self, Draft, Kind, Spec};
use crate::cli::session::{Session, shell};
use crate::cli::view::{self, Line};
use crate::spec::Input;

pub fn specs(args: &Deploy) -> Outcome<Vec<Spec>> {
    let drafts = match &args.file {
        Some(file) => files::read(file)?,
        None => vec![Draft { origin: String::new(), input: Input::Map(Vec::new()) }],
    };
    if args.file.is_none() && args.command.is_empty() && !args.no_steps {
        return Err(Failure::usage("give the step's command after --, or else --no-steps"));
    }
    if args.file.is_none() && args.services.is_empty() && args.task_definition.is_none() {
        return Err(Failure::usage("give --service and --image, or else --task-definition"));
    }
    files::check(drafts, |kind, spec| {
        if kind != Kind::Release {
            return Err("put it with gatepost apply");
        }
        overlay(args, spec);
        if args.command.is_empty() || uses_default_command(spec) {
            return Ok(());
        }
        Err("the command after -- is only the steps' default, and none of its steps would run it")
    })
}

fn uses_default_command(spec: &Input) -> bool {
    let lacks_own = |step: &Input| step.get("Command").is_none();
    let any_lacks_own = |steps: &Input| match steps {
        Input::List(steps) => steps.iter().any(lacks_own),
        step => lacks_own(step),
    };
    spec.get("Steps").is_none_or(any_lacks_own) || spec.get("After").is_some_and(any_lacks_own)
}

fn overlay(args: &Deploy, spec: &mut Input) {
    let text = |value: &Option<String>| value.clone().map(Input::Text);
    let list = |values: &[String]| {
        (!values.is_empty()).then(|| Input::List(values.iter().cloned().map(Input::Text).collect()))
    };
    let switch = |on: bool| on.then(|| Input::Text("true".into()));
    let none = || args.no_steps.then(|| Input::List(Vec::new()));
    let flags = [
        ("Cluster", text(&args.cluster)),
        ("Services", list(&args.services)),
        ("Image", text(&args.image)),
        ("TaskDefinition", text(&args.task_definition)),
        ("Container", text(&args.container)),
        ("Lock", text(&args.lock)),
        ("Version", text(&args.version)),
        ("Rerun", switch(args.rerun)),
        ("Supersede", switch(args.supersede)),
        ("Steps", none()),
        ("After", none()),
        ("Command", list(&args.command)),
    ];
    for (key, value) in flags {
        let Some(value) = value else { continue };
        spec.take(key);
        if let Input::Map(entries) = spec {
            entries.push((key.to_owned(), value));
        }
    }
}

/// Runs the releases in order, as far as the first that fails.
pub async fn run(session: &Session<'_>, args: &Deploy, specs: &[Spec]) -> Outcome {
    let screen = session.screen;
    // A later release that the account would refuse must not leave the file half done.
    if args.mode.dry_run || specs.len() > 1 {
        for spec in specs {
            let request = json!({"Action": "Release", "Spec": spec.value, "DryRun": true});
            let forecast = session.ask::<Forecast>(&request).await.map_err(|it| spec.blame(it))?;
            if args.mode.dry_run {
                let line = Line::new().prose(format!("The release {}.", forecast.summary));
                screen.answer(&forecast.json, [line]);
            }
        }
    }
    if args.mode.dry_run {
        return Ok(());
    }
    // With an id, a request whose answer was lost can be sent again and start nothing more.
    let id = args.request_id.clone().unwrap_or_else(|| format!("cli-{:016x}", fastrand::u64(..)));
    for (number, spec) in (1..).zip(specs) {
        session.still_to_come(specs[number..].iter().map(|spec| &spec.origin));
        let own_id = if number == 1 { id.clone() } else { format!("{id}/{number}") };
        let hint = ("To join it, repeat this command with", shell(["--request-id", &id]));
        session.if_cut_off("The release may have been accepted.".into(), vec![hint]);
        let request = json!({"Action": "Release", "Spec": spec.value, "RequestId": own_id});
        let release = session.ask::<Release>(&request).await.map_err(|it| spec.blame(it))?;
        // A known request id can give a release that has ended, whose outcome is then the answer.
        if args.mode.no_wait && release.ended_at.is_none() {
            screen.answer(&release.json, [view::release::title(&release)]);
            screen.suggest(&ways_back(session, &release.id));
        } else {
            follow(session, release).await?;
        }
    }
    Ok(())
}
