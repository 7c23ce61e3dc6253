//! The `hook` function: ECS's `PRE_SCALE_UP` lifecycle hook.
//!
//! A function error would roll the deployment back, so this always answers, and says `IN_PROGRESS`
//! for any transient fault.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{in_time, malformed};
use crate::context::Context;
use crate::model::{DeploymentArn, Error, ServiceArn, quoted};
use crate::release::{self, HookCall, HookStatus};
use crate::spec::Input;

const CALL_BACK_SECONDS: u32 = 10;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Call {
    #[serde(default)]
    execution_id: String,
    lifecycle_stage: String,
    resource_arn: DeploymentArn,
    execution_details: Execution,
    #[serde(default)]
    hook_details: Input,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Execution {
    service_arn: ServiceArn,
    target_service_revision_arn: String,
}

pub async fn handle(cx: &Context, payload: &str) -> Value {
    // No `hookDetails` go back: ECS would merge them into the spec of the next call.
    let waiting = json!({"hookStatus": "IN_PROGRESS", "callBackDelay": CALL_BACK_SECONDS});
    match in_time(cx, Duration::from_secs(2), decide(cx, payload)).await {
        Ok(HookStatus::Succeeded) => json!({"hookStatus": "SUCCEEDED"}),
        Ok(HookStatus::InProgress) => waiting,
        Err(error) if error.code.may_pass() => {
            tracing::warn!(%error, "the hook will be asked again");
            waiting
        }
        Err(error) => {
            tracing::error!(%error, code = ?error.code, "the hook fails the deployment");
            json!({"hookStatus": "FAILED"})
        }
    }
}

async fn decide(cx: &Context, payload: &str) -> Result<HookStatus, Error> {
    let call: Call =
        serde_json::from_str(payload).map_err(|error| malformed("the hook's call", &error))?;
    if call.lifecycle_stage != "PRE_SCALE_UP" {
        let stage = quoted(&call.lifecycle_stage);
        return Err(Error::invalid(format!(
            "the hook works at PRE_SCALE_UP only, and was called at {stage}"
        )));
    }
    let Execution { service_arn: service, target_service_revision_arn: revision } =
        call.execution_details;
    if let Some(cluster) = service.cluster() {
        cx.config.cluster(cluster.as_str())?;
    }
    // CloudFormation takes the details as an object or as JSON text, and may pass the text on.
    let details = match call.hook_details.text().filter(|text| !text.is_empty()) {
        Some(text) => {
            serde_json::from_str(text).map_err(|error| malformed("hookDetails", &error))?
        }
        None => call.hook_details,
    };
    let (execution, deployment) = (call.execution_id, call.resource_arn);
    release::gate(cx, &HookCall { execution, deployment, service, revision, details }).await
}
