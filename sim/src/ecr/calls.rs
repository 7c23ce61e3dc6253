//! Amazon ECR's calls. Every account and Region answers, and lets the caller in unless a test says
//! otherwise.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::documents::{self, DOCKER, Format};
use super::name::{Name, prefix_of};
use super::{Absence, Registry, digest_of};
use crate::ACCOUNT;
use crate::error::{ApiError, Reply, require_batch};
use crate::json::{object, parse};
use crate::page::Paging;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct GetImages {
    repository_name: String,
    image_ids: Vec<ImageId>,
    #[serde(default)]
    accepted_media_types: Vec<String>,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct ImageId {
    image_tag: Option<String>,
    image_digest: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct GetUrl {
    repository_name: String,
    layer_digest: String,
}

/// A failure's code and reason.
type Failure = (&'static str, &'static str);

const NOT_FOUND: Failure = ("ImageNotFound", "Requested image not found");

impl Registry {
    /// `origin` is where the caller can reach the simulator for a download.
    pub fn call(
        &mut self,
        operation: &str,
        input: &Value,
        region: &str,
        origin: &str,
        page_size: usize,
    ) -> Reply {
        let account = input["registryId"].as_str().unwrap_or(ACCOUNT);
        let prefix = prefix_of(account, region);
        match operation {
            "BatchGetImage" => self.get_images(&parse(input)?, account, &prefix),
            "GetDownloadUrlForLayer" => self.get_url(parse(input)?, &prefix, origin),
            "DescribePullThroughCacheRules" => {
                let prefixes = self.caches.iter().filter_map(|it| it.strip_prefix(&prefix));
                let rules =
                    prefixes.map(|it| json!({"ecrRepositoryPrefix": it, "registryId": account}));
                let (rules, token) = parse::<Paging>(input)?.cut_by_position(page_size, rules)?;
                Ok(object(json!({"pullThroughCacheRules": rules, "nextToken": token})))
            }
            _ => Err(ApiError::not_simulated(operation)),
        }
    }

    /// The blob at the path of a URL that `GetDownloadUrlForLayer` gave, as text.
    pub fn download(&self, path: &str) -> Reply {
        let place = path.trim_start_matches('/').rsplit_once("/blobs/");
        let blob = place.and_then(|(name, digest)| self.blobs.get(&(name.into(), digest.into())));
        let blob = blob.ok_or_else(|| ApiError::new("NoSuchKey", "The key does not exist."))?;
        Ok(blob.as_str().into())
    }

    /// The whole name of a repository that the caller may read.
    fn open(&self, prefix: &str, name: &str) -> Result<String, ApiError> {
        let repository = format!("{prefix}{name}");
        if self.denied.contains(&repository) {
            let message = format!("User is not authorized to read the repository {name}");
            return Err(ApiError::new("AccessDeniedException", message));
        }
        let is_unmade =
            self.is_cache(&repository) && self.cached.iter().all(|(it, _)| *it != repository);
        if is_unmade || self.deleted_repositories.contains(&repository) {
            let message = format!("The repository with name '{name}' does not exist");
            return Err(ApiError::new("RepositoryNotFoundException", message));
        }
        Ok(repository)
    }

    fn get_images(&mut self, request: &GetImages, account: &str, prefix: &str) -> Reply {
        require_batch("imageIds", &request.image_ids, 100)?;
        let repository = self.open(prefix, &request.repository_name)?;
        let (mut images, mut failures) = (Vec::new(), Vec::new());
        for id in &request.image_ids {
            match self.look_up(&repository, id) {
                Ok(digest) => {
                    // ECR never translates what is asked for by its digest.
                    let by_tag = id.image_digest.is_none();
                    let accepted = if by_tag { &request.accepted_media_types[..] } else { &[] };
                    let (digest, manifest) = self.serve(&repository, digest, accepted);
                    images.push(json!({
                        "registryId": account,
                        "repositoryName": request.repository_name,
                        "imageId": object(json!({"imageDigest": digest, "imageTag": id.image_tag})),
                        "imageManifestMediaType": manifest["mediaType"],
                        "imageManifest": manifest.to_string(),
                    }));
                }
                Err((code, reason)) => failures.push(json!({
                    "imageId": object(json!(id)),
                    "failureCode": code,
                    "failureReason": reason,
                })),
            }
        }
        // ECR promises no order.
        images.reverse();
        Ok(json!({"images": images, "failures": failures}))
    }

    fn look_up(&mut self, repository: &str, id: &ImageId) -> Result<String, Failure> {
        let is_digest = |text: &String| {
            let hex = text.strip_prefix("sha256:").and_then(|hex| hex::decode(hex).ok());
            hex.is_some_and(|bytes| bytes.len() == 32)
        };
        let (tag, digest) = match (&id.image_tag, &id.image_digest) {
            (None, None) => return Err(("MissingDigestAndTag", "Invalid request parameters")),
            (_, Some(digest)) if !is_digest(digest) => {
                return Err(("InvalidImageDigest", "Invalid request parameters"));
            }
            (Some(tag), _) => (tag.clone(), None),
            (None, digest) => (String::new(), digest.clone()),
        };
        let found = match self.find(&Name { repository: repository.to_owned(), tag, digest }) {
            Ok(found) => found,
            Err(Absence::Archived) => return Err(("ImageInaccessible", "The image is archived")),
            Err(Absence::Image | Absence::Repository) => return Err(NOT_FOUND),
        };
        if self.awaits_first_pull(repository, &found) {
            return Err(NOT_FOUND);
        }
        if id.image_digest.as_ref().is_some_and(|digest| *digest != found) {
            return Err(("ImageTagDoesNotMatchDigest", "The tag is on another image"));
        }
        Ok(found)
    }

    /// A manifest and its digest. One of a type that is not `accepted` is translated, and nothing
    /// can be pulled by the digest that it then has.
    fn serve(&mut self, repository: &str, digest: String, accepted: &[String]) -> (String, Value) {
        let (builds, format) = (self.builds_of(&digest), Format::of(&self.whole(&digest)));
        let media_type = if builds.len() > 1 { format.index } else { format.manifest };
        let is_accepted = accepted.is_empty() || accepted.iter().any(|it| it == media_type);
        if is_accepted && builds.len() > 1 {
            return (digest, format.index(&builds));
        }
        let (platform, build) = &builds[0];
        let config = documents::config(&self.image(&digest), platform, build);
        let manifest = if is_accepted { format } else { &DOCKER }.manifest(&config);
        self.blobs.insert((repository.to_owned(), digest_of(&config)), config);
        if is_accepted {
            return (digest, manifest);
        }
        let translated = digest_of(&manifest.to_string());
        self.deleted.insert((repository.to_owned(), translated.clone()));
        (translated, manifest)
    }

    fn get_url(&self, request: GetUrl, prefix: &str, origin: &str) -> Reply {
        let place = (self.open(prefix, &request.repository_name)?, request.layer_digest);
        if !self.blobs.contains_key(&place) {
            return Err(ApiError::new("LayersNotFoundException", "The layer does not exist"));
        }
        let (repository, digest) = place;
        let url = format!("{origin}/{repository}/blobs/{digest}?X-Amz-Signature=presigned");
        Ok(json!({"downloadUrl": url, "layerDigest": digest}))
    }
}
