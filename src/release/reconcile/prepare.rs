//! Working a release out again once it holds its lock, and registering the copies that its steps run
//! from.

use std::collections::BTreeMap;

use super::account::Account;
use super::record::{Release, Work};
use super::resolve::{Origin, resolve};
use super::spec::ReleaseSpec;
use super::{given, record_size};
use crate::api::ReleaseKind;
use crate::context::Context;
use crate::derived::{copy_given, derive};
use crate::model::{DefinitionArn, Edits, Error, digest};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Prepared {
    pub work: Work,
    pub fingerprints: Vec<String>,
}

/// Reads the account again, or this release would undo those that were ahead of it in the queue.
pub async fn prepare(
    cx: &Context,
    release: &Release,
    spec: &ReleaseSpec,
) -> Result<Prepared, Error> {
    let mut spec = spec.clone();
    for family in &release.work.given {
        spec.definitions.get_or_insert_default().push(given::load(cx, release, family).await?);
    }
    let gated = release.work.gated.as_ref();
    let account = Account::read(cx, &release.cluster, &spec, gated).await?;
    let is_run = release.kind() == ReleaseKind::Run;
    let origin = Origin { gated, lent: Some(&release.work.placement), is_accepted: true, is_run };
    let resolved = resolve(&spec, &account, origin)?;
    let mut work = resolved.work;
    record_size::check(&Release { work: work.clone(), unprepared: None, ..release.clone() })?;

    // Only ECS knows all of its rules. A definition that it refuses must stop the release now, and
    // not after a migration has run.
    let images = Edits::of_images(work.images.clone());
    for source in &resolved.untried {
        copy(cx, &account, source, &images).await?;
    }
    let mut copies = BTreeMap::new();
    for step in work.steps.iter_mut().filter(|_| resolved.needs_copies) {
        let key = (step.definition.clone(), digest(&step.edits));
        if !copies.contains_key(&key) {
            copies.insert(key.clone(), copy(cx, &account, &step.definition, &step.edits).await?);
        }
        step.derived = Some(copies[&key].clone()).filter(|copy| *copy != step.definition);
    }
    let fingerprints = if is_run { Vec::new() } else { account.fingerprints(&spec) };
    Ok(Prepared { work, fingerprints })
}

async fn copy(
    cx: &Context,
    account: &Account,
    source: &DefinitionArn,
    edits: &Edits,
) -> Result<DefinitionArn, Error> {
    let Some(given) = account.given.get(source.name()) else {
        return Ok(derive(cx, source, edits).await?);
    };
    copy_given(cx, given, edits).await.map_err(|fault| {
        let Error { code, message } = fault.into();
        Error::new(code, format!("the definition of {}: {message}", source.family()))
    })
}
