//! `gatepost delete`.

use serde_json::{Value, json};

use super::apply;
use super::follow_rollout::{find, follow, way_back};
use crate::cli::answers::Answer;
use crate::cli::args::Delete;
use crate::cli::failure::Outcome;
use crate::cli::files::{Kind, Target};
use crate::cli::session::Session;
use crate::cli::view::{self, Line};

pub fn targets(args: &Delete) -> Outcome<Vec<Target>> {
    if let Some(file) = &args.file {
        // Last first, since a daemon comes after those that it needs.
        return Ok(apply::specs(file)?.into_iter().rev().map(|(target, _)| target).collect());
    }
    let named = [(Kind::Daemon, &args.daemon), (Kind::Fleet, &args.fleet)].into_iter();
    let target = |(kind, name): (Kind, &Option<String>)| {
        Some(Target { kind, cluster: args.cluster.clone()?, name: name.clone()? })
    };
    Ok(named.filter_map(target).collect())
}

pub async fn run(session: &Session<'_>, args: &Delete, targets: &[Target]) -> Outcome {
    let screen = session.screen;
    // Every target is looked up first, so that a wrong cluster late in a file deletes nothing.
    let mut found = Vec::new();
    for target in targets {
        found.push(find(target, async |request| session.ask(request).await).await?);
    }
    for (index, (target, status)) in targets.iter().zip(found).enumerate() {
        session.still_to_come(&targets[index + 1..]);
        let Some(status) = status else {
            screen.answer(&json!({}), [Line::new().prose(format!("There is no {target}."))]);
            continue;
        };
        if args.mode.dry_run {
            let effect = match target.kind {
                Kind::Fleet => "and take gatepost's hooks off its group",
                _ if args.keep_tasks || status.service.is_some() => "and leave its tasks running",
                Kind::Daemon | Kind::Release => "and stop its tasks",
            };
            let summary = format!("would delete it, {effect}");
            let line = Line::new().prose(format!("{target}: {summary}"));
            let mut forecast = status.json;
            (forecast["DryRun"], forecast["Summary"]) = (true.into(), summary.into());
            screen.answer(&forecast, [line]);
        } else {
            delete(session, args, target).await?;
        }
    }
    Ok(())
}

async fn delete(session: &Session<'_>, args: &Delete, target: &Target) -> Outcome {
    let (screen, Target { kind, cluster, name }) = (session.screen, target);
    screen.say([view::heading(format!("Deleting {target}"))]);
    let request = if *kind == Kind::Fleet {
        json!({"Action": "DeleteFleet", "Cluster": cluster, "AutoScalingGroup": name})
    } else {
        json!({
            "Action": "DeleteDaemon",
            "Cluster": cluster,
            "Name": name,
            "KeepTasks": args.keep_tasks,
        })
    };
    let what = format!("The deletion of {target} may have been accepted; it is safe to repeat.");
    session.if_cut_off(what, Vec::new());
    let answer = session.ask::<Value>(&request).await?.json;
    if answer == json!({}) {
        screen.answer(&answer, [view::event(session.elapsed(), "it has been deleted")]);
    } else if args.mode.no_wait {
        screen.answer(&answer, []);
        screen.suggest(&[way_back(session, target)]);
    } else {
        follow(session, target, Answer::new(answer)?).await?;
    }
    Ok(())
}
