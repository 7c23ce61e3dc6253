//! Getting between an SDK client and its endpoint.

use std::fmt;

use aws_smithy_runtime_api::client::http::{
    HttpClient, HttpConnector, HttpConnectorFuture, SharedHttpClient, SharedHttpConnector,
    http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;

/// A request on its way, and the rest of that way.
pub struct Passing {
    pub request: HttpRequest,
    onward: SharedHttpConnector,
}

impl Passing {
    /// Such as `AmazonEC2ContainerServiceV20141113.RunTask`. Auto Scaling's requests have none.
    pub fn target(&self) -> Option<&str> {
        self.request.headers().get("x-amz-target")
    }

    /// Whether it fetches a presigned URL, as for an image's config, and so is no call to an API.
    pub fn is_download(&self) -> bool {
        self.request.method() == "GET"
    }

    pub fn operation(&self) -> String {
        if self.is_download() {
            return "GetObject".to_owned();
        }
        if let Some((_, operation)) = self.target().and_then(|target| target.split_once('.')) {
            return operation.to_owned();
        }
        let mut form = form_urlencoded::parse(self.request.body().bytes().unwrap());
        form.find(|(name, _)| name == "Action").unwrap().1.into_owned()
    }

    pub fn send(self) -> HttpConnectorFuture {
        self.onward.call(self.request)
    }
}

/// `wire`, with each of its calls left to `around`.
pub fn intercept<A, F>(wire: SharedHttpClient, around: A) -> SharedHttpClient
where
    A: Fn(Passing) -> F + Clone + Send + Sync + 'static,
    F: Future<Output = Result<HttpResponse, ConnectorError>> + Send + 'static,
{
    http_client_fn(move |settings, components| {
        let (around, onward) = (around.clone(), wire.http_connector(settings, components));
        SharedHttpConnector::new(Connector(move |request| {
            HttpConnectorFuture::new(around(Passing { request, onward: onward.clone() }))
        }))
    })
}

struct Connector<C>(C);

impl<C: Fn(HttpRequest) -> HttpConnectorFuture + Send + Sync> HttpConnector for Connector<C> {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        self.0(request)
    }
}

impl<C> fmt::Debug for Connector<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Connector")
    }
}
