//! Releases: sending one, and what befalls it.

use std::collections::BTreeMap;

use gatepost::model::Code;
use serde_json::{Value, json};

use super::account::{SERVE, Settings, State, Thing, View};
use super::diary::{Entry, Moment};
use super::jobs::{AFTER, CHECK, Job, Way, step};
use super::team::Team;
use crate::frame::dice::{chance, linger, pick};
use crate::migrations::code::Tags;
use crate::migrations::databases::MIGRATE;
use crate::support::{text, verdict, wait_secs};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Twist {
    StepFails,
    /// The services' new tasks do, and the circuit breaker trips.
    Crashes,
    CheckFails,
    AfterFails,
    Cancelled,
    /// Its tag is, while it is under way.
    PushedOver,
    /// Somebody updates its first service by hand, while its migration runs.
    Meddled,
    /// It is rolled back while it deploys.
    Withdrawn,
}

/// A release that has been accepted, and what the team meant by it.
pub struct Sent {
    pub job: Job,
    /// Its place in the diary.
    pub index: usize,
    pub meant: BTreeMap<Thing, Vec<Settings>>,
    pub before: View,
    pub is_undisturbed: bool,
}

impl Team<'_> {
    pub async fn release_anything(&mut self) {
        use Way::{Family, FamilyAndImage, File, Image, Restart, Revision};
        let pipeline = fastrand::usize(..self.account.pipelines.len());
        let things = self.account.pipelines[pipeline].clone();
        let is_on_latest =
            |it: &Thing| self.account.state_of(it.family()).image.contains(":latest");
        // A digest that a person typed stays, whatever is pushed.
        let has_typed = |it: &Thing| {
            self.account.state_of(&self.diary.owners(it.family()).name).image.contains('@')
        };
        let way = if things.iter().all(|it| is_on_latest(it) && !has_typed(it)) && chance(20) {
            Restart
        } else {
            pick(&[Image, Image, Image, Image, File, Revision, Family, FamilyAndImage])
        };
        let alone = Some(pick(&things)).filter(|it| it.is_service() && chance(25));
        let only_settings = matches!(way, File | Revision | Family) && chance(15);
        let code = &self.account.code;
        let commit =
            if only_settings { code.commit_of(&self.view[&things[0]].code) } else { code.commit() };
        code.promote(&commit);
        let moment = self.diary.now();
        let job = self.job(pipeline, alone, commit, way);
        self.count(format!("way {way:?}"));
        self.release(job, moment).await;
    }

    /// The last job is run again, with a new `RequestId`. It pushes again, and registers nothing.
    pub async fn retry(&mut self) -> Option<()> {
        let job = self.last_job.take()?;
        self.account.code.promote(&job.commit);
        self.release(job, self.diary.now()).await;
        Some(())
    }

    /// Step Functions sends an old request again.
    pub async fn replay(&mut self) -> Option<()> {
        let entries = self.diary.entries.iter().rev().filter(|it| !it.request.is_null());
        let entries = entries.filter(|it| it.is_undone || chance(40));
        let entry = fastrand::choice(entries.cloned().collect::<Vec<_>>())?;
        let answer = self.ask(entry.request).await;
        let status = answer.unwrap_or_else(|it| self.fail("a replay was refused", &it.message));
        self.come_to_rest().await;
        self.require_others_unchanged(&[], &self.view, &self.account.look());
        let is_known = status["Id"] == entry.id && status["Replayed"] == true;
        self.require(is_known, "a replay does not say so", || status.to_string());
        if entry.is_undone && entry.after.is_some() && entry.has_changed_a_service {
            let says_so = !status["UndoneBy"].is_null();
            self.require(says_so, "a replay hides a rollback", || status.to_string());
            self.count("case replayed-undone");
        }
        Some(())
    }

    /// A release is overtaken, at whatever point it has reached.
    pub async fn hotfix(&mut self) {
        let pipeline = fastrand::usize(..self.account.pipelines.len());
        let slow = self.job_of_new_image(pipeline);
        let slow = self.send(slow, self.diary.now()).await;
        // The team cannot tell how far it got, nor whether it deployed a change of Terraform's.
        let (code, image) = (self.code_of(&slow.job), text(&slow.job.spec["Image"]));
        for (thing, any) in &slow.meant {
            for settings in any.iter().cloned() {
                self.diary
                    .may_work(*thing, &State { code: code.clone(), settings, image: image.into() });
            }
        }
        linger(0..=120).await;
        let mut fix = self.job_of_new_image(pipeline);
        fix.set(json!({"Supersede": true, "IgnoreFreeze": self.frozen.is_some()}));
        let mut sent = self.send(fix, self.diary.now()).await;
        for (thing, any) in slow.meant {
            sent.meant.entry(thing).or_default().extend(any);
        }
        let status = self.outcome(&self.diary.entries[sent.index].id.clone()).await;
        // Only a success says what became of both.
        sent.before.retain(|thing, _| !sent.job.things.contains(thing));
        self.judge(&sent, &status, None);
    }

    /// Of two builds, the earlier reaches its release last: while the later is under way, or after it.
    pub async fn late_build(&mut self) -> Option<()> {
        let pipeline = fastrand::usize(..self.account.pipelines.len());
        // Two builds of a moving tag have the same name, so nobody could tell them apart.
        if self.account.code.tags == Tags::Moving || self.frozen.is_some() {
            return None;
        }
        let mut late = self.job_of_new_image(pipeline);
        let job = self.job_of_new_image(pipeline);
        let sent = self.send(job, self.diary.now()).await;
        linger(0..=300).await;

        let id = self.diary.entries[sent.index].id.clone();
        late.set(json!({"Base": "Service", "Lock": sent.job.spec["Lock"]}));
        // Amid faults the later one may fail, and then the earlier is not late.
        let is_sent_early = sent.is_undisturbed;
        let early =
            if is_sent_early { Some(self.ask(Self::stamped(late.request())).await) } else { None };
        let status = self.outcome(&id).await;
        self.judge(&sent, &status, None);
        if status["State"] == "SUCCEEDED" {
            let answer = match early {
                Some(answer) => answer,
                None => self.ask(Self::stamped(late.request())).await,
            };
            let code = match answer {
                Ok(accepted) => verdict(&self.outcome(text(&accepted["Id"])).await).to_owned(),
                Err(refusal) => format!("{:?}", refusal.code),
            };
            self.require(code == "Outdated", "an older build was not turned away", || code.clone());
            self.require_others_unchanged(&[], &self.view, &self.account.look());
            self.count("case outdated");
        }
        Some(())
    }

    pub fn job_of_new_image(&mut self, pipeline: usize) -> Job {
        let commit = self.account.code.commit();
        self.account.code.promote(&commit);
        self.job(pipeline, None, commit, Way::Image)
    }

    async fn release(&mut self, mut job: Job, moment: Moment) {
        self.view = self.account.look();
        let digest = self.account.code.digest(job.app(), &job.commit);
        let twist = self.choose_twist(&job).filter(|_| chance(45));
        let failing = match twist {
            Some(Twist::StepFails) => Some(MIGRATE[1]),
            Some(Twist::Crashes) => Some(SERVE),
            Some(Twist::CheckFails) => Some(CHECK),
            Some(Twist::AfterFails) => Some(AFTER),
            _ => None,
        };
        match failing {
            Some(CHECK) => job.set(json!({"Checks": step(CHECK)})),
            Some(AFTER) => job.set(json!({"After": step(AFTER)})),
            _ => {}
        }
        {
            let mut script = self.account.script.lock().unwrap();
            script.failing = failing.map(|work| (work, digest.clone()));
            script.launched.clear();
        }
        let mut sent = self.send(job, moment).await;
        let id = self.diary.entries[sent.index].id.clone();
        if let Some(twist) = twist {
            self.count(format!("twist {twist:?}"));
            self.note(format!("{twist:?}"));
        }
        let mut by_hand = None;
        match twist {
            Some(Twist::Cancelled) => {
                linger(0..=150).await;
                self.ask(json!({"Action": "CancelRelease", "Id": id})).await.unwrap();
            }
            Some(Twist::PushedOver) => {
                linger(0..=100).await;
                self.account.code.push_over(&sent.job.commit);
            }
            Some(Twist::Meddled) if self.launches(MIGRATE[1], &digest).await => {
                let first = sent.job.things[0];
                let settings = self.update_by_hand(first, &sent.before[&first].clone());
                for (_, any) in sent.meant.iter_mut().filter(|it| it.0.family() == first.family()) {
                    any.push(settings.clone());
                }
                sent.meant.insert(first, vec![settings.clone()]);
                by_hand = Some(settings);
            }
            Some(Twist::Withdrawn) if self.launches(SERVE, &digest).await => {
                return self.withdraw(sent).await;
            }
            _ => {}
        }
        let status = self.outcome(&id).await;
        self.account.script.lock().unwrap().failing = None;
        if let Some(settings) = by_hand {
            let state = &self.account.look()[&sent.job.things[0]];
            let detail = || format!("{settings:?} became {state:?}");
            self.require(state.settings == settings, "an update by hand was overwritten", detail);
        }
        self.judge(&sent, &status, twist);
    }

    fn choose_twist(&self, job: &Job) -> Option<Twist> {
        use Twist::{
            AfterFails, Cancelled, CheckFails, Crashes, Meddled, PushedOver, StepFails, Withdrawn,
        };
        let (stack, code) = (self.play.stack, self.code_of(job));
        let has_served = self.view.iter().any(|(thing, it)| thing.is_service() && it.code == code);
        let has_worked = self.diary.good.values().flatten().any(|it| it.code == code)
            || self.diary.entries.iter().any(|it| it.code == code && it.after.is_some());
        let all = [StepFails, Crashes, Crashes, CheckFails, CheckFails, AfterFails, Cancelled];
        let twist = pick(&[&all[..], &[PushedOver, Meddled, Withdrawn]].concat());
        let is_possible = match twist {
            StepFails | AfterFails | Cancelled => true,
            Crashes | Withdrawn => !has_served && !has_worked,
            CheckFails => !has_worked,
            // Only digests from ECS could show which code a named revision came to run.
            PushedOver => {
                self.account.code.tags != Tags::Digests
                    && (job.brings_image() || stack.reports_digests)
            }
            // Nothing could see an update that reads do not show yet.
            Meddled => {
                job.way == Way::Image
                    && job.spec["Base"] != "Latest"
                    && stack.read_lag.as_secs() < 5
            }
        };
        is_possible.then_some(twist)
    }

    /// Waits for a container that does `work` on `digest`. False if the release ends without one.
    async fn launches(&self, work: &str, digest: &str) -> bool {
        let wanted = (work.to_owned(), digest.to_owned());
        let launch = async {
            while !self.account.script.lock().unwrap().launched.contains(&wanted) {
                wait_secs(2).await;
            }
        };
        tokio::select! {
            biased;
            () = launch => true,
            () = self.come_to_rest() => false,
        }
    }

    /// Sends a job, and does what its refusals say until it is accepted.
    async fn send(&mut self, mut job: Job, moment: Moment) -> Sent {
        self.count("request made");
        for _ in 0..6 {
            let mut sent = self.intend(job.clone());
            let request = Self::stamped(job.request());
            let refusal = match self.ask(request.clone()).await {
                Ok(status) => {
                    let is_held = self.frozen.as_ref().is_some_and(|it| job.things.contains(&it.0));
                    let may_pass = !is_held || job.spec["IgnoreFreeze"] == true;
                    self.require(may_pass, "a freeze was walked past", || status.to_string());
                    sent.index = self.enter(&job, text(&status["Id"]), request, moment);
                    job.set(json!({"IgnoreFreeze": null, "Supersede": null}));
                    self.last_job = Some(job);
                    return sent;
                }
                Err(refusal) => refusal,
            };
            if refusal.code == Code::Frozen {
                self.require(self.frozen.is_some(), "a freeze was not lifted", || {
                    refusal.to_string()
                });
                if chance(60) {
                    self.freeze_or_unfreeze().await;
                    continue;
                }
            }
            let is_of_use = self.advice_in(&refusal).is_some_and(|it| self.follow(&mut job, it));
            self.require(is_of_use, "a refusal has no advice that works", || refusal.to_string());
        }
        self.fail("advice leads to ever more refusals", &job.spec.to_string())
    }

    pub fn intend(&self, job: Job) -> Sent {
        let (index, before) = (self.diary.entries.len(), self.view.clone());
        Sent {
            meant: self.meant(&job, &before),
            job,
            index,
            before,
            is_undisturbed: self.calm.get(),
        }
    }

    pub fn enter(&mut self, job: &Job, id: &str, request: Value, before: Moment) -> usize {
        if job.way != Way::Image || !job.spec["Base"].is_null() {
            self.awaited.retain(|family| job.services().all(|it| it.family() != *family));
        }
        self.diary.entries.push(Entry {
            id: id.to_owned(),
            request,
            things: job.things.clone(),
            code: self.code_of(job),
            before,
            after: None,
            has_changed_a_service: false,
            is_undone: false,
            was_idle: false,
        });
        self.diary.entries.len() - 1
    }
}
