//! Errors, as AWS words them.

use serde_json::Value;

/// A refused call.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{code}: {message}")]
pub struct ApiError {
    /// Such as `InvalidParameterException`.
    pub code: String,
    /// The text that goes with it.
    pub message: String,
    /// For a `ConflictException`, the tasks tied to the client token.
    pub resource_ids: Option<Vec<String>>,
}

/// What a call answers.
pub type Reply = Result<Value, ApiError>;

impl ApiError {
    pub(super) fn new(code: &str, message: impl Into<String>) -> Self {
        Self { code: code.to_owned(), message: message.into(), resource_ids: None }
    }

    pub(super) fn invalid(message: impl Into<String>) -> Self {
        Self::new("InvalidParameterException", message)
    }

    pub(super) fn client(message: impl Into<String>) -> Self {
        Self::new("ClientException", message)
    }

    pub(super) fn throttled() -> Self {
        Self::new("ThrottlingException", "Rate exceeded")
    }

    pub(super) fn not_simulated(what: &str) -> Self {
        Self::new("UnknownOperationException", format!("The simulator does not support {what}."))
    }

    pub(super) fn status(&self) -> u16 {
        match self.code.as_str() {
            "AccessDenied" => 403,
            "ServerException" | "InternalFailure" => 500,
            "ServiceUnavailable" | "ServiceUnavailableException" => 503,
            _ => 400,
        }
    }
}

/// Refuses the call with an `InvalidParameterException` unless `rule` holds.
pub fn require(rule: bool, message: &str) -> Result<(), ApiError> {
    if rule { Ok(()) } else { Err(ApiError::invalid(message)) }
}

/// Refuses a list that is empty or longer than one call takes.
pub fn require_batch<T>(name: &str, items: &[T], most: usize) -> Result<(), ApiError> {
    require(!items.is_empty(), &format!("{name} cannot be empty."))?;
    require(items.len() <= most, &format!("{name} can have at most {most} items."))
}
