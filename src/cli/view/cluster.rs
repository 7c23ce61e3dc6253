//! A cluster at a glance.

use jiff::Timestamp;

use super::{Line, StateWord, Tone, counted, heading, live, names, release, rollout, span};
use crate::api::{
    ClusterStatus, DrainStatus, FreezeStatus, HeldLock, ReleaseStatus, ResourceStatus, ServiceList,
};
use crate::model::{listed, moment};

/// What was asked about.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    Cluster,
    Application,
    Services,
}

/// A section with nothing in it is left out. `live` is `None` if the stack is too old to say.
pub fn report(
    cluster: &ClusterStatus,
    live: Option<&ServiceList>,
    extent: Extent,
    now: Timestamp,
) -> Vec<Line> {
    // gatepost keeps track of hosts only where it has work on them.
    let hosts = match cluster.hosts {
        count @ 1.. if extent == Extent::Cluster => format!(", with {}", counted(count, "host")),
        _ => String::new(),
    };
    let mut lines = vec![heading(format!("Cluster {}", cluster.cluster)).plain(hosts)];
    if let Some(live) = live {
        let rows = live::table(live, extent == Extent::Services, now);
        lines.extend(rows.is_empty().then(|| Line::new().prose("It has no services.")));
        lines.extend(rows);
    }
    let mut section = |title: &str, rows: Vec<Line>| {
        if !rows.is_empty() {
            lines.extend([Line::new(), heading(title)].into_iter().chain(rows));
        }
    };
    let releases = live.map(|live| &live.releases[..]).unwrap_or_default();
    section("Under way", releases.iter().flat_map(|it| under_way(it, now)).collect());
    let is_untold = |held: &&HeldLock| live.is_none() || held.holder.ended_at.is_some();
    section("Locks", cluster.locks.iter().filter(is_untold).flat_map(|it| lock(it, now)).collect());
    section("Frozen", freezes(&cluster.freezes, now));
    if extent == Extent::Cluster {
        let daemons: Vec<_> = cluster.daemons.iter().cloned().map(ResourceStatus::Daemon).collect();
        let fleets: Vec<_> = cluster.fleets.iter().cloned().map(ResourceStatus::Fleet).collect();
        section("Daemons", rollout::rows(&daemons, now));
        section("Fleets", rollout::rows(&fleets, now));
        section("Unready hosts", rollout::problems(&cluster.unready_hosts, "  ", now));
        section("Draining hosts", cluster.drains.iter().map(|it| drain(it, now)).collect());
    }
    lines
}

fn under_way(status: &ReleaseStatus, now: Timestamp) -> [Line; 2] {
    let state = StateWord::of(&status.state);
    let head =
        state.mark().cell(Tone::Plain, status.id.as_str(), 0).cell(state.tone, &state.text, 0);
    let version = status.version.as_deref().map(|it| format!(" of {}", names::version(it)));
    let by = status.author.actor.as_deref().map(|it| format!(" by {}", names::actor(it)));
    let (noun, age) = (release::noun(&status.kind), span(status.accepted_at, now));
    let what = format!(
        "a {noun}{}, accepted {age} ago{}",
        version.unwrap_or_default(),
        by.unwrap_or_default()
    );
    [head.prose(what), Line::new().plain("      ").prose(&status.summary)]
}

fn lock(HeldLock { lock, holder, queue, .. }: &HeldLock, now: Timestamp) -> Vec<Line> {
    let state = StateWord::of(&holder.state);
    let head = state.mark().cell(Tone::Plain, lock, 0).cell(Tone::Plain, holder.id.as_str(), 0);
    let age = format!("accepted {} ago", span(holder.accepted_at, now));
    let detail = |text: &str| Line::new().plain("      ").prose(text);
    let mut lines = vec![head.cell(state.tone, &state.text, 0).prose(age), detail(&holder.summary)];
    if !queue.is_empty() {
        lines.push(detail(&format!("waiting: {}", listed(queue))));
    }
    lines
}

/// One line for all that were frozen for the same reason, as a file's services are.
fn freezes(all: &[FreezeStatus], now: Timestamp) -> Vec<Line> {
    let alike =
        all.chunk_by(|a, b| (&a.lock, &a.reason, &a.author) == (&b.lock, &b.reason, &b.author));
    let line = |same: &[FreezeStatus]| {
        let FreezeStatus { lock, reason, since, until, author, .. } = &same[0];
        let what = match listed(same.iter().filter_map(|it| it.service.as_ref())) {
            _ if lock.is_empty() => "the whole cluster".to_owned(),
            services if services.is_empty() => format!("the lock {lock}"),
            services => format!("{services}, with the lock {lock}"),
        };
        let until = until.map(|at| format!(", until {}", moment(at))).unwrap_or_default();
        let author = crate::model::Author {
            actor: author.actor.as_deref().map(names::actor),
            ..author.clone()
        };
        let text =
            format!("{what}, {} ago{}{until}: {reason}", span(*since, now), author.attribution());
        Line::new().toned(Tone::Wary, "  ! ").prose(text)
    };
    alike.map(line).collect()
}

fn drain(
    DrainStatus { host, cause, deadline, waits_for, .. }: &DrainStatus,
    now: Timestamp,
) -> Line {
    let waits = if waits_for.is_empty() {
        String::new()
    } else {
        format!("; waits for {}", listed(waits_for))
    };
    let text = format!("{cause}, with {} left{waits}", span(now, *deadline));
    Line::new().plain("  ").cell(Tone::Plain, host, 0).prose(text)
}
