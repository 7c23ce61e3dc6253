//! Registering the task definitions that a release needs, once it holds its lock.

use std::collections::BTreeMap;

use super::record::{Release, Work};
use super::resolve::resolve;
use super::spec::ReleaseSpec;
use super::survey::Survey;
use crate::context::Context;
use crate::derived::derive;
use crate::model::{Edits, Error, digest};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Prepared {
    pub work: Work,
    /// A bare family now means the revision that was just registered, so a repeat looks like this.
    pub fingerprint: String,
}

pub async fn prepare(
    cx: &Context,
    release: &Release,
    spec: &ReleaseSpec,
) -> Result<Prepared, Error> {
    let mut spec = spec.clone();
    let mut work = release.work.clone();
    if let Some(image) = spec.image.clone() {
        work = with_image(cx, release, &mut spec, image).await?;
    }
    for step in work.steps.iter_mut().filter(|step| !step.edits.is_empty()) {
        step.derived = Some(derive(cx, &step.definition, &step.edits).await?);
    }
    Ok(Prepared { work, fingerprint: digest(&spec) })
}

/// Reads the services again, or this release would undo those that were ahead of it in the queue.
async fn with_image(
    cx: &Context,
    release: &Release,
    spec: &mut ReleaseSpec,
    image: String,
) -> Result<Work, Error> {
    let survey = Survey::take(cx, &release.cluster, spec).await?;
    let mut work = resolve(spec, &survey, None)?;
    let edits = Edits { image: Some(image), ..Edits::default() };
    let steps = work.steps.iter_mut().map(|step| &mut step.definition);
    let services = work.services.iter_mut().map(|target| &mut target.definition);
    let mut copies = BTreeMap::new();
    for definition in std::iter::once(&mut work.definition).chain(steps).chain(services) {
        let source = definition.clone();
        if !copies.contains_key(&source) {
            let copy = cx.ecs.copy_definition(&source, source.family(), &edits).await?;
            copies.insert(source.clone(), copy);
        }
        definition.clone_from(&copies[&source]);
    }
    for reference in spec.definitions_mut() {
        if let Some(copy) = copies.get(&reference.as_str().into()) {
            *reference = copy.to_string();
        }
    }
    Ok(work)
}
