//! Manifests and configs, from Amazon ECR in any account and Region.
//!
//! Each call is tried once. Whoever inspects has one limit for all of its tries.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, OnceLock};

use aws_config::retry::RetryConfig;
use aws_config::{Region, SdkConfig};
use aws_sdk_ecr::config::interceptors::BeforeTransmitInterceptorContextRef;
use aws_sdk_ecr::config::{Builder, ConfigBag, Intercept, RuntimeComponents};
use aws_sdk_ecr::error::BoxError;
use aws_sdk_ecr::operation::batch_get_image::{BatchGetImageError, BatchGetImageOutput};
use aws_sdk_ecr::types::{ImageFailureCode, ImageIdentifier};
use aws_sdk_ecr::{Client, Config};
use aws_smithy_runtime_api::client::http::{
    HttpClient, HttpConnector, HttpConnectorSettings, SharedHttpConnector,
};
use aws_smithy_runtime_api::client::orchestrator::HttpRequest;
use aws_smithy_types::byte_stream::ByteStream;

use super::fault::{OrFault, malformed};
use crate::model::{Fault, FaultKind, Manifest, Observed};

const GET_IMAGES: &str = "BatchGetImage";
const GET_URL: &str = "GetDownloadUrlForLayer";
const DOWNLOAD: &str = "Downloading the image's config";
/// The prefix of a rule that caches every repository which no other rule does.
const EVERY_REPOSITORY: &str = "ROOT";

/// Most invocations inspect nothing, and need no client.
#[derive(Clone)]
pub struct Ecr(Arc<LazyLock<Client, Box<dyn FnOnce() -> Client + Send>>>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Registry {
    pub account: String,
    /// Absent for the stack's own.
    pub region: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Repository {
    pub registry: Registry,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ImageId {
    Tag(String),
    Digest(String),
}

#[derive(Clone)]
pub struct Served {
    pub digest: String,
    pub manifest: String,
}

/// The prefixes of a registry's pull-through cache rules.
#[derive(Clone)]
pub struct CacheRules(Vec<String>);

impl CacheRules {
    pub fn cover(&self, repository: &str) -> bool {
        self.0.iter().any(|prefix| {
            let rest = repository.strip_prefix(prefix.trim_end_matches('/'));
            prefix == EVERY_REPOSITORY || rest.is_some_and(|rest| rest.starts_with('/'))
        })
    }
}

impl Ecr {
    /// The most ids that one call takes.
    pub const BATCH: usize = 100;

    pub fn new(sdk: &SdkConfig) -> Self {
        let config = Builder::from(&super::bounded(sdk)).retry_config(RetryConfig::disabled());
        Self(Arc::new(LazyLock::new(Box::new(|| Client::from_conf(config.build())))))
    }

    /// An answer for each of `ids`. One is absent if ECR says that the image or its repository is.
    pub async fn manifests(
        &self,
        repository: &Repository,
        ids: &[ImageId],
    ) -> Result<BTreeMap<ImageId, Observed<Served>>, Fault> {
        let request = (self.0.batch_get_image())
            .registry_id(&repository.registry.account)
            .repository_name(&repository.name)
            .set_image_ids(Some(ids.iter().map(ImageId::identifier).collect()))
            .set_accepted_media_types(Some(Manifest::MEDIA_TYPES.map(str::to_owned).into()));
        let answer = request.customize().config_override(repository.registry.place()).send().await;
        let error = answer.as_ref().err().and_then(|error| error.as_service_error());
        if error.is_some_and(BatchGetImageError::is_repository_not_found_exception) {
            return Ok(ids.iter().map(|id| (id.clone(), Ok(None))).collect());
        }
        let answer = answer.or_fault(GET_IMAGES)?;
        Ok(ids.iter().map(|id| (id.clone(), served(&answer, id))).collect())
    }

    /// A config. Reading ends once it is longer than any that [`Manifest`] allows.
    pub async fn config(&self, repository: &Repository, digest: &str) -> Result<Vec<u8>, Fault> {
        let wire = Wire::default();
        let request = (self.0.get_download_url_for_layer())
            .registry_id(&repository.registry.account)
            .repository_name(&repository.name)
            .layer_digest(digest);
        let request = request.customize().config_override(repository.registry.place());
        let answer = request.interceptor(wire.clone()).send().await.or_fault(GET_URL)?;
        let (url, connector) =
            answer.download_url().zip(wire.0.get()).ok_or_else(|| malformed(GET_URL))?;
        download(connector, url).await
    }

    pub async fn cache_rules(&self, registry: &Registry) -> Result<CacheRules, Fault> {
        let (mut prefixes, mut token) = (Vec::new(), None);
        loop {
            let request = self.0.describe_pull_through_cache_rules();
            let request = request.registry_id(&registry.account).set_next_token(token);
            let answer = request.customize().config_override(registry.place()).send().await;
            let answer = answer.or_fault("DescribePullThroughCacheRules")?;
            let rules = answer.pull_through_cache_rules.unwrap_or_default();
            prefixes.extend(rules.into_iter().filter_map(|rule| rule.ecr_repository_prefix));
            token = answer.next_token;
            if token.is_none() {
                return Ok(CacheRules(prefixes));
            }
        }
    }
}

impl Registry {
    fn place(&self) -> Builder {
        match &self.region {
            Some(region) => Config::builder().region(Region::new(region.clone())),
            None => Config::builder(),
        }
    }
}

impl ImageId {
    fn identifier(&self) -> ImageIdentifier {
        match self {
            Self::Tag(tag) => ImageIdentifier::builder().image_tag(tag).build(),
            Self::Digest(digest) => ImageIdentifier::builder().image_digest(digest).build(),
        }
    }

    fn is(&self, other: Option<&ImageIdentifier>) -> bool {
        other.is_some_and(|other| match self {
            Self::Tag(tag) => other.image_tag() == Some(tag),
            Self::Digest(digest) => other.image_digest() == Some(digest),
        })
    }
}

fn served(answer: &BatchGetImageOutput, id: &ImageId) -> Observed<Served> {
    let incomplete = || malformed(GET_IMAGES);
    if let Some(image) = answer.images().iter().find(|image| id.is(image.image_id())) {
        let digest = image.image_id().and_then(ImageIdentifier::image_digest);
        let (digest, manifest) = digest.zip(image.image_manifest()).ok_or_else(incomplete)?;
        return Ok(Some(Served { digest: digest.to_owned(), manifest: manifest.to_owned() }));
    }
    let failure = answer.failures().iter().find(|failure| id.is(failure.image_id()));
    let failure = failure.ok_or_else(incomplete)?;
    match failure.failure_code().ok_or_else(incomplete)? {
        ImageFailureCode::ImageNotFound => Ok(None),
        code => {
            let reason = failure.failure_reason().unwrap_or("no reason given");
            Err(Fault::new(FaultKind::Rejected, GET_IMAGES, format!("{code}: {reason}")))
        }
    }
}

/// No fault repeats a library's message or S3's, since those may hold the presigned URL.
async fn download(connector: &SharedHttpConnector, url: &str) -> Result<Vec<u8>, Fault> {
    let broken = || Fault::new(FaultKind::Unanswered, DOWNLOAD, "the connection failed");
    let request = HttpRequest::get(url).map_err(|_| malformed(GET_URL))?;
    let answer = connector.call(request).await.map_err(|_| broken())?;
    let status = answer.status().as_u16();
    if status != 200 {
        let may_pass = matches!(status, 408 | 429 | 500..);
        let kind = if may_pass { FaultKind::Unanswered } else { FaultKind::Rejected };
        return Err(Fault::new(kind, DOWNLOAD, format!("HTTP {status}")));
    }
    let (mut body, mut bytes) = (ByteStream::new(answer.into_body()), Vec::new());
    while bytes.len() <= Manifest::MAX_CONFIG_BYTES
        && let Some(chunk) = body.try_next().await.map_err(|_| broken())?
    {
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}

/// Keeps the SDK's own way out, which only a call can get at. A download then shares its
/// connections and certificates, and goes to the simulator wherever the SDK does.
#[derive(Clone, Debug, Default)]
struct Wire(Arc<OnceLock<SharedHttpConnector>>);

impl Intercept for Wire {
    fn name(&self) -> &'static str {
        "Wire"
    }

    fn read_before_transmit(
        &self,
        _: &BeforeTransmitInterceptorContextRef<'_>,
        components: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let client = components.http_client().ok_or("the SDK has no HTTP client")?;
        let settings = HttpConnectorSettings::builder().connect_timeout(super::CONNECT_TIMEOUT);
        self.0.get_or_init(|| client.http_connector(&settings.build(), components));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::CacheRules;

    #[test]
    fn a_cache_rule_covers_whole_segments_and_root_covers_everything() {
        let rules = |prefix: &str| CacheRules(vec![prefix.into()]);
        assert!(rules("hub").cover("hub/nginx") && rules("ROOT").cover("web"));
        assert!(!rules("hub").cover("hubble/ui") && !rules("hub").cover("hub"));
    }
}
