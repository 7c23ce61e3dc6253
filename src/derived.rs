//! Derived task definitions: copies that have what a task of ours needs and its source lacks.

use serde::Serialize;

use crate::context::Context;
use crate::model::{Definition, DefinitionArn, Document, Edits, Fault, FaultKind, digest};
use crate::ports::{Key, Stored};

/// A definition that ECS will run, and that is `source` with `edits`. That is `source` itself if
/// there are no edits and it has not been deregistered.
pub async fn derive(
    cx: &Context,
    source: &DefinitionArn,
    edits: &Edits,
) -> Result<DefinitionArn, Fault> {
    if edits.is_empty() && is_active(cx, source).await? {
        return Ok(source.clone());
    }
    copy(cx, source, edits).await
}

/// The copy of `source` with `edits` in `<family>-gatepost`, registered if need be.
///
/// Copies with different edits share a family, so its latest revision is often another one. The
/// table remembers which is which.
pub async fn copy(
    cx: &Context,
    source: &DefinitionArn,
    edits: &Edits,
) -> Result<DefinitionArn, Fault> {
    let copy = async {
        let why = format!("{source} no longer exists");
        let gone = Fault::new(FaultKind::NotFound, "RegisterTaskDefinition", why);
        Ok(document(&cx.ecs.definition(source.as_str()).await?.ok_or(gone)?, edits))
    };
    find_or_register(cx, source, key(source, edits), copy).await
}

/// As [`copy`], for a definition that a spec gives in full.
pub async fn copy_given(
    cx: &Context,
    source: &Definition,
    edits: &Edits,
) -> Result<DefinitionArn, Fault> {
    let copy = document(source, edits);
    find_or_register(cx, &source.arn, key(&source.arn, &copy), async { Ok(copy) }).await
}

fn document(source: &Definition, edits: &Edits) -> Document {
    edits.applied_to(&source.document).in_family(&Edits::derived_family(&source.arn))
}

/// `copy` is awaited only if the table knows of no ACTIVE revision, since it may take a read.
async fn find_or_register(
    cx: &Context,
    source: &DefinitionArn,
    key: Key,
    copy: impl Future<Output = Result<Document, Fault>>,
) -> Result<DefinitionArn, Fault> {
    let _turn = cx.ecs.turn_in(&Edits::derived_family(source)).await;
    if let Some(known) = cx.table.value::<DefinitionArn>(key.clone()).await?
        && is_active(cx, &known).await?
    {
        return Ok(known);
    }
    let copy = cx.ecs.register(&copy.await?).await?;
    // A rival's copy is as good as ours.
    cx.table.offer([Stored::replacing(key, &copy).put()]).await?;
    Ok(copy)
}

/// Whether such a copy has ever been registered.
pub async fn has_copy(cx: &Context, source: &DefinitionArn, edits: &Edits) -> Result<bool, Fault> {
    Ok(cx.table.value::<DefinitionArn>(key(source, edits)).await?.is_some())
}

/// A revision never changes, so its edits tell its copies apart. A given definition has no
/// revision, and can differ between releases, so its key has a digest of the whole copy.
fn key(source: &DefinitionArn, difference: &impl Serialize) -> Key {
    Key::new(format!("derived#{source}"), digest(difference))
}

async fn is_active(cx: &Context, arn: &DefinitionArn) -> Result<bool, Fault> {
    Ok(cx.ecs.definition(arn.as_str()).await?.is_some_and(|found| found.active))
}
