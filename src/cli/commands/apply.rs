//! `gatepost apply`.

use std::path::Path;

use serde_json::Value;

use super::flags;
use super::follow_rollout::{follow, way_back};
use crate::api::{
    GetCluster, GrantChange, Options, PutDaemon, PutFleet, PutGrant, ResourceStatus, WithSpec,
};
use crate::cli::answer::Answer;
use crate::cli::args::{Apply, Vars};
use crate::cli::daemon_rules::{self, Present};
use crate::cli::failure::{Failure, Outcome};
use crate::cli::files::{Draft, Kind, Reader, Rules, Spec, Target, images_of};
use crate::cli::grants;
use crate::cli::session::Session;
use crate::cli::view::{self, Line};
use crate::model::{printable, repository};

pub fn specs(Apply { file, images, vars, .. }: &Apply) -> Outcome<Vec<(Target, Spec)>> {
    read(file, vars, |drafts| {
        let mut daemons: Vec<_> = drafts.iter_mut().filter(|it| it.is_daemon()).collect();
        let is_alone = daemons.len() == 1;
        for image in images {
            let is_from_there = |own: &String| repository(own) == repository(image);
            let is_for =
                |draft: &Draft| is_alone || images_of(&draft.input).iter().any(is_from_there);
            let takers: Vec<_> = daemons.iter_mut().filter(|it| is_for(it)).collect();
            if takers.is_empty() {
                let from = printable(repository(image));
                return Err(Failure::usage(format!(
                    "--image: no daemon of the file has an Image from {from}"
                )));
            }
            for Draft { input, sources, .. } in takers.into_iter().map(|it| &mut **it) {
                flags::images::apply("--image", std::slice::from_ref(image), input, sources)
                    .map_err(Failure::usage)?;
            }
        }
        Ok(())
    })
}

/// What a file names, for a command that has no use for its other variables.
pub fn targets(file: &Path, vars: &Vars) -> Outcome<Vec<Target>> {
    let adjust = |drafts: &mut [Draft]| {
        drafts.iter_mut().for_each(Draft::need_only_names);
        Ok(())
    };
    Ok(read(file, vars, adjust)?.into_iter().map(|(target, _)| target).collect())
}

fn read(
    file: &Path,
    vars: &Vars,
    adjust: impl Fn(&mut [Draft]) -> Outcome,
) -> Outcome<Vec<(Target, Spec)>> {
    let mut reader = Reader::new(vars)?;
    let mut drafts = reader.read(file)?;
    adjust(&mut drafts)?;
    let kinds = &[Kind::Daemon, Kind::Fleet, Kind::Grant];
    let specs = reader
        .check(drafts, &Rules { kinds, add_flags: &|_, _| Ok(()), may_be_a_repeat: false })?;
    Ok(specs.into_iter().filter_map(|spec| Some((spec.target()?, spec))).collect())
}

/// Applies the specs in order, and stops at the first that fails.
pub async fn run(session: &Session<'_>, args: &Apply, specs: &[(Target, Spec)]) -> Outcome {
    let (screen, mode) = (session.screen, args.mode);
    // With several specs, all are checked first. Otherwise a late refusal would leave the file half
    // applied.
    if specs.len() > 1 {
        daemon_rules::check(specs.iter().map(|(_, spec)| spec), &present(session, specs).await?)?;
    }
    if mode.dry_run || specs.len() > 1 {
        for (index, (target, spec)) in specs.iter().enumerate() {
            let value = without_needs_met_by(&specs[..index], target, spec);
            let request = WithSpec::with(value, Options::dry_run());
            let plan = if target.kind == Kind::Grant {
                session.ask(&PutGrant(request)).await.map(|it| it.map(|change| change.summary))
            } else {
                let status = put(session, target, request).await;
                status.map(|it| it.map(|status| format!("{target}: {}", status.summary())))
            };
            let plan = plan.map_err(|it| spec.add_origin(it))?;
            if mode.dry_run {
                screen.answer(&plan.json, [Line::new().prose(&plan.read)]);
            }
        }
    }
    if mode.dry_run {
        return Ok(());
    }
    let options = Options { author: session.author(&args.author).await, ..Options::default() };
    for (index, (target, spec)) in specs.iter().enumerate() {
        session.still_to_come(specs[index + 1..].iter().map(|(target, _)| target));
        screen.say([view::heading(format!("Applying {target}"))]);
        let what = format!("The change to {target} may have been accepted; it is safe to repeat.");
        session.if_cut_off(what, Vec::new());
        if target.kind == Kind::Grant {
            let change = grants::put(session, spec.value(), options.author.clone()).await;
            let change = change.map_err(|it| spec.add_origin(it))?;
            screen.answer(&change.json, with_policy(&change));
            continue;
        }
        let request = WithSpec::with(spec.value(), options.clone());
        let status = put(session, target, request).await.map_err(|it| spec.add_origin(it))?;
        if mode.no_wait {
            screen.answer(&status.json, []);
            screen.suggest(&[way_back(session, target)]);
        } else {
            follow(session, target, status).await?;
        }
    }
    Ok(())
}

fn with_policy(change: &Answer<GrantChange>) -> Vec<Line> {
    let told =
        Line::new().prose(format!("{}. A role may use it with this policy:", change.summary));
    let policy = format!("{:#}", change.json["Policy"]);
    [told].into_iter().chain(policy.lines().map(|line| Line::new().plain(line))).collect()
}

/// Reads the clusters that the file has daemons for.
async fn present(session: &Session<'_>, specs: &[(Target, Spec)]) -> Outcome<Present> {
    let mut present = Present::new();
    for (target, spec) in specs {
        if target.kind == Kind::Daemon && !present.contains_key(target.cluster_name()) {
            let request = GetCluster { cluster: target.cluster.clone() };
            let cluster = session.ask(&request).await.map_err(|it| spec.add_origin(it))?;
            let names = cluster.read.daemons.into_iter().map(|daemon| daemon.name);
            present.insert(target.cluster_name().to_owned(), names.collect());
        }
    }
    Ok(present)
}

async fn put(
    session: &Session<'_>,
    target: &Target,
    request: WithSpec<Value>,
) -> Outcome<Answer<ResourceStatus>> {
    Ok(if target.kind == Kind::Fleet {
        session.ask(&PutFleet(request)).await?.map(ResourceStatus::Fleet)
    } else {
        session.ask(&PutDaemon(request)).await?.map(ResourceStatus::Daemon)
    })
}

/// The spec for a dry run, without the `Needs` that earlier daemons in the file will meet. Those
/// daemons do not exist yet, so the stack would refuse a spec that needs them.
fn without_needs_met_by(earlier: &[(Target, Spec)], target: &Target, spec: &Spec) -> Value {
    let is_met = |need: &Value| {
        earlier.iter().any(|(other, _)| {
            other.kind == Kind::Daemon
                && other.cluster_name() == target.cluster_name()
                && *need == other.name
        })
    };
    let mut value = spec.value();
    if let Some(Value::Array(needs)) = value.get_mut("Needs") {
        needs.retain(|need| !is_met(need));
    }
    value
}
