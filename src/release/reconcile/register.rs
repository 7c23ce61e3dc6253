//! Giving families their new revisions, or their old ones again.

use std::collections::BTreeMap;

use futures_util::future::{FutureExt, join_all};

use crate::context::Context;
use crate::model::{
    Code, Definition, DefinitionArn, Document, Edits, Error, Fault, FaultKind, Images,
};
use crate::release::plan::Registering;
use crate::release::record::{
    IfOvertaken, Planned, Purpose, Registered, Registration, Release, Wanted,
};
use crate::release::store::given;
use crate::release::timeline::Reader;
use crate::release::undo;

/// What came of each registration, and a fault that one of them waits for.
type Results = (Vec<(usize, Registering)>, Option<Fault>);

/// Makes these registrations, with each family's beside the others'. But a release publishes in
/// order, so that no schedule gets its code once it has failed.
pub async fn register(cx: &Context, release: &Release, due: &[usize]) -> Results {
    let mut lines = BTreeMap::<_, Vec<_>>::new();
    for &index in due {
        let it = &release.work.changes.families[index];
        let is_free = !it.is_publication() || release.is_going_back();
        lines.entry(is_free.then(|| it.family())).or_default().push(index);
    }
    let each = lines.values().map(|line| register_in_order(cx, release, line).boxed());
    let (results, faults): (Vec<_>, Vec<_>) = join_all(each).await.into_iter().unzip();
    (results.concat(), faults.into_iter().flatten().next())
}

/// Stops at the first that must wait.
async fn register_in_order(cx: &Context, release: &Release, due: &[usize]) -> Results {
    let (mut results, mut fault, mut is_over) = (Vec::new(), None, false);
    for &index in due {
        let mut was_sent = false;
        let registration = &release.work.changes.families[index];
        let result = if is_over {
            Ok(Registering::Postponed)
        } else {
            register_one(cx, release, registration, &mut was_sent).await
        };
        let result = result.unwrap_or_else(|error| match error {
            Obstacle::Error(error) if error.code != Code::Unavailable => {
                Registering::Refused(error)
            }
            Obstacle::Fault(met) if !met.is_transient() => Registering::Refused(met.into()),
            Obstacle::Error(error) => {
                fault = Some(Fault::new(FaultKind::Unanswered, "Registering", error.message));
                Registering::Postponed
            }
            Obstacle::Fault(met) => {
                let is_unanswered = was_sent && met.kind == FaultKind::Unanswered;
                fault = Some(met);
                if is_unanswered { Registering::Unanswered } else { Registering::Postponed }
            }
        });
        // A rollback puts back what it can.
        is_over |= fault.is_some()
            || (matches!(result, Registering::Refused(_)) && !release.is_going_back());
        results.push((index, result));
    }
    (results, fault)
}

#[derive(Debug, thiserror::Error)]
enum Obstacle {
    #[error(transparent)]
    Fault(#[from] Fault),
    #[error(transparent)]
    Error(#[from] Error),
}

async fn register_one(
    cx: &Context,
    release: &Release,
    registration: &Registration,
    was_sent: &mut bool,
) -> Result<Registering, Obstacle> {
    let _turn = cx.ecs.turn_in(registration.family()).await;
    cx.ecs.check_can_register()?;
    let latest = cx.ecs.definition(registration.family()).await?;
    let newer = latest.as_ref().filter(|it| Some(&it.arn) != registration.follows.as_ref());
    let mut document =
        document(cx, release, &registration.wanted.definition, latest.as_ref()).await?;
    let instead = match newer.filter(|newer| !newer.document.is_equivalent(&document)) {
        Some(newer) => overtaken(cx, release, registration, newer).await?,
        None => None,
    };
    if let Some((instead, newer)) = instead.as_ref().zip(newer) {
        document = instead.definition.edits().applied_to(&newer.document);
    }
    let done = if let Some(found) =
        latest.as_ref().filter(|it| it.active && document.is_equivalent(&it.document))
    {
        // An earlier try may have registered it, and had no answer.
        let is_ours = found.registered_by.as_ref().is_some_and(|by| cx.config.registered(by));
        Registered { revision: found.arn.clone(), is_new: newer.is_some() && is_ours }
    } else {
        *was_sent = true;
        Registered { revision: cx.ecs.register(&document).await?, is_new: true }
    };
    Ok(Registering::Done(done, instead))
}

/// What to register if `newer` has become the family's latest since the release was worked out.
async fn overtaken(
    cx: &Context,
    release: &Release,
    registration: &Registration,
    newer: &Definition,
) -> Result<Option<Wanted>, Obstacle> {
    let mut reader = Reader::new(cx, &release.cluster);
    reader.read_families([newer]).await?;
    reader.save().await?;
    let maker = reader.timelines.family(newer.arn.family()).registration_of(&newer.arn);
    let undoing = release.work.changes.undoing.as_ref();
    // A rollback has reckoned with whatever it, or a release that it has ended, was registering.
    let is_expected = undoing.is_some()
        && maker.is_some_and(|it| {
            it.release().is_none_or(|id| *id == release.id) || it.at < release.work.changes.at
        });
    let theirs = reader.images_of(newer);
    let images: Images = match &registration.purpose {
        Purpose::Deployment | Purpose::Publication(IfOvertaken::Insist) => return Ok(None),
        Purpose::Publication(IfOvertaken::TakeOut { .. }) if is_expected => return Ok(None),
        Purpose::Publication(IfOvertaken::TakeOut { withdrawn, old }) => {
            undo::taken_out(&theirs, withdrawn, old).into()
        }
        Purpose::Publication(IfOvertaken::PutIn(images))
            if !images.is_empty() && newer.takers_of(images).is_empty() =>
        {
            return Err(Obstacle::Error(Error::invalid(format!(
                "{} was registered during the release, and none of its containers matches Image or \
                 Images",
                newer.arn.name()
            ))));
        }
        Purpose::Publication(IfOvertaken::PutIn(images)) => images.clone(),
    };
    let edits = Edits { images, ..registration.wanted.definition.edits() };
    if let Some(name) = edits.environment.keys().find(|name| newer.container(name).is_none()) {
        return Err(Obstacle::Error(Error::invalid(format!(
            "{} was registered during the release, and has no container {name} for SetEnvironment",
            newer.arn.name()
        ))));
    }
    let edited = newer.edited(&edits);
    Ok(Some(Wanted {
        images: reader.images_of(&edited),
        settings: Some(edited.document.settings()),
        settings_from: Some(reader.timelines.settings_of(&newer.arn).clone()),
        definition: Planned::Copy { source: newer.arn.clone(), edits: Box::new(edits) },
    }))
}

/// `known` saves a read if it is the source.
async fn document(
    cx: &Context,
    release: &Release,
    planned: &Planned,
    known: Option<&Definition>,
) -> Result<Document, Obstacle> {
    let source = match (planned, known.filter(|known| known.arn == *planned.arn())) {
        (Planned::Given { family, .. }, _) => given::load(cx, release, family.name()).await?,
        (_, Some(known)) => known.document.clone(),
        (_, None) => read(cx, planned.arn()).await?.document,
    };
    Ok(planned.edits().applied_to(&source))
}

async fn read(cx: &Context, arn: &DefinitionArn) -> Result<Definition, Obstacle> {
    let found = cx.ecs.definition(arn.as_str()).await?;
    Ok(found.ok_or_else(|| Error::not_found(format!("{arn} no longer exists")))?)
}
