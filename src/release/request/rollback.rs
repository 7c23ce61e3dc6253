//! The `Rollback` action: a release that returns services and families to a moment.
//!
//! It is stored in one transaction with the end of every release that could deploy on top of it.
//! So it need not wait for its turn, and the controller can update its services at once.

use std::collections::{BTreeMap, BTreeSet};

use super::accept::{Accepted, Caller, join, plan_of_repeat, rejoin, remember, wake};
use super::choose::{Choice, choose};
use super::control::end_now;
use super::rivals;
use crate::api::{Change, DryRunStatus};
use crate::context::Context;
use crate::grant::Thing;
use crate::inspect::Asked;
use crate::model::{Error, Inspections, digest, listed};
use crate::ports::{Stored, Table, Write};
use crate::release::confine::{Confinement, REACHED_BY_ROLLBACK, thing_of};
use crate::release::queue::{Entry, Queues};
use crate::release::record::{
    Kind, Phase, Place, Policy, QueueId, Release, Rollback, StepState, Work,
};
use crate::release::report::dry_run_status;
use crate::release::resolve::default_timeout;
use crate::release::save::save;
use crate::release::store::{self, size};
use crate::release::timeline::Timelines;
use crate::release::undo::{Survey, Undo};

pub use super::choose::Undone;

/// Each try begins again because a release has got further, which soon ends.
const MOST_TRIES: u32 = 10;

pub struct RollbackRequest {
    pub undone: Undone,
    pub caller: Caller,
    /// What its sender has found out about images, if it can inspect any.
    pub reported: Option<Inspections>,
}

pub async fn roll_back(cx: &Context, request: &RollbackRequest) -> Result<Asked<Accepted>, Error> {
    let (digest, caller) = (digest(&request.undone), &request.caller);
    let decide = || async {
        if let (writes, Some(release)) = rejoin(cx, caller, &digest).await? {
            let replay = Accepted { release, is_replay: true };
            return Ok::<_, Error>((writes, (Asked::Answer(replay), false)));
        }
        let (Draft { release, mut writes, is_new, .. }, survey) = match draft(cx, request).await? {
            Asked::Answer(drafted) => drafted,
            Asked::Inspect(images) => return Ok((Vec::new(), (Asked::Inspect(images), false))),
        };
        survey.reader.save().await?;
        writes.extend(remember(cx, caller, &digest, &release));
        Ok((writes, (Asked::Answer(Accepted { release, is_replay: false }), is_new)))
    };
    let (asked, is_new) = cx.table.transact(decide).await?;
    if let Asked::Answer(Accepted { release, .. }) = &asked {
        wake(cx, release, caller).await;
        if let Some(rollback) = release.rollback().filter(|_| is_new) {
            end_now(cx, &rollback.superseded, &rivals::failure(&release.id)).await;
        }
    }
    Ok(asked)
}

/// What `roll_back` would do, with nothing recorded.
pub async fn dry_run_rollback(
    cx: &Context,
    request: &RollbackRequest,
) -> Result<Asked<DryRunStatus>, Error> {
    if let Some(plan) = plan_of_repeat(cx, &request.caller, &digest(&request.undone)).await? {
        return Ok(Asked::Answer(plan));
    }
    let Draft { release, changes, is_new, .. } = match draft(cx, request).await? {
        Asked::Answer((draft, _)) => draft,
        Asked::Inspect(images) => return Ok(Asked::Inspect(images)),
    };
    let mut status = dry_run_status(&release, changes, Vec::new(), BTreeMap::new());
    if !is_new {
        let doing = if release.is_in_progress() { "is doing" } else { "has done" };
        status.summary = format!("would start nothing, since rollback {} {doing} this", release.id);
    }
    Ok(Asked::Answer(status))
}

struct Draft {
    release: Release,
    writes: Vec<Write>,
    changes: Vec<Change>,
    /// False if the request joins an earlier rollback.
    is_new: bool,
}

async fn draft<'a>(
    cx: &'a Context,
    RollbackRequest { undone: asked, caller, reported }: &RollbackRequest,
) -> Result<Asked<(Draft, Survey<'a>)>, Error> {
    for _ in 0..MOST_TRIES {
        let (choice, mut survey) = choose(cx, asked).await?;
        let undo = survey.undo(&choice.scope, reported.as_ref()).await?;
        let mut confinement = Confinement::new(cx);
        let timelines = &survey.reader.timelines;
        confinement.note(survey.services(), timelines, survey.definitions(), [].into_iter());
        confinement.require_unnamed(REACHED_BY_ROLLBACK, &reach_of(&choice)).await?;
        if !undo.to_inspect.is_empty() {
            return Ok(Asked::Inspect(undo.to_inspect));
        }
        // Whatever changes after these reads makes the transaction fail, and whatever changed before
        // them shows in the timelines.
        let queues = Queues::load_to_enter(cx, &queues_of(&choice)).await?;
        let open = store::open_as_stored(cx).await?;
        if survey.reader.is_up_to_date().await? {
            let drafter = Drafter {
                cx,
                asked,
                caller,
                choice,
                timelines: &survey.reader.timelines,
                timeout: default_timeout(&[], survey.services(), Policy::default()),
            };
            let draft = drafter.draft(undo, queues, open, &mut confinement).await?;
            confinement.require_to_see(&draft.release).await?;
            return Ok(Asked::Answer((draft, survey)));
        }
    }
    Err(Table::contended().into())
}

fn queues_of(choice: &Choice) -> Vec<QueueId> {
    let services = choice.scope.services.iter().map(|name| QueueId::service(&choice.cluster, name));
    choice.locks.iter().cloned().map(QueueId::Lock).chain(services).collect()
}

/// Even what it would leave as it is, since its refusals and warnings tell of that.
fn reach_of(choice: &Choice) -> Vec<Thing> {
    let families = choice.scope.families.iter().cloned().map(Thing::Family);
    queues_of(choice).iter().filter_map(thing_of).chain(families).collect()
}

struct Drafter<'a> {
    cx: &'a Context,
    asked: &'a Undone,
    caller: &'a Caller,
    choice: Choice,
    timelines: &'a Timelines,
    timeout: std::time::Duration,
}

impl Drafter<'_> {
    async fn draft(
        &self,
        mut undo: Undo,
        mut queues: Queues,
        open: Vec<Stored<Release>>,
        confinement: &mut Confinement<'_>,
    ) -> Result<Draft, Error> {
        if let Some(under_way) = open.iter().find(|it| self.is_done_by(&it.value)) {
            return self.join(under_way.clone());
        }
        if !undo.has_effect {
            return self.repeat(&undo).await;
        }
        undo.warnings.extend(self.check_overrides(&undo)?);
        undo.warnings.extend(self.steps_after().await?);
        let Undo { changes, differences, warnings, .. } = undo;
        let (now, choice) = (self.cx.now(), &self.choice);
        let services = changes.services.iter().map(|target| &target.wanted);
        let first = services.chain(changes.families.iter().map(|it| &it.wanted)).next();
        let definition = first.expect("it has an effect").definition.clone();
        let kind = Kind::Rollback(Rollback { of: choice.of.clone(), ..Rollback::default() });
        let (work, deadline) = (Work::of(changes, definition, warnings), now + self.timeout);
        let mut release = Release {
            author: self.caller.author.clone(),
            queues: queues_of(choice),
            place: Place::Beside,
            ..Release::new(
                kind,
                choice.locks.last().cloned(),
                choice.cluster.clone(),
                work,
                now,
                deadline,
            )
        };
        release.waiters.join(&self.caller.waiter)?;
        confinement.admit(&release, &[]).await?;
        for other in open.iter().map(|it| &it.value) {
            if rivals::is_rival(other, &release) {
                confinement.require_to_end(other).await?;
            }
        }

        let mut writes = rivals::supersede(self.cx, &mut release, &choice.scope, open, &mut queues);
        queues.iter_mut().for_each(|(_, queue)| queue.entries.push(Entry::of(&release.id)));
        size::check(&release)?;
        let mut new = Stored::new(store::release_key(&release.id), release);
        writes.extend(save(self.cx, None, &mut new));
        queues.save(&mut writes, |_| true);
        Ok(Draft { release: new.value, writes, changes: differences, is_new: true })
    }

    /// Whether `other` is a rollback under way that does all that this request asks.
    fn is_done_by(&self, other: &Release) -> bool {
        let moment = other.work.changes.undoing.as_ref().map(|undoing| undoing.moment);
        let is_same = match (self.asked, &self.choice.service) {
            // To roll back twice in a hurry must not go back two releases, or forward one.
            (Undone::LastOf { to: None, .. }, Some(name)) => {
                other.queues.contains(&QueueId::service(&self.choice.cluster, name))
            }
            _ => {
                other.rollback().is_some_and(|it| it.of == self.choice.of)
                    && moment == Some(self.choice.scope.moment)
            }
        };
        other.is_in_progress() && other.place == Place::Beside && is_same
    }

    fn join(&self, mut earlier: Stored<Release>) -> Result<Draft, Error> {
        let writes = join(self.cx, &mut earlier, &self.caller.waiter)?;
        Ok(Draft { release: earlier.value, writes, changes: Vec::new(), is_new: false })
    }

    /// For a request that can change nothing: the rollback that has done it all, or else a refusal.
    async fn repeat(&self, undo: &Undo) -> Result<Draft, Error> {
        if !undo.stranded().is_empty() {
            return Err(Error::invalid(format!(
                "nothing can be rolled back: {}",
                undo.stranded().join("; ")
            )));
        }
        let further = self.choice.way_further_back(self.timelines);
        let earlier = match self.choice.last_rollback(self.timelines) {
            Some(id) => store::load(&self.cx.table, id).await?,
            None => None,
        };
        let has_done_it = |it: &Stored<Release>| {
            it.value.rollback().is_some()
                && !it.value.is_in_progress()
                && it.value.failure().is_none()
        };
        if let Some(earlier) = earlier.filter(has_done_it) {
            let mut draft = self.join(earlier)?;
            draft.release.work.warnings.push(format!("Nothing has changed. {further}"));
            return Ok(draft);
        }
        let why = if undo.idle.is_empty() {
            "its families are as they were".into()
        } else {
            undo.idle.join("; ")
        };
        Err(Error::invalid(format!("there is nothing to roll back: {why}. {further}")))
    }

    /// A request that names only a service must not undo what its sender may not know of.
    fn check_overrides(&self, undo: &Undo) -> Result<Vec<String>, Error> {
        let overridden = self.choice.overridden(&undo.changes, self.timelines);
        let (Undone::LastOf { to: None, .. }, Some(id)) = (self.asked, &self.choice.of) else {
            return Ok(overridden
                .into_iter()
                .map(|it| format!("{it} It goes back anyway."))
                .collect());
        };
        let by_id = format!("gatepost rollback {id}");
        if !overridden.is_empty() {
            let overridden = overridden.join(" ");
            return Err(Error::invalid(format!(
                "{overridden} To undo that too, roll back by id: {by_id}"
            )));
        }

        Ok(Vec::new())
    }

    async fn steps_after(&self) -> Result<Option<String>, Error> {
        let ids: Vec<_> = self.choice.scope.releases.iter().cloned().collect();
        let undone = store::load_each(&self.cx.table, &ids[ids.len().saturating_sub(20)..]).await?;
        let steps =
            undone.iter().flatten().flatten().flat_map(|it| it.value.work.steps_in(Phase::After));
        let begun: BTreeSet<_> =
            steps.filter(|it| it.state != StepState::Pending).map(|it| &it.name).collect();
        Ok((!begun.is_empty()).then(|| {
            format!(
                "The release's After steps have run or begun ({}). They may have removed something \
                 that the old code needs, so check that it works.",
                listed(begun)
            )
        }))
    }
}
