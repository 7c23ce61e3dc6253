//! Passes that were stored in formats 1 and 2. They have no digests, so the record of the release
//! that stored one must show what it was for.

use super::Pass;
use super::keys::{in_cluster, key};
use crate::context::Context;
use crate::model::{Fault, Image, Observed, digest};
use crate::release::record::{Identity, Release, Step, Verdict};
use crate::release::resolve::{Setting, identity};
use crate::release::store;

/// The release that stored `pass`, and its step.
async fn earner(cx: &Context, pass: &Pass, step: &Step) -> Observed<(Release, Step)> {
    let release = store::load(&cx.table, &pass.release).await?.map(|stored| stored.value);
    Ok(release.and_then(|release| {
        let passed = release.work.steps.iter().find(|it| it.name == step.name)?.clone();
        Some((release, passed))
    }))
}

/// `pass` with its time, and with the digests that its task reported.
pub async fn completed(cx: &Context, mut pass: Pass, step: &Step) -> Result<Pass, Fault> {
    if let Some((release, passed)) = earner(cx, &pass, step).await? {
        (pass.at, pass.code) = (Some(release.accepted_at), passed.code);
    }
    Ok(pass)
}

/// A pass of format 1 that this very task earned. Its keys leave out the cluster, the image and
/// much else, so a pass there may be another task's.
pub async fn same_task(
    cx: &Context,
    release: &Release,
    step: &Step,
    ours: &Identity,
) -> Observed<Pass> {
    let pin = match release.version() {
        Some(version) => digest(&("version", version)),
        None => digest(&("revision", step.definition.arn())),
    };
    let key = key(release, &format!("{}#{pin}", ours.step));
    let Some(pass) = cx.table.value::<Pass>(key).await? else { return Ok(None) };
    let Some((earner, passed)) = earner(cx, &pass, step).await? else { return Ok(None) };
    let Some(definition) = cx.ecs.definition(passed.definition.arn().as_str()).await? else {
        return Ok(None);
    };
    let (version, placement) = (earner.version().map(String::as_str), &earner.work.placement);
    let setting = Setting { cluster: &earner.cluster, version, placement };
    let theirs = identity(&passed, passed.overrides.command.as_ref(), &definition, setting);
    Ok((passed.verdict() == Some(Verdict::Passed) && theirs.task == ours.task).then_some(pass))
}

/// The last release of format 1 to clear the step, if it was in this cluster. Its code is what its
/// definition names.
pub async fn latest(
    cx: &Context,
    release: &Release,
    step: &Step,
    ours: &Identity,
) -> Observed<Pass> {
    let Some(pass) = cx.table.value::<Pass>(key(release, &ours.step)).await? else {
        return Ok(None);
    };
    let found = earner(cx, &pass, step).await?.filter(|(it, _)| it.cluster == release.cluster);
    let Some((earner, passed)) = found else { return Ok(None) };
    let definition = cx.ecs.definition(passed.definition.arn().as_str()).await?;
    let names =
        definition.and_then(|it| Some(it.code_of(it.container(&passed.overrides.container)?)));
    let code =
        names.into_iter().flatten().map(|(container, name)| (container, Image::new(&name, None)));
    Ok(Some(Pass { at: Some(earner.accepted_at), code: code.collect(), ..pass }))
}

/// Whether format 2 left a `Rerun` of the step on this revision halfway, and nothing has passed it
/// since.
pub async fn is_withdrawn(
    cx: &Context,
    release: &Release,
    step: &Step,
    identity: &Identity,
) -> Result<bool, Fault> {
    let step_key = in_cluster(release, identity);
    let keys = [
        key(release, &format!("revision#{step_key}#{}", digest(step.definition.arn()))),
        key(release, &format!("latest#{step_key}")),
    ];
    let mut found = cx.table.get_each::<Pass>(&keys).await?.into_iter();
    let mut next = || found.next().unwrap_or(Ok(None)).map(|it| it.map(|stored| stored.value));
    let (on_revision, latest) = (next()?, next()?);
    Ok(on_revision
        .is_some_and(|it| it.withdrawn && latest.is_none_or(|latest| latest.release < it.release)))
}
