//! Images, as far as it is known which code they are.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Inspection, digest_in, is_same_image, pinned};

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

    /// Takes `digest`, which a task reports, in place of any other.
    pub fn correct(&mut self, digest: &str) {
        if !self.has(digest) {
            *self = Self::new(self.name(), Some(digest));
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
