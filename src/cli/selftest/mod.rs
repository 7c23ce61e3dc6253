//! `gatepost selftest`: trying the stack, and what gatepost assumes of ECS, in a user's own
//! account.
//!
//! All that it makes has a name that begins with [`PREFIX`], and it leaves nothing else changed.
//! `docs/getting-started/selftest.md` is its manual.

mod checks;
mod cleanup;
mod hook;
mod hosts;
mod releases;
mod report;
mod site;
mod tasks;
mod trial;

use std::cell::OnceCell;

use serde_json::json;

use self::checks::Check;
use self::cleanup::{Cleanup, has_had_a_daemon, marked_hosts};
use self::report::{Finding, Report, without_account_ids};
use self::site::Site;
use self::trial::Trial;
use super::args::{AuthorFlags, Global, Selftest};
use super::failure::{Failure, Outcome};
use super::screen::Screen;
use super::session::{Session, online_then};
use super::view::{self, Line};
use super::{consent, version};
use crate::api::{GetCluster, VERSION};
use crate::aws::ecs::Ecs;
use crate::config::SELFTEST_PREFIX as PREFIX;
use crate::model::{ClusterArn, HostArn};

/// What the cleanup needs to know. It is set once the user has said yes.
struct Begun {
    cluster: ClusterArn,
    stack_version: Option<String>,
    marked_before: Vec<HostArn>,
}

pub fn run(global: &Global, screen: &Screen, args: &Selftest) -> Outcome {
    let name = if args.cleanup {
        PREFIX.into()
    } else {
        format!("{PREFIX}{:06x}", fastrand::u32(..1 << 24))
    };
    let (report, begun) = (Report::new(screen), OnceCell::new());
    let outcome = online_then(
        global,
        screen,
        async |session| test(session, args, &name, &report, &begun).await,
        async |session, outcome| match begun.get() {
            Some(begun) => finish(session, args, &name, &report, begun, outcome).await,
            None => outcome,
        },
    );
    outcome.map_err(|failure| {
        let message =
            if global.json { without_account_ids(&failure.message) } else { failure.message };
        Failure { message, ..failure }.naming_policy("selftest-policy.json")
    })
}

async fn test(
    session: &Session<'_>,
    args: &Selftest,
    name: &str,
    report: &Report<'_>,
    begun: &OnceCell<Begun>,
) -> Outcome {
    let (screen, ecs) = (session.screen, Ecs::new(&session.sdk));
    // ECS takes a cluster's name wherever it takes the ARN.
    let cluster = ClusterArn::from(args.cluster.trim());
    // A cleanup must work without the stack, which may be why there is something to clean up.
    let (stack_version, site) = if args.cleanup {
        ecs.require_cluster(&cluster).await?;
        (None, None)
    } else {
        session.ask(&GetCluster { cluster: cluster.to_string() }).await?;
        let version = version::of_stack(&session.client).await?.to_string();
        (Some(version), Some(Site::find(&ecs, &cluster, args).await?))
    };
    screen.say(plan(name, &cluster, site.as_ref()));
    if !consent::ask(screen, args.consent, "Go ahead?").await? {
        screen.answer(&json!({"DryRun": true}), []);
        return Ok(());
    }
    // The cleanup removes the ready attribute from hosts that did not have it before. A killed run
    // left no record of which did. So if that run had a daemon, assume that none did.
    let is_left_over = args.cleanup && has_had_a_daemon(&ecs, PREFIX).await?;
    let marked_before =
        if is_left_over { Vec::new() } else { marked_hosts(&ecs, &cluster).await? };
    let begun = begun.get_or_init(|| Begun { cluster, stack_version, marked_before });
    if let Some(site) = site {
        let author = session.author(&AuthorFlags::default()).await;
        let (ecs, cluster) = (&ecs, &begun.cluster);
        make_checks(&Trial { session, ecs, report, cluster, name, site, author }).await;
    }
    Ok(())
}

fn plan(name: &str, cluster: &ClusterArn, site: Option<&Site>) -> Vec<Line> {
    let cluster = cluster.name();
    let Some(site) = site else {
        let what = format!(
            "Remove each service, task, daemon and task definition named {name}*, and cancel \
             those releases, in the cluster {cluster}"
        );
        return vec![view::heading(what)];
    };
    let daemon = site.host.as_ref().and_then(|host| host.instance_id.as_ref());
    let daemon = daemon.map(|id| format!(", and a daemon on {id}")).unwrap_or_default();
    let notes = [
        format!(
            "It creates task definitions, about twenty small tasks and three services{daemon}."
        ),
        site.describe(),
        format!(
            "They are named {name}-*. It removes them all, and changes no service or task of yours."
        ),
        "Its releases stay in the history. Two fail on purpose, and publish events that say so."
            .into(),
    ];
    let notes = notes.into_iter().map(|note| Line::new().plain("  ").prose(note));
    [view::heading(format!("Test gatepost in the cluster {cluster}"))]
        .into_iter()
        .chain(notes)
        .collect()
}

/// Most of a check's time is spent waiting for ECS, so those that share nothing run side by side.
async fn make_checks(trial: &Trial<'_>) {
    use Check as C;
    let report = trial.report;
    // An image that cannot be pulled would fail each of the others too, and slowly.
    report.attempt(&[C::PassingStep], trial.try_a_step()).await;
    if !report.has_passed(C::PassingStep) {
        return report.close("it needs a step that passes");
    }
    let (queries, starts) = (
        [C::NegatedQuery, C::HostCount, C::LoneParentheses],
        [C::PlacementWords, C::StartConstraints, C::DaemonGroup],
    );
    let on_a_host = async {
        let Some(host) = &trial.site.host else {
            for check in [&[C::Daemon][..], &queries, &starts].concat() {
                report.note(check, Finding::NotMade("the cluster has no Linux host on EC2".into()));
            }
            return;
        };
        report.attempt(&queries, trial.try_queries(host)).await;
        report.attempt(&starts, trial.try_starts(host)).await;
        report.attempt(&[C::Daemon], trial.try_a_daemon(host)).await;
    };
    let service = [C::UpdatedAt, C::SameRevision, C::FailingStep, C::Deployment, C::Rollback];
    let tasks = [
        C::StaleReads,
        C::ClientToken,
        C::StableExitCode,
        C::StopCode,
        C::Digests,
        C::SameDigest,
        C::TagAndDigest,
        C::StoppedListed,
    ];
    tokio::join!(
        Box::pin(on_a_host),
        report.attempt(&[C::Lock], trial.try_the_lock()),
        report.attempt(&service, trial.try_a_service()),
        report.attempt(&[C::Hook, C::RollbackReuse, C::SuccessfulDeployment], trial.try_the_hook()),
        report.attempt(&tasks, trial.try_tasks()),
        report.attempt(&[C::RuntimeId], trial.try_a_container_that_never_starts()),
        report.attempt(&[C::HealthReason], trial.try_a_failing_health_check()),
        report.attempt(&[C::IdleLogRouter], trial.try_an_idle_log_router()),
    );
}

/// `outcome` is a failure only if the checks were interrupted.
async fn finish(
    session: &Session<'_>,
    args: &Selftest,
    name: &str,
    report: &Report<'_>,
    begun: &Begun,
    outcome: Outcome,
) -> Outcome {
    let (screen, Begun { cluster, stack_version, marked_before }) = (session.screen, begun);
    if !args.cleanup {
        report.close("the selftest was interrupted");
    }
    screen.say([view::event(session.elapsed(), &format!("removing {name}*"))]);
    let again =
        ("To remove it", session.command(&["selftest", "--cluster", cluster.name(), "--cleanup"]));
    session.if_cut_off("Some of what the selftest made may be left.".into(), vec![again]);
    let ecs = &Ecs::new(&session.sdk);
    let cleaned = Cleanup { session, ecs, cluster, prefix: name, marked_before }.run().await;
    let answer = json!({
        "Command": VERSION,
        "Stack": stack_version,
        "Region": session.client.region,
        "Checks": report.json(),
        "CleanedUp": cleaned.is_ok(),
    });
    screen.answer(&answer, []);
    cleaned.map_err(Failure::while_following)?;
    session.settle();
    outcome?;
    let summary =
        if args.cleanup { "Nothing of a selftest is left".into() } else { report.conclude()? };
    screen.say([view::heading(summary)]);
    Ok(())
}
