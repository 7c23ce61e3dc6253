//! Registering the task definitions that a release needs. Those for its steps come once it holds
//! its lock, and those in the real families only once the steps have passed.

use std::collections::BTreeMap;

use super::account::Account;
use super::record::{Release, Work};
use super::record_size;
use super::resolve::{Origin, resolve};
use super::spec::ReleaseSpec;
use crate::context::Context;
use crate::derived::derive;
use crate::model::{DefinitionArn, Edits, Error, digest};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Prepared {
    pub work: Work,
    pub fingerprints: Vec<String>,
}

/// The new revision for each of a release's unpublished definitions.
pub type Published = BTreeMap<DefinitionArn, DefinitionArn>;

/// Reads the account again, or this release would undo those that were ahead of it in the queue.
pub async fn prepare(
    cx: &Context,
    release: &Release,
    spec: &ReleaseSpec,
) -> Result<Prepared, Error> {
    let gated = release.work.gated.as_ref();
    let account = Account::read(cx, &release.cluster, spec, gated).await?;
    let origin = Origin { gated, lent: Some(&release.work.placement), is_accepted: true };
    let resolved = resolve(spec, &account, origin)?;
    let mut work = resolved.work;
    record_size::check(&Release { work: work.clone(), unprepared: None, ..release.clone() })?;

    let mut copies = BTreeMap::new();
    for step in work.steps.iter_mut().filter(|_| resolved.needs_copies) {
        let key = (step.definition.clone(), digest(&step.edits));
        if !copies.contains_key(&key) {
            copies.insert(key.clone(), derive(cx, &step.definition, &step.edits).await?);
        }
        step.derived = Some(copies[&key].clone()).filter(|copy| *copy != step.definition);
    }
    Ok(Prepared { work, fingerprints: account.fingerprints(spec) })
}

pub async fn publish(cx: &Context, work: &Work) -> Result<Published, Error> {
    let edits = Edits::of_image(work.image.as_deref());
    let mut published = Published::new();
    for source in &work.unpublished {
        let revision = cx.ecs.copy_definition(source, source.family(), &edits).await?;
        published.insert(source.clone(), revision);
    }
    Ok(published)
}
