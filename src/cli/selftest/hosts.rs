//! A daemon on one host, and what ECS does with hosts.

use serde_json::json;

use super::checks::Check;
use super::report::Finding;
use super::site::CONTAINER;
use super::trial::{Trial, is_rejected};
use crate::api::{GetCluster, GetDaemon, PutDaemon, ResourceState, WithSpec};
use crate::aws::ecs::TaskFilter;
use crate::cli::commands::delete;
use crate::cli::failure::{Failure, Outcome};
use crate::cli::files::{Kind, Target};
use crate::cli::view::counted;
use crate::cluster::gate::gated_services;
use crate::model::{
    DefinitionArn, Host, Launch, Launched, Placement, READY_ATTRIBUTE, TaskStatus,
    is_transient_cause, quoted,
};

const ANY_HOST: &str = "attribute:ecs.os-type exists";

impl Trial<'_> {
    pub async fn try_a_daemon(&self, host: &Host) -> Outcome {
        if self.would_open_the_gate().await? {
            let why = format!(
                "a service waits for {READY_ATTRIBUTE}, which the cluster's first daemon would \
                 set on its hosts"
            );
            self.report.note(Check::Daemon, Finding::NotMade(why));
            return Ok(());
        }
        let (name, cluster) = (self.named("daemon"), self.cluster.to_string());
        let spec = json!({
            "Cluster": cluster,
            "Name": name,
            "TaskDefinition": self.host_definition(&name, 32, ANY_HOST).await?,
            "Where": only(host),
            // The user's apps must not wait for this daemon. Under managed scaling it is deleted
            // too soon to hold up a scale-in.
            "Required": false,
            "AllowManagedScaling": true,
        });
        self.session.ask(&PutDaemon(WithSpec::with(spec, self.options()))).await?;
        let request = GetDaemon { cluster: cluster.clone(), name: name.clone() };
        let status = self.wait_for("the daemon's rollout", async || {
            Ok(Some(self.session.look(&request).await?.read)
                .filter(|it| it.state != ResourceState::RollingOut))
        });
        let status = status.await?;
        if status.state != ResourceState::Steady {
            return Err(Failure::failed(format!(
                "the daemon is {}: {}",
                status.state, status.summary
            )));
        }
        let tasks = self.wait_for("ECS to show the daemon's task", async || {
            let arns = self.ecs.list_tasks(self.cluster, TaskFilter::Family(&name), false).await?;
            Ok(Some(self.ecs.tasks(self.cluster, &arns).await?).filter(|tasks| !tasks.is_empty()))
        });
        let tasks = tasks.await?;
        if !matches!(&tasks[..], [task] if task.host.as_ref() == Some(&host.arn)) {
            return Err(Failure::failed(format!(
                "a daemon for {} has {}",
                only(host),
                counted(tasks.len(), "task")
            )));
        }
        delete::and_wait(self.session, &Target { kind: Kind::Daemon, cluster, name }, false)
            .await?;
        self.task_once(&tasks[0].arn, "the daemon's task to stop", |it| {
            it.status == TaskStatus::Stopped
        })
        .await?;
        self.judge(
            Check::Daemon,
            true,
            "it had one task, on its one host, which stopped with its deletion".into(),
        );
        Ok(())
    }

    async fn would_open_the_gate(&self) -> Outcome<bool> {
        let status = self.session.ask(&GetCluster { cluster: self.cluster.to_string() }).await?;
        let is_unattended = status.daemons.is_empty() && status.fleets.is_empty();
        Ok(is_unattended && !gated_services(self.ecs, self.cluster).await?.is_empty())
    }

    pub async fn try_queries(&self, host: &Host) -> Outcome {
        let list = async |query: Option<&str>| self.ecs.list_hosts(self.cluster, query).await;
        let before = list(None).await?;
        let rest = list(Some(&format!("not({})", only(host)))).await?;
        // Hosts may join or leave during the check, so only those listed before and after count.
        let after = list(None).await?;
        let mut others = before.iter().filter(|arn| after.contains(arn) && **arn != host.arn);
        let is_right = !rest.contains(&host.arn) && others.all(|arn| rest.contains(arn));
        let seen = format!(
            "of {}, the negation of a query for one listed {}",
            counted(after.len(), "host"),
            rest.len()
        );
        self.judge(Check::NegatedQuery, is_right, seen);

        let count = self.ecs.host_count(self.cluster).await?.unwrap_or_default();
        let hosts = self.ecs.hosts(self.cluster, &after).await?;
        if before == list(None).await? {
            let listed = hosts.iter().filter(|host| host.status.is_counted()).count();
            let seen =
                format!("ECS counts {count}, and lists {listed} that are ACTIVE or DRAINING");
            self.judge(Check::HostCount, count == listed, seen);
        } else {
            let why = "hosts came or went while they were counted".into();
            self.report.note(Check::HostCount, Finding::NotMade(why));
        }

        let is_refused = is_rejected(list(Some(&format!("({})", only(host)))).await)?;
        let answers = [
            "ECS refuses parentheses around a single expression",
            "ECS takes parentheses around a single expression",
        ];
        self.observe(Check::LoneParentheses, is_refused, answers);
        Ok(())
    }

    pub async fn try_starts(&self, host: &Host) -> Outcome {
        let family = self.named("start");
        let start = async |definition: &DefinitionArn, group: &str| {
            let launch = Launch {
                placement: Placement::default(),
                ..self.launch(definition, Some("false"))
            };
            self.ecs.start_tasks(&launch, group, std::slice::from_ref(&host.arn)).await.remove(0)
        };

        let memory = host
            .details
            .as_ref()
            .and_then(|it| it.registered.as_ref())
            .map_or(1 << 24, |it| it.memory);
        let too_large = self.host_definition(&family, memory + 1024, ANY_HOST).await?;
        let finding = match start(&too_large, &family).await? {
            Launched::Refused(why) => Finding::judged(
                is_transient_cause(&why),
                format!("a host with too little memory gave {}", quoted(&why)),
            ),
            Launched::Task(_) => {
                Finding::Failed("ECS placed a task on a host with too little memory".into())
            }
        };
        self.report.note(Check::PlacementWords, finding);

        let unsuited =
            self.host_definition(&family, 32, &format!("attribute:{} exists", self.name)).await?;
        let is_checked = !matches!(start(&unsuited, &family).await?, Launched::Task(_));
        let answers = [
            "StartTask checks a definition's constraints",
            "StartTask ignores a definition's constraints",
        ];
        self.observe(Check::StartConstraints, is_checked, answers);

        let plain = self.host_definition(&family, 32, ANY_HOST).await?;
        let is_refused = is_rejected(start(&plain, &format!("daemon:{family}")).await)?;
        self.observe(
            Check::DaemonGroup,
            is_refused,
            ["ECS refuses the group daemon:NAME", "ECS takes the group daemon:NAME"],
        );
        Ok(())
    }

    async fn host_definition(
        &self,
        family: &str,
        memory: u32,
        constraint: &str,
    ) -> Outcome<DefinitionArn> {
        let mut container = self.site.container(CONTAINER);
        container["memory"] = memory.into();
        self.register(&self.site.definition_for_hosts(family, &[container], constraint)).await
    }
}

/// The cluster query for one host.
fn only(host: &Host) -> String {
    format!("ec2InstanceId == {}", host.instance_id.as_ref().map_or("", |id| id.as_str()))
}
