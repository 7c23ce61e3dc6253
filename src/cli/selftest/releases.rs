//! Releases through the deployed stack. Each is judged by what ECS says, and not by its own status
//! alone.

use std::time::Duration;

use serde_json::json;

use super::checks::Check;
use super::trial::{Trial, exit_code};
use crate::api::{ReleaseStatus, Rollback};
use crate::cli::commands::follow_release::verdict;
use crate::cli::failure::{Failure, Outcome};
use crate::model::{Code, DefinitionArn, Service, elapsed};

/// How long each of the two steps on one lock takes.
const STEP_TIME: Duration = Duration::from_secs(10);

impl Trial<'_> {
    pub async fn try_a_step(&self) -> Outcome {
        let definition = self.revision(&self.named("step")).await?;
        let release = self.ended(&self.release(&definition, &["true"], json!({})).await?).await?;
        verdict(&release, false)?;
        let code = exit_code(&self.step_task(&release).await?).unwrap_or_default();
        self.judge(
            Check::PassingStep,
            code == 0,
            format!("the release succeeded, and its task exited with {code}"),
        );
        Ok(())
    }

    pub async fn try_the_lock(&self) -> Outcome {
        let definition = self.revision(&self.named("lock")).await?;
        let seconds = STEP_TIME.as_secs().to_string();
        // gatepost merges equal requests into one release, so each gets its own environment.
        let send = async |which: &str| {
            self.release(
                &definition,
                &["sleep", &seconds],
                json!({"Environment": {"WHICH": which}}),
            )
            .await
        };
        let mut tasks = Vec::new();
        for release in [send("first").await?, send("second").await?] {
            let release = self.ended(&release).await?;
            verdict(&release, false)?;
            tasks.push(self.step_task(&release).await?);
        }
        let gap = tasks[0]
            .started_at
            .zip(tasks[1].created_at)
            .map(|(a, b)| elapsed(a, b))
            .unwrap_or_default();
        let seen = format!(
            "of two releases sent together, the second's task was created {} s after the first's \
             started, which ran for {seconds} s",
            gap.as_secs()
        );
        // ECS records a task's start a moment after its program starts, so the gap can be less than
        // the step's full time.
        self.judge(Check::Lock, gap >= STEP_TIME / 2, seen);
        Ok(())
    }

    pub async fn try_a_service(&self) -> Outcome {
        let family = self.named("service");
        let (old, new) = (self.revision(&family).await?, self.revision(&family).await?);
        let service = self.create_service(&old).await?;
        self.check_deployments_of(&service, &old).await?;
        let deploy = async |program| {
            self.ended(&self.release(&new, &[program], json!({"Services": [family]})).await?).await
        };

        let refused = deploy("false").await?;
        let code = exit_code(&self.step_task(&refused).await?).unwrap_or_default();
        let on = self.steady(&service).await?.definition;
        let has_failed = refused.error.as_ref().is_some_and(|error| error.code == Code::StepFailed);
        let seen = format!(
            "its task exited with {code}, the release is {}, and the service is on {}",
            refused.state,
            on.name()
        );
        self.judge(Check::FailingStep, code == 1 && has_failed && on == old, seen);
        if on != old {
            return Err(Failure::unknown("the service has moved already"));
        }

        let deployed = deploy("true").await?;
        self.check_moved(Check::Deployment, &deployed, &new).await?;

        let id = Some(deployed.id.to_string());
        let request = Rollback {
            id,
            cluster: None,
            service: None,
            to: None,
            inspected: None,
            options: self.options(),
        };
        let rollback = self.ended(&self.session.ask(&request).await?.read).await?;
        self.check_moved(Check::Rollback, &rollback, &old).await
    }

    /// `created` is as CreateService left it.
    async fn check_deployments_of(&self, created: &Service, definition: &DefinitionArn) -> Outcome {
        let completed = self.steady(created).await?;
        let began = created.primary().map_or(completed.created_at, |it| it.updated_at);
        let moved = completed.updated_at.duration_since(began);
        let seen = format!(
            "between its start and its completion, a deployment's updatedAt moved by {} s",
            moved.as_secs()
        );
        self.judge(Check::UpdatedAt, moved.is_positive(), seen);

        let updated =
            self.ecs.update_service(self.cluster, &created.arn, Some(definition), false).await?;
        let began_none = updated.primary().is_some_and(|it| it.id == completed.id);
        let seen = if began_none { "no deployment" } else { "a deployment" };
        self.judge(
            Check::SameRevision,
            began_none,
            format!("UpdateService with the service's own revision began {seen}"),
        );
        Ok(())
    }

    async fn check_moved(
        &self,
        check: Check,
        release: &ReleaseStatus,
        to: &DefinitionArn,
    ) -> Outcome {
        verdict(release, false)?;
        let running = self.wait_for("ECS to show the service's task", async || {
            let tasks = self.ecs.sample_tasks(self.cluster, to.family()).await?;
            // A read from before the release has only tasks that are older than it.
            Ok(tasks.into_iter().find(|task| task.created_at > Some(release.accepted_at)))
        });
        let on = running.await?.definition;
        self.judge(
            check,
            on == *to,
            format!("the release succeeded, and the service runs {}", on.name()),
        );
        Ok(())
    }
}
