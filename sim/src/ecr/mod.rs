//! Container registries, in which every image exists until a test says otherwise, and any tag can
//! be pushed over.
//!
//! An image's digest is made up from its tag or its push, and is not the hash of its manifest.

mod calls;
mod documents;
mod name;
mod staging;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use sha2::{Digest, Sha256};

use self::name::Name;

/// The id of a registry that stands in for all but ECR. A repository's name there is its whole name
/// elsewhere, such as `ghcr.io/shop/web`.
pub const OTHER_REGISTRIES: &str = "000000000000";

/// What an image is, apart from its code. The default runs anywhere, and sets nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Image {
    /// Such as `linux/amd64` and `linux/arm64`. With more than one, the image is an index.
    pub platforms: Vec<String>,
    /// Its `ENTRYPOINT`.
    pub entry_point: Vec<String>,
    /// Its `CMD`.
    pub command: Vec<String>,
    /// Its `STOPSIGNAL`.
    pub stop_signal: Option<String>,
    /// Its labels.
    pub labels: BTreeMap<String, String>,
}

impl Default for Image {
    fn default() -> Self {
        Self {
            platforms: ["linux/amd64", "linux/arm64", "windows/amd64"].map(str::to_owned).into(),
            entry_point: Vec::new(),
            command: Vec::new(),
            stop_signal: None,
            labels: BTreeMap::new(),
        }
    }
}

/// What a container got from its registry.
pub struct Pulled {
    /// The digest that its name resolved to.
    pub digest: String,
    /// That of the whole image, even if the name was of one of its builds.
    pub whole: String,
    /// That of the build for its platform.
    pub build: String,
    pub image: Arc<Image>,
}

impl Pulled {
    pub fn reported(&self, as_build: bool) -> &str {
        if as_build { &self.build } else { &self.digest }
    }
}

type ByTag<T> = Option<Box<dyn Fn(&str) -> T + Send>>;
/// A repository and a digest.
type Place = (String, String);

#[derive(Default)]
pub struct Registry {
    /// The digest under each repository's tags, as far as they have been used.
    tags: BTreeMap<String, BTreeMap<String, String>>,
    pushed: u64,
    by_others: ByTag<usize>,
    by_tag: ByTag<Option<Image>>,
    /// By digest.
    described: BTreeMap<String, Arc<Image>>,
    plain: Arc<Image>,
    /// The index and the platform of each build whose digest has been given out.
    builds: BTreeMap<String, (String, String)>,
    /// The configs of the manifests that have been served.
    blobs: BTreeMap<Place, String>,

    /// Repositories and tags.
    untagged: BTreeSet<(String, String)>,
    deleted: BTreeSet<Place>,
    archived: BTreeSet<Place>,
    deleted_repositories: BTreeSet<String>,
    denied: BTreeSet<String>,
    /// The prefixes of pull-through caches, with their hosts.
    caches: BTreeSet<String>,
    cached: BTreeSet<Place>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Absence {
    Repository,
    Image,
    Archived,
}

impl Registry {
    /// The digest that `name` has, or last had.
    fn resolve(&mut self, name: &Name) -> String {
        if let Some(digest) = &name.digest {
            return digest.clone();
        }
        let tags = self.tags.entry(name.repository.clone()).or_default();
        let first = || digest_of(&format!("{}:{}", name.repository, name.tag));
        let digest = tags.entry(name.tag.clone()).or_insert_with(first);
        let digest = match self.by_others.as_ref().map_or(0, |pushes| pushes(&name.tag)) {
            0 => digest.clone(),
            pushes => digest_of(&format!("{digest} {pushes}")),
        };
        // A later pull by digest has no tag to go by.
        if let Some(image) = self.by_tag.as_ref().and_then(|rule| rule(&name.tag)) {
            self.described.entry(digest.clone()).or_insert_with(|| Arc::new(image));
        }
        digest
    }

    /// The digest of the index that lists `digest`, or else `digest` itself.
    fn whole(&self, digest: &str) -> String {
        self.builds.get(digest).map_or(digest, |(index, _)| index).to_owned()
    }

    fn image(&self, digest: &str) -> Arc<Image> {
        Arc::clone(self.described.get(&self.whole(digest)).unwrap_or(&self.plain))
    }

    /// The platform and the digest of each build that `digest` stands for.
    fn builds_of(&mut self, digest: &str) -> Vec<(String, String)> {
        if let Some((_, platform)) = self.builds.get(digest) {
            return vec![(platform.clone(), digest.to_owned())];
        }
        let image = self.image(digest);
        if let [only] = &image.platforms[..] {
            return vec![(only.clone(), digest.to_owned())];
        }
        let builds = image.platforms.iter().map(|platform| {
            let build = digest_of(&format!("{digest} for {platform}"));
            self.builds.insert(build.clone(), (digest.to_owned(), platform.clone()));
            (platform.clone(), build)
        });
        builds.collect()
    }

    /// The digest of `name`, if a pull can have it. A cache would get it from upstream.
    fn find(&mut self, name: &Name) -> Result<String, Absence> {
        let digest = self.resolve(name);
        let place = (name.repository.clone(), self.whole(&digest));
        let lacks_tag = name.digest.is_none()
            && (self.untagged.contains(&(name.repository.clone(), name.tag.clone()))
                || self.by_tag.as_ref().is_some_and(|rule| rule(&name.tag).is_none()));
        if self.deleted_repositories.contains(&name.repository) {
            Err(Absence::Repository)
        } else if lacks_tag || self.deleted.contains(&place) {
            Err(Absence::Image)
        } else if self.archived.contains(&place) {
            Err(Absence::Archived)
        } else {
            Ok(digest)
        }
    }

    fn is_cache(&self, repository: &str) -> bool {
        let mut rests = self.caches.iter().filter_map(|prefix| repository.strip_prefix(prefix));
        rests.any(|rest| rest.starts_with('/'))
    }

    fn awaits_first_pull(&self, repository: &str, digest: &str) -> bool {
        self.is_cache(repository)
            && !self.cached.contains(&(repository.to_owned(), self.whole(digest)))
    }

    /// Pulls `reference` for a task, or `pinned` from its repository. An error is ECS's reason.
    pub fn pull(
        &mut self,
        reference: &str,
        pinned: Option<&str>,
        platform: &str,
    ) -> Result<Pulled, String> {
        let failure = |why: &str| {
            format!("CannotPullContainerError: failed to resolve ref {reference}: {why}")
        };
        let mut name = Name::read(reference);
        name.digest = pinned.map(str::to_owned).or(name.digest);
        let digest = self.find(&name).map_err(|_| failure("not found"))?;
        let whole = self.whole(&digest);
        if self.awaits_first_pull(&name.repository, &digest) {
            // https://github.com/aws/containers-roadmap/issues/2837
            if name.digest.is_some() {
                return Err(failure("not found"));
            }
            self.cached.insert((name.repository, whole.clone()));
        }
        let build =
            self.builds_of(&digest).into_iter().find(|(built_for, _)| built_for == platform);
        let (_, build) = build.ok_or_else(|| {
            failure(&format!("manifest does not contain descriptor matching platform '{platform}'"))
        })?;
        Ok(Pulled { image: self.image(&digest), digest, whole, build })
    }
}

fn digest_of(content: &str) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(content)))
}

/// `reference` without a digest that follows a tag.
pub fn as_tagged(reference: &str) -> &str {
    let name = reference.split('@').next().unwrap_or_default();
    if name::split_tag(name).is_some() { name } else { reference }
}
