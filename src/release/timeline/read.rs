//! Timelines in the table, and the reads of ECS that bring them up to date.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::{join_all, try_join_all};
use jiff::Timestamp;

use super::{Course, Entry, Maker, Snapshot, Subject, Timeline, Timelines, of_release, seed};
use crate::context::Context;
use crate::model::{
    ClusterArn, ContainerDefinition, ContainerImages, Definition, Deployment, Digests, Fault,
    Service, Task, has_digest,
};
use crate::ports::{Key, Query, Stored, Write};
use crate::release::record::{Changes, Release};
use crate::release::store;
use crate::release::store::history::{self, Filter};

/// Entries are kept for good. This many of the newest are read, in one query.
const ENTRIES_READ: usize = 128;
/// These usually tell what is live, and a cluster may have hundreds of timelines.
const ENTRIES_GLANCED_AT: usize = 6;
/// One page of ECS's history.
const DEPLOYMENTS_READ: i32 = 20;
const RELEASES_SEEDED: usize = 100;
/// The key of an item which says that a timeline has been seeded. It sorts after every entry.
const SEEDED: &str = "seeded";
/// Fewer than a transaction takes, since an entry can be a few kilobytes.
const WRITES_AT_ONCE: usize = 50;

fn partition(cluster: &ClusterArn, subject: &Subject) -> String {
    match subject {
        Subject::Service(name) => format!("timeline#{cluster}/{name}"),
        Subject::Family(name) => format!("timeline#{name}"),
    }
}

fn key(cluster: &ClusterArn, subject: &Subject, entry: &Entry) -> Key {
    Key::new(partition(cluster, subject), format!("{}#{}", sortable(entry.at), entry.name))
}

fn sortable(time: Timestamp) -> String {
    format!("{:020}", time.as_nanosecond())
}

/// The writes for those of a release's entries that have changed since it was as `before`.
pub fn writes(before: Option<&Release>, release: &Release) -> Vec<Write> {
    let known = before.map(of_release::entries).unwrap_or_default();
    let mut entries = of_release::entries(release);
    // If ECS has refused the only change that the release asked for, there is none after all.
    if entries.is_empty() {
        let untouched = |(subject, entry)| (subject, Entry { course: Course::Untouched, ..entry });
        entries.extend(known.iter().cloned().map(untouched));
    }
    let changed = entries.into_iter().filter(|it| !known.contains(it));
    let write =
        |(subject, entry)| Stored::replacing(key(&release.cluster, &subject, &entry), entry).put();
    changed.map(write).collect()
}

/// Reads the timelines of one cluster's services, and of families.
pub struct Reader<'a> {
    cx: &'a Context,
    cluster: ClusterArn,
    pub timelines: Timelines,
    /// As they were in the table.
    stored: BTreeMap<Key, Stored<Entry>>,
    unseeded: BTreeSet<Subject>,
}

impl<'a> Reader<'a> {
    pub fn new(cx: &'a Context, cluster: &ClusterArn) -> Self {
        let (timelines, stored, unseeded) = Default::default();
        Self { cx, cluster: cluster.clone(), timelines, stored, unseeded }
    }

    /// Reads what the table has of each subject that has not been read yet.
    pub async fn load(&mut self, subjects: impl IntoIterator<Item = Subject>) -> Result<(), Fault> {
        let mut subjects: BTreeSet<_> = subjects.into_iter().collect();
        subjects.retain(|subject| !self.timelines.0.contains_key(subject));
        self.load_newest(subjects, ENTRIES_READ, None).await.map(drop)
    }

    /// Reads only the entries from `moment` on. Such timelines must not be saved.
    pub async fn load_since(
        &mut self,
        subjects: BTreeSet<Subject>,
        moment: Timestamp,
    ) -> Result<(), Fault> {
        self.load_newest(subjects, ENTRIES_READ, Some(moment)).await.map(drop)
    }

    /// As [`Self::load`], with only as many entries as tell what is live. Such timelines must not be
    /// saved.
    pub async fn glance_at(
        &mut self,
        subjects: impl Iterator<Item = Subject>,
    ) -> Result<(), Fault> {
        let mut cut = self.load_newest(subjects.collect(), ENTRIES_GLANCED_AT, None).await?;
        cut.retain(|subject| self.timelines.of(subject).needs_older_entries());
        self.load_newest(cut, ENTRIES_READ, None).await.map(drop)
    }

    /// Takes in a read of each of `services`, which have been glanced at. ECS's history is read only
    /// once, for a service that an earlier format has released.
    pub async fn note_services(&mut self, services: &[Service]) -> Result<(), Fault> {
        let subject = |service: &Service| Subject::Service(service.arn.name().to_owned());
        let mut older: Vec<_> =
            services.iter().filter(|it| self.unseeded.contains(&subject(it))).cloned().collect();
        let keys: Vec<_> = older.iter().map(|it| store::service_key(&it.arn)).collect();
        let mut notes = self.cx.table.get_each::<store::ServiceNote>(&keys).await?.into_iter();
        older.retain(|_| notes.next().is_some_and(|note| !matches!(note, Ok(None))));
        for older in older.chunks(10) {
            let mut seeder = Self::new(self.cx, &self.cluster);
            seeder.read_services(older).await?;
            seeder.save().await?;
            self.timelines.0.extend(seeder.timelines.0);
        }
        for service in services {
            self.timelines
                .0
                .entry(subject(service))
                .or_default()
                .note_service(service, self.cx.now());
        }
        Ok(())
    }

    /// Gives those of `subjects` that may have more entries.
    async fn load_newest(
        &mut self,
        subjects: BTreeSet<Subject>,
        limit: usize,
        since: Option<Timestamp>,
    ) -> Result<BTreeSet<Subject>, Fault> {
        let mut cut = BTreeSet::new();
        let queries: Vec<_> = (subjects.iter())
            .map(|subject| Query {
                descending: true,
                least: since.map(sortable),
                limit: Some(limit),
                ..Query::all(partition(&self.cluster, subject), "")
            })
            .collect();
        let found = try_join_all(queries.iter().map(|query| self.cx.table.0.query(query))).await?;
        for (subject, mut items) in subjects.into_iter().zip(found) {
            cut.extend((items.len() == limit).then(|| subject.clone()));
            let is_seeded = items.extract_if(.., |item| item.key.sk == SEEDED).count() > 0;
            let mut entries = Vec::new();
            for item in items {
                let (key, stored) = (item.key.clone(), Stored::<Entry>::try_from(item)?);
                entries.push(stored.value.clone());
                self.stored.insert(key, stored);
            }
            if !is_seeded && matches!(subject, Subject::Service(_)) {
                self.unseeded.insert(subject.clone());
            }
            self.timelines.0.insert(subject, Timeline::new(entries));
        }
        Ok(cut)
    }

    /// Whether no release has added to these timelines, or got any further, since they were read.
    pub async fn is_up_to_date(&self) -> Result<bool, Fault> {
        let mut again = Self::new(self.cx, &self.cluster);
        again.load(self.timelines.0.keys().cloned()).await?;
        let of_releases = again.stored.iter().filter(|(_, it)| it.value.mark().is_some());
        let mut pairs = of_releases.map(|(key, now)| (self.stored.get(key), now));
        Ok(pairs.all(|(then, now)| then.is_some_and(|then| then.value == now.value)))
    }

    /// Reads the timelines of `services`, and brings them up to date. The services must have been
    /// read first, or a release's own update could be taken for somebody else's.
    pub async fn read_services(&mut self, services: &[Service]) -> Result<(), Fault> {
        let (cx, cluster) = (self.cx, self.cluster.clone());
        let subject = |service: &Service| Subject::Service(service.arn.name().to_owned());
        self.load(services.iter().map(subject)).await?;
        let histories = services.iter().map(|service| async {
            let is_seeded = !self.unseeded.contains(&subject(service));
            let after = self.timelines.of(&subject(service)).settled_until().filter(|_| is_seeded);
            // What this would have shown is taken in by a later read.
            let read =
                cx.ecs.past_deployments(&cluster, &service.arn, after, DEPLOYMENTS_READ).await;
            read.inspect_err(|fault| tracing::warn!(%fault, "a service's history was not read"))
        });
        let histories = join_all(histories).await;
        let earlier = try_join_all(services.iter().map(|it| self.earlier_releases(it))).await?;

        for ((service, history), earlier) in services.iter().zip(histories).zip(earlier) {
            let name = service.arn.name();
            self.seed(seed::entries(name, &earlier)).await?;
            let mut timeline = self.timelines.service(name).clone();
            let mut history = history.unwrap_or_default();
            history.reverse();
            let image = |reference: &str| self.timelines.image(reference, false);
            for past in &history {
                timeline.note_success(past, image);
            }
            timeline.note_replaced();
            timeline.note_service(service, cx.now());
            self.timelines.0.insert(subject(service), timeline);
        }
        Ok(())
    }

    /// The stored releases of a service whose timeline has not been seeded.
    async fn earlier_releases(&self, service: &Service) -> Result<Vec<Release>, Fault> {
        let name = service.arn.name();
        if !self.unseeded.contains(&Subject::Service(name.to_owned()))
            || store::release_deploying(self.cx, &service.arn).await?.is_none()
        {
            return Ok(Vec::new());
        }
        let filter =
            Filter { cluster: Some(&self.cluster), service: Some(name), ..Filter::default() };
        history::latest(self.cx, filter, RELEASES_SEEDED, |it| it.intended().have_begun()).await
    }

    async fn seed(&mut self, entries: Vec<(Subject, Entry)>) -> Result<(), Fault> {
        self.load(entries.iter().map(|(subject, _)| subject.clone())).await?;
        let mut all: BTreeMap<Subject, Vec<Entry>> = BTreeMap::new();
        for (subject, entry) in entries {
            let known = self.timelines.of(&subject).0.clone();
            let known = all.entry(subject).or_insert(known);
            if known.iter().all(|it| it.name != entry.name) {
                known.push(entry);
            }
        }
        self.timelines.0.extend(all.into_iter().map(|(subject, it)| (subject, Timeline::new(it))));
        Ok(())
    }

    /// Completes each service's current entry from the definition that it is on, and from its tasks
    /// where a digest is unknown or unverified.
    pub async fn note_live(&mut self, live: impl Iterator<Item = (&Service, &Definition)>) {
        let this = &*self;
        let reads = live.map(|(service, definition)| async move {
            let digests = this.digests_from_tasks(service, definition).await;
            (service.arn.name().to_owned(), definition, this.images_of(definition), digests)
        });
        for (name, definition, images, digests) in join_all(reads).await {
            if let Some(timeline) = self.timelines.0.get_mut(&Subject::Service(name)) {
                timeline.note_images(definition, &images, &digests);
            }
        }
    }

    async fn digests_from_tasks(&self, service: &Service, definition: &Definition) -> Digests {
        let name = service.arn.name();
        let current = self.timelines.service(name).established();
        let is_known = |container: &String| {
            let entry = current.filter(|entry| !entry.is_unverified(container));
            entry.and_then(|it| it.state.images.get(container)?.digest()).is_some()
        };
        let lacks_digest = |it: &ContainerDefinition| {
            it.keeps_its_version && !has_digest(&it.image) && !is_known(&it.name)
        };
        // A read from before the current entry shows the tasks of another deployment.
        let is_current = |primary: &&Deployment| {
            let seen = current.and_then(|entry| entry.deployment.as_ref());
            primary.definition == definition.arn
                && seen.is_some_and(|it| it.deployment == primary.id)
        };
        let primary = service.primary().filter(is_current).filter(|primary| primary.running > 0);
        let Some(primary) = primary.filter(|_| definition.containers.iter().any(lacks_digest))
        else {
            return Digests::new();
        };
        let read = self.cx.ecs.sample_tasks(&self.cluster, name).await;
        let tasks =
            read.inspect_err(|fault| tracing::warn!(%fault, "a service's tasks were not read"));
        let tasks = tasks.iter().flatten().filter(|task| task.started_by == primary.id);
        let mut digests: Digests = tasks.flat_map(Task::digests).collect();
        digests.retain(|name, _| definition.container(name).is_some_and(lacks_digest));
        digests
    }

    pub fn is_ours(&self, definition: &Definition) -> bool {
        self.timelines.family(definition.arn.family()).registration_of(&definition.arn).is_some()
            || definition.registered_by.as_ref().is_some_and(|by| self.cx.config.registered(by))
    }

    pub fn images_of(&self, definition: &Definition) -> ContainerImages {
        self.timelines.images_of(definition, self.is_ours(definition))
    }

    /// Reads the timelines of some families, and adds their `latest` revisions.
    pub async fn read_families(
        &mut self,
        latest: impl IntoIterator<Item = &Definition>,
    ) -> Result<(), Fault> {
        let latest: Vec<_> = latest.into_iter().collect();
        self.load(latest.iter().map(|it| Subject::Family(it.arn.family().to_owned()))).await?;
        for latest in latest {
            self.note_latest(latest).await?;
        }
        Ok(())
    }

    async fn note_latest(&mut self, latest: &Definition) -> Result<(), Fault> {
        let family = latest.arn.family();
        self.note_revision(latest, false);
        for replaced in self.timelines.family(family).replaced() {
            if !self.timelines.family(family).entries().any(|it| it.is_on(&replaced.definition))
                && let Some(found) = self.cx.ecs.definition(replaced.definition.as_str()).await?
            {
                self.note_revision(&found, false);
            }
        }
        let last = self.timelines.family(family).entries().rev().find_map(Entry::revision).cloned();
        // It may have been registered since `latest` was read.
        if let Some(last) = last.filter(|last| *last != latest.arn)
            && self.cx.ecs.definition(last.as_str()).await?.is_none_or(|last| !last.active)
        {
            self.note_revision(latest, true);
        }
        Ok(())
    }

    /// For a family whose timeline has been read.
    pub fn note_revision(&mut self, definition: &Definition, is_latest_again: bool) {
        let state = Snapshot {
            definition: definition.arn.clone(),
            settings: Some(definition.document.settings()),
            settings_from: self.timelines.settings_of(&definition.arn).clone(),
            images: self.images_of(definition),
        };
        let is_ours = self.is_ours(definition) && !is_latest_again;
        let by = if is_ours { Maker::Gatepost } else { Maker::SomebodyElse };
        let at = definition.registered_at.filter(|_| !is_latest_again).unwrap_or(self.cx.now());
        if let Some(timeline) =
            self.timelines.0.get_mut(&Subject::Family(definition.arn.family().into()))
        {
            timeline.note_revision(state, by, at, is_latest_again);
        }
    }

    /// As [`Self::save`], if `changes` will make entries that stand on it.
    pub async fn save_for(&self, changes: &Changes) -> Result<(), Fault> {
        if changes.services.is_empty() && changes.families.is_empty() {
            Ok(())
        } else {
            self.save().await
        }
    }

    /// Stores what has been learned. Any number of readers may, since they learn the same.
    pub async fn save(&self) -> Result<(), Fault> {
        let (mut added, mut changed) = (Vec::new(), Vec::new());
        for (subject, timeline) in &self.timelines.0 {
            for entry in timeline.entries() {
                let key = key(&self.cluster, subject, entry);
                match self.stored.get(&key) {
                    None => added.push(Stored::replacing(key, entry).put()),
                    Some(known) if known.value == *entry => {}
                    Some(known) => {
                        changed.push(Stored::over(Some(known.clone()), key, entry.clone()).put())
                    }
                }
            }
        }
        let marker = |subject| Key::new(partition(&self.cluster, subject), SEEDED);
        added.extend(self.unseeded.iter().map(|it| Stored::replacing(marker(it), ()).put()));
        for writes in added.chunks(WRITES_AT_ONCE) {
            self.cx.table.transact(|| async { Ok::<_, Fault>((writes.to_vec(), ())) }).await?;
        }
        // After a conflict, the entry's own release has said something newer.
        for writes in changed.chunks(WRITES_AT_ONCE) {
            self.cx.table.offer(writes.to_vec()).await?;
        }
        Ok(())
    }
}
