//! The names of images and repositories.

use super::OTHER_REGISTRIES;

pub struct Name {
    /// With its host, if it has one.
    pub repository: String,
    /// It counts only where there is no digest.
    pub tag: String,
    pub digest: Option<String>,
}

impl Name {
    pub fn read(reference: &str) -> Self {
        let (name, digest) = match reference.split_once('@') {
            Some((name, digest)) => (name, Some(digest.to_owned())),
            None => (reference, None),
        };
        let (repository, tag) = split_tag(name).unwrap_or((name, "latest"));
        Self { repository: usual(repository), tag: tag.to_owned(), digest }
    }
}

/// A colon before the last slash belongs to the registry's port.
pub fn split_tag(name: &str) -> Option<(&str, &str)> {
    name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'))
}

/// What the names of a registry's repositories begin with.
pub fn prefix_of(account: &str, region: &str) -> String {
    if account == OTHER_REGISTRIES {
        return String::new();
    }
    let china = if region.starts_with("cn-") { ".cn" } else { "" };
    format!("{account}.dkr.ecr.{region}.amazonaws.com{china}/")
}

/// `repository` under its registry's usual host, if it is under one for FIPS or IPv6.
pub fn usual(repository: &str) -> String {
    let (host, path) = repository.split_once('/').unwrap_or_default();
    match host.split('.').collect::<Vec<_>>()[..] {
        [account, "dkr", "ecr-fips", region, "amazonaws", "com"]
        | [account, "dkr-ecr" | "dkr-ecr-fips", region, "on", ..] => {
            prefix_of(account, region) + path
        }
        _ => repository.to_owned(),
    }
}
