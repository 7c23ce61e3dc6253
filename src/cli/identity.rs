//! Finding out who is asking, and in which account.

use std::time::Duration;

use aws_config::SdkConfig;

use crate::config::variable;
use crate::model::{clip, printable};
use crate::spec::Name;

/// Where CI systems name whoever set a job off. The first that is set wins.
const VARIABLES: [&str; 10] = [
    "GATEPOST_ACTOR",
    "GITHUB_TRIGGERING_ACTOR",
    "GITHUB_ACTOR",
    "GITLAB_USER_LOGIN",
    "BUILDKITE_BUILD_CREATOR",
    "CIRCLE_USERNAME",
    "BUILD_REQUESTEDFOR", // Azure Pipelines
    "BUILD_USER_ID",      // Jenkins
    "BITBUCKET_STEP_TRIGGERER_UUID",
    "CODEBUILD_INITIATOR",
];
/// A request can do without the answer, so a slow STS must not delay one such as a rollback.
const TIMEOUT: Duration = Duration::from_secs(2);

/// What STS says of the credentials. Either may be unknown.
#[derive(Default)]
pub struct Identity {
    pub account: Option<String>,
    pub arn: Option<String>,
}

pub async fn of_credentials(sdk: &SdkConfig) -> Identity {
    let call = Box::pin(aws_sdk_sts::Client::new(sdk).get_caller_identity().send());
    let answer = tokio::time::timeout(TIMEOUT, call).await.ok().and_then(Result::ok);
    answer.map(|it| Identity { account: it.account, arn: it.arn }).unwrap_or_default()
}

/// `None` if neither the environment nor AWS says. That is no reason to hold a request back.
pub fn actor(identity: &Identity) -> Option<String> {
    let name = VARIABLES.into_iter().find_map(variable).or(identity.arn.clone())?;
    Some(clip(&printable(&name.replace('\t', " ")), Name::MAX_LABEL_BYTES))
}
