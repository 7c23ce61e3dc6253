//! The lists of EventBridge's rules and of Scheduler's schedules, which `doctor` reads. The sandbox
//! has none of either.

use std::io;

use futures_util::future::{BoxFuture, FutureExt, ready};
use http::request::Parts;
use http::{Method, Response};

/// `None` for any other request.
pub fn answer(head: &Parts) -> Option<BoxFuture<'static, io::Result<Response<String>>>> {
    let json = if head.headers.get("x-amz-target").is_some_and(|it| it == "AWSEvents.ListRules") {
        r#"{"Rules": []}"#
    } else if head.method == Method::GET && head.uri.path() == "/schedules" {
        r#"{"Schedules": []}"#
    } else {
        return None;
    };
    Some(ready(Ok(Response::new(json.into()))).boxed())
}
