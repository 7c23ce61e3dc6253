//! What a release would do, in words, for a dry run.

use super::summary::{UNDONE_BY_HAND, superseded_clause};
use crate::model::{by_tag, listed, some_of, without_registry};
use crate::release::record::{Kind, Phase, Place, Planned, Registration, Release, Step, Target};

pub fn summary(release: &Release) -> String {
    let (work, is_back) = (&release.work, release.is_going_back());
    let steps = |phase| work.steps_in(phase).map(|step| step_clause(release, step));
    let is_deployed = |it: &&Registration| {
        work.changes.services.iter().any(|target| target.wanted.definition == it.wanted.definition)
    };
    let families =
        work.changes.families.iter().filter(|it| !it.is_publication() && !is_deployed(it));
    let families = families.map(|it| format!("register a new revision of {}", it.family()));
    let services = if release.kind == Kind::Restart {
        some_of(work.changes.service_names()).map(|names| format!("restart {names}"))
    } else {
        let targets = work.changes.services.iter();
        let (alike, others): (Vec<_>, Vec<_>) =
            targets.clone().partition(|it| gets_its_own_copy(it));
        let clause = |target| service_clause(target, is_back);
        if alike.len() > 1 && !is_back {
            let names = listed(alike.iter().map(|target| target.arn.name()));
            let moves = format!("move {names} to new revisions");
            together([moves].into_iter().chain(others.into_iter().map(clause)))
        } else {
            together(targets.map(clause))
        }
    };
    let queue = match &release.place {
        Place::Behind(holder, queue) => {
            Some(format!("wait for {queue}, which release {holder} holds"))
        }
        Place::Holder | Place::Beside | Place::Alone | Place::Outside => None,
    };
    let superseded = release.rollback().and_then(|it| superseded_clause("end", it));
    let before = queue.into_iter().chain(superseded).chain(steps(Phase::Before)).chain(families);
    let published = some_of(work.changes.publications().map(Registration::family)).map(|names| {
        match (is_back, work.changes.publications().count()) {
            (true, 1) => format!("put the family {names} back"),
            (true, _) => format!("put the families {names} back"),
            (false, _) => format!("publish {names}"),
        }
    });
    let stranded = work.changes.undoing.iter().flat_map(|it| &it.stranded);
    let stranded = stranded.map(|what| format!("fail, because {what}"));
    let after = steps(Phase::Check).chain(published).chain(steps(Phase::After)).chain(stranded);
    let all: Vec<String> = before.chain(services).chain(after).collect();
    let aside = if is_back {
        &format!("; it would undo no migration ({UNDONE_BY_HAND})")
    } else if release.policy().rolls_back {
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

/// Whether all that there is to say of it is that it gets a new revision.
fn gets_its_own_copy(target: &Target) -> bool {
    match target.wanted.definition {
        Planned::Registered(_) => false,
        Planned::Copy { .. } => target.before.definition == *target.definition(),
        Planned::Given { .. } => true,
    }
}

/// As one stage, since services move at the same time.
fn together(clauses: impl Iterator<Item = String>) -> Option<String> {
    let mut clauses: Vec<_> = clauses.collect();
    let last = clauses.pop()?;
    Some(if clauses.is_empty() { last } else { format!("{} and {last}", listed(clauses)) })
}

fn step_clause(release: &Release, step: &Step) -> String {
    let (name, mut definition) = (step.title(), step.definition.arn().name().to_owned());
    if matches!(step.definition, Planned::Given { .. }) {
        definition.insert_str(0, "a new revision of ");
    }
    match step.image().filter(|_| release.policy().brings_code) {
        _ if step.outcome().is_some() => format!("skip {name}"),
        Some(image) => {
            format!(
                "run {name} on {definition} with the image {}",
                without_registry(by_tag(image.name()))
            )
        }
        None => format!("run {name} on {definition}"),
    }
}

fn service_clause(target: &Target, is_back: bool) -> String {
    let (name, from, to) =
        (target.arn.name(), target.before.definition.name(), target.definition().name());
    match (&target.wanted.definition, is_back) {
        (Planned::Registered(_), _) if target.keeps_revision() && target.is_forced => {
            format!("force a deployment of {name} on {from}")
        }
        (Planned::Registered(_), true) if target.keeps_revision() => format!("keep {name} on {to}"),
        (Planned::Registered(_), false) if target.keeps_revision() => {
            format!("leave {name} on {from}")
        }
        (Planned::Registered(_), true) => format!("put {name} back from {from} to {to}"),
        (Planned::Registered(_), false) => format!("move {name} from {from} to {to}"),
        (Planned::Copy { .. } | Planned::Given { .. }, true) => {
            format!("put {name} back from {from} to a copy of {to} with the code that it ran")
        }
        (Planned::Copy { .. }, false) if from != to => {
            format!("move {name} from {from} to a new revision based on {to}")
        }
        (Planned::Copy { .. } | Planned::Given { .. }, false) => {
            format!("move {name} from {from} to a new revision")
        }
    }
}
