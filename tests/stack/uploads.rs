//! The deployed functions' answers to CloudFormation, when S3 is having a bad day.

use std::io;
use std::sync::Mutex;

use http::{Request, Response, StatusCode};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::account::{Account, CLUSTER};
use crate::harness::{eventually, patiently, text};

const MARKER: &str = "marker-7f3a91";

#[tokio::test]
async fn the_controller_repeats_a_verdict_until_it_is_taken_and_does_not_migrate_again() {
    let account = Account::open().await;
    let spec = json!({"Cluster": CLUSTER, "TaskDefinition": "web:2", "Command": ["migrate"]});

    let answer = create_resource(&account, spec, "controller").await;

    assert_eq!(answer["Status"], "SUCCESS");
    assert_eq!(account.migrated(), ["web:2"]);
}

#[tokio::test]
async fn the_handler_repeats_a_refusal_until_it_is_taken() {
    let account = Account::open().await;
    let spec = json!({"Cluster": CLUSTER, "TaskDefinition": "web:2", "Comand": ["migrate"]});

    let answer = create_resource(&account, spec, "cloudformation").await;

    assert_eq!(answer["Status"], "FAILED");
    assert!(text(&answer["Reason"]).starts_with("Gatepost.InvalidSpec"), "{answer}");
    assert_eq!(account.migrated(), [""; 0]);
}

/// Sends a Create request, and returns the answer of the function `sender`. Every try must be the
/// same, and the URL must stay out of the logs.
async fn create_resource(account: &Account, properties: Value, sender: &str) -> Value {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    // The escapes are signed too, so they must arrive as they are.
    let path = format!("/arn%3Aaws%3Acloudformation/Gate%7C1?X-Amz-Signature={MARKER}%2B");
    let request = json!({
        "RequestType": "Create",
        "RequestId": "1",
        "ResponseURL": format!("http://{}{path}", listener.local_addr().unwrap()),
        "StackId": "arn:aws:cloudformation:eu-west-1:111122223333:stack/app/0001",
        "ResourceType": "Custom::GatepostRelease",
        "LogicalResourceId": "Gate",
        "ResourceProperties": properties,
    });

    let bucket = patiently("three uploads", async {
        let mut bodies = Vec::new();
        for status in [None, Some(StatusCode::INTERNAL_SERVER_ERROR), Some(StatusCode::OK)] {
            bodies.push(take_upload(&listener, &path, status).await);
        }
        bodies
    });
    let (invoked, mut bodies) =
        tokio::join!(account.stack.invoke("cloudformation", request), bucket);

    invoked.unwrap();
    bodies.dedup();
    assert_eq!(bodies.len(), 1, "{bodies:#?}");
    eventually("both failures to be logged", async || {
        let logs = account.stack.logs(sender);
        (logs.contains("the connection failed") && logs.contains("HTTP 500")).then_some(())
    })
    .await;
    for function in ["cloudformation", "controller"] {
        assert!(!account.stack.logs(function).contains(MARKER), "{function} logged the URL");
    }
    bodies.remove(0)
}

/// Serves connections until one brings an upload that S3 would take as signed, and returns its
/// body. That one gets `status`, or without one a reset.
async fn take_upload(listener: &TcpListener, path: &str, status: Option<StatusCode>) -> Value {
    let upload = Mutex::new(None);
    let serve = async |request: Request<Incoming>| {
        let (head, body) = request.into_parts();
        let body = body.collect().await.map_err(io::Error::other)?.to_bytes();
        let is_signed = head.method == "PUT"
            && head.uri.path_and_query().is_some_and(|given| given == path)
            && head.headers.get("content-type").is_none_or(http::HeaderValue::is_empty)
            && head.headers.contains_key("content-length");
        let mut response = Response::new(String::new());
        *response.status_mut() = StatusCode::FORBIDDEN;
        if is_signed {
            *upload.lock().unwrap() = Some(serde_json::from_slice(&body).unwrap());
            *response.status_mut() = status.ok_or(io::ErrorKind::ConnectionReset)?;
        }
        io::Result::Ok(response)
    };
    loop {
        let (stream, _) = listener.accept().await.unwrap();
        if status.is_none() {
            stream.set_zero_linger().unwrap();
        }
        let mut server = http1::Builder::new();
        let _reset = server
            .keep_alive(false)
            .serve_connection(TokioIo::new(stream), service_fn(&serve))
            .await;
        if let Some(body) = upload.lock().unwrap().take() {
            return body;
        }
    }
}
