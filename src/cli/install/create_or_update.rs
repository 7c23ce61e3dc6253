//! `gatepost install`: makes a plan from the flags, asks the user, and creates or updates the
//! stack.

use std::cell::Cell;

use serde_json::json;

use super::account::Account;
use super::bucket::Bucket;
use super::change_set::{Change, ChangeSet};
use super::distribution::{Distribution, bucket_in};
use super::parameters::{ARCHITECTURE, CLUSTERS, Parameters, list};
use super::plan::{Action, Plan};
use super::stack::{CloudFormation, Stack, token};
use super::standing::Standing;
use super::{choices, dependents, grants};
use crate::cli::args::{Global, Install};
use crate::cli::failure::{Failure, Outcome};
use crate::cli::screen::Screen;
use crate::cli::session::{Session, online_then};
use crate::cli::{consent, doctor, view};
use crate::model::{ClusterArn, name_in, to_json};

/// A function's name has 64 characters at most, and the longest is `<stack>-cloudformation`.
const LONGEST_STACK_NAME: usize = 49;

pub fn run(global: &Global, screen: &Screen, args: &Install) -> Outcome {
    let name = &global.stack;
    if name.len() > LONGEST_STACK_NAME || !name.starts_with(|c: char| c.is_ascii_alphabetic()) {
        return Err(Failure::usage(format!(
            "a stack's name must begin with a letter, and have {LONGEST_STACK_NAME} characters at \
             most"
        )));
    }
    let distribution = Distribution::find(args.from.as_deref())?;
    let installer =
        Installer { args, distribution, change_set: token(), is_pending: Cell::new(false) };
    online_then(
        global,
        screen,
        async |session| installer.install(session).await,
        async |session, outcome| {
            if installer.is_pending.get() {
                CloudFormation::new(session).discard(&installer.change_set).await;
            }
            outcome.map_err(|failure| failure.naming_policy("install-policy.json"))
        },
    )
}

struct Installer<'a> {
    args: &'a Install,
    distribution: Distribution,
    /// The name of this run's change set.
    change_set: String,
    /// Whether the change set may have been created and not executed. If so, it is deleted at the
    /// end.
    is_pending: Cell<bool>,
}

impl Installer<'_> {
    async fn install(&self, session: &Session<'_>) -> Outcome {
        let Self { args, distribution, .. } = self;
        let (screen, cloud) = (session.screen, CloudFormation::new(session));
        let account = Account::find(session).await?;
        let found = cloud.settled_stack().await?;
        let current = found.as_ref().filter(|stack| stack.standing == Standing::Working);
        let failed = found.as_ref().filter(|stack| stack.standing == Standing::NeverWorked);
        found.iter().try_for_each(|stack| self.check_may_change(&cloud, stack))?;

        let previous = current.map(|stack| stack.parameters.clone()).unwrap_or_default();
        let wanted = choices::parameters(session, &account, args, distribution, &previous).await?;
        dependents::check_clusters_may_leave(session, &previous, &wanted).await?;
        let zip = distribution.zip(wanted.get(ARCHITECTURE).map_or("x86_64", String::as_str))?;
        let deployed = match current {
            Some(stack) => cloud.template(stack).await?,
            None => String::new(),
        };
        let bucket =
            Bucket::new(session, &account, args.bucket.as_deref().or(bucket_in(&deployed)));
        let creates_bucket = !bucket.exists().await?;
        let template = distribution.template_for(&bucket.name, &zip);
        let prepare = async || self.prepare(&cloud, &template, &wanted, current).await;
        // The change set of a create would itself make a stack, so it waits for the user's yes.
        let mut change_set = if current.is_some() { prepare().await? } else { None };

        let (action, changes) = match (current, &mut change_set) {
            (Some(_), Some(it)) => (Action::Update, std::mem::take(&mut it.changes)),
            (Some(_), None) => (Action::None, Vec::new()),
            (None, _) if failed.is_some() => (Action::Recreate, self.every_resource()),
            (None, _) => (Action::Create, self.every_resource()),
        };
        let plan = Plan {
            action,
            stack: cloud.name.into(),
            account: account.id.clone(),
            region: account.region.clone(),
            version: distribution.version.to_string(),
            previous_version: current.map(|stack| stack.version().to_string()),
            parameters: wanted.clone(),
            previous_parameters: previous,
            bucket: bucket.name.clone(),
            creates_bucket,
            changes,
        };
        screen.say(plan.lines());
        check_keeps_the_table(&plan)?;
        if plan.action != Action::None && consent::ask(screen, args.consent, "Go ahead?").await? {
            // Check again, since a release may have begun while the user was deciding.
            dependents::check_clusters_may_leave(session, &plan.previous_parameters, &wanted)
                .await?;
            if creates_bucket {
                bucket.create().await?;
            }
            bucket.upload(zip).await?;
            if let Some(failed) = failed {
                cloud.delete(failed).await?;
            }
            if current.is_none() {
                change_set = prepare().await?;
            }
            let nothing = || Failure::failed("CloudFormation found nothing to create");
            cloud.execute(&change_set.ok_or_else(nothing)?).await?;
            self.is_pending.set(false);
        }
        self.conclude(session, &plan).await
    }

    fn check_may_change(&self, cloud: &CloudFormation, stack: &Stack) -> Outcome {
        let (name, has, would_get) = (cloud.name, stack.version(), &self.distribution.version);
        if let Standing::Stuck(remedy) = stack.standing {
            let message =
                format!("the stack {name} is {}, so CloudFormation cannot update it", stack.status);
            let hint = remedy.map(|it| {
                ("Find the cause in its events and fix it, then run", cloud.aws_command(it))
            });
            return Err(Failure::usage(message).with_hints(hint));
        }
        if has > *would_get && !self.args.allow_downgrade {
            return Err(Failure::usage(format!(
                "the stack {name} has gatepost {has}, and this would take it back to {would_get}\n\
                 Use a newer command, or give --allow-downgrade. After a downgrade, work that the \
                 newer version began may be held up until you upgrade again."
            )));
        }
        Ok(())
    }

    async fn prepare(
        &self,
        cloud: &CloudFormation<'_>,
        template: &str,
        wanted: &Parameters,
        current: Option<&Stack>,
    ) -> Outcome<Option<ChangeSet>> {
        self.is_pending.set(true);
        cloud.prepare(&self.change_set, template, wanted, current).await
    }

    fn every_resource(&self) -> Vec<Change> {
        let add = |(id, kind): (&String, &String)| Change {
            action: "Add".into(),
            resource: id.clone(),
            r#type: kind.clone(),
        };
        self.distribution.resources.iter().map(add).collect()
    }

    async fn conclude(&self, session: &Session<'_>, plan: &Plan) -> Outcome {
        let (screen, mut answer) = (session.screen, to_json(plan));
        if self.args.consent.dry_run {
            answer["DryRun"] = true.into();
            screen.answer(&answer, []);
            return Ok(());
        }
        let installed = format!("gatepost {} is installed", plan.version);
        let clusters = list(&plan.parameters, CLUSTERS);
        let names: Vec<_> = clusters.iter().map(|arn| name_in(arn)).collect();
        grants::make_missing(session, &names).await.map_err(|it| Failure {
            message: format!("{installed}, but not its grants; install again: {}", it.message),
            ..it
        })?;
        let but = |it: Failure| Failure {
            message: format!("{installed}, but doctor says: {}", it.message),
            ..it
        };
        let findings = doctor::examine(session, None).await.map_err(but)?;
        answer["Findings"] = json!(findings);
        screen.answer(&answer, []);
        doctor::conclude(&findings).map_err(but)?;
        screen.say([view::heading(installed)]);
        let cluster = list(&plan.parameters, CLUSTERS).pop().map(ClusterArn::from);
        let hint = |it: ClusterArn| {
            ("To try it in this account", session.command(&["selftest", "--cluster", it.name()]))
        };
        screen.suggest(&Vec::from_iter(cluster.map(hint)));
        Ok(())
    }
}

fn check_keeps_the_table(plan: &Plan) -> Outcome {
    if plan.changes.iter().any(Change::loses_the_table) {
        return Err(Failure::usage(
            "nothing was changed, because this update would replace or delete gatepost's \
             DynamoDB table, which holds the locks and the record of which steps have passed",
        ));
    }
    Ok(())
}
