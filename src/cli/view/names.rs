//! Long names, cut down to what a reader needs.

use std::collections::BTreeSet;

use crate::model::{repository, without_registry};

/// The images that are shown together.
pub struct ImageNames<'a>(BTreeSet<&'a str>);

impl<'a> ImageNames<'a> {
    pub fn of(images: impl IntoIterator<Item = &'a String>) -> Self {
        Self(images.into_iter().map(|image| repository(image)).collect())
    }

    /// `image` with as much of its digest as Docker shows, and without its registry, unless that tells
    /// it from another of these.
    pub fn short(&self, image: &str) -> String {
        let own = repository(image);
        let is_namesake = |it: &&str| *it != own && without_registry(it) == without_registry(own);
        let image = if self.0.iter().any(is_namesake) { image } else { without_registry(image) };
        match image.split_once('@') {
            Some((name, digest)) => format!("{name}@{}", short_digest(digest)),
            None => image.to_owned(),
        }
    }
}

pub fn short_digest(digest: &str) -> &str {
    digest.get(.."sha256:".len() + 12).unwrap_or(digest)
}

/// An AWS identity as `user/deploy` or, for a role, as its session, which is usually a person.
pub fn actor(actor: &str) -> String {
    let resource = actor.strip_prefix("arn:").and_then(|arn| arn.splitn(5, ':').nth(4));
    let session = resource.and_then(|it| it.strip_prefix("assumed-role/")?.rsplit('/').next());
    cut(session.or(resource).unwrap_or(actor), 16)
}

/// Enough of a commit's hash, and all of most other versions.
pub fn version(version: &str) -> String {
    let is_a_commit = version.len() >= 40 && version.chars().all(|c| c.is_ascii_hexdigit());
    cut(version, if is_a_commit { 9 } else { 16 })
}

fn cut(text: &str, columns: usize) -> String {
    console::truncate_str(&crate::model::printable(text), columns, "…").into_owned()
}
