//! Wiring: the clients that a function keeps between invocations, and the choice of handler.

use std::str::FromStr;
use std::sync::Arc;

use aws_config::SdkConfig;
use futures_util::future::{BoxFuture, FutureExt};
use jiff::Timestamp;
use serde_json::Value;

use crate::aws::autoscaling::AutoScaling;
use crate::aws::ecs::Ecs;
use crate::aws::logs::Logs;
use crate::aws::{AwsReplies, DynamoDb, Sqs};
use crate::config::Config;
use crate::context::Context;
use crate::handler;
use crate::model::Error;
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

#[derive(Clone)]
pub struct App {
    config: Arc<Config>,
    ports: Ports,
    ecs: Ecs,
    scaling: AutoScaling,
    logs: Logs,
}

impl App {
    pub fn new(config: Config, ports: Ports, sdk: &SdkConfig) -> Self {
        Self {
            config: Arc::new(config),
            ports,
            ecs: Ecs::new(sdk),
            scaling: AutoScaling::new(sdk),
            logs: Logs::new(sdk),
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

    /// `deadline` is when Lambda will end the invocation.
    pub async fn invoke(
        &self,
        function: Function,
        payload: &str,
        deadline: Timestamp,
    ) -> Result<Value, Error> {
        let Self { config, ports, ecs, scaling, logs } = self.clone();
        let cx = Context {
            config,
            table: Table(ports.store.clone()),
            ports,
            ecs,
            scaling,
            logs,
            deadline,
        };
        // Boxed, since a handler's future is large and deeply nested.
        let handling: BoxFuture<_> = match function {
            Function::Controller => Box::pin(handler::controller::handle(&cx, payload)),
            Function::Api => Box::pin(handler::api::handle(&cx, payload)),
            Function::CloudFormation => Box::pin(handler::cloudformation::handle(&cx, payload)),
            Function::Hook => Box::pin(handler::hook::handle(&cx, payload).map(Ok)),
        };
        handling.await
    }
}
