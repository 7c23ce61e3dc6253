//! Where in ECR an image is, by its name.

use crate::aws::ecr::{ImageId, Registry, Repository};
use crate::config::Config;
use crate::model::{repository, tag};

/// What comes between the account and the Region in a registry's host, and what comes after.
const HOSTS: [(&str, &str); 6] = [
    ("dkr.ecr.", ".amazonaws.com"),
    ("dkr.ecr-fips.", ".amazonaws.com"),
    ("dkr.ecr.", ".amazonaws.com.cn"),
    ("dkr-ecr.", ".on.aws"),
    ("dkr-ecr-fips.", ".on.aws"),
    ("dkr-ecr.", ".on.amazonwebservices.com.cn"),
];

/// Nothing for an image of any other registry. Beside a digest, a tag is only a label.
pub fn locate(image: &str, config: &Config) -> Option<(Repository, ImageId)> {
    let id = match image.split_once('@') {
        Some((_, digest)) => ImageId::Digest(digest.to_owned()),
        None => ImageId::Tag(tag(image)?.to_owned()),
    };
    let name = repository(image);
    Some((in_ecr(name).or_else(|| in_stand_in(name, config))?, id))
}

fn in_ecr(name: &str) -> Option<Repository> {
    let (host, name) = name.split_once('/')?;
    let (account, rest) = host.split_once('.')?;
    let region =
        HOSTS.iter().find_map(|(before, after)| rest.strip_prefix(before)?.strip_suffix(after))?;
    let is_account = account.len() == 12 && account.bytes().all(|it| it.is_ascii_digit());
    let is_region = region.contains('-')
        && region.bytes().all(|it| matches!(it, b'a'..=b'z' | b'0'..=b'9' | b'-'));
    let registry = Registry { account: account.to_owned(), region: Some(region.to_owned()) };
    (is_account && is_region).then(|| Repository { registry, name: name.to_owned() })
}

/// A registry on this machine is a real one, even beside the simulator, and is left to the command.
fn in_stand_in(name: &str, config: &Config) -> Option<Repository> {
    let registry = Registry { account: config.stand_in_registry.clone()?, region: None };
    let is_local = name.split([':', '/']).next() == Some("127.0.0.1");
    (!is_local).then(|| Repository { registry, name: name.to_owned() })
}
