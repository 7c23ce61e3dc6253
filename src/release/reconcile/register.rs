//! Giving families their new revisions once the steps have passed, or their old ones in a rollback.

use std::collections::BTreeMap;

use super::record::{Publication, Release, Rollback, Source, WayBack};
use super::{given, storage, undo};
use crate::context::Context;
use crate::model::{Code, Definition, DefinitionArn, Document, Edits, Error};

/// The new revision for each of some unpublished definitions.
pub type Revisions = BTreeMap<DefinitionArn, DefinitionArn>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Published {
    /// The family's latest revision.
    pub revision: DefinitionArn,
    /// Somebody else's revision that it follows, if one was registered during the release.
    pub follows: Option<DefinitionArn>,
    /// It is somebody else's, which a rollback has left alone.
    pub spared: bool,
}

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

/// For a family in `Publish`, or one that a rollback puts back.
pub async fn publish(
    cx: &Context,
    release: &Release,
    publication: &Publication,
) -> Result<Published, Error> {
    let latest = cx.ecs.definition(publication.family()).await?;
    let newer = latest.as_ref().filter(|it| Some(&it.arn) != publication.previous.as_ref());
    let source = match (publication.source, newer) {
        (Source::OnlyFromPrevious, _) => {
            return put_back(cx, release, publication, latest.as_ref()).await;
        }
        (Source::Latest, Some(newer)) if newer.takers_of(&release.work.images).is_empty() => {
            let name = newer.arn.name();
            let cause = format!(
                "{name} was registered during the release, and none of its containers matches \
                 Image or Images"
            );
            return Err(Error::invalid(cause));
        }
        (Source::Latest, Some(newer)) => &newer.arn,
        (Source::Latest, None) | (Source::Chosen, _) => &publication.definition,
    };
    let document = with_images(cx, release, source, latest.as_ref()).await?;
    let revision = cx.ecs.make_latest(&document, latest.as_ref()).await?;
    let follows = newer.map(|it| it.arn.clone()).filter(|arn| *arn != revision);
    Ok(Published { revision, follows, spared: false })
}

async fn put_back(
    cx: &Context,
    release: &Release,
    publication: &Publication,
    latest: Option<&Definition>,
) -> Result<Published, Error> {
    let old = read(cx, &publication.definition).await?.document;
    let is_back = |it: &Definition| {
        it.document.is_equivalent(&old)
            || release.work.services.iter().any(|target| target.definition == it.arn)
    };
    let (revision, spared) = match latest {
        Some(latest) if is_back(latest) => (latest.arn.clone(), false),
        Some(latest) if !is_undone(cx, release, publication, latest).await? => {
            (latest.arn.clone(), true)
        }
        _ => (cx.ecs.make_latest(&old, latest).await?, false),
    };
    Ok(Published { revision, follows: None, spared })
}

/// Whether `latest` is what the release that is being undone gave its family. The revision's number
/// does not always tell: an earlier rollback may have registered the same again, or the answer to
/// the release's own call may have been lost.
async fn is_undone(
    cx: &Context,
    rollback: &Release,
    publication: &Publication,
    latest: &Definition,
) -> Result<bool, Error> {
    let theirs = match (&publication.previous, &rollback.rollback) {
        (Some(theirs), _) if *theirs == latest.arn => return Ok(true),
        (Some(theirs), _) => read(cx, theirs).await.map(|it| it.document),
        (None, Some(Rollback { of, .. })) => {
            let Some(undone) = storage::load(&cx.table, of).await? else { return Ok(false) };
            let mut all = undone.value.publications().iter();
            let Some(due) = all.find(|it| it.family() == publication.family()) else {
                return Ok(false);
            };
            with_images(cx, &undone.value, &due.definition, None).await
        }
        (None, None) => return Ok(false),
    };
    match theirs {
        Err(error) if error.code == Code::NotFound => Ok(false),
        theirs => Ok(theirs?.is_equivalent(&latest.document)),
    }
}

/// A revision that ECS will deploy, and that has the code which a service ran on `old`.
pub async fn restore(
    cx: &Context,
    old: &DefinitionArn,
    back: &WayBack,
) -> Result<Definition, Error> {
    let old = read(cx, old).await?;
    let mut restored = undo::with_old_digests(&old, back)
        .map_err(|why| Error::new(Code::DeploymentFailed, why))?;
    if restored != old || !old.active {
        let latest = cx.ecs.definition(old.arn.family()).await?;
        restored.arn = cx.ecs.make_latest(&restored.document, latest.as_ref()).await?;
    }
    Ok(restored)
}

async fn read(cx: &Context, arn: &DefinitionArn) -> Result<Definition, Error> {
    let found = cx.ecs.definition(arn.as_str()).await?;
    found.ok_or_else(|| Error::not_found(format!("{arn} no longer exists")))
}

/// `known` saves a read if it is the source.
async fn with_images(
    cx: &Context,
    release: &Release,
    source: &DefinitionArn,
    known: Option<&Definition>,
) -> Result<Document, Error> {
    let document = match known.filter(|known| known.arn == *source) {
        Some(known) => known.document.clone(),
        None if source.is_given() => given::load(cx, release, source.family()).await?,
        None => read(cx, source).await?.document,
    };
    Ok(Edits::of_images(release.work.images.clone()).applied_to(&document))
}
