//! The real `bootstrap`, told by Lambda's runtime API which alias was invoked. ministack never says.
//! <https://docs.aws.amazon.com/lambda/latest/dg/runtimes-api.html>

use std::convert::Infallible;
use std::process::{Command, Stdio};

use http::{Method, Request, Response};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::sync::mpsc;

use crate::fixture::CLUSTERS;
use crate::harness::patiently;

/// Its refusal of an unknown key needs no AWS, and comes only after a grant's.
const REQUEST: &str = r#"{"Action": "Freeze", "Unknown": 1}"#;

/// The type of the error with which the function answers [`REQUEST`].
async fn error_through(qualifier: &'static str) -> Value {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let (errors, mut received) = mpsc::unbounded_channel();
    let runtime = service_fn(move |request: Request<Incoming>| {
        let errors = errors.clone();
        async move {
            if request.method() == Method::POST {
                drop(errors.send(request.into_body().collect().await.unwrap().to_bytes()));
            }
            let arn = format!("arn:aws:lambda:eu-west-1:1:function:gatepost-api{qualifier}");
            let event = Response::builder()
                .header("lambda-runtime-aws-request-id", "id")
                .header("lambda-runtime-deadline-ms", "4102444800000")
                .header("lambda-runtime-invoked-function-arn", arn);
            Ok::<_, Infallible>(event.body(REQUEST.to_owned()).unwrap())
        }
    });
    let server = tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(
                http1::Builder::new().serve_connection(TokioIo::new(stream), runtime.clone()),
            );
        }
    });
    let mut bootstrap = Command::new(env!("CARGO_BIN_EXE_bootstrap"));
    bootstrap.env_clear().stdout(Stdio::null()).envs([
        ("_HANDLER", "api"),
        ("AWS_LAMBDA_RUNTIME_API", &address),
        ("AWS_LAMBDA_FUNCTION_NAME", "gatepost-api"),
        ("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", "256"),
        ("AWS_LAMBDA_FUNCTION_VERSION", "$LATEST"),
        ("AWS_EC2_METADATA_DISABLED", "true"),
        ("AWS_ENDPOINT_URL", &format!("http://{address}")),
        ("AWS_REGION", "eu-west-1"),
        ("GATEPOST_CLUSTERS", CLUSTERS[0]),
        ("GATEPOST_TABLE", "table"),
        ("GATEPOST_QUEUE_URL", "queue"),
    ]);
    let mut bootstrap = bootstrap.spawn().unwrap();
    let error = patiently("the function's answer", received.recv()).await.unwrap();
    bootstrap.kill().unwrap();
    bootstrap.wait().unwrap();
    server.abort();
    serde_json::from_slice::<Value>(&error).unwrap()["errorType"].take()
}

#[tokio::test]
async fn the_function_is_confined_by_the_alias_that_lambda_says_was_invoked() {
    assert_eq!(error_through(":read").await, "Gatepost.AccessDenied");
    assert_eq!(error_through(":$LATEST").await, "Gatepost.InvalidSpec");
    assert_eq!(error_through("").await, "Gatepost.InvalidSpec");
}
