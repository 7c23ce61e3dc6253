//! Which lock a release takes, and which other queues it joins.

use std::collections::BTreeMap;

use super::Resolver;
use crate::model::{Image, digest, listed, quoted};
use crate::release::record::{LockSource, Phase, QueueId, Work};

impl Resolver<'_> {
    pub(super) fn lock(&mut self, work: &Work) -> (Option<String>, LockSource) {
        if self.spec.lock.is_some() || self.origin.is_run {
            return (self.spec.lock.clone(), LockSource::Stated);
        }
        let named = self.spec.services.iter().filter_map(|it| self.account.service(&it.name));
        let mut services: Vec<_> = named.map(|service| &service.arn).collect();
        if services.is_empty() {
            services.extend(self.origin.gated.or(self.launch_service().map(|it| &it.arn)));
        }
        let remembered = services.iter().filter_map(|service| {
            Some((
                self.account.timelines.service(service.name()).remembered_lock()?,
                service.name(),
            ))
        });
        let remembered: BTreeMap<_, _> = remembered.collect();
        if remembered.len() > 1 && !self.origin.is_accepted {
            let each =
                remembered.iter().map(|(lock, name)| format!("{name} under {}", quoted(lock)));
            let why = format!(
                "is required, since the services were last released under different locks: {}. \
                 Say which this release takes, with Lock (--lock)",
                listed(each)
            );
            self.problems.add("Lock", why);
        }
        if let Some(lock) = remembered.into_keys().next() {
            return (Some(lock.clone()), LockSource::Remembered);
        }
        let family = work.definition.arn().family();
        (Some(QueueId::default_lock(&self.account.cluster, family)), LockSource::Default)
    }

    pub(super) fn queues(
        &self,
        work: &Work,
        lock: Option<&String>,
        source: LockSource,
    ) -> Vec<QueueId> {
        let cluster = &self.account.cluster;
        let mut queues = Vec::from_iter(lock.cloned().map(QueueId::Lock));
        queues.extend(
            work.changes.services.iter().map(|it| QueueId::service(cluster, it.arn.name())),
        );
        // A deployment from elsewhere runs the hook's steps, which must not overlap the release's.
        for target in &work.changes.services {
            let remembered = self.account.timelines.service(target.arn.name()).remembered_lock();
            let default = QueueId::default_lock(cluster, target.definition().family());
            for hook in self.account.hooks.get(&target.arn).into_iter().flatten() {
                queues.push(QueueId::Lock(
                    hook.lock.as_ref().or(remembered).unwrap_or(&default).clone(),
                ));
            }
        }
        // Services of different families that run one migration most likely share a database.
        let steps = work.steps.iter().filter(|step| step.phase != Phase::Check);
        for step in steps.filter(|_| source == LockSource::Default) {
            let code = step.image().map(|image: &Image| image.digest().unwrap_or(image.name()));
            queues.push(QueueId::Step(digest(&(cluster, code, &step.overrides.command))));
        }
        queues.sort();
        queues.dedup();
        queues
    }
}
