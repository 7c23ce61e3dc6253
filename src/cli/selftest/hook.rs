//! The deployment hook, on a service that the command deploys by itself.

use super::checks::Check;
use super::trial::Trial;
use crate::api::{ListReleases, ReleaseStatus};
use crate::aws::ecs::{GatingHook, TaskFilter};
use crate::cli::commands::follow_release::verdict;
use crate::cli::failure::{Failure, Outcome};
use crate::cli::install::stack::CloudFormation;
use crate::model::{Code, DefinitionArn, listed};

impl Trial<'_> {
    pub async fn try_the_hook(&self) -> Outcome {
        let outputs = CloudFormation::new(self.session)
            .stack()
            .await?
            .map(|it| it.outputs)
            .unwrap_or_default();
        let (function, role) = (outputs.get("HookArn").zip(outputs.get("HookRoleArn")))
            .ok_or_else(|| Failure::usage("the stack lacks the output HookArn or HookRoleArn"))?;
        let name = self.named("hook");
        let first = self.revision(&name).await?;
        let (good, bad) = (self.revision(&name).await?, self.revision(&name).await?);
        let service = self.create_service(&first).await?;
        self.steady(&service).await?;
        let deploy = async |definition, program, number| {
            let hook = GatingHook { function, role, lock: &name, program };
            let begun = self.ecs.deploy_behind_hook(self.cluster, &name, definition, &hook).await?;
            let settled = self.steady(&begun).await?;
            Outcome::Ok((self.hooks_release(&name, number).await?, settled))
        };

        let (passed, after_pass) = deploy(&good, "true", 1).await?;
        verdict(&passed, false)?;
        let (failed, after_failure) = deploy(&bad, "false", 2).await?;

        let arns = self.ecs.list_all_tasks(self.cluster, TaskFilter::Service(&name)).await?;
        let ran_bad =
            self.ecs.tasks(self.cluster, &arns).await?.iter().any(|it| it.definition == bad);
        let is_right = failed.error.is_some_and(|error| error.code == Code::StepFailed)
            && [&after_pass.definition, &after_failure.definition] == [&good, &good]
            && !ran_bad;
        let seen = format!(
            "after a step that passed, the service was on {}; after one that failed, it was on \
             {}, and had started {} of {}",
            after_pass.definition.name(),
            after_failure.definition.name(),
            if ran_bad { "a task" } else { "no task" },
            bad.name(),
        );
        self.judge(Check::Hook, is_right, seen);
        let answers = ["a rollback reused the old deployment", "a rollback made a new deployment"];
        self.observe(Check::RollbackReuse, after_failure.id == after_pass.id, answers);

        let successes = self.ecs.past_deployments(self.cluster, &service.arn, None, 10).await?;
        let has =
            |definition: &DefinitionArn| successes.iter().any(|it| it.definition == *definition);
        let names = listed(successes.iter().map(|it| it.definition.name()));
        let seen = format!(
            "after {} was rolled back, the SUCCESSFUL deployments were of {names}",
            bad.name()
        );
        self.judge(Check::SuccessfulDeployment, has(&good) && !has(&bad), seen);
        Ok(())
    }

    /// The release with this `number`, from 1, on a lock. ECS has finished with its deployment.
    async fn hooks_release(&self, lock: &str, number: usize) -> Outcome<ReleaseStatus> {
        let request = ListReleases { lock: Some(lock.into()), ..ListReleases::default() };
        let newest_first = self.session.ask(&request).await?.read.releases;
        let release = newest_first.iter().rev().nth(number - 1).ok_or_else(|| {
            Failure::failed(
                "ECS ended a deployment, and the hook had made no release for it; read the log \
                 of the stack's hook function",
            )
        })?;
        self.ended(release).await
    }
}
