//! How the command reaches AWS, and as whom. It takes the settings that the AWS CLI does.

mod bundle;
mod cause;
mod keys;
mod proxy;
mod wire;

use std::time::Duration;

use aws_config::identity::IdentityCache;
use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_credential_types::provider::SharedCredentialsProvider;

pub use self::bundle::Bundle;
pub use self::cause::cause_of;
pub use self::keys::Keys;
use self::proxy::Proxy;
use super::args::Global;
use super::failure::{Failure, Outcome};
use crate::config::variable;

/// Nothing limits the wait for credentials as a whole, so each call that fetches them is limited.
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(20);

pub struct Connection {
    pub sdk: SdkConfig,
    pub keys: Keys,
    pub bundle: Option<Bundle>,
}

impl Connection {
    pub async fn configure(global: &Global) -> Outcome<Self> {
        let profile = profile(global);
        let bundle = Bundle::find(profile.clone()).await?;
        let http = wire::client(Proxy::from_environment()?, bundle.as_ref())?;
        let timeouts = TimeoutConfig::builder().operation_attempt_timeout(ATTEMPT_TIMEOUT).build();
        let mut loader = aws_config::defaults(BehaviorVersion::latest())
            .http_client(http.clone())
            .timeout_config(timeouts.clone())
            // `Keys` is the cache. The SDK's would give up on a person after some seconds.
            .identity_cache(IdentityCache::no_cache());
        if let Some(region) = &global.region {
            loader = loader.region(Region::new(region.clone()));
        }
        if let Some(url) = &global.endpoint_url {
            loader = loader.endpoint_url(url);
        }
        if let Some(profile) = profile {
            loader = loader.profile_name(profile);
        }
        let sdk = Box::pin(loader.load()).await;
        let source = match &global.profile {
            // As in the AWS CLI, the flag wins over keys in the environment. The SDK's chain would
            // prefer those keys, and so deploy to another account.
            Some(profile) => {
                let settings = ProviderConfig::without_region()
                    .with_region(sdk.region().cloned())
                    .with_behavior_version(sdk.behavior_version())
                    .with_timeout_config(timeouts)
                    .with_http_client(http);
                let source = ProfileFileCredentialsProvider::builder().configure(&settings);
                SharedCredentialsProvider::new(source.profile_name(profile).build())
            }
            None => sdk
                .credentials_provider()
                .ok_or_else(|| Failure::usage("the SDK has no source of credentials"))?,
        };
        let keys = Keys::from(source);
        let shared = SharedCredentialsProvider::new(keys.clone());
        Ok(Self { sdk: sdk.into_builder().credentials_provider(shared).build(), keys, bundle })
    }
}

/// In the order of version 2 of the AWS CLI. The SDK itself does not read the last.
/// <https://github.com/aws/aws-cli/blob/v2/awscli/botocore/configprovider.py>
pub fn profile(global: &Global) -> Option<String> {
    let from_environment = || variable("AWS_PROFILE").or_else(|| variable("AWS_DEFAULT_PROFILE"));
    global.profile.clone().or_else(from_environment)
}
