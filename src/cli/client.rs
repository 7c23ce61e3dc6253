//! Calling the stack's `api` function.
//!
//! Every request that the command sends is safe to repeat, so any call is tried again after a
//! transient fault.

use std::error::Error as StdError;
use std::time::Duration;

use aws_config::SdkConfig;
use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use aws_credential_types::provider::error::CredentialsError;
use aws_sdk_lambda::error::{ProvideErrorMetadata, SdkError};
use aws_sdk_lambda::operation::invoke::InvokeError;
use backon::{ExponentialBuilder, Retryable};
use serde::Deserialize;
use serde_json::Value;
use tokio::time::Instant;

use super::answer::Answer;
use super::args::Global;
use super::failure::{Exit, Failure, Outcome};
use crate::api::{Refusal, Request, payload};
use crate::model::{Code, Error, clip};

/// For a single question: a person is waiting, and can ask again.
pub const BRIEFLY: Duration = Duration::from_secs(8);
/// For a follow: long enough for a network to come back.
pub const PATIENTLY: Duration = Duration::from_mins(2);

pub struct Client {
    lambda: aws_sdk_lambda::Client,
    pub function: String,
    grant: Option<String>,
    pub region: String,
    profile: Option<String>,
}

impl Client {
    pub fn new(sdk: &SdkConfig, global: &Global) -> Self {
        // The function usually answers at once, but takes nearly a minute while ECS throttles it.
        let timeouts = TimeoutConfig::builder()
            .connect_timeout(Duration::from_secs(5))
            .operation_timeout(Duration::from_mins(1));
        let config = sdk.to_builder().timeout_config(timeouts.build());
        Self {
            lambda: aws_sdk_lambda::Client::new(
                &config.retry_config(RetryConfig::disabled()).build(),
            ),
            function: format!("{}-api", global.stack),
            grant: global.grant.clone(),
            profile: global.profile.clone(),
            region: sdk.region().map(ToString::to_string).unwrap_or_default(),
        }
    }

    /// One try. A transient failure has [`Exit::Unknown`].
    pub async fn try_once<R: Request>(&self, request: &R) -> Outcome<Answer<R::Answer>> {
        Answer::new(self.invoke(&payload(request)).await?)
    }

    pub async fn invoke(&self, request: &Value) -> Outcome<Value> {
        let call = self.lambda.invoke().function_name(&self.function);
        let call = call.set_qualifier(self.grant.clone());
        let sent = Box::pin(call.payload(request.to_string().into_bytes().into()).send()).await;
        let output = sent.map_err(|error| self.explain(&error))?;
        let payload = output.payload().map(AsRef::as_ref).unwrap_or_default();
        if output.function_error().is_some() {
            return Err(function_error(&self.function, payload));
        }
        let answer = serde_json::from_slice(payload)
            .map_err(|_| Failure::unknown(format!("{} did not answer with JSON", self.function)))?;
        Refusal::deserialize(&answer).map_or(Ok(answer), |it| Err(Error::from(it).into()))
    }

    /// `None` unless a call to any service failed for lack of credentials.
    pub fn lacks_keys(&self, error: &(dyn StdError + 'static)) -> Option<Failure> {
        let found = causes(error).find_map(|cause| cause.downcast_ref::<CredentialsError>());
        found.filter(|it| !matches!(it, CredentialsError::ProviderTimedOut(_)))?;
        let whose = self.profile.as_ref().map(|name| format!(" in the profile {name}"));
        let whose = whose.unwrap_or_else(|| "; give --profile, or set AWS_PROFILE".into());
        let message = format!("found no usable AWS credentials{whose}");
        let remark = Some(causes(error).last()?.to_string());
        Some(Failure { remark, ..Failure::refused(Code::AccessDenied, message) })
    }

    /// For a call to Lambda that is not an invocation.
    pub fn explain_call<E>(&self, call: &str, error: &SdkError<E>) -> Failure
    where
        E: StdError + ProvideErrorMetadata + 'static,
    {
        let said = || match error.code().zip(error.message()) {
            Some((code, message)) => format!("{code}: {}", clip(message, 1000)),
            None => causes(error).last().unwrap_or(error).to_string(),
        };
        self.lacks_keys(error)
            .unwrap_or_else(|| Failure::failed(format!("{call} failed: {}", said())))
    }

    fn explain(&self, error: &SdkError<InvokeError>) -> Failure {
        let Self { region, grant, .. } = self;
        let function = [Some(&self.function), grant.as_ref()].into_iter().flatten();
        let function = function.cloned().collect::<Vec<_>>().join(":");
        if let Some(failure) = self.lacks_keys(error) {
            return failure;
        }
        let SdkError::ServiceError(answer) = error else {
            let cause = causes(error).last().unwrap_or(error);
            return Failure::unknown(format!("{function} could not be reached: {cause}"));
        };
        let status = answer.raw().status().as_u16();
        let code = error.code().map_or_else(|| format!("HTTP {status}"), str::to_owned);
        let said = format!("{code}: {}", clip(error.message().unwrap_or("no message"), 1000));
        match status {
            404 => Failure::refused(
                Code::NotFound,
                format!(
                    "there is no function {function} in {region}; check {}--stack, --region and \
                     --profile",
                    if grant.is_some() { "--grant, " } else { "" }
                ),
            ),
            401 | 403 => Failure::refused(
                Code::AccessDenied,
                format!("AWS refused to invoke {function}: {said}"),
            ),
            // 409 is a function in the middle of an update.
            408 | 409 | 429 | 500.. => {
                Failure::unknown(format!("{function} is not available: {said}"))
            }
            _ => Failure::usage(format!("{function} could not be invoked: {said}")),
        }
    }
}

/// `error` itself, and then each error that led to it.
pub fn causes<'a>(
    error: &'a (dyn StdError + 'static),
) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    std::iter::successors(Some(error), |&it| it.source())
}

/// Anything but gatepost's own errors is a crash or a timeout, which may have come at any point.
fn function_error(function: &str, payload: &[u8]) -> Failure {
    let error: Value = serde_json::from_slice(payload).unwrap_or_default();
    let message = error["errorMessage"].as_str().unwrap_or("it gave no reason");
    let name = error["errorType"].as_str().and_then(|name| name.strip_prefix("Gatepost."));
    match name.and_then(|name| Code::deserialize(Value::from(name)).ok()) {
        Some(code) => Error::new(code, message).into(),
        None => Failure::unknown(format!("{function} failed: {message}")),
    }
}

/// Repeats `attempt` until it has an answer, or has failed for `patience`. `notice` hears of the
/// first failure that is tried again.
pub async fn persist<T, F: Future<Output = Outcome<T>>>(
    patience: Duration,
    attempt: impl FnMut() -> F,
    notice: impl Fn(&Failure),
) -> Outcome<T> {
    let pauses = ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(250))
        .with_max_delay(Duration::from_secs(5))
        .without_max_times();
    let (mut first_failed_at, mut was_retried) = (None, false);
    let outcome = attempt
        .retry(pauses)
        .when(|failure| failure.exit == Exit::Unknown)
        // The time that the tries themselves take counts too.
        .adjust(|_, pause| {
            let failing_for = first_failed_at.get_or_insert_with(Instant::now).elapsed();
            pause.filter(|pause| failing_for + *pause <= patience)
        })
        .notify(|failure, _| {
            if !std::mem::replace(&mut was_retried, true) {
                notice(failure);
            }
        })
        .await;
    // That AWS turned the last try away says nothing of an earlier one whose answer was lost.
    outcome.map_err(|failure| match failure.code {
        None if was_retried => Failure { exit: Exit::Unknown, ..failure },
        _ => failure,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn after(failures: Vec<Failure>) -> Result<(), Exit> {
        let mut failures = failures.into_iter();
        let attempt = || std::future::ready(failures.next().map_or(Ok(()), Err));
        persist(PATIENTLY, attempt, |_| {}).await.map_err(|failure| failure.exit)
    }

    #[tokio::test(start_paused = true)]
    async fn a_follow_outlasts_a_transient_fault_and_not_a_lasting_one() {
        assert_eq!(after(vec![Failure::unknown("down"); 20]).await, Ok(()));
        assert_eq!(after(vec![Failure::unknown("down"); 100]).await, Err(Exit::Unknown));
    }

    #[tokio::test(start_paused = true)]
    async fn only_gateposts_own_refusal_settles_a_try_whose_answer_was_lost() {
        let (lost, denied) = (Failure::unknown("reset"), Failure::usage("the token has expired"));
        assert_eq!(after(vec![denied.clone()]).await, Err(Exit::Usage));
        assert_eq!(after(vec![lost.clone(), denied]).await, Err(Exit::Unknown));
        assert_eq!(after(vec![lost, Error::invalid("no").into()]).await, Err(Exit::Usage));
    }

    #[test]
    fn a_crash_of_the_function_is_no_refusal() {
        let crash = br#"{"errorType": "Runtime.ExitError", "errorMessage": "exit status 101"}"#;
        assert_eq!(function_error("api", crash), Failure::unknown("api failed: exit status 101"));
    }
}
