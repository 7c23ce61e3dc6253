//! Working a release out again once its turn has come, and registering the copies that its steps
//! run from.

use std::collections::BTreeMap;

use crate::context::Context;
use crate::derived::{copy_given, derive};
use crate::inspect::inspect;
use crate::model::{DefinitionArn, Edits, Error, digest};
use crate::release::plan::Prepared;
use crate::release::record::{Kind, Planned, Release, Unprepared};
use crate::release::resolve::{Account, Origin, needs, resolve};
use crate::release::store::{given, size};

/// Reads the account again, or this release would undo those that were ahead of it. Its images stay
/// as they were when it was accepted.
pub async fn prepare(
    cx: &Context,
    release: &Release,
    unprepared: &Unprepared,
) -> Result<Prepared, Error> {
    let Unprepared { mut spec, given, mut inspections } = unprepared.clone();
    for family in &given {
        spec.definitions.get_or_insert_default().push(given::load(cx, release, family).await?);
    }
    let origin = Origin {
        gated: release.gated(),
        lent: Some(&release.work.placement),
        is_accepted: true,
        is_run: matches!(release.kind, Kind::Run { .. }),
    };
    let (account, reader) = Account::read(cx, &release.cluster, &spec, origin.gated).await?;
    let needs = needs(&spec, &account, origin);
    let new =
        needs.images.iter().filter(|image| !inspections.contains_key(*image)).cloned().collect();
    inspections.extend(inspect(cx, new, None).await);
    let resolved = resolve(&spec, &account, origin, &needs, &inspections)?;
    let mut work = resolved.work;
    size::check(&Release { work: work.clone(), unprepared: None, ..release.clone() })?;

    // Only ECS knows all of its rules. A definition that it refuses must stop the release now, and
    // not after a migration has run.
    for untried in &resolved.untried {
        copy(cx, &account, untried, &Edits::of_images(untried.images())).await?;
    }
    let mut copies = BTreeMap::new();
    for step in
        work.steps.iter_mut().filter(|it| !it.edits.is_empty() || !it.definition.is_registered())
    {
        let key = (step.definition.arn().clone(), digest(&step.edits));
        if !copies.contains_key(&key) {
            copies.insert(key.clone(), copy(cx, &account, &step.definition, &step.edits).await?);
        }
        step.derived = Some(copies[&key].clone());
    }
    // Its own entries will stand on what it has found.
    if !work.changes.services.is_empty() || !work.changes.families.is_empty() {
        reader.save().await?;
    }
    Ok(Prepared { work, fingerprints: resolved.fingerprints })
}

async fn copy(
    cx: &Context,
    account: &Account,
    source: &Planned,
    edits: &Edits,
) -> Result<DefinitionArn, Error> {
    let Planned::Given { family, .. } = source else {
        return Ok(derive(cx, source.arn(), edits).await?);
    };
    copy_given(cx, &account.given[family.name()], edits).await.map_err(|fault| {
        let Error { code, message } = fault.into();
        Error::new(code, format!("the definition of {}: {message}", family.name()))
    })
}
