//! Wiring: the clients that a function keeps between invocations, and the choice of handler.

use std::str::FromStr;
use std::sync::Arc;

use aws_config::SdkConfig;
use futures_util::future::{BoxFuture, FutureExt};
use jiff::Timestamp;
use serde_json::Value;

use crate::aws::autoscaling::AutoScaling;
use crate::aws::ecr::Ecr;
use crate::aws::ecs::Ecs;
use crate::aws::eventbridge::Bus;
use crate::aws::logs::Logs;
use crate::aws::{AwsReplies, DynamoDb, Sqs};
use crate::config::Config;
use crate::context::Context;
use crate::grant;
use crate::handler::{api, cloudformation, controller, hook};
use crate::model::{Error, Via};
use crate::ports::{Ports, SystemClock, Table};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Function {
    Controller,
    Api,
    CloudFormation,
    Hook,
}

impl FromStr for Function {
    type Err = String;

    /// From the function's `Handler` setting.
    fn from_str(handler: &str) -> Result<Self, String> {
        match handler {
            "controller" => Ok(Self::Controller),
            "api" => Ok(Self::Api),
            "cloudformation" => Ok(Self::CloudFormation),
            "hook" => Ok(Self::Hook),
            _ => Err(format!(
                "the handler must be controller, api, cloudformation or hook, not {handler:?}"
            )),
        }
    }
}

/// What Lambda says of one invocation.
pub struct Invocation {
    /// When Lambda will end it.
    pub deadline: Timestamp,
    /// The ARN that was invoked, with its qualifier.
    pub function_arn: String,
    pub request_id: Option<String>,
}

/// One by the function's plain name.
impl From<Timestamp> for Invocation {
    fn from(deadline: Timestamp) -> Self {
        Self { deadline, function_arn: String::new(), request_id: None }
    }
}

#[derive(Clone)]
pub struct App {
    config: Arc<Config>,
    ports: Ports,
    ecs: Ecs,
    ecr: Ecr,
    scaling: AutoScaling,
    logs: Logs,
    bus: Bus,
}

impl App {
    pub fn new(config: Config, ports: Ports, sdk: &SdkConfig) -> Self {
        Self {
            config: Arc::new(config),
            ports,
            ecs: Ecs::new(sdk),
            ecr: Ecr::new(sdk),
            scaling: AutoScaling::new(sdk),
            logs: Logs::new(sdk),
            bus: Bus::new(sdk),
        }
    }

    pub fn on_aws(config: Config, sdk: &SdkConfig) -> Self {
        let ports = Ports {
            store: Arc::new(DynamoDb::new(sdk, &config.table)),
            queue: Arc::new(Sqs::new(sdk, &config.queue_url)),
            replies: Arc::new(AwsReplies::new(sdk)),
            clock: Arc::new(SystemClock),
        };
        Self::new(config, ports, sdk)
    }

    pub(crate) fn context(&self, function: Function, invocation: impl Into<Invocation>) -> Context {
        let Invocation { deadline, function_arn, request_id } = invocation.into();
        // Only an alias of `api` is a grant.
        let via = Via::of(if function == Function::Api { &function_arn } else { "" }, request_id);
        let Self { config, ports, ecs, ecr, scaling, logs, bus } = self.clone();
        let ecs = ecs.for_one_invocation();
        let ecs = if function == Function::Controller { ecs } else { ecs.patient() };
        let table = Table(ports.store.clone());
        Context { config, ports, table, ecs, ecr, scaling, logs, bus, deadline, via, grant: None }
    }

    /// Keep it boxed and free of type parameters. Otherwise each caller's crate compiles the
    /// handlers again, and in a first build their depth passes that crate's recursion limit.
    pub fn invoke<'a>(
        &self,
        function: Function,
        payload: &'a str,
        invocation: Invocation,
    ) -> BoxFuture<'a, Result<Value, Error>> {
        let cx = self.context(function, invocation);
        match function {
            Function::Controller => async move { controller::handle(&cx, payload).await }.boxed(),
            Function::Api => async move {
                api::handle(&grant::enter(&cx, cx.via.grant.as_deref()).await?, payload).await
            }
            .boxed(),
            Function::CloudFormation => {
                async move { cloudformation::handle(&cx, payload).await }.boxed()
            }
            Function::Hook => async move { Ok(hook::handle(&cx, payload).await) }.boxed(),
        }
    }
}
