//! The `Restart` action: a release with no step and no lock, of what its services run already.

use std::collections::{BTreeMap, BTreeSet};

use super::accept::{Accepted, Caller, plan_of_repeat, rejoin, remember, wake};
use crate::api::DryRunStatus;
use crate::context::Context;
use crate::grant::Thing;
use crate::inspect::{Asked, inspect, to_ask_about};
use crate::model::{ClusterArn, Error, Inspections, digest, keep_only_labels};
use crate::ports::{Stored, Write};
use crate::release::confine::Confinement;
use crate::release::queue::{Queues, go_ahead, place_in};
use crate::release::read_account::DaemonServices;
use crate::release::record::{Kind, Place, Policy, QueueId, Release, Unprepared};
use crate::release::report::dry_run_status;
use crate::release::resolve::{Restart, Restarter, default_timeout};
use crate::release::save::save;
use crate::release::store::{self, size};
use crate::release::timeline::Reader;

pub struct RestartRequest {
    pub cluster: ClusterArn,
    pub services: BTreeSet<String>,
    pub caller: Caller,
    /// What its sender has found out about images, if it can inspect any.
    pub reported: Option<Inspections>,
}

impl RestartRequest {
    fn digest(&self) -> String {
        digest(&("restart", &self.cluster, &self.services))
    }
}

pub async fn restart(
    cx: &Context,
    request: &RestartRequest,
    daemons: &impl DaemonServices,
) -> Result<Asked<Accepted>, Error> {
    let (digest, caller) = (request.digest(), &request.caller);
    let decide = || async {
        if let (writes, Some(release)) = rejoin(cx, caller, &digest).await? {
            return Ok::<_, Error>((writes, Asked::Answer(Accepted { release, is_replay: true })));
        }
        let (release, mut writes, reader) = match draft(cx, request, daemons).await? {
            Asked::Answer(drafted) => drafted,
            Asked::Inspect(images) => return Ok((Vec::new(), Asked::Inspect(images))),
        };
        reader.save().await?;
        writes.extend(remember(cx, caller, &digest, &release));
        let mut new = Stored::new(store::release_key(&release.id), release);
        writes.extend(save(cx, None, &mut new));
        Ok((writes, Asked::Answer(Accepted { release: new.value, is_replay: false })))
    };
    let asked = cx.table.transact(decide).await?;
    if let Asked::Answer(accepted) = &asked {
        wake(cx, &accepted.release, caller).await;
    }
    Ok(asked)
}

/// What `restart` would do, with nothing recorded.
pub async fn dry_run_restart(
    cx: &Context,
    request: &RestartRequest,
    daemons: &impl DaemonServices,
) -> Result<Asked<DryRunStatus>, Error> {
    if let Some(plan) = plan_of_repeat(cx, &request.caller, &request.digest()).await? {
        return Ok(Asked::Answer(plan));
    }
    Ok(match draft(cx, request, daemons).await? {
        Asked::Answer((release, ..)) => {
            Asked::Answer(dry_run_status(&release, Vec::new(), Vec::new(), BTreeMap::new()))
        }
        Asked::Inspect(images) => Asked::Inspect(images),
    })
}

/// The release, and the writes that put it in its queues.
async fn draft<'a>(
    cx: &'a Context,
    RestartRequest { cluster, services, caller, reported }: &RestartRequest,
    daemons: &impl DaemonServices,
) -> Result<Asked<(Release, Vec<Write>, Reader<'a>)>, Error> {
    let mut confinement = Confinement::new(cx);
    confinement.require(&services.iter().cloned().map(Thing::Service).collect::<Vec<_>>()).await?;
    let (mut restarter, reader) = Restarter::read(cx, cluster, services.clone()).await?;
    confinement.note_account(&restarter.account);
    restarter.account.read_canaries(cx, daemons).await?;
    let mut inspections = inspect(cx, restarter.images(), reported.as_ref()).await;
    let untried = to_ask_about(&inspections, reported.as_ref());
    if !untried.is_empty() {
        return Ok(Asked::Inspect(untried));
    }
    let Restart { work, obstacles } = restarter.resolve(&inspections)?;
    let timeout = default_timeout(&[], restarter.account.services.iter(), Policy::default());
    let now = cx.now();
    let mut release = Release {
        author: caller.author.clone(),
        queues: services.iter().map(|name| QueueId::service(cluster, name)).collect(),
        ..Release::new(Kind::Restart, None, cluster.clone(), work, now, now + timeout)
    };
    confinement.admit(&release, &[]).await?;
    release.waiters.join(&caller.waiter)?;

    let mut queues = Queues::load_to_enter(cx, &release.queues).await?;
    for (id, queue) in queues.iter_mut() {
        queue.enter(id, &release)?;
    }
    let writes = go_ahead(cx, &mut queues, &release).await?;
    release.place = place_in(queues.iter(), &release);
    if release.place == Place::Holder && reader.is_up_to_date().await? {
        obstacles.or(())?;
    } else {
        keep_only_labels(&mut inspections, &[]);
        release.unprepared = Some(Unprepared::Restart(inspections));
    }
    size::check(&release)?;
    Ok(Asked::Answer((release, writes, reader)))
}
