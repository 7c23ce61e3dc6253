//! Reading a repository's images in at most four round trips: their manifests, their builds'
//! manifests, the addresses of their configs, and the configs.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use futures_util::future::join_all;
use tokio::sync::{OnceCell, Semaphore};
use tokio::time::{Instant, sleep_until, timeout_at};

use crate::aws::ecr::{CacheRules, Ecr, ImageId, Registry, Repository, Served};
use crate::model::{
    Build, Fault, FaultKind, IndexEntry, Inspection, KnownImage, Manifest, Observed, Platform,
};

/// For the whole of an inspection.
const PATIENCE: Duration = Duration::from_secs(10);
/// Short enough that a call which hangs is tried again.
const ATTEMPT: Duration = Duration::from_secs(4);
/// Each call in flight has a connection, and Lambda allows a function 1,024 open files.
const CALLS_AT_ONCE: usize = 128;

/// What was read, or why it could not be.
type Read<T> = Result<T, String>;
/// A digest and its manifest. Absent if ECR says so.
type Manifests = BTreeMap<ImageId, Read<Option<(String, Manifest)>>>;

pub struct Reader<'a> {
    ecr: &'a Ecr,
    deadline: Instant,
    turns: Semaphore,
    /// The last fault of a call that ran out of time.
    pub outage: OnceCell<Fault>,
    /// Read only for a registry that lacks an image.
    cache_rules: BTreeMap<&'a Registry, OnceCell<Result<CacheRules, Fault>>>,
}

/// An image whose configs are yet to be read.
struct Outline {
    digest: String,
    /// Each with the digest of its config.
    builds: Vec<(IndexEntry, String)>,
}

impl<'a> Reader<'a> {
    pub fn new(ecr: &'a Ecr, repositories: impl Iterator<Item = &'a Repository>) -> Self {
        Self {
            ecr,
            deadline: Instant::now() + PATIENCE,
            turns: Semaphore::new(CALLS_AT_ONCE),
            outage: OnceCell::new(),
            cache_rules: repositories.map(|it| (&it.registry, OnceCell::new())).collect(),
        }
    }

    /// An answer for each of `ids`.
    pub async fn read(
        &self,
        repository: &Repository,
        ids: &BTreeSet<ImageId>,
    ) -> BTreeMap<ImageId, Inspection> {
        let mut manifests = self.manifests(repository, ids.clone()).await;
        manifests.extend(self.manifests(repository, unread_builds(&manifests)).await);
        let outlines: Vec<_> = ids.iter().map(|id| outline(id, &manifests)).collect();
        let configs = self.configs(repository, &outlines).await;

        let mut found = BTreeMap::new();
        for (id, outline) in ids.iter().zip(outlines) {
            let inspection = match outline {
                Ok(Some(outline)) => outline.filled(&configs).map(Inspection::Known),
                Ok(None) => self.confirm_missing(repository).await.map(|()| Inspection::Missing),
                Err(why) => Err(why),
            };
            found.insert(id.clone(), inspection.unwrap_or_else(Inspection::Unknown));
        }
        found
    }

    async fn manifests(&self, repository: &Repository, ids: BTreeSet<ImageId>) -> Manifests {
        let ids = Vec::from_iter(ids);
        let batches = ids.chunks(Ecr::BATCH);
        let calls = batches.clone().map(|ids| self.persist(|| self.ecr.manifests(repository, ids)));
        let answers = join_all(calls.collect::<Vec<_>>()).await;
        let mut manifests = Manifests::new();
        for (ids, answer) in batches.zip(answers) {
            match answer {
                Ok(answer) => manifests.extend(answer.into_iter().map(|(id, it)| (id, parsed(it)))),
                Err(fault) => {
                    manifests.extend(ids.iter().map(|id| (id.clone(), Err(fault.to_string()))))
                }
            }
        }
        manifests
    }

    /// By digest.
    async fn configs(
        &self,
        repository: &Repository,
        outlines: &[Read<Option<Outline>>],
    ) -> BTreeMap<String, Result<Vec<u8>, Fault>> {
        let builds = outlines.iter().flatten().flatten().flat_map(|outline| &outline.builds);
        let digests: BTreeSet<String> = builds.map(|(_, config)| config.clone()).collect();
        let calls = digests.iter().map(|it| self.persist(|| self.ecr.config(repository, it)));
        let configs = join_all(calls.collect::<Vec<_>>()).await;
        digests.into_iter().zip(configs).collect()
    }

    /// A pull-through cache has an image only after its first pull, so its "not found" proves
    /// nothing. Nor does that of a repository which may be one.
    async fn confirm_missing(&self, repository: &Repository) -> Read<()> {
        let registry = &repository.registry;
        let read = || self.persist(|| self.ecr.cache_rules(registry));
        match self.cache_rules[registry].get_or_init(read).await {
            Ok(rules) if rules.cover(&repository.name) => {
                Err("its pull-through cache does not have it yet".into())
            }
            Ok(_) => Ok(()),
            Err(fault) => Err(format!(
                "ECR does not have it, but its repository may be a pull-through cache ({fault})"
            )),
        }
    }

    /// Tries `call` until it is answered or the inspection's time is up.
    async fn persist<T, F>(&self, call: impl Fn() -> F) -> Result<T, Fault>
    where
        F: Future<Output = Result<T, Fault>>,
    {
        let _turn = self.turns.acquire().await;
        let within = |time| self.deadline.min(Instant::now() + time);
        let mut pauses = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(50))
            .with_max_delay(Duration::from_secs(1))
            .with_jitter()
            .without_max_times()
            .build();
        let mut last = Fault::new(FaultKind::Unanswered, "Reading ECR", "no answer in ten seconds");
        while Instant::now() < self.deadline {
            match timeout_at(within(ATTEMPT), call()).await {
                Ok(Err(fault)) if fault.is_transient() => last = fault,
                Ok(answer) => return answer,
                Err(_) => {}
            }
            sleep_until(within(pauses.next().unwrap_or(PATIENCE))).await;
        }
        _ = self.outage.set(last.clone());
        Err(last)
    }
}

fn parsed(served: Observed<Served>) -> Read<Option<(String, Manifest)>> {
    let Some(served) = served.map_err(|fault| fault.to_string())? else { return Ok(None) };
    Ok(Some((served.digest, Manifest::read(served.manifest.as_bytes())?)))
}

fn unread_builds(manifests: &Manifests) -> BTreeSet<ImageId> {
    let entries = manifests.values().flatten().flatten().flat_map(|(_, manifest)| match manifest {
        Manifest::Index(entries) => entries.as_slice(),
        Manifest::Image { .. } | Manifest::Artifact => &[],
    });
    let ids = entries.map(|entry| ImageId::Digest(entry.digest.clone()));
    ids.filter(|id| !manifests.contains_key(id)).collect()
}

fn outline(id: &ImageId, manifests: &Manifests) -> Read<Option<Outline>> {
    let Some((digest, manifest)) = manifests[id].clone()? else { return Ok(None) };
    let mut builds = Vec::new();
    match manifest {
        Manifest::Artifact => return Err("it is not a container image".into()),
        Manifest::Image { config } => {
            let only = IndexEntry { digest: digest.clone(), platform: Platform::default() };
            builds.push((only, config));
        }
        Manifest::Index(entries) => {
            for entry in entries {
                match manifests[&ImageId::Digest(entry.digest.clone())].clone()? {
                    Some((_, Manifest::Image { config })) => builds.push((entry, config)),
                    Some((_, Manifest::Artifact)) => {}
                    Some((_, Manifest::Index(_))) => return Err("its index lists another".into()),
                    None => return Err("ECR lacks a build that its index lists".into()),
                }
            }
        }
    }
    Ok(Some(Outline { digest, builds }))
}

impl Outline {
    fn filled(self, configs: &BTreeMap<String, Result<Vec<u8>, Fault>>) -> Read<KnownImage> {
        let builds = self.builds.iter().map(|(entry, config)| {
            let config = configs[config].as_ref().map_err(Fault::to_string)?;
            Build::read(&entry.digest, &entry.platform, config)
        });
        Ok(KnownImage { builds: builds.collect::<Read<_>>()?, digest: self.digest })
    }
}
