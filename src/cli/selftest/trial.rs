//! One run of the selftest: what its checks work with, and the steps that they share.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;

use super::checks::Check;
use super::report::{Finding, Report};
use super::site::{CONTAINER, Site};
use crate::api::{GetRelease, Options, Release, ReleaseStatus, WithSpec};
use crate::aws::ecs::Ecs;
use crate::cli::failure::{Exit, Failure, Outcome};
use crate::cli::session::Session;
use crate::model::{
    Author, ClusterArn, DefinitionArn, Deployment, Document, Environment, Fault, FaultKind, Launch,
    Overrides, RolloutState, Service, Tags, Task, TaskArn,
};

/// Longer than each release's own ten minutes, so that a stuck release fails with the stack's
/// reason before the selftest gives up on it.
const TIMEOUT: Duration = Duration::from_mins(12);

pub struct Trial<'a> {
    pub session: &'a Session<'a>,
    pub ecs: &'a Ecs,
    pub report: &'a Report<'a>,
    pub cluster: &'a ClusterArn,
    /// The start of the name of all that this run creates.
    pub name: &'a str,
    pub site: Site,
    pub author: Author,
}

impl Trial<'_> {
    pub fn named(&self, part: &str) -> String {
        format!("{}-{part}", self.name)
    }

    pub fn judge(&self, check: Check, is_right: bool, seen: String) {
        self.report.note(check, Finding::judged(is_right, seen));
    }

    /// Says which of two things ECS did.
    pub fn observe(&self, check: Check, did: bool, [if_so, if_not]: [&str; 2]) {
        self.report.note(check, Finding::Seen(if did { if_so } else { if_not }.into()));
    }

    pub async fn register(&self, document: &Document) -> Outcome<DefinitionArn> {
        Ok(self.ecs.register(document).await?)
    }

    /// One more revision of a family whose one container stays up. Each differs from the others.
    pub async fn revision(&self, family: &str) -> Outcome<DefinitionArn> {
        let mut container = self.site.container(CONTAINER);
        container["environment"] =
            json!([{"name": "REVISION", "value": fastrand::u32(..).to_string()}]);
        self.register(&self.site.definition(family, &[container])).await
    }

    /// Looks until `look` finds something. `what` completes "gave up waiting for".
    pub async fn wait_for<T>(
        &self,
        what: &str,
        mut look: impl AsyncFnMut() -> Outcome<Option<T>>,
    ) -> Outcome<T> {
        let start = Instant::now();
        loop {
            let last_trouble = match look().await {
                Ok(Some(found)) => return Ok(found),
                Ok(None) => String::new(),
                Err(failure) if failure.exit == Exit::Unknown => format!("; {}", failure.message),
                Err(failure) => return Err(failure),
            };
            if start.elapsed() > TIMEOUT {
                return Err(Failure::unknown(format!("gave up waiting for {what}{last_trouble}")));
            }
            self.session.pause().await;
        }
    }

    pub fn options(&self) -> Options {
        let request_id = Some(self.named(&fastrand::u64(..).to_string()));
        Options { request_id, author: self.author.clone(), ..Options::default() }
    }

    /// Its lock is named after the family, and so after this run.
    pub async fn release(
        &self,
        definition: &DefinitionArn,
        command: &[&str],
        mut spec: Value,
    ) -> Outcome<ReleaseStatus> {
        let at = &self.site.placement;
        for (key, value) in [
            ("Cluster", json!(self.cluster)),
            ("TaskDefinition", json!(definition)),
            ("Command", json!(command)),
            ("Lock", json!(definition.family())),
            ("Rerun", json!(true)),
            ("Timeout", json!("10m")),
            ("LaunchType", json!(at.launch_type)),
            ("NetworkConfiguration", json!(at.network)),
        ] {
            spec[key] = value;
        }
        Ok(self.session.ask(&Release(WithSpec::with(spec, self.options()))).await?.read)
    }

    pub async fn ended(&self, release: &ReleaseStatus) -> Outcome<ReleaseStatus> {
        let request = GetRelease { id: release.id.to_string() };
        self.wait_for(
            &format!("release {} to end; is the controller running?", release.id),
            async || {
                Ok(Some(self.session.look(&request).await?.read).filter(|it| it.ended_at.is_some()))
            },
        )
        .await
    }

    /// What ECS itself says of the task of a release's only step.
    pub async fn step_task(&self, release: &ReleaseStatus) -> Outcome<Task> {
        let arn = release.steps.first().and_then(|step| step.task_arn.as_ref());
        let arn =
            arn.ok_or_else(|| Failure::failed(format!("no task was run: {}", release.summary)))?;
        self.task_once(arn, "its step to exit", |task| exit_code(task).is_some()).await
    }

    pub async fn task(&self, arn: &TaskArn) -> Outcome<Option<Task>> {
        Ok(self.ecs.tasks(self.cluster, std::slice::from_ref(arn)).await?.pop())
    }

    pub async fn task_once(
        &self,
        arn: &TaskArn,
        what: &str,
        is_so: impl Fn(&Task) -> bool,
    ) -> Outcome<Task> {
        self.wait_for(what, async || Ok(self.task(arn).await?.filter(&is_so))).await
    }

    /// For a task that the command launches itself. With no `program`, it stays up.
    pub fn launch(&self, definition: &DefinitionArn, program: Option<&str>) -> Launch {
        let overrides = program.map(|program| Overrides {
            container: CONTAINER.into(),
            command: Some(vec![program.into()]),
            environment: Environment::default(),
            cpu: None,
            memory: None,
            container_size: None,
        });
        Launch {
            cluster: self.cluster.clone(),
            definition: definition.clone(),
            started_by: self.name.into(),
            overrides,
            placement: self.site.placement.clone(),
            tags: Tags::default(),
        }
    }

    pub async fn create_service(&self, definition: &DefinitionArn) -> Outcome<Service> {
        let (name, at) = (definition.family(), &self.site.placement);
        Ok(self.ecs.create_service(self.cluster, name, definition, at).await?)
    }

    /// The deployment that ECS has completed, once it has, in a read that is no older than `since`.
    pub async fn steady(&self, since: &Service) -> Outcome<Deployment> {
        let name = since.arn.name();
        let is_fresh =
            |read: &Service| since.primary().is_none_or(|it| !read.predates(&it.id, it.updated_at));
        self.wait_for(&format!("the service {name} to be steady"), async || {
            let read = self.ecs.services(self.cluster, &[name]).await?.pop().filter(is_fresh);
            Ok(read.and_then(|it| {
                it.primary().filter(|it| it.rollout == RolloutState::Completed).cloned()
            }))
        })
        .await
    }
}

pub fn exit_code(task: &Task) -> Option<i32> {
    task.container(CONTAINER)?.exit_code
}

/// Whether ECS rejected a request as invalid. Any other fault is returned, since it does not answer
/// that question.
pub fn is_rejected<T>(answer: Result<T, Fault>) -> Result<bool, Fault> {
    match answer {
        Err(fault) if fault.kind == FaultKind::Rejected => Ok(true),
        answer => answer.map(|_| false),
    }
}
