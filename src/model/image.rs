//! References to container images, such as `repo/web:9f2c`.

use std::collections::BTreeMap;

/// The digest of each container's image, by the container's name, as far as ECS has reported them.
pub type Digests = BTreeMap<String, String>;

/// `image` without its tag and digest.
pub fn repository(image: &str) -> &str {
    split(image).0
}

/// `image` without its registry, whose name in ECR is longer than all the rest.
/// <https://github.com/distribution/reference/blob/main/normalize.go>
pub fn without_registry(image: &str) -> &str {
    let is_a_host = |host: &str| host.contains(['.', ':']) || host == "localhost";
    image.split_once('/').filter(|(host, _)| is_a_host(host)).map_or(image, |(_, rest)| rest)
}

/// `repo:tag` for `repo:tag@digest`. An image that has only a digest stays as it is.
pub fn by_tag(image: &str) -> &str {
    image.split_once('@').filter(|_| tag(image).is_some()).map_or(image, |(named, _)| named)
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
