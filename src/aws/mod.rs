//! AWS, one file for each service. SDK types stay in here.

pub(crate) mod autoscaling;
mod dynamodb;
pub(crate) mod ecr;
pub(crate) mod ecs;
pub(crate) mod eventbridge;
pub(crate) mod fault;
pub(crate) mod logs;
mod replies;
mod sqs;

use std::time::Duration;

use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, SdkConfig};
use aws_sdk_ecs::config::retry::RetryPartition;
use aws_smithy_http_client::tls;

pub use dynamodb::DynamoDb;
pub use replies::AwsReplies;
pub use sqs::Sqs;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
pub(crate) const TLS: tls::Provider = tls::Provider::Rustls(tls::rustls_provider::CryptoMode::Ring);

/// The SDK's configuration, from the environment.
pub async fn load() -> SdkConfig {
    let http = aws_smithy_http_client::Builder::new().tls_provider(TLS).build_https();
    aws_config::defaults(BehaviorVersion::latest()).http_client(http).load().await
}

/// A retry budget for one client. The SDK's own is shared by the whole process, where one test's
/// faults would use up the retries of the next.
fn own_retry_budget() -> RetryPartition {
    RetryPartition::custom("gatepost").build()
}

/// Every client is built from this, so that every call has a timeout.
pub(crate) fn bounded(sdk: &SdkConfig) -> SdkConfig {
    let timeouts = TimeoutConfig::builder()
        .connect_timeout(CONNECT_TIMEOUT)
        .operation_attempt_timeout(Duration::from_secs(8))
        .operation_timeout(Duration::from_secs(12))
        .build();
    sdk.to_builder().timeout_config(timeouts).retry_config(RetryConfig::standard()).build()
}
