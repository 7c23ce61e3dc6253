//! Undoing a custom resource's release, when its stack rolls back. No step runs, no lock is taken,
//! and no other release is ended.

use super::accept::{Caller, join, remember};
use super::control::detach_custom_resource;
use crate::context::Context;
use crate::model::Error;
use crate::ports::{Stored, Wake};
use crate::release::record::{Kind, Planned, Release, Rollback, Work};
use crate::release::save::save;
use crate::release::store::{self, baseline::Baseline};
use crate::release::undo::{Scope, Survey, Undo, await_calls_of};

/// Ends the release of the request `abandoned`, and starts one that puts its services back. `None`
/// if there is nothing to undo: that request led to no release, or to one that others wait for.
pub async fn roll_back_stack(
    cx: &Context,
    abandoned: &str,
    baseline: Option<&Baseline>,
    caller: &Caller,
) -> Result<Option<Release>, Error> {
    let (Some(request_id), Some(resource), Some(deadline)) =
        (&caller.request_id, caller.waiter.physical_id(), caller.waiter.answer_by())
    else {
        unreachable!("the caller is a custom resource")
    };
    let why = "its stack was rolled back";
    let Some(abandoned) = detach_custom_resource(cx, abandoned, resource, why).await? else {
        return Ok(None);
    };
    let decide = || async {
        if let Some(mut known) = store::load_by_request(cx, request_id).await? {
            return Ok::<_, Error>((join(cx, &mut known, &caller.waiter)?, known.value));
        }
        let (now, lock, cluster) = (cx.now(), abandoned.lock.clone(), abandoned.cluster.clone());
        let work = work(cx, &abandoned, baseline).await?;
        let of = Some(abandoned.id.clone());
        let kind = Kind::Rollback(Rollback { of, superseded: Vec::new(), is_for_stack: true });
        let mut release = Release {
            author: caller.author.clone(),
            ..Release::new(kind, lock, cluster, work, now, deadline)
        };
        release.waiters.join(&caller.waiter)?;

        let mut new = Stored::new(store::release_key(&release.id), release);
        let mut writes = save(cx, None, &mut new);

        writes.extend(remember(cx, caller, "", &new.value));
        Ok((writes, new.value))
    };
    let release = cx.table.transact(decide).await?;
    cx.wake_now(&Wake::Release(release.id.clone())).await;
    Ok(Some(release))
}

/// What cannot be put back is only told of, since a failed rollback leaves the stack stuck.
async fn work(
    cx: &Context,
    abandoned: &Release,
    baseline: Option<&Baseline>,
) -> Result<Work, Error> {
    let mut undo = Undo::default();
    if abandoned.intended().have_begun() {
        let mut survey = Survey::new(cx, &abandoned.cluster);
        undo = survey.undo(&Scope::before(abandoned), None).await?;
        survey.reader.save().await?;
        await_calls_of(abandoned, &mut undo.changes);
    }
    let stranded: Vec<_> =
        undo.stranded().iter().map(|it| format!("Not rolled back: {it}.")).collect();
    undo.warnings.extend(stranded);
    let first = abandoned.intended().services.first().map(|target| &target.before.definition);
    let definition =
        baseline.map(Baseline::definition).or(first).unwrap_or(abandoned.work.definition.arn());
    Ok(Work::of(undo.changes, Planned::Registered(definition.clone()), undo.warnings))
}
