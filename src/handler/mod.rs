//! One handler for each function: a payload in, an answer out.

pub mod api;
pub mod cloudformation;
pub mod controller;
pub mod hook;
mod trigger;

use std::time::Duration;

use futures_util::FutureExt;

use crate::context::Context;
use crate::model::Error;

/// Gives up on `work` with `reserve` of the invocation's time left, so that there is still time to
/// answer. Work may be dropped at any point, just as Lambda may end it.
fn in_time<T>(
    cx: &Context,
    reserve: Duration,
    work: impl Future<Output = Result<T, Error>>,
) -> impl Future<Output = Result<T, Error>> {
    let left = cx.time_left();
    let late = |_| Err(Error::unavailable("the function ran out of time; ask again"));
    tokio::time::timeout(left.saturating_sub(reserve).max(left / 2), Box::pin(work))
        .map(move |result| result.unwrap_or_else(late))
}

/// Serde's own message can quote a value, and payloads hold secrets.
fn malformed(what: &str, error: &serde_json::Error) -> Error {
    let text = error.to_string();
    let cause = if !error.is_data() || text.starts_with("missing field") {
        &text
    } else {
        "a value has the wrong type"
    };
    Error::invalid(format!("{what} is malformed: {cause}"))
}
