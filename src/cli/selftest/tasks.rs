//! What ECS says of tasks, tried on some that the command launches itself.

use serde_json::json;
use tokio::time::Instant;

use super::checks::Check;
use super::report::Finding;
use super::site::CONTAINER;
use super::trial::{Trial, exit_code, is_rejected};
use crate::aws::ecs::TaskFilter;
use crate::cli::failure::{Failure, Outcome};
use crate::model::{Launch, Launched, READ_LAG, Task, TaskArn, TaskStatus, quoted, repository};

const EXITED: &str = "EssentialContainerExited";

impl Trial<'_> {
    /// One task ends by itself, and another is stopped.
    pub async fn try_tasks(&self) -> Outcome {
        let definition = self.revision(&self.named("task")).await?;
        let ended = self.check_a_task_that_ends(&self.launch(&definition, Some("false"))).await?;

        let arn = self.run(&self.launch(&definition, None), "stopped").await?;
        let running =
            self.task_once(&arn, "a task to start", |it| it.status != TaskStatus::Starting).await?;
        if running.status != TaskStatus::Running {
            return Err(Failure::usage(format!(
                "a task that should have stayed up stopped: {}",
                reason(&running)
            )));
        }
        self.ecs.stop_task(self.cluster, &arn, "gatepost selftest").await?;
        let stopped = self.stopped(&arn).await?;
        let [own, forced] =
            [&ended, &stopped].map(|task| task.stop_code.as_deref().unwrap_or("no code"));
        let seen =
            format!("a task that ended by itself had {own}, and one that was stopped had {forced}");
        self.judge(Check::StopCode, own == EXITED && forced != EXITED, seen);

        let digests = [&ended, &stopped].map(|task| task.container(CONTAINER)?.digest.as_ref());
        let answers = ["tasks report their images' digests", "a task reported no digest"];
        self.observe(Check::Digests, digests.iter().all(Option::is_some), answers);
        let finding = match digests {
            [Some(a), Some(b)] if a == b => {
                Finding::Passed(format!("two tasks of one image reported {a}"))
            }
            // Hosts with different processors pull different images from one tag.
            [Some(_), Some(_)] if ended.host != stopped.host => {
                Finding::NotMade("the digests differ, but so do the tasks' hosts".into())
            }
            [Some(a), Some(b)] => {
                Finding::Failed(format!("two tasks of one image reported {a} and {b}"))
            }
            _ => Finding::NotMade("a task reported no digest".into()),
        };
        self.report.note(Check::SameDigest, finding);

        let listed = self
            .ecs
            .list_tasks(self.cluster, TaskFilter::Family(definition.family()), true)
            .await?;
        let answers = [
            "ListTasks shows a task that has stopped",
            "ListTasks leaves out a task that has stopped",
        ];
        self.observe(Check::StoppedListed, listed.contains(&ended.arn), answers);

        let finding = match digests[0] {
            Some(digest) => self.check_a_tag_and_digest(digest).await?,
            None => Finding::NotMade("a task reported no digest".into()),
        };
        self.report.note(Check::TagAndDigest, finding);
        Ok(())
    }

    /// The tag is one that nobody has pushed, so the task can start only if ECS goes by the digest.
    async fn check_a_tag_and_digest(&self, digest: &str) -> Outcome<Finding> {
        let mut container = self.site.container(CONTAINER);
        let repository = repository(container["image"].as_str().unwrap_or_default());
        container["image"] = format!("{repository}:{}@{digest}", self.name).into();
        let document = self.site.definition(&self.named("pinned"), &[container]);
        let launch = self.launch(&self.register(&document).await?, Some("false"));
        let task = self.stopped(&self.run(&launch, "pinned").await?).await?;
        let has_run = exit_code(&task) == Some(1);
        let seen = if has_run {
            "a task ran repo:tag@digest, though its tag does not exist".into()
        } else {
            format!("a task did not run repo:tag@digest, and its reason was {}", reason(&task))
        };
        Ok(Finding::judged(has_run, seen))
    }

    async fn check_a_task_that_ends(&self, launch: &Launch) -> Outcome<Task> {
        let (arn, sent) = (self.run(launch, "replayed").await?, Instant::now());
        self.task_once(&arn, "ECS to show a new task", |_| true).await?;
        let lag = sent.elapsed();
        self.judge(
            Check::StaleReads,
            lag <= READ_LAG,
            format!("a new task could be read after {} s", lag.as_secs()),
        );
        let at_once = self.run(launch, "replayed").await?;

        let mut endings = Vec::new();
        let ended = self.wait_for("a task to stop", async || {
            let task = self.task(&arn).await?;
            endings.extend(task.iter().filter_map(|it| exit_code(it).zip(it.stop_code.clone())));
            Ok(task.filter(|it| it.status == TaskStatus::Stopped))
        });
        let ended = ended.await?;

        let is_same = at_once == arn && self.run(launch, "replayed").await? == arn;
        let seen = if is_same {
            "a token gave the same task at once, and after that had stopped; it was not tried 50 \
             minutes later"
        } else {
            "a token that was sent again started another task"
        };
        self.judge(Check::ClientToken, is_same, seen.into());

        let reads = endings.len();
        endings.dedup();
        let finding = match &endings[..] {
            [] => Finding::Failed(format!(
                "a task stopped with no exit code or no stop code: {}",
                reason(&ended)
            )),
            [_] if reads == 1 => {
                Finding::NotMade("the task had stopped by the first read that had its codes".into())
            }
            [(code, stop_code)] => Finding::Passed(format!(
                "{reads} reads of a stopping task all gave {code} and {stop_code}"
            )),
            several => {
                Finding::Failed(format!("reads of a stopping task gave {several:?} in turn"))
            }
        };
        self.report.note(Check::StableExitCode, finding);
        Ok(ended)
    }

    /// The main container waits for the success of another, which fails.
    pub async fn try_a_container_that_never_starts(&self) -> Outcome {
        let (mut main, mut first) = (self.site.container(CONTAINER), self.site.container("first"));
        (first["command"], first["essential"]) = (json!(["false"]), false.into());
        main["dependsOn"] = json!([{"containerName": "first", "condition": "SUCCESS"}]);
        let definition =
            self.register(&self.site.definition(&self.named("blocked"), &[main, first])).await?;
        let task =
            self.stopped(&self.run(&self.launch(&definition, None), "blocked").await?).await?;
        if task.container("first").and_then(|it| it.exit_code) != Some(1) {
            return Err(Failure::usage(format!(
                "the task stopped for another reason: {}",
                reason(&task)
            )));
        }
        let has_id = task.container(CONTAINER).is_some_and(|it| it.runtime_id.is_some());
        let code = exit_code(&task)
            .map_or_else(|| "no exit code".into(), |it| format!("the exit code {it}"));
        let id = if has_id { "a runtimeId" } else { "no runtimeId" };
        self.judge(
            Check::RuntimeId,
            !has_id,
            format!("a container that never started had {id}, and {code}"),
        );
        Ok(())
    }

    /// ECS stops an unhealthy task only if it is a service's.
    pub async fn try_a_failing_health_check(&self) -> Outcome {
        let (name, mut container) = (self.named("unhealthy"), self.site.container(CONTAINER));
        container["healthCheck"] =
            json!({"command": ["CMD", "false"], "interval": 5, "timeout": 2, "retries": 1});
        self.create_service(&self.register(&self.site.definition(&name, &[container])).await?)
            .await?;
        let task = self.wait_for("ECS to stop an unhealthy task", async || {
            let tasks = self.ecs.stopped_tasks(self.cluster, &name).await?;
            Ok(tasks
                .into_iter()
                .find(|task| task.started_at.is_some() && task.stop_reason.is_some()))
        });
        let task = task.await?;
        self.ecs.delete_service(self.cluster, &name).await?;
        let is_known = task.stop_reason.as_ref().is_some_and(|it| it.starts_with("Task failed"));
        self.judge(
            Check::HealthReason,
            is_known,
            format!("an unhealthy task's reason was {}", reason(&task)),
        );
        Ok(())
    }

    pub async fn try_an_idle_log_router(&self) -> Outcome {
        let mut router = self.site.container("router");
        router["firelensConfiguration"] = json!({"type": "fluentbit"});
        let document =
            self.site.definition(&self.named("router"), &[self.site.container(CONTAINER), router]);
        let is_refused = is_rejected(self.ecs.register(&document).await)?;
        let answers = [
            "ECS refuses a log router that nothing logs to",
            "ECS takes a log router that nothing logs to",
        ];
        self.observe(Check::IdleLogRouter, is_refused, answers);
        Ok(())
    }

    /// The same `token` makes it the same request.
    async fn run(&self, launch: &Launch, token: &str) -> Outcome<TaskArn> {
        match self.ecs.run_task(launch, &self.named(token)).await? {
            Launched::Task(arn) => Ok(arn),
            Launched::Refused(why) => {
                Err(Failure::usage(format!("ECS did not place a task: {why}")))
            }
        }
    }

    async fn stopped(&self, arn: &TaskArn) -> Outcome<Task> {
        self.task_once(arn, "a task to stop", |task| task.status == TaskStatus::Stopped).await
    }
}

fn reason(task: &Task) -> String {
    task.stop_reason.as_deref().map_or_else(|| "not given".into(), quoted)
}
