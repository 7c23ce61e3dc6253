//! A service's deployment settings, and ECS's records of its deployments.

use std::time::Duration;

use aws_sdk_ecs::operation::stop_service_deployment::StopServiceDeploymentError;
use aws_sdk_ecs::types::{self as sdk, ServiceDeploymentStatus as Status};
use jiff::Timestamp;

use super::{Ecs, only_missing, timestamp};
use crate::aws::fault::OrFault;
use crate::model::{
    ClusterArn, DeploymentArn, DeploymentStatus, Fault, FaultKind, Observed, Service,
    ServiceDeployment, Strategy,
};

impl Ecs {
    pub async fn service_deployment(&self, arn: &DeploymentArn) -> Observed<ServiceDeployment> {
        let request =
            self.client.describe_service_deployments().service_deployment_arns(arn.as_str());
        let answer = request.send().await.or_fault("DescribeServiceDeployments")?;
        only_missing("DescribeServiceDeployments", answer.failures())?;
        Ok(answer.service_deployments().first().and_then(|found| {
            use sdk::DeploymentLifecycleHookStatus::{AwaitingAction, InProgress};
            use sdk::ServiceDeploymentLifecycleStage::{BakeTime, ProductionTrafficShift};
            let mut hooks = found.lifecycle_hook_details().iter();
            Some(ServiceDeployment {
                arn: arn.clone(),
                status: status(found.status()?),
                created_at: timestamp(found.created_at()).unwrap_or_default(),
                stage: found.lifecycle_stage().map(ToString::to_string),
                is_resting: hooks
                    .any(|it| matches!(it.status(), Some(AwaitingAction | InProgress)))
                    || matches!(found.lifecycle_stage(), Some(BakeTime | ProductionTrafficShift)),
            })
        }))
    }

    /// The one that is under way or, if there is none, the latest of those made `after` a time.
    pub async fn latest_deployment(
        &self,
        cluster: &ClusterArn,
        service: &Service,
        after: Timestamp,
    ) -> Observed<ServiceDeployment> {
        if let Some(arn) = &service.current_deployment {
            return self.service_deployment(arn).await;
        }
        let listed = self.list_deployments(cluster, &service.arn, None, Some(after)).await?;
        Ok(listed.first().and_then(|found| {
            Some(ServiceDeployment {
                arn: found.service_deployment_arn()?.into(),
                status: status(found.status()?),
                created_at: timestamp(found.created_at()).unwrap_or_default(),
                stage: None,
                is_resting: false,
            })
        }))
    }

    /// Has ECS roll a deployment back. One that has ended needs no stopping.
    /// <https://docs.aws.amazon.com/AmazonECS/latest/APIReference/API_StopServiceDeployment.html>
    pub async fn stop_deployment(&self, arn: &DeploymentArn) -> Result<(), Fault> {
        let request = self.client.stop_service_deployment().service_deployment_arn(arn.as_str());
        let answer = request.stop_type(sdk::StopServiceDeploymentStopType::Rollback).send().await;
        let error = answer.as_ref().err().and_then(|error| error.as_service_error());
        let has_ended = error.is_some_and(StopServiceDeploymentError::is_conflict_exception);
        match answer.or_fault("StopServiceDeployment") {
            Err(fault) if !has_ended && fault.kind != FaultKind::NotFound => Err(fault),
            _ => Ok(()),
        }
    }
}

fn status(status: &Status) -> DeploymentStatus {
    match status {
        Status::Pending | Status::InProgress => DeploymentStatus::UnderWay,
        Status::Successful => DeploymentStatus::Successful,
        Status::RollbackRequested | Status::RollbackInProgress => DeploymentStatus::RollingBack,
        _ => DeploymentStatus::Abandoned,
    }
}

/// The defaults are ECS's.
/// <https://docs.aws.amazon.com/AmazonECS/latest/APIReference/API_DeploymentConfiguration.html>
pub(super) fn strategy(settings: &sdk::DeploymentConfiguration) -> Strategy {
    use sdk::DeploymentStrategy::{Canary, Linear, Rolling};
    let minutes = |count: i32| Duration::from_mins(count.unsigned_abs().into());
    let steps = match settings.strategy() {
        Some(Linear) => {
            let linear = settings.linear_configuration();
            let percent = linear.and_then(|it| it.step_percent).unwrap_or(10.0).max(1.0);
            let pause = minutes(linear.and_then(|it| it.step_bake_time_in_minutes).unwrap_or(6));
            pause.mul_f64(((100.0 / percent).ceil() - 1.0).max(0.0))
        }
        Some(Canary) => {
            let canary = settings.canary_configuration();
            minutes(canary.and_then(|it| it.canary_bake_time_in_minutes).unwrap_or(10))
        }
        _ => Duration::ZERO,
    };
    let hooks = settings.lifecycle_hooks();
    let pauses = hooks.iter().filter(|hook| hook.hook_target_arn.is_none()).map(|hook| {
        let limit = hook.timeout_configuration().and_then(|it| it.timeout_in_minutes);
        hook.lifecycle_stages().iter().map(|_| minutes(limit.unwrap_or(1440))).sum::<Duration>()
    });
    let shifts_traffic = settings.strategy().is_some_and(|it| *it != Rolling);
    let waits = steps + minutes(settings.bake_time_in_minutes.unwrap_or(0));
    let percents = settings.minimum_healthy_percent.zip(settings.maximum_percent);
    Strategy {
        shifts_traffic,
        waits,
        pauses: pauses.sum(),
        has_stages: shifts_traffic
            || !waits.is_zero()
            || !hooks.is_empty()
            || settings.alarms().is_some_and(|alarms| alarms.enable),
        has_circuit_breaker: settings.deployment_circuit_breaker().is_some_and(|it| it.enable),
        succeeds_early: settings.early_success_criteria().is_some_and(|it| it.enable),
        percents: percents.map(|(least, most)| (least.unsigned_abs(), most.unsigned_abs())),
    }
}
