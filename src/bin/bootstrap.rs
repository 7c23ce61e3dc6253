//! The one binary behind every Lambda function. `_HANDLER` says which it is.

use gatepost::app::{App, Function, Invocation};
use gatepost::config::{Config, variable};
use gatepost::model::Error;
use gatepost::{aws, telemetry};
use jiff::Timestamp;
use lambda_runtime::{Diagnostic, LambdaEvent, service_fn};
use serde_json::value::RawValue;

/// The runtime logs a handler's error with `Debug` before it makes a `Diagnostic` of it. So the log
/// tail is added only then.
#[derive(Debug)]
struct FunctionError(Error);

impl From<FunctionError> for Diagnostic {
    fn from(FunctionError(error): FunctionError) -> Self {
        // Step Functions matches on `error_type`, which would otherwise be a Rust type's name.
        Self { error_type: error.code.error_type(), error_message: error.for_caller() }
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), lambda_runtime::Error> {
    let level = variable("GATEPOST_LOG");
    tracing::subscriber::set_global_default(telemetry::subscriber(
        level.as_deref(),
        std::io::stdout,
    ))?;
    let function: Function = variable("_HANDLER").unwrap_or_default().parse()?;
    let config = Config::read(variable).map_err(|error| error.to_string())?;
    let app = App::on_aws(config, &aws::load().await);

    lambda_runtime::run(service_fn(|event: LambdaEvent<Box<RawValue>>| {
        let app = &app;
        async move {
            let deadline =
                Timestamp::try_from(event.context.deadline()).expect("Lambda's deadline is a date");
            let invocation = Invocation {
                deadline,
                function_arn: event.context.invoked_function_arn,
                request_id: Some(event.context.request_id),
            };
            app.invoke(function, event.payload.get(), invocation).await.map_err(FunctionError)
        }
    }))
    .await
}
