//! Lambda's `Invoke`, `GetFunctionConfiguration` and aliases, for the stack's functions.

use std::io;
use std::sync::Arc;

use futures_util::future::{BoxFuture, FutureExt, ready};
use http::request::Parts;
use http::{Method, Response};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::aliases::Aliases;
use super::cluster_arns;
use crate::app::{App, Function};
use crate::cli::local::Local;
use crate::model::{Error, Via};
use gatepost_sim::{ACCOUNT, REGION};

/// A variable that only the sandbox's functions have, by which `doctor` knows where it is.
pub const MARK: &str = "GATEPOST_SANDBOX";

type Reply = io::Result<Response<String>>;

#[derive(Clone)]
pub struct Functions {
    pub local: Local,
    pub stack: String,
    pub aliases: Aliases,
    /// Execution environments. As on Lambda, each has one invocation at a time.
    pub idle: Arc<Mutex<Vec<App>>>,
}

impl Functions {
    /// `None` for a request that is not Lambda's.
    pub fn answer(&self, head: &Parts, body: &[u8]) -> Option<BoxFuture<'static, Reply>> {
        let path = head.uri.path().strip_prefix("/2015-03-31/functions")?;
        let (name, operation) = path.trim_start_matches('/').split_once('/').unwrap_or_default();
        let (name, qualifier) = function_name(name, head.uri.query());
        let (operation, alias) = operation.split_once('/').unwrap_or((operation, ""));
        let via = Via::of(&format!("{}:{qualifier}", arn(&name)), Some(request_id()));
        let handler = name.strip_prefix(&self.stack).and_then(|rest| rest.strip_prefix('-'));
        let function = handler.and_then(|handler| handler.parse::<Function>().ok());
        let reply = match (&head.method, operation, function) {
            (&Method::POST, "invocations", Some(function)) => {
                let is_there = |alias| function == Function::Api && self.aliases.has(alias);
                if via.grant.as_deref().is_none_or(is_there) {
                    return Some(self.invoke(function, via, head, body));
                }
                let message = format!("Function not found: {}:{qualifier}", arn(&name));
                refuse(404, "ResourceNotFoundException", &message)
            }
            (method, "aliases", Some(Function::Api)) => {
                match self.aliases.answer(&arn(&name), method, alias, body) {
                    Ok((status, Value::Null)) => bodiless(status),
                    Ok((status, answer)) => respond(status, &[], &answer),
                    Err((status, code)) => refuse(status, code, &format!("An alias of {name}")),
                }
            }
            (&Method::GET, "configuration", Some(_)) => respond(200, &[], &configuration(&name)),
            (_, "invocations" | "configuration", None) => {
                refuse(404, "ResourceNotFoundException", &format!("Function not found: {name}"))
            }
            _ => refuse(400, "UnsupportedOperation", "The sandbox only invokes functions."),
        };
        Some(ready(reply).boxed())
    }

    fn invoke(
        &self,
        function: Function,
        via: Via,
        head: &Parts,
        body: &[u8],
    ) -> BoxFuture<'static, Reply> {
        let Ok(payload) = String::from_utf8(body.to_vec()) else {
            let message = "Could not parse request body into json.";
            return ready(refuse(400, "InvalidRequestContentException", message)).boxed();
        };
        let kind = head.headers.get("x-amz-invocation-type").map(http::HeaderValue::as_bytes);
        if kind == Some(b"DryRun") {
            return ready(bodiless(204)).boxed();
        }
        // As on Lambda, an invocation goes on when its caller hangs up.
        let (local, id) = (self.local.clone(), via.lambda_request_id.clone().unwrap_or_default());
        let idle = Arc::clone(&self.idle);
        let running = tokio::spawn(async move {
            let warm = idle.lock().await.pop();
            let app = warm.unwrap_or_else(|| local.app(local.ports(), local.sim.http_client()));
            let answer = local.invoke_via(&app, function, &payload, via).await;
            idle.lock().await.push(app);
            answer
        });
        if kind == Some(b"Event") {
            return ready(bodiless(202)).boxed();
        }
        running.map(move |ended| result(&id, ended.map_err(io::Error::other)?)).boxed()
    }
}

/// The name in a path's segment, which may be an ARN and is escaped, and its qualifier.
fn function_name(segment: &str, query: Option<&str>) -> (String, String) {
    let (reference, _) = form_urlencoded::parse(segment.as_bytes()).next().unwrap_or_default();
    let name = reference.split_once("function:").map_or(&*reference, |(_, name)| name);
    let mut query = form_urlencoded::parse(query.unwrap_or_default().as_bytes());
    let asked = query.find_map(|(key, value)| (key == "Qualifier").then_some(value));
    let (name, qualifier) =
        name.split_once(':').unwrap_or((name, asked.as_deref().unwrap_or("$LATEST")));
    (name.to_owned(), qualifier.to_owned())
}

fn arn(function: &str) -> String {
    format!("arn:aws:lambda:{REGION}:{ACCOUNT}:function:{function}")
}

fn request_id() -> String {
    let digits = format!("{:032x}", fastrand::u128(..));
    [0..8, 8..12, 12..16, 16..20, 20..32].map(|part| &digits[part]).join("-")
}

fn configuration(name: &str) -> Value {
    json!({
        "FunctionName": name,
        "FunctionArn": arn(name),
        "State": "Active",
        "Environment": {"Variables": {"GATEPOST_CLUSTERS": cluster_arns(), MARK: "true"}},
    })
}

fn result(request_id: &str, ended: Result<Value, Error>) -> Reply {
    let version = ("x-amz-executed-version", "$LATEST");
    let id = ("x-amzn-requestid", request_id);
    match ended {
        Ok(answer) => respond(200, &[version, id], &answer),
        Err(error) => respond(
            200,
            &[version, id, ("x-amz-function-error", "Unhandled")],
            &json!({"errorType": error.code.error_type(), "errorMessage": error.for_caller()}),
        ),
    }
}

fn refuse(status: u16, code: &str, message: &str) -> Reply {
    respond(status, &[("x-amzn-errortype", code)], &json!({"Type": "User", "Message": message}))
}

fn bodiless(status: u16) -> Reply {
    Response::builder().status(status).body(String::new()).map_err(io::Error::other)
}

fn respond(status: u16, headers: &[(&str, &str)], body: &Value) -> Reply {
    let start = Response::builder().status(status).header("content-type", "application/json");
    let response =
        headers.iter().fold(start, |response, (name, value)| response.header(*name, *value));
    response.body(body.to_string()).map_err(io::Error::other)
}
