//! AWS's endpoints, in process and on a loopback port. Signatures are not checked.

mod message;
mod query;

use std::future::pending;
use std::io;
use std::time::Duration;

use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, SharedHttpClient, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_types::body::SdkBody;
use futures_util::future::BoxFuture;
use http::request::Parts;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, Uri};
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use self::message::{Message, Sender};
use crate::error::{ApiError, Reply};
use crate::fault::Effect;
use crate::record::LoggedCall;
use crate::throttle::Bucket;
use crate::{Caller, REGION, Sim, World};

const TARGET_HEADER: &str = "x-amz-target";
const ECS: &str = "AmazonEC2ContainerServiceV20141113";
const ECR: &str = "AmazonEC2ContainerRegistry_V20150921";
const S3: &str = "S3";
/// Where downloads are for a client in this process. No such host can exist.
const IN_PROCESS: &str = "https://layers.invalid";
const LOGS: &str = "Logs_20140328";
const EVENTS: &str = "AWSEvents";
const AUTO_SCALING: &str = "2011-01-01";

/// An error is a broken connection.
type Answering = BoxFuture<'static, io::Result<Response<String>>>;

impl Sim {
    /// An HTTP client for the SDK that answers from the simulator, whatever the endpoint, and opens
    /// no socket.
    pub fn http_client(&self) -> SharedHttpClient {
        let connector = SharedHttpConnector::new(InProcess(self.clone()));
        http_client_fn(move |_, _| connector.clone())
    }

    /// Answers calls on `listener` until it fails or this future is dropped. Nothing is
    /// authenticated, so a listener that is not on a loopback address is refused.
    pub async fn serve(self, listener: TcpListener) -> io::Result<()> {
        self.serve_beside(listener, |_, _| None).await
    }

    /// As [`Sim::serve`], but `other` sees each request first, so that one endpoint can also stand
    /// for services that are not simulated.
    pub async fn serve_beside(
        self,
        listener: TcpListener,
        other: impl Fn(&Parts, &[u8]) -> Option<Answering> + Clone + Send + Sync + 'static,
    ) -> io::Result<()> {
        let address = listener.local_addr()?;
        if !address.ip().is_loopback() {
            let message = format!("the simulator listens only on loopback, not on {address}");
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        }
        let mut connections = JoinSet::new();
        loop {
            let (stream, _) = listener.accept().await?;
            let (sim, other) = (self.clone(), other.clone());
            let service =
                service_fn(move |request| sim.clone().answer_http(request, other.clone()));
            connections
                .spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
            while connections.try_join_next().is_some() {}
        }
    }

    async fn answer_http(
        self,
        request: Request<Incoming>,
        other: impl Fn(&Parts, &[u8]) -> Option<Answering>,
    ) -> io::Result<Response<String>> {
        let (head, body) = request.into_parts();
        let body = body.collect().await.map_err(io::Error::other)?.to_bytes();
        if let Some(answering) = other(&head, &body) {
            return answering.await;
        }
        if head.method == Method::GET {
            return self.carry(Message::download(head.uri.path())).await;
        }
        let header = |name| head.headers.get(name).and_then(|value| value.to_str().ok());
        let sender = Sender::read(header("authorization"), header("host"));
        self.carry(Message::read(header(TARGET_HEADER), &body, sender)).await
    }

    /// One unsigned call, from leaving the client to coming back. `target` is its `X-Amz-Target`
    /// header. An error is a broken connection.
    pub async fn exchange(
        &self,
        target: Option<&str>,
        body: &[u8],
    ) -> io::Result<Response<String>> {
        self.carry(Message::read(target, body, Sender::default())).await
    }

    async fn carry(&self, message: Message) -> io::Result<Response<String>> {
        let (one_way, fault) = {
            let mut world = self.world();
            (
                world.options.latency / 2,
                world.faults.iter_mut().find_map(|fault| fault.strike(&message.operation)),
            )
        };
        if let Some(Effect::SlowRequest(delay)) = fault {
            travel(delay).await;
        }
        travel(one_way).await;
        let response = self.world().receive(message, fault.as_ref());
        travel(one_way).await;
        match fault {
            Some(Effect::LostReply) => return Err(io::ErrorKind::ConnectionReset.into()),
            Some(Effect::HangBefore | Effect::HangAfter) => pending().await,
            Some(Effect::SlowReply(delay)) => travel(delay).await,
            Some(Effect::Error(_) | Effect::PlacementFailure(_) | Effect::SlowRequest(_))
            | None => {}
        }
        response
    }
}

/// Sleeps, but not for zero: on a real clock tokio would round that up to a millisecond.
async fn travel(time: Duration) {
    if !time.is_zero() {
        tokio::time::sleep(time).await;
    }
}

impl World {
    fn receive(
        &mut self,
        message: Message,
        fault: Option<&Effect>,
    ) -> io::Result<Response<String>> {
        let reply = match fault {
            Some(Effect::Error(error)) => Err(error.clone()),
            Some(Effect::HangBefore) => Err(ApiError::new("NoAnswer", "")),
            Some(Effect::PlacementFailure(reason)) => self.route(&message, Some(reason)),
            Some(
                Effect::LostReply
                | Effect::HangAfter
                | Effect::SlowRequest(_)
                | Effect::SlowReply(_),
            )
            | None => self.route(&message, None),
        };
        let request_id = format!("00000000-0000-4000-8000-{:012x}", self.calls.len() + 1);
        let (response, reply) = message.respond(reply, &request_id);
        let Message { operation, input: request, .. } = message;
        self.calls.push(LoggedCall { at: self.clock.now, operation, request, reply });
        response
    }

    fn route(&mut self, message: &Message, placement_failure: Option<&str>) -> Reply {
        let (service, operation) = (message.service.as_str(), message.operation.as_str());
        let Sender { key, region, origin } = &message.sender;
        let caller = Caller {
            staging: false,
            key: key.as_deref(),
            sees: self.clock.horizon(),
            placement_failure,
        };
        if let Some(bucket) = Bucket::of(operation) {
            self.spend(bucket, 1, caller)?;
        }
        let input = serde_json::from_slice::<serde_json::Value>(&message.input)
            .map_err(|error| ApiError::new("SerializationException", error.to_string()));
        match (service, operation) {
            (ECS, _) => self.call_ecs(operation, &input?, caller),
            (AUTO_SCALING, _) => self.call_autoscaling(operation, &input?, caller),
            (ECR, _) => {
                let region = region.as_deref().unwrap_or(REGION);
                let origin = origin.as_deref().unwrap_or(IN_PROCESS);
                self.registry.call(operation, &input?, region, origin, self.options.page_size)
            }
            (S3, _) => self.registry.download(input?["Key"].as_str().unwrap_or_default()),
            (LOGS, "GetLogEvents") => self.logs.get_events(&input?, &self.options),
            (LOGS, "FilterLogEvents") => self.logs.filter_events(&input?, &self.options),
            (EVENTS, "PutEvents") => self.bus.put_events(&input?),
            ("", _) => Err(ApiError::not_simulated("requests that name no operation")),
            _ => Err(ApiError::not_simulated(&format!("{service}.{operation}"))),
        }
    }
}

#[derive(Debug)]
struct InProcess(Sim);

impl HttpConnector for InProcess {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let sim = self.0.clone();
        HttpConnectorFuture::new(async move {
            let message = if request.method() == Method::GET {
                Message::download(request.uri().parse::<Uri>().unwrap_or_default().path())
            } else {
                let (headers, body) = (request.headers(), request.body().bytes());
                let sender = Sender::read(headers.get("authorization"), None);
                Message::read(headers.get(TARGET_HEADER), body.unwrap_or_default(), sender)
            };
            let response = sim.carry(message).await;
            let response = response.map_err(|error| ConnectorError::io(error.into()))?;
            HttpResponse::try_from(response.map(SdkBody::from))
                .map_err(|error| ConnectorError::other(error.into(), None))
        })
    }
}
