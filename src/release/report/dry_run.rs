//! What a release would do, in words, for a dry run.

use super::record::{Place, Redeploy, Release, Source, Step, Target, Work};
use super::summary::{UNDONE_BY_HAND, superseded_clause};
use crate::model::is_same_image;

/// Whether a service would be deployed though its revision stays the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Force {
    No,
    /// It depends on the digest that a step turns out to run.
    Conditional,
    Yes,
}

/// For work in which the steps that would be skipped have been marked so.
pub fn force(work: &Work, target: &Target) -> Force {
    let will_run = |tag: &String| {
        let steps = work.steps.iter().filter(|step| !step.after && step.outcome().is_none());
        steps.flat_map(Step::code).any(|(_, image)| is_same_image(tag, image))
    };
    let depends_on_a_step = match target.redeploy {
        Redeploy::UnlessDigestMatches => work.tags_for(target).into_iter().all(will_run),
        Redeploy::Never | Redeploy::IfDigestDiffers => target.tags_in_common.values().any(will_run),
    };
    if !work.keeps_revision(target) {
        return Force::No;
    }
    if work.force {
        return Force::Yes;
    }
    match target.redeploy {
        Redeploy::IfDigestDiffers | Redeploy::UnlessDigestMatches if depends_on_a_step => {
            Force::Conditional
        }
        Redeploy::UnlessDigestMatches => Force::Yes,
        Redeploy::Never | Redeploy::IfDigestDiffers => Force::No,
    }
}

pub fn summary(release: &Release) -> String {
    let work = &release.work;
    let steps = |is_meant: fn(&Step) -> bool| {
        work.steps.iter().filter(move |step| is_meant(step)).map(|it| step_clause(work, it))
    };
    let is_deployed = |arn: &&_| work.services.iter().any(|target| target.definition == **arn);
    let due = work.due_before_update();
    let families = due.iter().filter(|arn| !is_deployed(arn));
    let families = families.map(|arn| format!("register a new revision of {}", arn.family()));
    let services = work.services.iter().map(|target| service_clause(work, target));
    let queue = match &release.place {
        Place::Behind(holder) => Some(format!("wait for the lock, which release {holder} holds")),
        Place::Holder | Place::Beside | Place::Alone | Place::Outside => None,
    };
    let superseded = release.rollback.iter().filter_map(|it| superseded_clause("end", it));
    let before = queue.into_iter().chain(superseded).chain(steps(|it| !it.after)).chain(families);
    let published = work.publications.iter().map(|it| match (it.source, &it.previous) {
        (Source::OnlyFromPrevious, Some(ours)) => {
            format!(
                "register {} again if {} is still the latest",
                it.definition.name(),
                ours.name()
            )
        }
        (Source::OnlyFromPrevious, None) | (Source::Chosen | Source::Latest, _) => {
            format!("publish {}", it.family())
        }
    });
    let after = steps(|it| it.check).chain(published).chain(steps(Step::is_in_after));
    let all: Vec<String> = before.chain(services).chain(after).collect();
    let aside = if release.is_going_back() {
        &format!("; it would undo no migration ({UNDONE_BY_HAND})")
    } else if work.rolls_back {
        "; if a service or a check failed, it would roll back"
    } else {
        ""
    };
    if all.is_empty() {
        "would do nothing".into()
    } else {
        format!("would {}{aside}", all.join(", then "))
    }
}

fn step_clause(work: &Work, step: &Step) -> String {
    let (name, mut definition) = (step.title(), step.definition.name().to_owned());
    if step.definition.is_given() {
        definition.insert_str(0, "a new revision of ");
    }
    match step.image().filter(|_| !work.images.is_empty()) {
        _ if step.outcome().is_some() => format!("skip {name}"),
        Some(image) => format!("run {name} on {definition} with the image {image}"),
        None => format!("run {name} on {definition}"),
    }
}

fn service_clause(work: &Work, target: &Target) -> String {
    let (name, from, to) = (target.arn.name(), target.previous.name(), target.definition.name());
    if let Some(back) = &target.back {
        let is_pinned = !back.moved_tags.is_empty();
        return match (from == to, is_pinned) {
            (true, true) => format!("put {name} back on the code that {to} had before"),
            (true, false) => format!("keep {name} on {to}"),
            (false, _) => format!("put {name} back from {from} to {to}"),
        };
    }
    if work.unpublished.contains(&target.definition) {
        let is_plain = from == to || target.definition.is_given();
        let source = if is_plain { String::new() } else { format!(" based on {to}") };
        return format!("move {name} from {from} to a new revision{source}");
    }
    match (force(work, target), target.redeploy) {
        _ if !work.keeps_revision(target) => format!("move {name} from {from} to {to}"),
        (Force::No, _) => format!("leave {name} on {from}"),
        (Force::Yes, _) => format!("force a deployment of {name} on {from}"),
        (Force::Conditional, Redeploy::UnlessDigestMatches) => format!(
            "force a deployment of {name} on {from} (conditional: not if a step runs the digest \
             that its tasks run)"
        ),
        (Force::Conditional, Redeploy::Never | Redeploy::IfDigestDiffers) => format!(
            "leave {name} on {from} (conditional: a deployment is forced if a step runs another \
             digest than its tasks do)"
        ),
    }
}
