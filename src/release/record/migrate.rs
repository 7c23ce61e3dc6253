//! Opening a release of format 1 or 2. Its JSON is reshaped here, so that no other code need know.
//!
//! Those formats never inspected an image, so a digest is known only where a task reported it.

use jiff::Timestamp;
use serde::de::DeserializeOwned;

use serde_json::{Value, json};

use super::{
    Before, Binding, Changes, Deploy, Extent, IfMoved, IfOvertaken, Kind, LockSource, Planned,
    Policy, Purpose, QueueId, Registered, Registration, RegistrationState, Replaced, Retreat,
    Rollback, Setback, Target, TargetState, Undoing, Wanted,
};
use crate::deployment::Update;
use crate::model::{
    ClusterArn, ContainerImages, DefinitionArn, Digests, Edits, Image, Images, ReleaseId,
    family_in, has_digest, items, name_in, to_json,
};

/// A record that is damaged is left as it is, and so stays unreadable.
pub fn release(body: &mut Value, format: u32) {
    if let Some(migrated) = Old::new(body, format).and_then(|old| old.release()) {
        *body = migrated;
    }
}

fn read<T: DeserializeOwned>(value: &Value) -> Option<T> {
    T::deserialize(value).ok()
}

fn or_default<T: DeserializeOwned + Default>(value: &Value) -> T {
    read(value).unwrap_or_default()
}

struct Old<'a> {
    record: &'a Value,
    work: &'a Value,
    format: u32,
    cluster: ClusterArn,
    accepted_at: Timestamp,
    images: Images,
    given: Vec<String>,
    unpublished: Vec<DefinitionArn>,
}

impl<'a> Old<'a> {
    fn new(record: &'a Value, format: u32) -> Option<Self> {
        let work = &record["work"];
        Some(Self {
            record,
            work,
            format,
            cluster: read(&record["cluster"])?,
            accepted_at: read(&record["accepted_at"])?,
            images: read(work)?,
            given: or_default(&work["given"]),
            unpublished: or_default(&work["unpublished"]),
        })
    }

    fn release(&self) -> Option<Value> {
        let (old, mut new) = (self.record, self.record.clone());
        let lock = old["lock"].as_str().filter(|lock| !lock.is_empty());
        let (kind, changes) = self.kind_and_changes()?;
        let intended = Some(&old["abandoned"]).filter(|it| it.is_object()).unwrap_or(self.work);

        let mut queues = Vec::from_iter(lock.map(|lock| QueueId::Lock(lock.into())));
        if let (Some(holder), Some(lock)) = (old["place"].get("Behind"), queues.first()) {
            new["place"] = json!({"Behind": [holder, lock]});
        }
        let services = items(&intended["services"]).iter().filter_map(|it| it["arn"].as_str());
        queues.extend(services.map(|arn| QueueId::service(&self.cluster, name_in(arn))));
        queues.retain(|_| old["place"] != "Outside");

        let steps: Option<Vec<_>> =
            items(&self.work["steps"]).iter().map(|it| self.step(it)).collect();
        // A stack's rollback had copies of the steps that it went back from, which never ran.
        let steps = if matches!(kind, Kind::Rollback(_)) { Vec::new() } else { steps? };

        new["work"] = json!({
            "definition": self.planned(read(&self.work["definition"])?),
            "placement": self.work["placement"],
            "tags": self.work["tags"],
            "steps": steps,
            "loose_tags": [],
            "changes": changes,
            "warnings": items(&self.work["warnings"]),
        });
        if old["unprepared"].is_object() {
            new["unprepared"] = json!({"Unresolved": {"spec": old["unprepared"], "given": self.given, "inspections": {}}});
        }
        (new["kind"], new["lock"]) = (to_json(kind), json!(lock));
        new["queues"] = json!(queues);
        Some(new)
    }

    fn kind_and_changes(&self) -> Option<(Kind, Changes)> {
        let (old, work) = (self.record, self.work);
        let fingerprints: Vec<String> = or_default(&old["fingerprints"]);
        // In format 1, only a stack's rollback has no fingerprint.
        match old["kind"].as_str().or(fingerprints.is_empty().then_some("Rollback")) {
            Some("Run") => {
                return Some((
                    Kind::Run { service: read(&work["runs_on"]), commands: Vec::new() },
                    Changes::default(),
                ));
            }
            Some("Rollback") => {
                let of: Option<ReleaseId> = read(&old["rollback"]["of"]);
                let moment = of.as_ref().and_then(ReleaseId::time).unwrap_or(self.accepted_at);
                let rollback = Rollback {
                    of,
                    superseded: or_default(&old["rollback"]["superseded"]),
                    is_for_stack: !items(&old["audience"]["resources"]).is_empty(),
                };
                return Some((Kind::Rollback(rollback), self.changes(work, Some(moment))?));
            }
            Some(_) | None => {}
        }
        let (retreat, changes) = match &old["abandoned"] {
            Value::Null => (None, self.changes(work, None)?),
            abandoned => {
                let forward = self.changes(abandoned, None)?;
                let back = self.changes(work, Some(forward.at))?;
                let (cause, extent) = (read(&abandoned["cause"]), Extent::Everything);
                (Some(Retreat { cause, extent, abandoned: Some(forward) }), back)
            }
        };
        let family = family_in(work["definition"].as_str()?).to_owned();
        let is_default = old["lock"] == QueueId::default_lock(&self.cluster, &family);
        let deploy = Deploy {
            fingerprints,
            version: read(&work["version"]),
            lock_source: if is_default { LockSource::Default } else { LockSource::Stated },
            policy: Policy {
                forces: work["force"] == true,
                brings_code: !self.images.is_empty() || !self.given.is_empty(),
                ..read(work)?
            },
            gated: read(&work["gated"]),
            launched_like: None,
            variables: Vec::new(),
            provenance: None,
            retreat,
        };
        Some((Kind::Deploy(Box::new(deploy)), changes))
    }

    fn planned(&self, arn: DefinitionArn) -> Planned {
        let images = self.images.clone();
        match arn.revision() {
            None => Planned::Given { family: arn, edits: Box::new(Edits::of_images(images)) },
            Some(_) if self.unpublished.contains(&arn) => Planned::copy(&arn, images),
            Some(_) => Planned::Registered(arn),
        }
    }

    fn step(&self, old: &Value) -> Option<Value> {
        let mut new = old.clone();
        new["definition"] = to_json(self.planned(read(&old["definition"])?));
        new["phase"] = json!(match (old["after"] == true, old["check"] == true) {
            (_, true) => "Check",
            (true, false) => "After",
            (false, false) => "Before",
        });
        new["containers"] = json!(items(&old["contents"]["containers"]));
        new["code"] = to_json(images(&old["contents"]["code"], &old["state"]["Ended"]["digests"]));
        Some(new)
    }

    /// `moment` is what they return to, if they are a rollback's.
    fn changes(&self, old: &Value, moment: Option<Timestamp>) -> Option<Changes> {
        let targets = items(&old["services"]);
        let services: Vec<_> = targets.iter().map(|it| self.target(it)).collect::<Option<_>>()?;
        let sent = services.iter().filter(|it| it.is_touched()).filter_map(|it| it.update.last);
        let mut at = sent.map(|send| send.at).min().unwrap_or(self.accepted_at);
        if let Some(moment) = moment {
            at = at.max(moment + std::time::Duration::from_millis(1));
        }
        let published =
            items(&old["publications"]).iter().map(|it| self.publication(it, &services, at));
        let published: Vec<_> = published.collect::<Option<_>>()?;

        // They stored no list of what they had registered, but it was whatever they then named.
        let mut named: Vec<_> = services.iter().map(|target| target.wanted.clone()).collect();
        let steps =
            items(&self.work["steps"]).iter().chain([self.work]).filter(|_| moment.is_none());
        let run = steps.filter_map(|it| Some(bare(self.planned(read(&it["definition"])?))));
        named.extend(run.filter(|it| {
            published.iter().all(|other| other.family() != it.definition.arn().family())
        }));
        let latest_before: Vec<DefinitionArn> = or_default(&self.work["latest_before"]);
        let mut families: Vec<Registration> = Vec::new();
        for wanted in named {
            let arn = wanted.definition.arn().clone();
            let follows = latest_before.iter().find(|it| it.family() == arn.family()).cloned();
            let is_copy = wanted.settings_from.as_ref().is_some_and(|source| *source != arn);
            let is_new = match (&follows, moment) {
                (_, Some(_)) => is_copy,
                (Some(before), None) => before.revision() < arn.revision(),
                (None, None) => false,
            };
            let is_listed = families.iter().any(|it| it.wanted.definition == wanted.definition);
            let mut registration = Registration::new(wanted, Purpose::Deployment, follows);
            if registration.wanted.definition.is_registered() {
                registration.at = Some(at);
                registration.state = RegistrationState::Done(Registered { revision: arn, is_new });
            }
            if !is_listed && (is_new || registration.is_unfinished()) {
                families.push(registration);
            }
        }
        families.extend(published);
        let undoing = moment.map(|moment| Undoing { moment, ..Undoing::default() });
        Some(Changes { at, services, families, undoing })
    }

    fn publication(&self, old: &Value, services: &[Target], at: Timestamp) -> Option<Registration> {
        let definition: DefinitionArn = read(&old["definition"])?;
        let copy = |images| Planned::copy(&definition, images);
        let (planned, if_overtaken) = match old["source"].as_str()? {
            "OnlyFromPrevious" => {
                // Where a service gets a copy with the old digests, schedules need those too.
                let mut planned = services.iter().map(|target| &target.wanted.definition);
                let pins = planned.find(|it| *it.arn() == definition).map(|it| it.edits().images);
                let old = Images::default();
                (
                    copy(pins.unwrap_or_default()),
                    IfOvertaken::TakeOut { withdrawn: Vec::new(), old },
                )
            }
            "Latest" => (copy(self.images.clone()), IfOvertaken::PutIn(self.images.clone())),
            _ if definition.revision().is_none() => (self.planned(definition), IfOvertaken::Insist),
            _ => (copy(self.images.clone()), IfOvertaken::Insist),
        };
        let follows: Option<DefinitionArn> = read(&old["previous"]);
        let mut new = Registration::new(bare(planned), Purpose::Publication(if_overtaken), follows);
        if let Some(revision) = read::<DefinitionArn>(&old["published"]) {
            let is_new = old["spared"] != true && new.follows.as_ref() != Some(&revision);
            new.wanted.definition = Planned::Registered(revision.clone());
            (new.at, new.state) =
                (Some(at), RegistrationState::Done(Registered { revision, is_new }));
        }
        Some(new)
    }

    fn target(&self, old: &Value) -> Option<Target> {
        let (arn, previous): (DefinitionArn, DefinitionArn) =
            (read(&old["definition"])?, read(&old["previous"])?);
        let back = &old["back"];
        let is_copy = !self.images.is_empty() && !self.given.iter().any(|it| it == arn.family());
        let names = if old["images"].is_null() { &back["moved_tags"] } else { &old["images"] };
        let mut wanted = Wanted {
            images: images(names, if back.is_null() { &old["digests"] } else { &back["digests"] }),
            settings: None,
            settings_from: read(&back["revision"])
                .or((is_copy && previous.family() == arn.family()).then(|| previous.clone())),
            definition: if back.is_null() {
                self.planned(arn.clone())
            } else {
                Planned::Registered(arn.clone())
            },
        };
        // It had yet to see whether its new tasks run the old digests, and would have deployed again
        // if not. With those in the definition, it need not look.
        let unseen = wanted.images.iter().filter(|(name, _)| back["digests"].get(name).is_some());
        let pins: Digests = unseen.map(|(name, image)| (name.clone(), image.pinned())).collect();
        let starts_over = self.record["ending"].is_null()
            && (old["state"] != "Spared" && old["state"].get("Failed").is_none())
            && (back["is_ready"] == false || !pins.is_empty());
        let mut last_good = read(&old["last_good"]);
        if starts_over {
            // Its own earlier update is nobody else's move.
            last_good = Some(arn.clone()).filter(|_| old["state"] != "Untouched").or(last_good);
            wanted.definition = Planned::copy(&arn, pins.into());
        }
        let before = Before {
            definition: previous,
            last_good,
            replaced: self.replaced(old),
            deployment: None,
            unseen: None,
            abandoned: None,
            if_moved: if old["only_from_previous"] == true {
                IfMoved::Spare
            } else {
                IfMoved::Replace
            },
        };
        let state = match old["state"].get("Failed") {
            Some(failed) => TargetState::Failed {
                setback: if failed["code"] == "AccessDenied" {
                    Setback::Denied
                } else {
                    Setback::Failed
                },
                reason: read(&failed["reason"])?,
                deployment: None,
            },
            None if starts_over => TargetState::Untouched,
            None => read(&old["state"])?,
        };
        let mut target = Target {
            state,
            update: Update {
                last: read(&old["update"]),
                unanswered: old["unanswered"] == true,
                in_doubt: old["in_doubt"] == true,
            },
            progress: read(&old["progress"]),
            ..Target::new(read(&old["arn"])?, wanted, before)
        };
        // Where it had yet to decide whether a tag has moved, the image is as good as unknown.
        let may_have_moved = old["decision"].is_null()
            && old["redeploy"].as_str().is_some_and(|when| when != "Never")
            && target.keeps_revision()
            && target.deployment().is_none()
            && !self.has_skipped_a_tag();
        target.is_forced = old["decision"] == "Force"
            || (back.is_null() && (self.work["force"] == true || may_have_moved));
        for (container, image) in &target.wanted.images {
            let is_code = self.images.iter().any(|it| it == image.name())
                || old["tags_in_common"].get(container).is_some()
                || back["digests"].get(container).is_some();
            if is_code && !has_digest(image.name()) {
                target.code.insert(container.clone(), Binding::Deployment);
            }
        }
        Some(target)
    }

    /// What such a tag holds now must not be forced onto a service, since no step has run it.
    fn has_skipped_a_tag(&self) -> bool {
        let mut steps = items(&self.work["steps"]).iter();
        steps.any(|it| it["state"]["Ended"]["verdict"] == "Skipped" && it["image_pinned"] != true)
    }

    fn replaced(&self, old: &Value) -> Option<Replaced> {
        // Format 1 knew only what the service was on.
        let is_first_format = self.format == 1 || old["images"].is_null() && old["back"].is_null();
        let definition = if is_first_format { &old["previous"] } else { &old["last_good"] };
        Some(Replaced {
            definition: read(definition)?,
            since: read(&old["good"]["created_at"]).unwrap_or(self.accepted_at),
            digests: or_default(&old["good"]["digests"]),
        })
    }
}

fn bare(definition: Planned) -> Wanted {
    Wanted { definition, images: ContainerImages::new(), settings: None, settings_from: None }
}

/// From two maps by container.
fn images(names: &Value, digests: &Value) -> ContainerImages {
    let image = |(container, name): (&String, &Value)| {
        Some((container.clone(), Image::new(name.as_str()?, digests[container].as_str())))
    };
    names.as_object().into_iter().flatten().filter_map(image).collect()
}
