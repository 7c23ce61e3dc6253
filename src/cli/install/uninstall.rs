//! `gatepost uninstall`.
//!
//! Deleting the stack would stop no task and remove no lifecycle hook. So the fleets and the
//! daemons go first, while the controller is still there to take them away.

use serde_json::json;

use super::account::Account;
use super::dependents;
use super::parameters::{CLUSTERS, list};
use super::stack::{CloudFormation, Stack};
use crate::aws::fault::OrFault;
use crate::cli::args::Uninstall;
use crate::cli::commands::delete;
use crate::cli::consent;
use crate::cli::failure::{Failure, Outcome};
use crate::cli::files::{Kind, Target};
use crate::cli::session::Session;
use crate::cli::standing::Standing;
use crate::cli::view::{self, Line};
use crate::model::ClusterArn;

pub async fn run(session: &Session<'_>, args: &Uninstall) -> Outcome {
    uninstall(session, args).await.map_err(|failure| failure.naming_policy("install-policy.json"))
}

async fn uninstall(session: &Session<'_>, args: &Uninstall) -> Outcome {
    let (screen, cloud) = (session.screen, CloudFormation::new(session));
    let account = Account::find(session).await?;
    let role = account.service_role(args.service_role.as_deref())?;
    let (name, Account { id, region, .. }) = (cloud.name, account);
    let place = format!("stack {name} in the account {id} in {region}");
    let Some(stack) = cloud.settled_stack().await? else {
        screen.answer(&json!({}), [Line::new().prose(format!("There is no {place}."))]);
        return Ok(());
    };
    if stack.is_protected {
        return Err(Failure::usage(format!(
            "the stack {name} has termination protection; turn that off first"
        )));
    }
    let regardless =
        ("To delete only the stack anyway, without cleaning up", cloud.aws_command("delete-stack"));
    let targets = survey(&cloud, &stack).await.map_err(|it| it.with_hints([regardless]))?;
    let table = table(&cloud, &stack).await?;

    let mut steps: Vec<_> = targets.iter().map(|target| step(target, args.keep_tasks)).collect();
    steps.push("Delete the functions, their logs, the queues, the rules and the alarms.".into());
    steps.extend(
        table
            .iter()
            .map(|it| format!("Keep the table {it}, with its record of which steps have passed.")),
    );
    steps.push("Keep the bucket with the functions' zips, and every task definition.".into());
    screen.say([view::heading(format!("Remove the {place}"))]);
    screen.say(steps.iter().map(|step| Line::new().plain("  ").prose(step)));

    let is_real = consent::ask(screen, args.consent, "Go ahead?").await?;
    if is_real {
        for target in &targets {
            cloud.tell(&format!("deleting {target}"));
            delete::and_wait(session, target, args.keep_tasks).await?;
        }
        // Check again, since a release or a daemon may have arrived while the user was deciding, or
        // during those deletions.
        let newcomers = survey(&cloud, &stack).await?.into_iter();
        let newcomers =
            newcomers.map(|target| format!("The {target} was applied during the uninstall."));
        dependents::refuse_if_any("gatepost cannot be removed", newcomers.collect())?;
        cloud.delete(&stack, role).await?;
    }
    let deleted: Vec<_> = targets.iter().map(ToString::to_string).collect();
    let answer = json!({"Stack": name, "Deleted": deleted, "Table": table, "DryRun": !is_real});
    screen.answer(&answer, is_real.then(|| view::heading("gatepost has been removed")));
    Ok(())
}

/// Refuses if anything depends on the stack, and otherwise gives its fleets and then its daemons.
async fn survey(cloud: &CloudFormation<'_>, stack: &Stack) -> Outcome<Vec<Target>> {
    // A stack in one of these states may have no functions, so there is no API to ask.
    if matches!(stack.standing, Standing::Empty | Standing::NeverWorked)
        || stack.status == "DELETE_FAILED"
    {
        return Ok(Vec::new());
    }
    let (mut targets, mut found) = (Vec::new(), dependents::outside_ecs(cloud, stack).await?);
    for cluster in list(&stack.parameters, CLUSTERS).into_iter().map(ClusterArn::from) {
        let (status, dependents) = dependents::in_cluster(cloud.session, &cluster).await?;
        found.extend(dependents);
        let fleets = status.fleets.into_iter().map(|it| (Kind::Fleet, it.auto_scaling_group));
        // A daemon has to be applied after those that it needs. So deleting the newest first
        // usually removes it before them.
        let mut daemons = status.daemons;
        daemons.sort_by_key(|daemon| std::cmp::Reverse(daemon.generation));
        let all = fleets.chain(daemons.into_iter().map(|it| (Kind::Daemon, it.name)));
        targets.extend(all.map(|(kind, name)| Target {
            kind,
            cluster: cluster.name().into(),
            name,
        }));
    }
    found.extend(dependents::releases(cloud.session, None).await?);
    dependents::refuse_if_any("gatepost cannot be removed", found)?;
    Ok(targets)
}

fn step(target: &Target, keep_tasks: bool) -> String {
    let effect = if target.kind == Kind::Fleet {
        "take gatepost's hooks off its group"
    } else if keep_tasks {
        "leave its tasks running"
    } else {
        "stop the tasks that gatepost started for it"
    };
    format!("Delete the {target}, and {effect}.")
}

async fn table(cloud: &CloudFormation<'_>, stack: &Stack) -> Outcome<Option<String>> {
    let request = cloud.client.describe_stack_resources().stack_name(&stack.id);
    let answer = Box::pin(request.send()).await.or_fault("DescribeStackResources")?;
    let table = answer.stack_resources().iter().find(|it| {
        it.logical_resource_id() == Some("Table")
            && it.resource_status().is_some_and(|it| it.as_str() != "DELETE_COMPLETE")
    });
    Ok(table.and_then(|it| it.physical_resource_id.clone()))
}
