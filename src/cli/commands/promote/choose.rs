//! Which of another environment's images and versions a promotion takes. Pure.

use std::collections::{BTreeMap, BTreeSet};

use super::Source;
use crate::api::{LiveFamily, LiveService, LiveState};
use crate::model::{listed, repository, tag, without_registry};

/// What is to be released, with each repository under the name that it has there.
#[derive(Default)]
pub struct Wanted {
    pub services: BTreeSet<String>,
    /// Those that the spec gives an image of. The source must have each.
    pub named: BTreeSet<String>,
    /// Those that its services run. One that the source lacks stays as it is.
    pub run: BTreeSet<String>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Promotion {
    pub version: Option<String>,
    pub images: Vec<String>,
}

impl Wanted {
    pub fn repositories(&self) -> impl Iterator<Item = &String> {
        self.named.union(&self.run)
    }

    pub fn extend(&mut self, other: Self) {
        self.services.extend(other.services);
        self.named.extend(other.named);
        self.run.extend(other.run);
    }

    fn counts(&self, image: &str) -> bool {
        self.repositories().any(|it| is_replica(it, image))
    }
}

/// A replica in another account or Region has the same name, in another registry.
fn is_replica(own: &str, image: &str) -> bool {
    without_registry(own) == without_registry(repository(image))
}

impl Source {
    /// `version` is that of `--version`.
    pub(super) fn choose(
        &self,
        wanted: &Wanted,
        version: Option<&String>,
    ) -> Result<Promotion, String> {
        let services = self.relevant(wanted);
        if let Some(why) = services.iter().find_map(|service| unfit(service)) {
            return Err(why);
        }
        let services: Vec<_> = services.into_iter().map(|service| &service.live).collect();
        let mut images = Vec::new();
        for own in wanted.repositories() {
            let runs_it = |live: &&LiveFamily| live.images.values().any(|it| is_replica(own, it));
            let mut runners: Vec<_> = services.iter().copied().filter(runs_it).collect();
            if runners.is_empty() {
                runners.extend(self.families.iter().filter(runs_it));
            }
            match image_of(own, &runners)? {
                Some(image) => images.push(image),
                None if wanted.named.contains(own) => {
                    return Err(format!(
                        "nothing there runs {}, of which the spec gives an image; give that with --image",
                        without_registry(own)
                    ));
                }
                None => {}
            }
        }
        if images.is_empty() {
            let names = listed(wanted.repositories().map(|it| without_registry(it)));
            return Err(format!("no service there runs any of these repositories: {names}"));
        }
        let versions: BTreeSet<_> = services.iter().filter_map(|it| it.version.as_ref()).collect();
        if versions.len() > 1 && version.is_none() {
            return Err(format!(
                "its services have different versions ({}); say which this is with --version",
                listed(versions)
            ));
        }
        Ok(Promotion { version: version.or(versions.first().copied()).cloned(), images })
    }

    /// The services that run one of the repositories. One that only shares a sidecar with the
    /// application, and runs a program of its own, is none of its business.
    fn relevant(&self, wanted: &Wanted) -> Vec<&LiveService> {
        let sharing = self
            .services
            .iter()
            .filter(|it| it.live.images.values().any(|image| wanted.counts(image)));
        let is_akin = |it: &&LiveService| {
            let has_named = |image: &String| wanted.named.iter().any(|own| is_replica(own, image));
            wanted.services.contains(&it.live.name)
                || it.live.images.values().any(has_named)
                || it.live.images.values().all(|image| wanted.counts(image))
        };
        let akin: Vec<_> = sharing.clone().filter(is_akin).collect();
        if akin.is_empty() { sharing.collect() } else { akin }
    }
}

fn unfit(LiveService { live, state, under_way, .. }: &LiveService) -> Option<String> {
    let again = "and take its status again";
    let why = match (under_way, state.known(), &live.drift) {
        (Some(id), ..) => format!("is in the middle of release {id}. Wait for its end, {again}"),
        (_, _, Some(drift)) => format!("has drifted: {drift}. Release it or roll it back, {again}"),
        (_, Some(LiveState::Steady), None) => return None,
        (_, Some(LiveState::Failed), None) => {
            format!("is on a release or deployment that has failed. Fix that, {again}")
        }
        (_, Some(LiveState::Deploying) | None, None) => {
            format!("is in the middle of a deployment. Wait for its end, {again}")
        }
    };
    Some(format!("{} {why}", live.name))
}

/// The one build that `runners` have of the repository `own`, as it is named in that.
fn image_of(own: &str, runners: &[&LiveFamily]) -> Result<Option<String>, String> {
    let (name, mut builds, mut unknown) = (without_registry(own), BTreeMap::new(), Vec::new());
    for live in runners {
        if let Some(drift) = &live.drift {
            return Err(format!("{} has drifted: {drift}", live.name));
        }
        for (container, image) in live.images.iter().filter(|(_, it)| is_replica(own, it)) {
            match live.digests.get(container) {
                Some(digest) => drop(builds.entry(digest).or_insert((&live.name, image))),
                None => unknown.push((&live.name, image)),
            }
        }
    }
    // A service with no tasks has no digests, and says nothing against another's of the same tag.
    unknown.retain(|(_, image)| builds.values().all(|(_, known)| tag(known) != tag(image)));
    let what =
        |(runner, image): &(&String, &String)| format!("{runner} runs {}", without_registry(image));
    if let Some(first) = unknown.first() {
        return Err(format!(
            "{}, whose digest is unknown; give that image with --image",
            what(first)
        ));
    }
    if builds.len() > 1 {
        let each = listed(builds.values().map(what));
        return Err(format!(
            "it has two digests of {name} ({each}); release one to all, or give that image with --image"
        ));
    }
    Ok(builds.pop_first().map(|(digest, (_, image))| {
        format!("{own}{}@{digest}", tag(image).map(|tag| format!(":{tag}")).unwrap_or_default())
    }))
}
