//! Faults to inject into calls on the wire.

use std::time::Duration;

use crate::error::ApiError;

/// Something that goes wrong with calls to one operation, such as `"RunTask"`, or to any (`"*"`).
///
/// It strikes until it is cleared, unless [`times`](Self::times) limits it. Each of an SDK's
/// retries counts as a call. Where several faults match a call, the first injected wins.
///
/// Auto Scaling gives the three stock errors in its own words: `Throttling`, `AccessDenied` and
/// `InternalFailure`. The download of an image's config is the operation `"GetObject"`.
#[derive(Clone, Debug)]
#[must_use]
pub struct Fault {
    operation: String,
    effect: Effect,
    spared: usize,
    strikes: usize,
}

#[derive(Clone, Debug)]
pub enum Effect {
    Error(ApiError),
    PlacementFailure(String),
    LostReply,
    HangBefore,
    HangAfter,
    SlowRequest(Duration),
    SlowReply(Duration),
}

impl Fault {
    fn new(operation: &str, effect: Effect) -> Self {
        Self { operation: operation.to_owned(), effect, spared: 0, strikes: usize::MAX }
    }

    /// The call is refused with this error, and has no effect.
    pub fn error(operation: &str, code: &str, message: &str) -> Self {
        Self::new(operation, Effect::Error(ApiError::new(code, message)))
    }

    /// A `ThrottlingException`.
    pub fn throttle(operation: &str) -> Self {
        Self::new(operation, Effect::Error(ApiError::throttled()))
    }

    /// An `AccessDeniedException`.
    pub fn access_denied(operation: &str) -> Self {
        let message = format!("User is not authorized to perform: {operation}");
        Self::error(operation, "AccessDeniedException", &message)
    }

    /// A `ServerException`, with HTTP status 500.
    pub fn server_error(operation: &str) -> Self {
        Self::error(operation, "ServerException", "Service Unavailable. Please try again later.")
    }

    /// `RunTask` or `StartTask` succeeds, starts nothing, and gives this reason in `failures`.
    pub fn placement_failure(operation: &str, reason: &str) -> Self {
        Self::new(operation, Effect::PlacementFailure(reason.to_owned()))
    }

    /// The call takes effect, and then the connection breaks.
    pub fn lost_reply(operation: &str) -> Self {
        Self::new(operation, Effect::LostReply)
    }

    /// The call has no effect and is never answered.
    pub fn hang_before(operation: &str) -> Self {
        Self::new(operation, Effect::HangBefore)
    }

    /// The call takes effect and is never answered.
    pub fn hang_after(operation: &str) -> Self {
        Self::new(operation, Effect::HangAfter)
    }

    /// The call arrives this much later, or not at all if its caller has given up by then.
    pub fn slow_request(operation: &str, delay: Duration) -> Self {
        Self::new(operation, Effect::SlowRequest(delay))
    }

    /// The call takes effect on time, and is answered this much later.
    pub fn slow_reply(operation: &str, delay: Duration) -> Self {
        Self::new(operation, Effect::SlowReply(delay))
    }

    /// Strikes only this many calls.
    pub fn times(self, calls: usize) -> Self {
        Self { strikes: calls, ..self }
    }

    /// Lets this many calls through first.
    pub fn after(self, calls: usize) -> Self {
        Self { spared: calls, ..self }
    }

    /// Counts a call, and says what becomes of it.
    pub(super) fn strike(&mut self, operation: &str) -> Option<Effect> {
        if self.strikes == 0 || (self.operation != operation && self.operation != "*") {
            return None;
        }
        if self.spared > 0 {
            self.spared -= 1;
            return None;
        }
        self.strikes -= 1;
        Some(self.effect.clone())
    }
}
