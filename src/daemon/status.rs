//! Daemons and hosts as callers see them. A host is shown as it was when last reconciled, which is
//! at most about a minute ago.

use async_trait::async_trait;
use jiff::Timestamp;

use super::confine;
use super::record::{
    Announced, Cause, Daemon, HostRecord, Phase, Problem, ServiceStage, Slot, Stage,
};
use super::storage::read_all_hosts;
use super::volumes;
use crate::api::{
    Action, DaemonStatus, DrainCause, DrainState, DrainStatus, HostProblem, HostVolume,
    ResourceState, ResourceStatus, RolloutWait,
};
use crate::audit;
use crate::context::Context;
use crate::model::{Author, ClusterArn, Error, Event, Fault, some_of, to_json};
use crate::outbox;
use crate::ports::Write;
use crate::resource::{Change, ClusterTable, Progress, ReadStatus, Resource};

/// The most hosts or volumes in one list, so that a status fits any caller.
pub const MOST_LISTED: usize = 50;

/// For the answer to a request. Unlike the status that [`ReadStatus`] gives to waiters, this one
/// lists the kept volumes, which costs another read.
pub async fn read_progress(
    table: ClusterTable<'_>,
    daemon: &Daemon,
    now: Timestamp,
) -> Result<Progress, Fault> {
    let status = with_kept_volumes(table, daemon, &read_all_hosts(table).await?, now).await?;
    Ok(Progress { status: ResourceStatus::Daemon(status), verdict: daemon.verdict() })
}

pub async fn with_kept_volumes(
    table: ClusterTable<'_>,
    daemon: &Daemon,
    hosts: &[HostRecord],
    now: Timestamp,
) -> Result<DaemonStatus, Fault> {
    let kept_volumes = volumes::kept(table, &daemon.name, MOST_LISTED).await?;
    Ok(DaemonStatus { kept_volumes, ..status(daemon, hosts, now) })
}

pub fn status(daemon: &Daemon, hosts: &[HostRecord], now: Timestamp) -> DaemonStatus {
    let slots = HostRecord::desired_slots(hosts, daemon);
    let goal = daemon.goal();
    let (desired, ready) = (slots.len(), slots.iter().filter(|(_, slot)| slot.is_ready()).count());
    let up_to_date = slots.iter().filter(|(host, it)| host.is_up_to_date(daemon, it, now)).count();
    let left_out = hosts.iter().filter(|host| {
        host.is_active()
            && host.matches(daemon) != Some(false)
            && host.why_left_out(daemon).is_some()
    });
    let left_out = left_out.count();
    let mut problems = host_problems(daemon, hosts, now);
    let volumes = slots.iter().filter_map(|(host, slot)| {
        Some(HostVolume { host: host.label().to_owned(), id: slot.occupant()?.volume.clone()? })
    });
    let mut coverage = format!("ready on {ready} of {desired} hosts");
    if left_out > 0 {
        coverage = format!("{coverage}, leaving out {left_out} that cannot run it");
    }
    let wait = rollout_wait(daemon, desired);
    let (state, summary) = match &daemon.phase {
        Phase::Rolling { .. } => {
            (ResourceState::RollingOut, describe_rollout(daemon, wait, &slots, up_to_date))
        }
        Phase::Done if problems.is_empty() && daemon.is_untried() && ready == 0 => {
            let name = goal.name();
            (ResourceState::Steady, format!("{coverage}; {name} is untried until it has a host"))
        }
        Phase::Done if problems.is_empty() => (ResourceState::Steady, coverage),
        Phase::Done => {
            (ResourceState::Degraded, format!("{coverage}, with problems on {}", problems.len()))
        }
        Phase::Halted(why) => (ResourceState::Halted, why.clone()),
        Phase::RolledBack(why) => (ResourceState::RolledBack, why.clone()),
        Phase::Deleting { .. } => (ResourceState::Deleting, "it is being deleted".into()),
        Phase::Deleted => (ResourceState::Deleting, "it has been deleted".into()),
    };
    problems.truncate(MOST_LISTED);
    DaemonStatus {
        name: daemon.name.clone(),
        state: state.into(),
        service: daemon.service.as_ref().map(|service| service.arn.name().to_owned()),
        task_definition: goal.definition.clone(),
        images: goal.edits.images.by_container.clone(),
        summary,
        waiting_for: (state == ResourceState::RollingOut).then(|| wait.into()),
        desired,
        ready,
        up_to_date,
        left_out,
        problems,
        log_tail: daemon.failure.iter().flat_map(|failure| failure.log_tail.clone()).collect(),
        warnings: Vec::new(),
        volumes: volumes.take(MOST_LISTED).collect(),
        kept_volumes: Vec::new(),
        generation: daemon.ownership.generation,
        author: daemon.ownership.author.clone(),
        dry_run: false,
    }
}

/// Oldest first.
fn host_problems(daemon: &Daemon, hosts: &[HostRecord], now: Timestamp) -> Vec<HostProblem> {
    let problems = hosts.iter().filter_map(|host| {
        let Problem { reason, since } = host.problem(daemon, now)?;
        Some(HostProblem { host: host.label().to_owned(), reason, since: Some(since) })
    });
    let mut problems: Vec<_> = problems.collect();
    problems.sort_by_key(|problem| problem.since);
    problems
}

fn rollout_wait(daemon: &Daemon, desired: usize) -> RolloutWait {
    match daemon.service.as_ref().map(|service| service.stage) {
        _ if daemon.restarts.only_host().is_some() => RolloutWait::Hosts,
        Some(ServiceStage::Canary) if daemon.turns.is_empty() => RolloutWait::CanaryHost,
        Some(ServiceStage::Canary) => RolloutWait::Canary,
        Some(ServiceStage::HandingBack) => RolloutWait::ServiceUpdate,
        _ if desired == 0 => RolloutWait::FirstHost,
        _ => RolloutWait::Hosts,
    }
}

fn describe_rollout(
    daemon: &Daemon,
    wait: RolloutWait,
    slots: &[(&HostRecord, &Slot)],
    up_to_date: usize,
) -> String {
    let (name, desired) = (daemon.goal().name(), slots.len());
    let hosts_with = |has: &dyn Fn(&str) -> bool| {
        let chosen = slots.iter().filter(|(host, _)| has(host.arn.name()));
        some_of(chosen.map(|(host, _)| host.label())).unwrap_or_else(|| "its host".into())
    };
    match (wait, daemon.restarts.only_host()) {
        (RolloutWait::CanaryHost, _) => format!("{name} waits for a canary host"),
        (RolloutWait::Canary, _) => {
            format!("{name} is on trial on {}", hosts_with(&|id| daemon.turns.contains(id)))
        }
        (RolloutWait::ServiceUpdate, _) => format!("the service is about to get {name}"),
        (RolloutWait::FirstHost | RolloutWait::Hosts, Some(only)) => {
            format!("{name} is restarting on {}", hosts_with(&|id| id == only))
        }
        (RolloutWait::FirstHost | RolloutWait::Hosts, None) => {
            let verb = if daemon.restarts.current.is_some() { "has restarted" } else { "is" };
            format!("{name} {verb} on {up_to_date} of {desired} hosts")
        }
    }
}

/// What the subject of each event of a cluster's daemons begins with.
pub fn event_subjects(cluster: &ClusterArn) -> String {
    format!("daemon#{cluster}#")
}

/// The event that tells of `daemon`'s state, unless its last one did. The event must be stored
/// along with `daemon`, which notes it.
pub fn announce(
    daemon: &mut Daemon,
    cluster: &ClusterArn,
    hosts: &[HostRecord],
    now: Timestamp,
) -> Option<Write> {
    // A cluster's generations never repeat. Counting on from them keeps the sequence rising even
    // for a daemon that is deleted and put again.
    const SEQUENCES_PER_GENERATION: u64 = 1_000_000;
    let (status, generation) = (status(daemon, hosts, now), daemon.ownership.generation);
    let (state, is_gone) = (status.state.known()?, daemon.phase == Phase::Deleted);
    let sequence = match daemon.announced.filter(|last| last.generation == generation) {
        Some(last) if (last.state, last.is_gone) == (state, is_gone) => return None,
        Some(last) => last.sequence + 1,
        None => generation * SEQUENCES_PER_GENERATION,
    };
    daemon.announced = Some(Announced { generation, state, is_gone, sequence });
    // A log may hold anything, and an event goes to whoever has a rule for it.
    let mut detail = to_json(DaemonStatus { log_tail: Vec::new(), ..status });
    detail["Cluster"] = cluster.name().into();
    let (detail_type, resources) = ("Daemon State Change".into(), vec![cluster.to_string()]);
    let subject = event_subjects(cluster) + &daemon.name;
    Some(outbox::write(&subject, sequence, Event { detail_type, at: now, resources, detail }))
}

pub fn why_unready(host: &HostRecord, daemons: &[Daemon], now: Timestamp) -> HostProblem {
    let required = daemons.iter().filter(|daemon| daemon.required && !daemon.is_leaving());
    let lacking: Vec<_> = required
        .filter_map(|daemon| Some((daemon, host.desired(daemon).filter(|slot| !slot.is_ready())?)))
        .collect();
    let reasons = lacking.iter().map(|(daemon, _)| match host.problem(daemon, now) {
        Some(problem) => format!("{}: {}", daemon.name, problem.reason),
        None => format!("{} is starting", daemon.name),
    });
    let reason = if lacking.is_empty() {
        "it is registering".into()
    } else {
        reasons.collect::<Vec<_>>().join("; ")
    };
    let since = lacking.iter().filter_map(|(_, slot)| slot.down_since).min();
    HostProblem { host: host.label().to_owned(), reason, since }
}

/// `None` for a drain that ended well, since every host in a warm pool has one of those.
pub fn drain_status(host: &HostRecord) -> Option<DrainStatus> {
    if let Some(drain) = &host.room_drain {
        let state =
            if drain.is_returning { DrainState::Returning } else { DrainState::StoppingApps };
        return Some(DrainStatus {
            host: host.label().to_owned(),
            state: state.into(),
            cause: DrainCause::MakeRoom.into(),
            since: drain.since,
            deadline: drain.deadline,
            waits_for: vec![format!("room for the daemon {}", drain.daemon)],
        });
    }
    let drain = host
        .drain
        .as_ref()
        .filter(|drain| drain.stage != Stage::Over || !drain.blockers.is_empty())?;
    let mut waits_for = drain.blockers.clone();
    if let Stage::Daemons { .. } = drain.stage {
        waits_for.extend(host.daemons_left());
    }
    Some(DrainStatus {
        host: host.label().to_owned(),
        state: match drain.stage {
            Stage::Apps => DrainState::StoppingApps.into(),
            Stage::Daemons { .. } => DrainState::StoppingDaemons.into(),
            Stage::Over => DrainState::TimedOut.into(),
            Stage::Undoing => DrainState::Returning.into(),
        },
        cause: match drain.cause {
            Cause::Outside => DrainCause::Draining.into(),
            Cause::Spot => DrainCause::Spot.into(),
            Cause::ScaleIn => DrainCause::ScaleIn.into(),
        },
        since: drain.since,
        deadline: drain.deadline,
        waits_for,
    })
}

#[async_trait]
impl ReadStatus for Daemon {
    async fn read_status(
        &self,
        table: ClusterTable<'_>,
        now: Timestamp,
    ) -> Result<ResourceStatus, Fault> {
        Ok(ResourceStatus::Daemon(status(self, &read_all_hosts(table).await?, now)))
    }

    async fn require_in_grant(&self, cx: &Context) -> Result<(), Error> {
        confine::require(cx, self).await
    }

    fn audit(
        &self,
        cx: &Context,
        cluster: &ClusterArn,
        change: Change,
        author: &Author,
    ) -> Vec<Write> {
        let (action, did, revision) = match change {
            Change::Put => (Action::PutDaemon, "applied", format!(", on {}", self.wanted.name())),
            Change::Restart => (Action::RestartDaemon, "restarted", String::new()),
            Change::Delete => (Action::DeleteDaemon, "deleted", String::new()),
        };
        let summary = format!("{did} the daemon {}{revision}", self.name);
        audit::record(cx, action, summary, confine::about(cluster, self), author)
    }

    async fn announce(
        &mut self,
        table: ClusterTable<'_>,
        now: Timestamp,
    ) -> Result<Option<Write>, Fault> {
        Ok(announce(self, table.cluster, &read_all_hosts(table).await?, now))
    }
}
