//! Long names, cut down to what a reader needs.

use std::collections::BTreeSet;

use crate::model::{
    DefinitionArn, abbreviated, by_tag, is_a_commit, listed, repository, tag, without_registry,
};

/// The images that are shown together.
pub struct ImageNames<'a>(BTreeSet<&'a str>);

impl<'a> ImageNames<'a> {
    pub fn of(images: impl IntoIterator<Item = &'a String>) -> Self {
        Self(images.into_iter().map(|image| repository(image)).collect())
    }

    /// `image` with as much of its digest as Docker shows, and without its registry, unless that tells
    /// it from another of these. A tag that is a commit's hash is cut short.
    pub fn short(&self, image: &str) -> String {
        let own = repository(image);
        let is_namesake = |it: &&str| *it != own && without_registry(it) == without_registry(own);
        let image = if self.0.iter().any(is_namesake) { image } else { without_registry(image) };
        let (name, digest) = image.split_once('@').map_or((image, None), |(a, b)| (a, Some(b)));
        let name = match tag(image).filter(|tag| is_a_commit(tag)) {
            Some(commit) => format!("{}:{}…", repository(name), abbreviated(commit)),
            None => name.to_owned(),
        };
        digest.map_or(name.clone(), |digest| format!("{name}@{}", short_digest(digest)))
    }

    /// As [`Self::short`], with a digest only if there is no tag.
    pub fn brief(&self, image: &str) -> String {
        self.short(by_tag(image))
    }

    /// Each of `images` once, in brief.
    pub fn list<'i>(&self, images: impl Iterator<Item = &'i String>) -> String {
        let mut seen = BTreeSet::new();
        listed(images.filter(|image| seen.insert(*image)).map(|image| self.brief(image)))
    }
}

/// Whether `version` is the tag of one of `images`, so that a reader needs only the version.
pub fn are_named_by<'i>(
    version: Option<&str>,
    mut images: impl Iterator<Item = &'i String>,
) -> bool {
    version.is_some() && images.any(|image| tag(image) == version)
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

/// Its number alone, or its family if it has no number yet.
pub fn revision(definition: &DefinitionArn) -> String {
    definition.revision().map_or_else(|| definition.name().to_owned(), |number| number.to_string())
}

pub fn version(version: &str) -> String {
    cut(abbreviated(version), 16)
}

fn cut(text: &str, columns: usize) -> String {
    console::truncate_str(&crate::model::printable(text), columns, "…").into_owned()
}
