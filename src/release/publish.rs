//! Giving families their new revisions, once the steps have passed.

use std::collections::BTreeMap;

use super::given;
use super::record::{Publication, Release, Source};
use crate::context::Context;
use crate::model::{Definition, DefinitionArn, Document, Edits, Error};

/// The new revision for each of some unpublished definitions.
pub type Revisions = BTreeMap<DefinitionArn, DefinitionArn>;

/// For the definitions that steps and services use.
pub async fn register(
    cx: &Context,
    release: &Release,
    sources: &[DefinitionArn],
) -> Result<Revisions, Error> {
    let mut revisions = Revisions::new();
    for source in sources {
        let latest = cx.ecs.definition(source.family()).await?;
        let document = with_images(cx, release, source, latest.as_ref()).await?;
        revisions.insert(source.clone(), cx.ecs.make_latest(&document, latest.as_ref()).await?);
    }
    Ok(revisions)
}

/// For a family in `Publish`. Gives what is then its latest revision.
pub async fn publish(
    cx: &Context,
    release: &Release,
    publication: &Publication,
) -> Result<DefinitionArn, Error> {
    let latest = cx.ecs.definition(publication.family()).await?;
    let newer = latest.as_ref().filter(|it| Some(&it.arn) != publication.previous.as_ref());
    let source = match (publication.source, newer) {
        (Source::OnlyFromPrevious, Some(newer)) => return Ok(newer.arn.clone()),
        (Source::Latest, Some(newer)) if newer.takers_of(&release.work.images).is_empty() => {
            let name = newer.arn.name();
            let cause = format!("{name} was registered meanwhile, and takes none of the images");
            return Err(Error::invalid(cause));
        }
        (Source::Latest, Some(newer)) => &newer.arn,
        _ => &publication.definition,
    };
    let document = with_images(cx, release, source, latest.as_ref()).await?;
    Ok(cx.ecs.make_latest(&document, latest.as_ref()).await?)
}

/// `known` saves a read if it is the source.
async fn with_images(
    cx: &Context,
    release: &Release,
    source: &DefinitionArn,
    known: Option<&Definition>,
) -> Result<Document, Error> {
    let gone = || Error::not_found(format!("{source} no longer exists"));
    let document = match known.filter(|known| known.arn == *source) {
        Some(known) => known.document.clone(),
        None if source.is_given() => given::load(cx, release, source.family()).await?,
        None => cx.ecs.definition(source.as_str()).await?.ok_or_else(gone)?.document,
    };
    Ok(Edits::of_images(release.work.images.clone()).applied_to(&document))
}
