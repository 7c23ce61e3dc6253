//! Derived task definitions: copies that have what a task of ours needs and its source lacks.

use crate::context::Context;
use crate::model::{Definition, DefinitionArn, Edits, Fault, digest};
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
    let family = Edits::derived_family(source);
    remembered(cx, key(source, edits), cx.ecs.copy_definition(source, &family, edits)).await
}

/// As [`copy`], for a definition that a spec gives in full.
pub async fn copy_given(
    cx: &Context,
    source: &Definition,
    edits: &Edits,
) -> Result<DefinitionArn, Fault> {
    let family = Edits::derived_family(&source.arn);
    let copy = edits.applied_to(&source.document).in_family(&family);
    let register =
        async { cx.ecs.make_latest(&copy, cx.ecs.definition(&family).await?.as_ref()).await };
    remembered(cx, Key::new(format!("derived#{}", source.arn), digest(&copy)), register).await
}

async fn remembered(
    cx: &Context,
    key: Key,
    register: impl Future<Output = Result<DefinitionArn, Fault>>,
) -> Result<DefinitionArn, Fault> {
    if let Some(known) = cx.table.value::<DefinitionArn>(key.clone()).await?
        && is_active(cx, &known).await?
    {
        return Ok(known);
    }
    let copy = register.await?;
    // A rival's copy is as good as ours.
    cx.table.offer([Stored::replacing(key, &copy).put()]).await?;
    Ok(copy)
}

/// Whether such a copy has ever been registered.
pub async fn has_copy(cx: &Context, source: &DefinitionArn, edits: &Edits) -> Result<bool, Fault> {
    Ok(cx.table.value::<DefinitionArn>(key(source, edits)).await?.is_some())
}

fn key(source: &DefinitionArn, edits: &Edits) -> Key {
    Key::new(format!("derived#{source}"), digest(edits))
}

async fn is_active(cx: &Context, arn: &DefinitionArn) -> Result<bool, Fault> {
    Ok(cx.ecs.definition(arn.as_str()).await?.is_some_and(|found| found.active))
}
