//! The bucket from which Lambda takes the functions' zip.
//!
//! Bucket names are global, and the default one can be guessed. Whoever owned it could choose the
//! code that the functions run, so every call has S3 check that the owner is this account.

use std::time::Duration;

use aws_config::timeout::TimeoutConfig;
use aws_sdk_s3::config::Builder;
use aws_sdk_s3::error::{ProvideErrorMetadata, SdkError};
use aws_sdk_s3::types::{CreateBucketConfiguration, PublicAccessBlockConfiguration, Tag};

use super::account::Account;
use super::distribution::Zip;
use super::stewardship::Tags;
use crate::aws;
use crate::aws::fault::OrFault;
use crate::cli::failure::{Failure, Outcome};
use crate::cli::session::Session;
use crate::model::Code;

/// The zip is a few megabytes, and the user's connection may be slow.
const UPLOAD_TIME: Duration = Duration::from_mins(10);

pub struct Bucket<'a> {
    pub name: String,
    account: &'a Account,
    s3: aws_sdk_s3::Client,
}

impl<'a> Bucket<'a> {
    pub fn new(session: &Session, account: &'a Account, name: Option<&str>) -> Self {
        let default = || format!("gatepost-{}-{}", account.id, account.region);
        // An emulator has no host name for each bucket.
        let config = Builder::from(&aws::bounded(&session.sdk))
            .force_path_style(session.sdk.endpoint_url().is_some());
        let s3 = aws_sdk_s3::Client::from_conf(config.build());
        Self { name: name.map_or_else(default, str::to_owned), account, s3 }
    }

    /// Refuses a bucket that exists and is not fit to hold the functions' code.
    pub async fn exists(&self) -> Outcome<bool> {
        let Account { id, region, .. } = self.account;
        let request = self.s3.head_bucket().bucket(&self.name).expected_bucket_owner(id);
        let answer = Box::pin(request.send()).await;
        // The answer to a HEAD request has no body, so only its status tells.
        match answer.as_ref().err().and_then(SdkError::raw_response).map(|it| it.status().as_u16())
        {
            Some(404) => return Ok(false),
            Some(301) => return Err(self.unfit(&format!("is not in {region}"))),
            Some(403) => {
                return Err(self.unfit(&format!(
                    "does not belong to the account {id}, or else these credentials lack \
                     s3:ListBucket on it"
                )));
            }
            _ => drop(answer.or_fault("HeadBucket")?),
        }
        if self.blocks_public_access().await? {
            Ok(true)
        } else {
            Err(self.unfit("does not have all four of the settings that block public access"))
        }
    }

    async fn blocks_public_access(&self) -> Outcome<bool> {
        let request = self.s3.get_public_access_block().bucket(&self.name);
        let answer = Box::pin(request.expected_bucket_owner(&self.account.id).send()).await;
        if answer
            .as_ref()
            .is_err_and(|it| it.code() == Some("NoSuchPublicAccessBlockConfiguration"))
        {
            return Ok(false);
        }
        let answer = answer.or_fault("GetPublicAccessBlock")?;
        Ok(answer.public_access_block_configuration == Some(all_blocked()))
    }

    pub async fn create(&self, tags: &Tags) -> Outcome {
        let Account { id, region, .. } = self.account;
        // S3 rejects a location constraint of us-east-1, which is its default.
        let location = (region != "us-east-1").then(|| region.as_str().into());
        let tags =
            tags.iter().flat_map(|(key, value)| Tag::builder().key(key).value(value).build());
        let tags = Some(tags.collect::<Vec<_>>()).filter(|tags| !tags.is_empty());
        let settings = (location.is_some() || tags.is_some()).then(|| {
            let settings = CreateBucketConfiguration::builder().set_location_constraint(location);
            settings.set_tags(tags).build()
        });
        let request = self.s3.create_bucket().bucket(&self.name);
        let answer = Box::pin(request.set_create_bucket_configuration(settings).send()).await;
        match answer.as_ref().err().and_then(ProvideErrorMetadata::code) {
            // The answer to an earlier try was lost.
            Some("BucketAlreadyOwnedByYou") => {}
            Some("BucketAlreadyExists") => return Err(self.unfit("belongs to another account")),
            _ => drop(answer.or_fault("CreateBucket")?),
        }
        // New buckets block it already, and so some organizations deny the call that sets it:
        // https://docs.aws.amazon.com/AmazonS3/latest/userguide/access-control-block-public-access.html
        if self.blocks_public_access().await? {
            return Ok(());
        }
        let request =
            self.s3.put_public_access_block().bucket(&self.name).expected_bucket_owner(id);
        let answer =
            Box::pin(request.public_access_block_configuration(all_blocked()).send()).await;
        Ok(answer.or_fault("PutPublicAccessBlock").map(drop)?)
    }

    /// Earlier zips stay, since CloudFormation needs the last one to roll an update back.
    pub async fn upload(&self, zip: Zip) -> Outcome {
        let request = self.s3.put_object().bucket(&self.name).key(zip.key).body(zip.bytes.into());
        let timeouts = TimeoutConfig::builder()
            .operation_attempt_timeout(UPLOAD_TIME)
            .operation_timeout(UPLOAD_TIME);
        let request = (request.expected_bucket_owner(&self.account.id).customize())
            .config_override(Builder::new().timeout_config(timeouts.build()));
        Ok(Box::pin(request.send()).await.or_fault("PutObject").map(drop)?)
    }

    fn unfit(&self, why: &str) -> Failure {
        let message = format!("the bucket {} {why}\nTo use another, give --bucket.", self.name);
        Failure::refused(Code::InvalidSpec, message)
    }
}

fn all_blocked() -> PublicAccessBlockConfiguration {
    PublicAccessBlockConfiguration::builder()
        .block_public_acls(true)
        .ignore_public_acls(true)
        .block_public_policy(true)
        .restrict_public_buckets(true)
        .build()
}
