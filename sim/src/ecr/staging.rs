//! Playing those who push and delete images. A name is as a task definition would have it, with its
//! host if it has one.

use std::sync::Arc;

use super::name::{Name, usual};
use super::{Image, digest_of};
use crate::Sim;

impl Sim {
    /// The digest that `reference` has now, or had when it was deleted: that of its index, if it
    /// has one. A tag that was never pushed has one all the same.
    pub fn image_digest(&self, reference: &str) -> String {
        let registry = &mut self.world().registry;
        let digest = registry.resolve(&Name::read(reference));
        registry.whole(&digest)
    }

    /// Pushes a new image over a tag, and returns its digest. It is described as the last one was.
    pub fn push_image(&self, reference: &str) -> String {
        let last = self.image_digest(reference);
        let digest = {
            let registry = &mut self.world().registry;
            registry.pushed += 1;
            let digest = digest_of(&format!("push {}", registry.pushed));
            if let Some(image) = registry.described.get(&last).cloned() {
                registry.described.insert(digest.clone(), image);
            }
            digest
        };
        self.tag_image(reference, &digest);
        self.image_digest(reference)
    }

    /// Points a tag at an image that is known by its digest, and brings back either if it was gone.
    pub fn tag_image(&self, reference: &str, digest: &str) {
        assert!(!reference.contains('@'), "only a tag can move: {reference}");
        let Name { repository, tag, .. } = Name::read(reference);
        let registry = &mut self.world().registry;
        registry.untagged.remove(&(repository.clone(), tag.clone()));
        registry.deleted.remove(&(repository.clone(), digest.to_owned()));
        registry.tags.entry(repository).or_default().insert(tag, digest.to_owned());
    }

    /// Says what the image that `reference` now has is like.
    pub fn describe_image(&self, reference: &str, image: Image) {
        let is_platform = |platform: &String| platform.split('/').count() == 2;
        assert!(
            !image.platforms.is_empty() && image.platforms.iter().all(is_platform),
            "an image needs platforms such as linux/amd64: {image:?}"
        );
        let digest = self.image_digest(reference);
        self.world().registry.described.insert(digest, Arc::new(image));
    }

    /// As in ECR, a digest deletes the image with all of its tags. A tag deletes that tag, and the
    /// image too if it has no other.
    pub fn delete_image(&self, reference: &str) {
        let (name, digest) = (Name::read(reference), self.image_digest(reference));
        let registry = &mut self.world().registry;
        if name.digest.is_none() {
            registry.untagged.insert((name.repository.clone(), name.tag));
            let is_left =
                |tag: &String| !registry.untagged.contains(&(name.repository.clone(), tag.clone()));
            let mut tags = registry.tags[&name.repository].iter();
            if tags.any(|(tag, tagged)| *tagged == digest && is_left(tag)) {
                return;
            }
        }
        registry.deleted.insert((name.repository, digest));
    }

    /// Archives an image, so that it can be neither read nor pulled.
    pub fn archive_image(&self, reference: &str) {
        let place = (Name::read(reference).repository, self.image_digest(reference));
        self.world().registry.archived.insert(place);
    }

    /// Deletes a repository for good.
    pub fn delete_repository(&self, repository: &str) {
        self.world().registry.deleted_repositories.insert(usual(repository));
    }

    /// Denies every call about a repository. Tasks have a role of their own, and go on pulling.
    pub fn deny_repository(&self, repository: &str) {
        self.world().registry.denied.insert(usual(repository));
    }

    /// Makes the repositories under `prefix/` a pull-through cache. It has an image only once a
    /// task has pulled that by its tag.
    pub fn pull_through_cache(&self, prefix: &str) {
        self.world().registry.caches.insert(usual(prefix));
    }

    /// Has `pushes` say, at each read, how often others have pushed over a tag such as `latest`. It
    /// runs while the simulator is locked, so it must not call it.
    pub fn on_pull(&self, pushes: impl Fn(&str) -> usize + Send + 'static) {
        self.world().registry.by_others = Some(Box::new(pushes));
    }

    /// Has `rule` describe each image by its tag, or say that there is none. It runs while the
    /// simulator is locked, so it must not call it.
    pub fn describe_images(&self, rule: impl Fn(&str) -> Option<Image> + Send + 'static) {
        self.world().registry.by_tag = Some(Box::new(rule));
    }
}
