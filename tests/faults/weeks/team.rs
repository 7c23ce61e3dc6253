//! The team: its habits, what it does next, and what it does without gatepost.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};

use gatepost::cli::sample_account::CLUSTER;
use gatepost::model::Error;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::account::{Account, Settings, State, Thing, View};
use super::advice::Advice;
use super::diary::{Diary, Revision};
use super::jobs::Job;
use crate::frame::dice::{chance, linger, pick};
use crate::migrations::code::Tags;
use crate::migrations::databases::SETTING;
use crate::releases::play::Play;
use crate::support::{merged, secs};

pub const LOCK: &str = "databases";

#[derive(Clone, Copy, Debug)]
enum Action {
    Release,
    Retry,
    Replay,
    Hotfix,
    LateBuild,
    Push,
    RollBackService,
    RollBackId,
    RollBackTo,
    FailStack,
    Freeze,
    Terraform,
    CleanUp,
    UpdateByHand,
}

/// Each action, and how often it is drawn. One that makes no sense at the time is drawn again.
const ACTIONS: [(Action, usize); 14] = [
    (Action::Release, 14),
    (Action::Retry, 6),
    (Action::Replay, 2),
    (Action::Hotfix, 1),
    (Action::LateBuild, 2),
    (Action::Push, 2),
    (Action::RollBackService, 7),
    (Action::RollBackId, 3),
    (Action::RollBackTo, 4),
    (Action::FailStack, 1),
    (Action::Freeze, 1),
    (Action::Terraform, 3),
    (Action::CleanUp, 1),
    (Action::UpdateByHand, 2),
];

#[expect(clippy::struct_excessive_bools, reason = "independent habits of a team")]
pub struct Habits {
    pub checks: bool,
    pub tidies: bool,
    pub rolls_back: bool,
    pub names_lock: bool,
    pub on_hosts: bool,
    /// Whether it gives a `Version`, and the one that it always gives in place of the commit.
    #[expect(clippy::option_option, reason = "see above")]
    pub version: Option<Option<&'static str>>,
}

pub struct Team<'a> {
    pub play: &'a Play<'a>,
    /// The faults are over.
    pub calm: &'a Cell<bool>,
    pub account: Account,
    pub habits: Habits,
    pub diary: Diary,
    /// What it saw when it last looked.
    pub view: View,
    /// The `Base` that a pipeline has come to have.
    pub bases: BTreeMap<usize, &'static str>,
    /// The families with a change of Terraform's that the next release is expected to deploy.
    pub awaited: BTreeSet<&'static str>,
    /// The frozen service, and the words that froze it.
    pub frozen: Option<(Thing, Value)>,
    /// The job that could be run again.
    pub last_job: Option<Job>,
    /// When each build whose `After` step had run was rolled back.
    pub untidied: BTreeMap<String, Timestamp>,
    /// The number of the last build that CI has begun.
    pub builds: u32,
    changes: u32,
    log: Vec<String>,
}

impl<'a> Team<'a> {
    pub fn new(play: &'a Play<'a>, calm: &'a Cell<bool>) -> Self {
        let account = Account::set_up(play.stack);
        let (view, mut diary) = (account.look(), Diary::default());
        for (thing, state) in &view {
            let (family, settings) = (thing.family(), state.settings.clone());
            diary.works(*thing, state);
            diary.revisions.push(Revision { family, name: format!("{family}:1"), settings });
        }
        let habits = Habits {
            checks: chance(35),
            tidies: chance(25),
            rolls_back: chance(45),
            names_lock: chance(50),
            on_hosts: chance(50),
            version: pick(&[None, Some(None), Some(None), Some(Some("prod"))]),
        };
        Self {
            log: vec![format!("{:?} {view:?}", account.code.tags)],
            play,
            calm,
            account,
            habits,
            diary,
            view,
            bases: BTreeMap::new(),
            awaited: BTreeSet::new(),
            frozen: None,
            last_job: None,
            untidied: BTreeMap::new(),
            builds: 0,
            changes: 0,
        }
    }

    pub async fn work(&mut self) {
        let deck: Vec<_> = ACTIONS.iter().flat_map(|(action, n)| vec![*action; *n]).collect();
        let mut left = fastrand::u32(10..=14);
        // On a virtual clock, the first action would otherwise have the services' own date.
        tokio::time::sleep(secs(1)).await;
        while left > 0 {
            let action = pick(&deck);
            if self.act(action).await.is_some() {
                self.count(format!("action {action:?}"));
                let (overlaps, outages) = (self.account.sim.overlaps(), self.account.sim.outages());
                self.require(outages.is_empty(), "requests went to no task", || outages.join(", "));
                self.require(overlaps.is_empty(), "deployments overlapped", || overlaps.join(", "));
                self.view = self.account.look();
                self.note(format!("{action:?} is over: {:?}", self.view));
                linger(0..=20).await;
                left -= 1;
            }
        }
    }

    /// `None` if nobody would do this now.
    async fn act(&mut self, action: Action) -> Option<()> {
        match action {
            Action::Release => self.release_anything().await,
            Action::Retry => self.retry().await?,
            Action::Replay => self.replay().await?,
            Action::Hotfix => self.hotfix().await,
            Action::LateBuild => self.late_build().await?,
            Action::Push => self.push()?,
            Action::RollBackService => self.roll_back_service().await?,
            Action::RollBackId => self.roll_back_id().await?,
            Action::RollBackTo => self.roll_back_to().await?,
            Action::FailStack => self.fail_stack().await?,
            Action::Freeze => self.freeze_or_unfreeze().await,
            Action::Terraform => self.terraform(),
            Action::CleanUp => self.clean_up(),
            Action::UpdateByHand => {
                let service = self.any_service();
                self.update_by_hand(service, &self.view[&service].clone());
                self.come_to_rest().await;
                self.outwait_stale_reads().await;
                self.note_hands_work(service);
            }
        }
        Some(())
    }

    pub fn any_service(&self) -> Thing {
        pick(&self.account.things().filter(|thing| thing.is_service()).collect::<Vec<_>>())
    }

    /// Gives settings a value that none have had. Now and then that is a new database.
    pub fn change(&mut self, settings: &mut Settings) {
        self.changes += 1;
        let name = if chance(20) { SETTING } else { "POOL" };
        settings.insert(name.into(), format!("{}{}", name.to_lowercase(), self.changes));
    }

    pub fn register(&mut self, family: &'static str, image: &str, settings: &Settings) -> String {
        let name = self.account.register(family, image, settings);
        self.note(format!("registered {name}: {:?}", self.account.state_of(&name)));
        let revision = Revision { family, name: name.clone(), settings: settings.clone() };
        self.diary.revisions.push(revision);
        self.last_job.take_if(|job| job.reference(0).is_some_and(|it| !it.contains(':')));
        name
    }

    /// A build that no release has asked for takes `latest`, or a live commit is built again.
    fn push(&mut self) -> Option<()> {
        let code = &self.account.code;
        match code.tags {
            Tags::Digests => return None,
            Tags::Moving => code.promote(&code.commit()),
            Tags::PerCommit => code.rebuild(&code.commit_of(&self.view[&self.any_service()].code)),
        }
        // A job that registered a revision now means other code than it did.
        self.last_job.take_if(|job| !job.brings_image());
        Some(())
    }

    /// It changes a variable in some of a pipeline's families. Its image is the live one or the
    /// first that there ever was, and it may deregister the revision that it replaces.
    fn terraform(&mut self) {
        let mut things = pick(&self.account.pipelines);
        if chance(40) {
            things = vec![pick(&things)];
        }
        let mut settings = self.diary.owners(things[0].family()).settings.clone();
        self.change(&mut settings);
        let (is_stale, replaces) = (chance(40), chance(50));
        let by_family: BTreeMap<_, _> = things.iter().rev().map(|it| (it.family(), *it)).collect();
        for (family, thing) in by_family {
            let code = &self.account.code;
            let live = code.commit_of(&self.view[&thing].code);
            let image = code.image(thing.app(), if is_stale { &self.account.first } else { &live });
            let old = self.diary.owners(family).name.clone();
            self.register(family, &image, &settings);
            if replaces {
                self.deregister(&old);
            }
            self.awaited.insert(family);
            if self.view.contains_key(&Thing::Schedule(family)) {
                self.diary.works(Thing::Schedule(family), &self.account.state_of(family));
            }
        }
    }

    /// Deregisters all of a family but its latest revision and Terraform's.
    fn clean_up(&mut self) {
        let family = pick(&self.account.things().collect::<Vec<_>>()).family();
        let latest = self.account.latest(family).unwrap();
        for name in (1..).map(|n| format!("{family}:{n}")).take_while(|name| *name != latest) {
            if name != self.diary.owners(family).name {
                self.deregister(&name);
            }
        }
    }

    fn deregister(&mut self, revision: &str) {
        if self.account.is_active(revision) {
            self.account.ecs("DeregisterTaskDefinition", json!({"taskDefinition": revision}));
            self.note(format!("deregistered {revision}"));
            self.last_job.take_if(|job| job.reference(0).is_some());
        }
    }

    /// Somebody changes a variable in the console, and keeps the code that is in `state`.
    pub fn update_by_hand(&mut self, service: Thing, state: &State) -> Settings {
        let mut settings = state.settings.clone();
        self.changes += 1;
        settings.insert("POOL".into(), format!("hand{}", self.changes));
        let image = if self.account.holds(&state.image) == state.code {
            state.image.clone()
        } else {
            let name = state.image.split('@').next().unwrap();
            format!("{name}@{}", self.account.code.digest_of(service.app(), &state.code))
        };
        let revision = self.register(service.family(), &image, &settings);
        let update =
            json!({"cluster": CLUSTER, "service": service.name(), "taskDefinition": revision});
        self.account.ecs("UpdateService", update);
        self.awaited.remove(service.family());
        settings
    }

    fn note_hands_work(&mut self, service: Thing) {
        if !self.play.stack.reports_digests && !self.view[&service].image.contains('@') {
            self.diary.unreported.insert(service);
        }
        let was_good = self.diary.good[&service].iter().all(|it| it.is(&self.view[&service]));
        for (thing, state) in self.account.look() {
            if thing == service && was_good {
                self.diary.works(thing, &state);
            } else if thing == service || thing == Thing::Schedule(service.family()) {
                self.diary.may_work(thing, &state);
            }
        }
    }

    pub async fn freeze_or_unfreeze(&mut self) {
        if let Some((_, words)) = self.frozen.take() {
            self.ask(merged(words, json!({"Action": "Unfreeze"}))).await.unwrap();
            return;
        }
        let service = self.any_service();
        let words = json!({"Cluster": CLUSTER, "Service": service.name()});
        let request = merged(words.clone(), json!({"Action": "Freeze", "Reason": "the sale"}));
        match self.ask(request).await {
            Ok(_) => self.frozen = Some((service, words)),
            Err(error) => self.fail("a freeze was refused", &error.message),
        }
    }

    pub async fn ask(&mut self, request: Value) -> Result<Value, Error> {
        let answer = self.play.insist(&request).await;
        let told = answer.as_ref().map_or_else(ToString::to_string, |it| it["Id"].to_string());
        self.note(format!("{request}\n      {told}"));
        answer
    }

    /// A request with an id of its own, from a script or from Step Functions.
    pub fn stamped(request: Value) -> Value {
        let id = fastrand::u64(..).to_string();
        merged(request, json!({"RequestId": id, "TaskToken": chance(30).then_some(&id)}))
    }

    pub fn advice_in(&self, refusal: &Error) -> Option<Advice> {
        let advice = Advice::from(&refusal.message);
        self.count(format!("advice {}", advice.as_ref().map_or("none", Advice::name)));
        if advice != Some(Advice::IgnoreFreeze) {
            self.count("request refused");
        }
        advice
    }

    /// Waits for a release to end, and for the account to come to rest.
    pub async fn outcome(&mut self, id: &str) -> Value {
        self.come_to_rest().await;
        let status = self.play.insist(&json!({"Action": "GetRelease", "Id": id})).await.unwrap();
        self.note(format!(
            "{id} {}: {} {}",
            status["State"], status["Summary"], status["Warnings"]
        ));
        // What gatepost has not seen through, it can know only from ECS.
        if status["State"] != "SUCCEEDED" || chance(40) {
            self.outwait_stale_reads().await;
        }
        status
    }

    pub async fn come_to_rest(&self) {
        let unsettled = || self.account.open_deployment().or_else(|| self.play.unsettled());
        self.play.stack.converge(secs(5 * 3600), unsettled).await;
    }

    async fn outwait_stale_reads(&self) {
        tokio::time::sleep(self.play.stack.read_lag).await;
    }

    /// Whatever is not among `things` must be as it was. A schedule on a tag follows the tag.
    pub fn require_others_unchanged(&self, things: &[Thing], before: &View, after: &View) {
        for (thing, old) in before.iter().filter(|(thing, _)| !things.contains(thing)) {
            let new = &after[thing];
            let follows =
                !thing.is_service() && old.image == new.image && old.settings == new.settings;
            let detail = || format!("{thing:?} had {old:?}, and has {new:?}");
            self.require(old.is(new) || follows, "something else was changed", detail);
        }
    }

    pub fn count(&self, what: impl Into<String>) {
        self.play.stack.count(what);
    }

    pub fn note(&mut self, line: impl std::fmt::Display) {
        self.log.push(format!("{} {line}", self.play.now().strftime("%T")));
    }

    #[track_caller]
    pub fn require(&self, holds: bool, fault: &str, detail: impl FnOnce() -> String) {
        if !holds {
            self.fail(fault, &detail());
        }
    }

    #[track_caller]
    pub fn fail(&self, fault: &str, detail: &str) -> ! {
        let (lag, digests) = (self.play.stack.read_lag, self.play.stack.reports_digests);
        let log = self.log.join("\n  ");
        panic!("[{fault}] {detail}\n  read lag {lag:?}, reports digests {digests}, {log}");
    }
}
