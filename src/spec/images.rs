//! The rules for the images that a spec gives.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex_lite::Regex;

use super::{Name, Problems, excerpt};
use crate::model::{Images, digest_in, has_digest, is_digest, repository};

/// An image's name up to its digest.
/// <https://github.com/distribution/reference/blob/main/reference.go>
static IMAGE_NAME: LazyLock<Regex> = LazyLock::new(|| {
    let host = r"(?:[a-zA-Z0-9-]+(?:\.[a-zA-Z0-9-]+)+(?::\d+)?|[a-zA-Z0-9-]+:\d+)";
    let part = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*";
    Regex::new(&format!(r"^(?:{host}/)?{part}(?:/{part})*(?::\w[\w.-]{{0,127}})?$"))
        .expect("the pattern is valid")
});

impl Problems {
    pub fn images(&mut self, images: &Images) {
        let mut repositories = BTreeSet::new();
        for (path, image) in images.listed() {
            if self.note(&path, Name::Image.check(image)).is_some()
                && !repositories.insert(repository(image))
            {
                let advice = "give each container its image by name, in Images";
                self.add(path, format!("is a second image from {}; {advice}", repository(image)));
            }
        }
        for (name, image) in &images.by_container {
            if self.note("Images", Name::Family.check(name)).is_some() {
                self.name(&format!("Images.{name}"), Name::Image, image);
            }
        }
    }
}

pub fn check_image_name(image: &str) -> Result<(), String> {
    let name = image.split('@').next().unwrap_or_default();
    if !IMAGE_NAME.is_match(name) || !digest_in(image).is_none_or(is_digest) {
        Err(format!(
            "{} is not a name that a registry takes. Write REPOSITORY:TAG, with the repository in \
             lower case and no https://, or REPOSITORY@sha256: and 64 hex digits",
            excerpt(image)
        ))
    } else if name == repository(image) && !has_digest(image) {
        Err(format!(
            "{image} has no tag. Add the build's, or write {image}:latest if you mean that"
        ))
    } else {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_name_that_a_registry_takes_is_an_image() {
        let digest = format!("sha256:{}", "ab".repeat(32));
        let (pinned, both) = (format!("web@{digest}"), format!("localhost:5000/a/b:1@{digest}"));
        let ecr = "111122223333.dkr.ecr.eu-west-1.amazonaws.com/team/a__b--c.d:V1.2_x";
        for good in ["web:1", "Registry.Example.com/web:1", &pinned, &both, ecr] {
            assert_eq!(check_image_name(good), Ok(()), "{good}");
        }
        let long = format!("web:{}", "1".repeat(129));
        let bad = "web localhost:5000/web Web:1 a/Web:1 https://a.io/web:1 a//b:1 /web:1 web:-1 \
                   web:feature/x web:1:2 web-:1 web@sha256:12 web@1";
        for bad in bad.split_whitespace().chain([&*long]) {
            assert!(check_image_name(bad).is_err(), "{bad}");
        }
    }
}
