//! Which moment a `Rollback` request means, and what returning to it covers.

use std::collections::BTreeSet;
use std::time::Duration;

use super::control::find;
use crate::context::Context;
use crate::grant::Thing;
use crate::model::{ClusterArn, Error, ReleaseId, is_a_commit, name_in, quoted, some_of};
use crate::release::confine::Confinement;
use crate::release::record::{Changes, Kind, Registration};
use crate::release::timeline::{Entry, Maker, Timeline, Timelines};
use crate::release::undo::{Scope, Survey};

/// What a request names.
#[derive(serde::Serialize)]
pub enum Undone {
    Id(String),
    /// The last release that changed this service or, with `to`, all since that one.
    LastOf {
        cluster: ClusterArn,
        service: String,
        to: Option<String>,
    },
}

pub struct Choice {
    pub cluster: ClusterArn,
    pub scope: Scope,
    /// Those of the releases that it covers, the latest last.
    pub locks: Vec<String>,
    /// The first release that is undone.
    pub of: Option<ReleaseId>,
    /// The service to go by, in telling what else could be asked for.
    pub service: Option<String>,
}

pub async fn choose<'a>(cx: &'a Context, asked: &Undone) -> Result<(Choice, Survey<'a>), Error> {
    let (mut choice, mut survey) = match asked {
        Undone::Id(id) => {
            let choice = by_id(cx, id).await?;
            let survey = Survey::new(cx, &choice.cluster);
            (choice, survey)
        }
        Undone::LastOf { cluster, service, to } => {
            let (mut survey, name) = (Survey::new(cx, cluster), name_in(service));
            Confinement::new(cx).require(&[Thing::Service(name.to_owned())]).await?;
            survey.read_services(&[name.to_owned()].into()).await?;
            let choice =
                by_service(cluster, name, to.as_ref(), survey.reader.timelines.service(name))?;
            // It must not succeed by putting only others back.
            if !survey.is_active(name) {
                let by_id = choice.of.iter().map(|id| {
                    format!(". To put back the rest, roll back by id: gatepost rollback {id}")
                });
                return Err(Error::invalid(format!(
                    "{name} is no longer an active service{}",
                    by_id.collect::<String>()
                )));
            }
            (choice, survey)
        }
    };
    survey.read_services(&choice.scope.services).await?;
    let chosen = choice.scope.services.clone();
    // The release that `To` names stays, so what only it names is not covered.
    if let Undone::LastOf { to: Some(_), .. } = asked {
        (choice.scope.services, choice.scope.families) =
            (choice.service.iter().cloned().collect(), BTreeSet::new());
    }
    cover_later_releases(&mut choice, &chosen, &survey.reader.timelines);
    Ok((choice, survey))
}

async fn by_id(cx: &Context, id: &str) -> Result<Choice, Error> {
    let release = find(cx, id).await?;
    let why = match release.kind {
        Kind::Run { .. } => "is a run, which updates no service, so there is nothing to roll back",
        Kind::Restart => "is a restart, which changes no code, so there is nothing to roll back",
        Kind::Rollback(_) => "is a rollback itself. To return to the newer code, deploy it again",
        Kind::Deploy(_) if !release.intended().have_begun() && release.is_in_progress() => {
            "has changed nothing yet, so there is nothing to roll back. To end it, cancel it"
        }
        Kind::Deploy(_) if !release.intended().have_begun() => {
            "changed no service or family, so there is nothing to roll back"
        }
        Kind::Deploy(_) => {
            let scope = Scope { is_asked_for: true, ..Scope::before(&release) };
            let service = scope.services.first().cloned();
            let (cluster, locks) = (release.cluster, Vec::from_iter(release.lock));
            return Ok(Choice { cluster, scope, locks, of: Some(release.id), service });
        }
    };
    Err(Error::invalid(format!("Id: release {} {why}", release.id)))
}

fn by_service(
    cluster: &ClusterArn,
    name: &str,
    to: Option<&String>,
    timeline: &Timeline,
) -> Result<Choice, Error> {
    let (entry, moment, needs_checks) = if let Some(to) = to {
        let entry = succeeded_as(timeline, name, to)?;
        (entry, entry.until() + Duration::from_nanos(1), false)
    } else {
        let entry = timeline.last_deploy().ok_or_else(|| {
            Error::not_found(format!(
                "Service: no release has moved {name} in {}, so there is nothing to roll back",
                cluster.name()
            ))
        })?;
        // If a rollback has gone further back already, to go to just before this release would be
        // to go forward again.
        let undoer = timeline.undoer_of(entry);
        let undid_itself = undoer.is_some_and(|undoer| undoer.release() == entry.release());
        (entry, undoer.and_then(Entry::returns_to).unwrap_or(entry.at), undid_itself)
    };
    let mark = entry.mark().expect("it was chosen for its release");
    let scope = Scope {
        moment,
        services: mark.services.iter().cloned().collect(),
        families: mark.families.iter().cloned().collect(),
        releases: BTreeSet::new(),
        is_asked_for: true,
        needs_checks,
    };
    let deploys = || timeline.since(moment).filter(|it| it.is_a_deploy());
    let standing = deploys().find(|it| to.is_some() && timeline.undoer_of(it).is_none());
    let of = standing.or(deploys().next()).and_then(Entry::release).cloned();
    Ok(Choice {
        cluster: cluster.clone(),
        scope,
        locks: Vec::from_iter(mark.lock.clone()),
        of,
        service: Some(name.to_owned()),
    })
}

fn succeeded_as<'t>(timeline: &'t Timeline, name: &str, to: &str) -> Result<&'t Entry, Error> {
    let succeeded = || {
        let marked = timeline.changes().rev().filter_map(|entry| Some((entry, entry.mark()?)));
        marked.filter(|(_, mark)| mark.succeeded_at.is_some() && !mark.is_restart)
    };
    let found =
        succeeded().find(|(_, mark)| mark.id.as_str() == to || mark.version.as_deref() == Some(to));
    let is_of_id = |id: &ReleaseId| ReleaseId::is_shortened(to) && id.as_str().starts_with(to);
    // `release-1` must not pass for `release-10`, so only a commit's hash may be shortened.
    let is_of_commit = |it: &&String| is_a_commit(it) && to.len() >= 7 && it.starts_with(to);
    let begun: Vec<_> = succeeded()
        .filter_map(|(entry, mark)| {
            let commit = mark.version.as_ref().filter(is_of_commit).map(String::as_str);
            Some((entry, commit.or(is_of_id(&mark.id).then_some(mark.id.as_str()))?))
        })
        .collect();
    if found.is_none() && begun.iter().any(|(_, whole)| *whole != begun[0].1) {
        let why = format!("To: several releases of {name} begin with {to}; give more of it");
        return Err(Error::invalid(why));
    }
    found.map(|(entry, _)| entry).or(begun.first().map(|(entry, _)| *entry)).ok_or_else(|| {
        let known =
            succeeded().filter(|(entry, _)| entry.is_a_deploy()).map(|(entry, _)| label(entry));
        let known = some_of(known).map(|known| format!("; the latest are {known}"));
        Error::not_found(format!(
            "To: no successful release of {name} has the Version or id {}{}",
            quoted(to),
            known.unwrap_or_default()
        ))
    })
}

/// What `To` takes for the release of `entry`.
fn label(entry: &Entry) -> String {
    entry.mark().map(|it| it.version.clone().unwrap_or(it.id.to_string())).unwrap_or_default()
}

/// Adds the services and families of every release since the moment that names one of the `chosen`
/// services.
fn cover_later_releases(
    Choice { scope, locks, .. }: &mut Choice,
    chosen: &BTreeSet<String>,
    timelines: &Timelines,
) {
    for name in chosen {
        let later = timelines.service(name).entries().filter(|entry| entry.at >= scope.moment);
        for mark in later.filter_map(Entry::mark).filter(|mark| !mark.is_restart) {
            scope.releases.insert(mark.id.clone());
            locks.retain(|lock| Some(lock) != mark.lock.as_ref());
            locks.extend(mark.lock.clone());
            scope.services.extend(mark.services.iter().cloned());
            scope.families.extend(mark.families.iter().cloned());
        }
    }
}

impl Choice {
    /// A sentence for each change that `changes` would undo, though it is somebody else's or that of
    /// a release which did not name the service.
    pub fn overridden(&self, changes: &Changes, timelines: &Timelines) -> Vec<String> {
        let own = self.service.as_ref().map(|name| timelines.service(name));
        let is_unrelated = |id| own.is_some_and(|own| own.of_release(id).is_none());
        let mut sentences = Vec::new();
        for name in changes.service_names() {
            let timeline = timelines.service(&name);
            let mut since = timeline.since(self.scope.moment).rev();
            let theirs = since.find(|entry| {
                (entry.by == Maker::SomebodyElse
                    || (entry.is_a_deploy() && entry.release().is_some_and(is_unrelated)))
                    && timeline.is_a_change(entry)
                    && timeline.undoer_of(entry).is_none()
            });
            sentences.extend(theirs.map(|entry| {
                let by =
                    entry.release().map_or("something else".into(), |id| format!("release {id}"));
                format!("{name} has since been moved to {} by {by}.", entry.state.definition.name())
            }));
        }
        for family in changes.publications().map(Registration::family) {
            let timeline = timelines.family(family);
            let standing = timeline
                .since(self.scope.moment)
                .filter(|it| it.is_a_deploy() && timeline.undoer_of(it).is_none());
            let mut marks =
                standing.filter_map(Entry::mark).filter(|it| it.published && is_unrelated(&it.id));
            sentences.extend(
                marks.next().map(|it| format!("Release {} has since published {family}.", it.id)),
            );
        }
        sentences
    }

    /// For a rollback that finds nothing left to do.
    pub fn way_further_back(&self, timelines: &Timelines) -> String {
        let advice = self.service.as_ref().and_then(|name| {
            let timeline = timelines.service(name);
            let current = timeline.current()?;
            let has_succeeded =
                |it: &Entry| it.mark().is_some_and(|mark| mark.succeeded_at.is_some());
            let standing =
                || timeline.standing_before(self.scope.moment).filter(|it| it.is_a_deploy());
            let Some(earlier) =
                standing().find(|it| has_succeeded(it) && !current.holds(&it.state))
            else {
                return Some(format!(
                    "run: gatepost rollback {}",
                    standing().find(|it| timeline.is_a_change(it))?.release()?
                ));
            };
            // A version that was released again means the later release.
            let version = label(earlier);
            let is_plain = succeeded_as(timeline, name, &version).is_ok_and(|it| it == earlier);
            let to = if is_plain { version } else { earlier.release()?.to_string() };
            let flags =
                shlex::try_join(["--cluster", self.cluster.name(), "--service", name, "--to", &to])
                    .ok()?;
            Some(format!("run: gatepost rollback {flags}"))
        });
        format!(
            "To go further back, {}",
            advice.unwrap_or("deploy an older revision with --no-steps.".into())
        )
    }

    /// The last rollback that has put back any of what this one covers.
    pub fn last_rollback<'t>(&self, timelines: &'t Timelines) -> Option<&'t ReleaseId> {
        let services = self.scope.services.iter().map(|name| timelines.service(name));
        let families = self.scope.families.iter().map(|name| timelines.family(name));
        let since = services.chain(families).flat_map(|timeline| timeline.since(self.scope.moment));
        since.filter(|entry| entry.returns_to().is_some()).max_by_key(|entry| entry.at)?.release()
    }
}
