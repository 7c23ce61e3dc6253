//! Container images: their names, such as `repo/web:9f2c`, and the code that those mean.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Inspection;

/// An image under the name that somebody typed, which never has a digest that gatepost appended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Image {
    Known {
        name: String,
        digest: String,
        /// If `digest` is an index's, those of its images. ECS may report any of them.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        builds: Vec<String>,
    },
    Unknown {
        name: String,
    },
}

/// By container.
pub type ContainerImages = BTreeMap<String, Image>;

impl Image {
    /// It is known if `digest` is given, or is in its name.
    pub fn new(name: &str, digest: Option<&str>) -> Self {
        match digest_in(name).or(digest) {
            Some(digest) => {
                Self::Known { name: name.into(), digest: digest.into(), builds: Vec::new() }
            }
            None => Self::Unknown { name: name.into() },
        }
    }

    /// This image with what an inspection of it has `found`.
    #[must_use]
    pub fn inspected(self, found: Option<&Inspection>) -> Self {
        let Some(known) = found.and_then(Inspection::known) else { return self };
        let builds = known.digests().skip(1).cloned().collect();
        Self::Known { name: self.name().into(), digest: known.digest.clone(), builds }
    }

    pub fn name(&self) -> &str {
        let (Self::Known { name, .. } | Self::Unknown { name }) = self;
        name
    }

    pub fn digest(&self) -> Option<&str> {
        if let Self::Known { digest, .. } = self { Some(digest) } else { None }
    }

    /// Takes `digest` for its own, unless it has one.
    pub fn learn(&mut self, digest: Option<&String>) {
        if let Self::Unknown { name } = self {
            *self = Self::new(name, digest.map(String::as_str));
        }
    }

    /// Whether ECS or a registry would mean this image by `other`.
    pub fn has(&self, other: &str) -> bool {
        matches!(self, Self::Known { digest, builds, .. }
            if digest == other || builds.iter().any(|build| build == other))
    }

    /// Whether both are known to be the same code.
    pub fn is(&self, other: &Self) -> bool {
        other.digest().is_some_and(|digest| self.has(digest))
            || self.digest().is_some_and(|digest| other.has(digest))
    }

    /// Whether nothing shows the two to be different code. Names count only for want of digests.
    pub fn may_be(&self, other: &Self) -> bool {
        let are_known = self.digest().and(other.digest()).is_some();
        if are_known { self.is(other) } else { is_same_image(self.name(), other.name()) }
    }

    /// The name that gets this very code, as far as that is known.
    pub fn pinned(&self) -> String {
        self.digest().map_or_else(|| self.name().into(), |digest| pinned(self.name(), digest))
    }
}

/// The digest of each container's image, by the container's name, as far as ECS has reported them.
pub type Digests = BTreeMap<String, String>;

/// `image` without its tag and digest.
pub fn repository(image: &str) -> &str {
    split(image).0
}

/// The tag of `image`. With neither a tag nor a digest, a registry gives `latest`.
pub fn tag(image: &str) -> Option<&str> {
    split(image).1.or((!has_digest(image)).then_some("latest"))
}

/// Whether `image` names its content, so that nobody can push other code over it.
pub fn has_digest(image: &str) -> bool {
    image.contains('@')
}

pub fn digest_in(image: &str) -> Option<&str> {
    image.split_once('@').map(|(_, digest)| digest)
}

/// Whether `text` is `sha256:` and 64 hex digits.
pub fn is_digest(text: &str) -> bool {
    let is_hex = |digit: u8| matches!(digit, b'0'..=b'9' | b'a'..=b'f');
    text.strip_prefix("sha256:").is_some_and(|hex| hex.len() == 64 && hex.bytes().all(is_hex))
}

/// `image` as gatepost registers it: `repo:tag@digest`. One that has a digest stays as it is.
pub fn pinned(image: &str, digest: &str) -> String {
    if has_digest(image) { image.to_owned() } else { format!("{image}@{digest}") }
}

/// Whether two references are spellings of one image.
pub fn is_same_image(a: &str, b: &str) -> bool {
    let digests = [a, b].map(digest_in);
    repository(a) == repository(b)
        && match digests {
            [Some(a), Some(b)] => a == b,
            [None, None] => tag(a) == tag(b),
            _ => false,
        }
}

fn split(image: &str) -> (&str, Option<&str>) {
    let name = image.split('@').next().unwrap_or_default();
    match name.rsplit_once(':') {
        // A colon before the last slash belongs to the registry's port.
        Some((repository, tag)) if !tag.contains('/') => (repository, Some(tag)),
        _ => (name, None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repository_keeps_its_port_and_drops_tag_and_digest() {
        for image in
            ["r:5000/web", "r:5000/web:v1", "r:5000/web@sha256:0a", "r:5000/web:v1@sha256:0a"]
        {
            assert_eq!(repository(image), "r:5000/web");
        }
    }

    #[test]
    fn an_image_is_the_same_however_it_is_spelled() {
        assert!(is_same_image("r:5000/web", "r:5000/web:latest"));
        assert!(is_same_image("web:v1@sha256:0a", "web@sha256:0a"));
        assert!(!is_same_image("web:v1@sha256:0a", "web:v1"));
        assert!(!is_same_image("web:v1", "api:v1"));
    }
}
