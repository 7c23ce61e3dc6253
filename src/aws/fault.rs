//! What AWS's errors mean, in one place.

use std::error::Error;

use aws_smithy_runtime_api::client::orchestrator::HttpResponse;
use aws_smithy_runtime_api::client::result::{DispatchFailure, SdkError};
use aws_smithy_types::error::metadata::ProvideErrorMetadata;

use crate::model::{Fault, FaultKind, clip, is_transient_cause, printable};

/// Why a request was not sent or not answered, in words that hold nothing of the request.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Explained(pub String);

/// `error` itself, and then each error that led to it.
pub fn causes<'a>(
    error: &'a (dyn Error + 'static),
) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&it| it.source())
}

pub trait OrFault<T> {
    fn or_fault(self, operation: &str) -> Result<T, Fault>;
}

impl<T, E: ProvideErrorMetadata> OrFault<T> for Result<T, SdkError<E, HttpResponse>> {
    fn or_fault(self, operation: &str) -> Result<T, Fault> {
        tracing::debug!(operation, ok = self.is_ok(), "called AWS");
        self.map_err(|error| {
            let (kind, detail) = classify(&error);
            Fault::new(kind, operation, detail)
        })
    }
}

fn classify<E: ProvideErrorMetadata>(error: &SdkError<E, HttpResponse>) -> (FaultKind, String) {
    let SdkError::ServiceError(answer) = error else {
        // A source that is not `Explained` can hold the request, and is left out.
        return match error {
            SdkError::DispatchFailure(failure) if let Some(why) = explanation(failure) => {
                (FaultKind::Unanswered, why)
            }
            SdkError::ConstructionFailure(_) => (FaultKind::Rejected, error.to_string()),
            _ => (FaultKind::Unanswered, error.to_string()),
        };
    };
    let status = answer.raw().status().as_u16();
    let (code, message) = (error.code().unwrap_or_default(), error.message().unwrap_or_default());
    let kind = match code {
        _ if status >= 500 => FaultKind::Unanswered,
        "ServerException" | "TransactionInProgressException" | "" => FaultKind::Unanswered,
        _ if status == 429 || code.contains("Throttl") => FaultKind::Throttled,
        "ProvisionedThroughputExceededException"
        | "RequestLimitExceeded"
        // These pass by themselves: Lambda renews credentials, and clocks are corrected.
        | "ExpiredToken"
        | "ExpiredTokenException"
        | "InvalidSignatureException"
        | "RequestExpired"
        | "UnrecognizedClientException" => FaultKind::Throttled,
        "ClientException" | "LimitExceededException" if is_transient_cause(message) => {
            FaultKind::Throttled
        }
        _ if status == 403 || code.contains("AccessDenied") => FaultKind::Denied,
        _ if code.contains("NotFound") => FaultKind::NotFound,
        // Step Functions' three ways to say that nobody waits on a token.
        "TaskTimedOut" | "TaskDoesNotExist" | "InvalidToken" => FaultKind::NotFound,
        _ => FaultKind::Rejected,
    };
    let code = if code.is_empty() { format!("HTTP {status}") } else { code.to_owned() };
    (kind, format!("{code}: {message}"))
}

fn explanation(failure: &DispatchFailure) -> Option<String> {
    causes(failure.as_connector_error()?)
        .find_map(|it| Some(it.downcast_ref::<Explained>()?.0.clone()))
}

impl Fault {
    /// For the fault of a call that carried secrets, which AWS's message may repeat.
    pub(super) fn redacted(mut self, redact: impl FnOnce(&str) -> String) -> Self {
        self.detail = clip(&printable(&redact(&self.detail)), 1000);
        self
    }
}

/// A successful answer that lacks what it must hold.
pub fn malformed(operation: &str) -> Fault {
    Fault::new(FaultKind::Unanswered, operation, "the answer was incomplete")
}
