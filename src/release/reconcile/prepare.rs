//! Working a release out again if it has had to wait, and registering the copies that its steps run
//! from.

use std::collections::BTreeMap;

use futures_util::future::{FutureExt, join_all};

use crate::context::Context;
use crate::derived::{copy_given, derive};
use crate::grant;
use crate::inspect::{inspect, inspect_rest};
use crate::model::{Definition, DefinitionArn, Edits, Error, Fault, Inspections, digest};
use crate::release::confine::Confinement;
use crate::release::plan::Prepared;
use crate::release::record::{Changes, Kind, Planned, Release, Restarted, Unprepared, Work};
use crate::release::resolve::{Account, Origin, Resolved, Restarter, needs, resolve};
use crate::release::spec::ReleaseSpec;
use crate::release::store::{given, size};
use crate::release::timeline::{Reader, Subject};

pub async fn prepare(
    cx: &Context,
    release: &Release,
    unprepared: &Unprepared,
) -> Result<Prepared, Error> {
    let (mut work, untried, fingerprints) = match unprepared.clone() {
        Unprepared::Uncopied(untried) => (release.work.clone(), untried, Vec::new()),
        Unprepared::Restart(known) => {
            (restart_again(cx, release, known).await?, Vec::new(), Vec::new())
        }
        Unprepared::Unresolved { spec, given, inspections } => {
            let resolved = resolve_again(cx, release, *spec, &given, inspections).await?;
            (resolved.work, resolved.untried, resolved.fingerprints)
        }
    };
    // Only ECS knows all of its rules. A definition that it refuses must stop the release now, and
    // not after a migration has run.
    let tries = untried.iter().map(|it| async { copy(cx, release, it, &it.edits()).await }.boxed());
    // None is dropped halfway, or a copy could be registered and not remembered.
    join_all(tries).await.into_iter().collect::<Result<Vec<_>, _>>()?;
    let mut copies = BTreeMap::new();
    for step in work.steps.iter_mut().filter(|step| step.needs_copy()) {
        let key = (step.definition.arn().clone(), digest(&step.edits));
        if !copies.contains_key(&key) {
            copies.insert(key.clone(), copy(cx, release, &step.definition, &step.edits).await?);
        }
        step.derived = Some(copies[&key].clone());
    }
    Ok(Prepared { work, fingerprints })
}

/// Reads the account again, or this release would undo those that were ahead of it. Its images stay
/// as they were when it was accepted.
async fn resolve_again(
    cx: &Context,
    release: &Release,
    mut spec: ReleaseSpec,
    given: &[String],
    mut inspections: Inspections,
) -> Result<Resolved, Error> {
    for family in given {
        spec.definitions.get_or_insert_default().push(given::load(cx, release, family).await?);
    }
    let origin = Origin {
        gated: release.gated(),
        lent: Some(&release.work.placement),
        is_accepted: true,
        in_order: release.provenance().filter(|_| !release.policy().allows_older),
        is_run: matches!(release.kind, Kind::Run { .. }),
    };
    let (account, reader) = Account::read(cx, &release.cluster, &spec, origin.gated).await?;
    let needs = needs(&spec, &account, origin);
    inspect_rest(cx, &needs.images, &mut inspections, None).await;
    let resolved = resolve(&spec, &account, origin, &needs, &inspections)?;
    let afresh = Release { work: resolved.work.clone(), unprepared: None, ..release.clone() };
    // The work may have changed while it waited, and so may its grant.
    let as_granted = grant::enter(cx, release.via.grant.as_deref()).await?;
    let mut confinement = Confinement::new(&as_granted);
    confinement.note_account(&account);
    confinement.admit(&afresh, &resolved.untried).await?;
    size::check(&afresh)?;
    reader.save_for(&resolved.work.changes).await?;
    Ok(resolved)
}

/// Tags are looked at again, but for those that only its sender could inspect.
async fn restart_again(cx: &Context, release: &Release, known: Inspections) -> Result<Work, Error> {
    let names = release.work.changes.service_names();
    let (restarter, reader) = Restarter::read(cx, &release.cluster, names).await?;
    let restart = restarter.resolve(&inspect(cx, restarter.images(), Some(&known)).await)?;
    reader.save().await?;
    Ok(restart.obstacles.or(restart.work)?)
}

/// The release's services as their timelines have them, once a restart has gone ahead of it.
pub async fn catch_up(cx: &Context, release: &Release) -> Result<Changes, Fault> {
    let mut changes = release.work.changes.clone();
    let mut reader = Reader::new(cx, &release.cluster);
    reader.load(changes.service_names().into_iter().map(Subject::Service)).await?;
    let has_begun = changes.have_begun();
    for target in changes.services.iter_mut().filter(|it| it.restart == Some(Restarted::Unread)) {
        let timeline = reader.timelines.service(target.arn.name());
        // Whatever else has come since is somebody else's move, even if it was then restarted.
        let own = if has_begun { target.definition() } else { &target.before.definition };
        target.restart = timeline.restarted(own).map(|it| Restarted::On(it.clone()));
        if let (Some(Restarted::On(revision)), false) = (&target.restart, has_begun) {
            target.before = timeline.before(revision, target.before.if_moved);
        }
    }
    if !has_begun {
        changes.at = reader.timelines.next_place(cx.now()).max(changes.at);
    }
    Ok(changes)
}

async fn copy(
    cx: &Context,
    release: &Release,
    source: &Planned,
    edits: &Edits,
) -> Result<DefinitionArn, Error> {
    let Planned::Given { family, .. } = source else {
        return Ok(derive(cx, source.arn(), edits).await?);
    };
    let given = Definition::given(family.clone(), given::load(cx, release, family.name()).await?);
    copy_given(cx, &given, edits).await.map_err(|fault| {
        let Error { code, message, .. } = fault.into();
        Error::new(code, format!("the definition of {}: {message}", family.name()))
    })
}
