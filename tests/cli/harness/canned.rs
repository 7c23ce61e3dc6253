//! A Lambda on loopback that always gives the same answer.

use std::convert::Infallible;
use std::sync::mpsc;

use http::{Request, Response};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::runtime::Builder;

pub struct Canned {
    pub endpoint: String,
    pub requests: mpsc::Receiver<Value>,
}

/// It serves one connection at a time, until the tests end.
pub fn lambda(answer: &Value) -> Canned {
    let runtime = Builder::new_current_thread().enable_all().build().unwrap();
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    let (answer, (note, requests)) = (answer.to_string(), mpsc::channel());
    std::thread::spawn(move || {
        let serve = async |request: Request<Incoming>| {
            let body = request.into_body().collect().await.unwrap().to_bytes();
            let _unread = note.send(serde_json::from_slice(&body).unwrap());
            Ok::<_, Infallible>(Response::new(answer.clone()))
        };
        runtime.block_on(async {
            while let Ok((stream, _)) = listener.accept().await {
                let mut server = http1::Builder::new();
                let server = server.keep_alive(false);
                server.serve_connection(TokioIo::new(stream), service_fn(&serve)).await.unwrap();
            }
        });
    });
    Canned { endpoint, requests }
}
