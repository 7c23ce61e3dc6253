//! Each kind of rollback, and whether it does what the team believes.

use gatepost::cli::sample_account::CLUSTER;
use serde_json::{Value, json};

use super::account::Thing;
use super::advice::Advice;
use super::diary::{Entry, Moment, Return};
use super::releases::Sent;
use super::team::{LOCK, Team};
use crate::frame::dice::chance;
use crate::releases::resource::Resource;
use crate::support::{merged, text};

fn by_service(service: Thing) -> Value {
    json!({"Action": "Rollback", "Cluster": CLUSTER, "Service": service.name()})
}

fn by_id(id: &str) -> Value {
    json!({"Action": "Rollback", "Id": id})
}

impl Team<'_> {
    pub async fn roll_back_service(&mut self) -> Option<()> {
        let service = self.any_service();
        let chosen = *self.diary.last_change.get(&service)?;
        self.roll_back(by_service(service), self.before(chosen)).await;
        Some(())
    }

    pub async fn roll_back_id(&mut self) -> Option<()> {
        let all = self.diary.entries.iter().enumerate().rev();
        let live = all.filter(|(_, it)| it.has_changed_a_service && !it.is_undone).take(3);
        let (chosen, entry) = fastrand::choice(live.collect::<Vec<_>>())?;
        let (request, back) = (by_id(&entry.id), self.before(chosen));
        // Nobody asks for what there is already.
        let is_away = |it: &Thing| {
            it.is_service() && !back.moment.good[it].iter().any(|good| good.is(&self.view[it]))
        };
        entry.things.iter().find(|it| is_away(it))?;
        self.roll_back(request, back).await;
        Some(())
    }

    pub async fn roll_back_to(&mut self) -> Option<()> {
        let service = self.any_service();
        let last = *self.diary.last_change.get(&service)?;
        let all = self.diary.entries.iter().enumerate();
        let good = all.filter(|(_, it)| it.after.is_some() && it.things.contains(&service));
        let earlier = good.filter(|(index, it)| *index < last && !it.is_undone);
        let (chosen, entry) = fastrand::choice(earlier.collect::<Vec<_>>())?;
        let version = &entry.request["Spec"]["Version"];
        let mut later = self.diary.entries[chosen + 1..].iter();
        let is_plain =
            !version.is_null() && later.all(|it| it.request["Spec"]["Version"] != *version);
        let to = if is_plain { version.clone() } else { entry.id.as_str().into() };
        let back = self.diary.return_to(entry.after.as_ref()?, chosen);
        self.roll_back(merged(by_service(service), json!({"To": to})), back).await;
        Some(())
    }

    /// Rolls back a release whose deployment has just begun.
    pub async fn withdraw(&mut self, sent: Sent) {
        let request = by_id(&self.diary.entries[sent.index].id);
        self.roll_back(request, self.before(sent.index)).await;
    }

    /// A stack is created, and updated. Another of its resources then fails the update.
    pub async fn fail_stack(&mut self) -> Option<()> {
        if self.frozen.is_some() || !self.calm.get() {
            return None;
        }
        let pipeline = fastrand::usize(..self.account.pipelines.len());
        let (mut resource, mut old) = (Resource::new(self.play, 3600), Value::Null);
        let mut both = Vec::new();
        for action in ["Create", "Update"] {
            let mut job = self.job_of_new_image(pipeline);
            job.set(json!({"Base": "Service", "Version": job.commit.name, "Lock": self.habits.names_lock.then_some(LOCK)}));
            let new = merged(job.spec.clone(), json!({"ServiceToken": "arn"}));
            let (sent, moment) = (self.intend(job), self.diary.now());
            let response = resource.send(action, &old, &new).await;
            self.note(format!("{action} {new}"));
            self.require(response["Status"] == "SUCCESS", "a sound release failed", || {
                response.to_string()
            });
            let id = text(&response["Data"]["Id"]);
            self.enter(&sent.job, id, Value::Null, moment);
            let status = self.outcome(id).await;
            self.judge(&sent, &status, None);
            both.push(new.clone());
            old = new;
        }
        self.last_job = None;
        let response = resource.send("Update", &both[1], &both[0]).await;
        self.require(response["Status"] == "SUCCESS", "a sound rollback failed", || {
            response.to_string()
        });
        self.come_to_rest().await;
        self.judge_rollback(&self.before(self.diary.entries.len() - 1), true);
        Some(())
    }

    fn before(&self, chosen: usize) -> Return {
        self.diary.return_to(&self.diary.entries[chosen].before, chosen)
    }

    async fn roll_back(&mut self, mut request: Value, mut back: Return) {
        self.count("request made");
        for _ in 0..6 {
            let is_undisturbed = self.calm.get();
            let is_adrift = back
                .things
                .iter()
                .any(|it| self.is_adrift(*it, &back.moment) || self.may_seem_adrift(*it, &back));
            let id = match self.ask(Self::stamped(request.clone())).await {
                Ok(status) => text(&status["Id"]).to_owned(),
                Err(refusal) => {
                    if let Some(Advice::RollBack(id)) = self.advice_in(&refusal)
                        && let Some(chosen) = self.diary.entries.iter().position(|it| it.id == id)
                        && request != by_id(&id)
                    {
                        (request, back) = (by_id(&id), self.before(chosen));
                        continue;
                    }
                    self.require(is_adrift, "a refusal has no advice that works", || {
                        refusal.to_string()
                    });
                    self.come_to_rest().await;
                    return self.judge_rollback(&back, false);
                }
            };
            let status = self.outcome(&id).await;
            if status["State"] == "SUCCEEDED" {
                self.judge_rollback(&back, true);
                if chance(25) {
                    self.repeat(request).await;
                }
                return;
            } else if is_adrift {
                self.count("case old-code-lost");
                return self.judge_rollback(&back, false);
            }
            self.require(!is_undisturbed, "a sound rollback failed", || status.to_string());
        }
        self.fail("a rollback never succeeds", &request.to_string());
    }

    /// Whoever is not sure that it worked types it again. That may be refused, but changes nothing.
    async fn repeat(&mut self, request: Value) {
        if let Ok(status) = self.ask(Self::stamped(request)).await {
            self.outcome(text(&status["Id"])).await;
        }
        self.require_others_unchanged(&[], &self.view, &self.account.look());
        self.count("case rolled-back-again");
    }

    /// Whether what `thing` had at a moment went by a tag that has since been pushed over, and
    /// nothing in AWS says what that held. No tool could be sure of putting that back.
    pub fn is_adrift(&self, thing: Thing, moment: &Moment) -> bool {
        (!thing.is_service() || !self.play.stack.reports_digests)
            && moment.good[&thing].iter().any(|it| self.account.holds(&it.image) != it.code)
    }

    /// Whether a tag that `thing` had has been in a bad release too, and nothing in AWS shows that it
    /// holds the old code all the same.
    fn may_seem_adrift(&self, thing: Thing, back: &Return) -> bool {
        let all = self.diary.entries.iter().enumerate();
        let mut bad = all.filter(|(index, it)| back.undone.contains(index) || it.after.is_none());
        let had_its_tag = |entry: &Entry| {
            let image =
                self.account.code.image(thing.app(), &self.account.code.commit_of(&entry.code));
            back.moment.good[&thing].iter().any(|it| it.code == entry.code || it.image == image)
        };
        (!thing.is_service() || !self.play.stack.reports_digests)
            && (self.play.stack.has_lacked_ecr() || bad.any(|(_, entry)| had_its_tag(entry)))
    }

    fn judge_rollback(&mut self, back: &Return, succeeded: bool) {
        let after = self.account.look();
        self.require_others_unchanged(&back.things, &self.view, &after);
        for thing in back.things.iter().copied() {
            let (state, then) = (&after[&thing], &back.moment.good[&thing]);
            let is_adrift = self.is_adrift(thing, &back.moment);
            let is_back = self.diary.is_back(back, thing, &self.view, state, is_adrift);
            let fault =
                if thing.is_service() { "a service is not back" } else { "a schedule is not back" };
            let detail = || format!("{thing:?} has {state:?}, and had one of {then:?}");
            self.require(is_back || !succeeded, fault, detail);

            let good = self.diary.good.get_mut(&thing).unwrap();
            if succeeded && !state.is(&self.view[&thing]) {
                good.clear();
            }
            good.extend(then.iter().chain([state]).cloned());
            self.diary.last_change.remove(&thing);
        }
        self.awaited.retain(|family| back.things.iter().all(|it| it.family() != *family));
        for index in &back.undone {
            let entry = &mut self.diary.entries[*index];
            let is_gone = entry.things.iter().all(|it| after[it].code != entry.code);
            if succeeded
                && is_gone
                && entry.after.is_some()
                && !entry.request["Spec"]["After"].is_null()
            {
                self.untidied.insert(entry.code.clone(), self.play.now());
            }
            // One that was refused or failed leaves nothing plain to ask about these again.
            entry.has_changed_a_service &= succeeded && is_gone;
            entry.is_undone = true;
        }
        if succeeded {
            self.count("case rolled-back");
        }
        self.view = after;
    }
}
