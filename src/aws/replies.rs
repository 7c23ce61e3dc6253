//! Replies to Step Functions and CloudFormation.

use std::sync::LazyLock;
use std::time::Duration;

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_smithy_http_client::Connector;
use aws_smithy_runtime_api::client::http::HttpConnector;
use aws_smithy_runtime_api::client::orchestrator::HttpRequest;
use aws_smithy_types::body::SdkBody;

use super::fault::OrFault;
use crate::model::{Fault, FaultKind, Secret};
use crate::ports::{Replies, Reply};

const UPLOAD: &str = "Answering CloudFormation";
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(8);

pub struct AwsReplies {
    states: aws_sdk_sfn::Client,
    /// Most invocations upload nothing, and need not load the root certificates again.
    http: LazyLock<Connector>,
}

impl AwsReplies {
    pub fn new(sdk: &SdkConfig) -> Self {
        Self {
            states: aws_sdk_sfn::Client::new(&super::bounded(sdk)),
            http: LazyLock::new(|| Connector::builder().tls_provider(super::TLS).build()),
        }
    }

    /// No fault repeats a library's message, since that may hold the URL.
    async fn upload(&self, url: &Secret, body: &str) -> Result<(), Fault> {
        let fault = |kind, detail: &str| Fault::new(kind, UPLOAD, detail);
        let mut request = HttpRequest::new(SdkBody::from(body));
        if request.set_uri(url.expose()).is_err() || request.set_method("PUT").is_err() {
            return Err(fault(FaultKind::Rejected, "the response URL is not a URL"));
        }
        // The URL is signed for an empty type.
        request.headers_mut().insert("content-type", "");
        request.headers_mut().insert("content-length", body.len().to_string());
        let Ok(Ok(answer)) = tokio::time::timeout(UPLOAD_TIMEOUT, self.http.call(request)).await
        else {
            return Err(fault(FaultKind::Unanswered, "the connection failed or timed out"));
        };
        match answer.status().as_u16() {
            200..300 => Ok(()),
            status @ (408 | 429 | 500..) => {
                Err(fault(FaultKind::Unanswered, &format!("HTTP {status}")))
            }
            status => Err(fault(FaultKind::NotFound, &format!("HTTP {status}"))),
        }
    }
}

#[async_trait]
impl Replies for AwsReplies {
    async fn send(&self, reply: &Reply) -> Result<(), Fault> {
        let (token, result) = match reply {
            Reply::Upload { url, body } => return self.upload(url, body).await,
            Reply::Heartbeat { token } => {
                let request = self.states.send_task_heartbeat().task_token(token.expose());
                (token, request.send().await.or_fault("SendTaskHeartbeat").map(drop))
            }
            Reply::TaskSuccess { token, output } => {
                let request = self.states.send_task_success().task_token(token.expose());
                (token, request.output(output).send().await.or_fault("SendTaskSuccess").map(drop))
            }
            Reply::TaskFailure { token, error, cause } => {
                let request = self.states.send_task_failure().task_token(token.expose());
                let request = request.error(error).cause(cause);
                (token, request.send().await.or_fault("SendTaskFailure").map(drop))
            }
        };
        result.map_err(|fault| fault.redacted(|text| text.replace(token.expose(), "(the token)")))
    }
}
