//! `gatepost doctor`: reads AWS with the user's own credentials, and changes nothing.
//!
//! [`stack`], [`cluster`] and [`schedules`] read facts, and [`rules`] judges them. A read that fails
//! is reported as such, never as a clean result, and does not stop the other checks.

mod cluster;
mod finding;
mod rules;
mod schedules;
mod stack;

use serde_json::json;

use self::finding::{Finding, Verdict};
use super::failure::{Failure, Outcome};
use super::session::Session;
use super::version;
use super::view::counted;
use crate::api::{GetCluster, ListReleases};
use crate::aws;
use crate::config::Config;
use crate::model::{ClusterArn, FaultKind};

pub async fn run(session: &Session<'_>, only: Option<&str>) -> Outcome {
    let findings = examine(session, only).await?;
    session.screen.answer(&json!({"Findings": findings}), []);
    conclude(&findings)
}

/// Shows each finding as it is made, unless the answer is to be JSON.
pub async fn examine(session: &Session<'_>, only: Option<&str>) -> Outcome<Vec<Finding>> {
    let (sdk, name) = (aws::bounded(&session.sdk), &session.global.stack);
    let mut findings = Vec::new();
    let mut note = |mut found: Vec<Finding>| {
        // Without --profile and --region, a suggested command could reach another account.
        for finding in &mut found {
            finding.spell_command(|words| session.aws_command(words));
        }
        if !session.screen.wants_json() {
            session.screen.say(found.iter().flat_map(Finding::lines));
        }
        findings.extend(found);
    };
    let clusters = match stack::settings(&sdk, &session.client.function).await {
        Ok(settings) => {
            let clusters = chosen(settings.clusters, only)?;
            note(if settings.is_sandbox {
                stack::in_sandbox()
            } else {
                stack::check(&sdk, name).await
            });
            note(vec![match version::of_stack(&session.client).await {
                Ok(stack) => rules::stack::version(
                    &stack,
                    &version::of_command(),
                    session.command(&["install"]),
                ),
                Err(failure) => {
                    Finding::new(Verdict::Unknown, rules::stack::VERSION, failure.message)
                }
            }]);
            clusters
        }
        Err(fault) if fault.kind == FaultKind::NotFound => {
            note(vec![rules::stack::no_function(&session.client.function)]);
            Vec::new()
        }
        Err(fault) => {
            // If the network is down, no check can be made. So call the API, and let that call's
            // error end the command.
            if fault.kind != FaultKind::Denied {
                session.client.try_once(&ListReleases::default()).await?;
            }
            note(vec![Finding::unread("clusters", &fault)]);
            note(stack::check(&sdk, name).await);
            Vec::new()
        }
    };
    let schedules = schedules::Reader::new(&sdk);
    for arn in clusters {
        let status = session.ask(&GetCluster { cluster: arn.to_string() }).await;
        let status = status.map(|answer| answer.read);
        note(cluster::check(session, &sdk, &arn, status.as_ref()).await);
        note(schedules.check(session, &arn).await);
    }
    Ok(findings)
}

fn chosen(clusters: Vec<ClusterArn>, only: Option<&str>) -> Outcome<Vec<ClusterArn>> {
    let Some(name) = only else { return Ok(clusters) };
    Ok(vec![Config { clusters, ..Config::default() }.cluster(name)?])
}

pub fn conclude(findings: &[Finding]) -> Outcome {
    let count = |verdict| findings.iter().filter(|finding| finding.verdict == verdict).count();
    match (count(Verdict::Problem), count(Verdict::Unknown)) {
        (0, 0) => Ok(()),
        (0, unread) => {
            Err(Failure::unknown(format!("{} could not be made", counted(unread, "check"))))
        }
        (problems, _) => Err(Failure::failed(format!("found {}", counted(problems, "problem")))),
    }
}
