//! Servers on loopback that give canned answers.

use std::sync::mpsc;

use http::request::Parts;
use http::{Request, Response};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::runtime::Builder;

pub struct Canned {
    pub endpoint: String,
    pub requests: mpsc::Receiver<Value>,
}

/// A Lambda that gives `answer` to every request.
pub fn lambda(answer: &Value) -> Canned {
    lambda_refusing(|_| None, answer)
}

/// One that first asks `refusal` what is wrong with the request.
pub fn lambda_refusing(refusal: fn(&Value) -> Option<&'static str>, answer: &Value) -> Canned {
    let answer = answer.clone();
    lambda_with(move |request| {
        refusal(request).map_or(Ok(answer.clone()), |it| Err(("InvalidSpec", it)))
    })
}

/// One whose `answer` may be an error's code and message.
pub fn lambda_with(
    answer: impl Fn(&Value) -> Result<Value, (&'static str, &'static str)> + Send + 'static,
) -> Canned {
    let (note, requests) = mpsc::channel();
    let endpoint = serve(move |head, body| {
        // The command asks STS too, and does without its answer.
        if !head.uri.path().ends_with("/invocations") {
            return Response::builder().status(404).body(String::new()).unwrap();
        }
        let payload: Value = serde_json::from_slice(body).unwrap();
        let answer = answer(&payload);
        let _unread = note.send(payload);
        let (code, message) = match answer {
            Ok(answer) => return Response::new(answer.to_string()),
            Err(error) => error,
        };
        let error = json!({"errorType": format!("Gatepost.{code}"), "errorMessage": message});
        Response::builder()
            .header("x-amz-function-error", "Unhandled")
            .body(error.to_string())
            .unwrap()
    });
    Canned { endpoint, requests }
}

/// Serves one connection at a time until the tests end, at the URL that it returns.
pub fn serve(answer: impl Fn(&Parts, &[u8]) -> Response<String> + Send + 'static) -> String {
    let runtime = Builder::new_current_thread().enable_all().build().unwrap();
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let serve = async |request: Request<Incoming>| {
            let (head, body) = request.into_parts();
            body.collect().await.map(|body| answer(&head, &body.to_bytes()))
        };
        runtime.block_on(async {
            while let Ok((stream, _)) = listener.accept().await {
                let mut server = http1::Builder::new();
                let server = server.keep_alive(false);
                // A command that is interrupted hangs up.
                drop(server.serve_connection(TokioIo::new(stream), service_fn(&serve)).await);
            }
        });
    });
    endpoint
}
