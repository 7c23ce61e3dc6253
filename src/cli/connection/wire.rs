//! The HTTP client under every call to AWS, those that fetch credentials included.

use std::sync::Arc;

use aws_smithy_http_client::tls::{TlsContext, TrustStore};
use aws_smithy_http_client::{Builder, Connector};
use aws_smithy_runtime_api::client::http::{
    HttpClient, HttpConnector, HttpConnectorFuture, SharedHttpClient, SharedHttpConnector,
    http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::HttpRequest;
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_runtime_api::client::runtime_components::RuntimeComponents;
use http::Uri;

use super::bundle::Bundle;
use super::cause::cause_of;
use super::proxy::Proxy;
use crate::aws::{self, fault::Explained};
use crate::cli::failure::{Failure, Outcome};

pub fn client(proxy: Option<Proxy>, bundle: Option<&Bundle>) -> Outcome<SharedHttpClient> {
    let trusted = bundle.map_or_else(TrustStore::default, |bundle| {
        let certificates = bundle.certificates.iter().map(String::as_str);
        certificates.fold(TrustStore::empty(), TrustStore::with_pem_certificate)
    });
    let tls = TlsContext::builder().with_trust_store(trusted).build();
    let tls = tls.map_err(|error| Failure::usage(cause_of(&error)))?;
    let config = proxy.as_ref().map(|it| it.config.clone());
    let client = Builder::new().build_with_connector_fn(move |settings, components| {
        let mut connector = Connector::builder().tls_provider(aws::TLS).tls_context(tls.clone());
        connector
            .set_proxy_config(config.clone())
            .set_connector_settings(settings.cloned())
            .set_sleep_impl(components.and_then(RuntimeComponents::sleep_impl));
        connector.build()
    });
    let proxy = proxy.map(Arc::new);
    Ok(http_client_fn(move |settings, components| {
        let connector = client.http_connector(settings, components);
        SharedHttpConnector::new(Explaining { connector, proxy: proxy.clone() })
    }))
}

/// Says of a failure where the request was going, by which way, and what stopped it.
struct Explaining {
    connector: SharedHttpConnector,
    proxy: Option<Arc<Proxy>>,
}

impl std::fmt::Debug for Explaining {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Explaining").finish_non_exhaustive()
    }
}

impl HttpConnector for Explaining {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let to: Uri = request.uri().parse().unwrap_or_default();
        let is_proxied = self.proxy.as_ref().is_some_and(|proxy| proxy.carries(&to));
        let answer = self.connector.call(request);
        HttpConnectorFuture::new(async move {
            answer.await.map_err(|error| explain(&error, &to, is_proxied))
        })
    }
}

/// The error keeps its kind, by which the SDK decides whether to try again.
fn explain(error: &ConnectorError, to: &Uri, is_proxied: bool) -> ConnectorError {
    let host = to.host().unwrap_or_default();
    let port = to.port().map(|port| format!(":{port}")).unwrap_or_default();
    let way = if is_proxied { ", through HTTPS_PROXY" } else { "" };
    let cause = cause_of(error);
    let advice = if cause.contains("UnknownIssuer") {
        "; to trust its issuer, name a file of certificates in AWS_CA_BUNDLE"
    } else {
        ""
    };
    let said = Box::new(Explained(format!("{host}{port}{way}: {cause}{advice}")));
    if error.is_timeout() {
        ConnectorError::timeout(said)
    } else if error.is_io() {
        ConnectorError::io(said)
    } else {
        ConnectorError::other(said, error.as_other())
    }
}
