//! The team's CI jobs: what each sends, and what the team means by it.

use std::collections::BTreeMap;

use gatepost::cli::sample_account::CLUSTER;
use serde_json::{Value, json};

use super::account::{Settings, Thing, View, file};
use super::advice::Advice;
use super::team::{LOCK, Team};
use crate::frame::dice::chance;
use crate::migrations::code::{Commit, Tags};
use crate::migrations::databases::MIGRATE;
use crate::support::{merged, text};

pub const CHECK: &str = "smoke";
pub const AFTER: &str = "tidy";

/// How a job says which code it wants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way {
    Image,
    /// Definitions from the repository, and an image.
    File,
    /// The job registers revisions, and names them.
    Revision,
    /// The job registers revisions, and names their families.
    Family,
    /// An image, in whatever is each family's latest revision.
    FamilyAndImage,
    /// The job pushes over `latest`, and forces a deployment of the families.
    Restart,
}

#[derive(Clone)]
pub struct Job {
    pub pipeline: usize,
    /// Its services, and then its schedules.
    pub things: Vec<Thing>,
    pub commit: Commit,
    pub way: Way,
    pub build: u32,
    /// What its files or revisions have.
    settings: Settings,
    pub spec: Value,
}

impl Job {
    pub fn request(&self) -> Value {
        json!({"Action": "Release", "Spec": self.spec, "Pipeline": self.pipeline.to_string(), "Build": self.build})
    }

    pub fn services(&self) -> impl Iterator<Item = Thing> {
        self.things.iter().copied().filter(|thing| thing.is_service())
    }

    pub fn app(&self) -> &'static str {
        self.things[0].app()
    }

    pub fn brings_image(&self) -> bool {
        !self.spec["Image"].is_null()
    }

    pub fn publishes(&self, schedule: Thing) -> bool {
        self.spec["Publish"].as_array().is_some_and(|all| all.contains(&schedule.name().into()))
    }

    /// The family or revision that it names for its service at `index`.
    pub fn reference(&self, index: usize) -> Option<&str> {
        self.spec["Services"][index]["TaskDefinition"].as_str()
    }

    /// A null removes a key.
    pub fn set(&mut self, changes: Value) {
        self.spec = merged(self.spec.take(), changes);
    }
}

pub fn step(name: &str) -> Value {
    json!([{"Name": name, "Command": ["manage", name]}])
}

impl Team<'_> {
    /// Writes a job. It releases one service of its pipeline if `alone` names one.
    pub fn job(&mut self, pipeline: usize, alone: Option<Thing>, commit: Commit, way: Way) -> Job {
        let mut things = self.account.pipelines[pipeline].clone();
        if let Some(alone) = alone {
            things.retain(|it| *it == alone || (!it.is_service() && it.family() == alone.family()));
        }
        let brings_image = matches!(way, Way::Image | Way::File | Way::FamilyAndImage);
        let families: Vec<_> =
            things.iter().filter(|it| it.is_service()).map(|it| it.family()).collect();
        things.retain(|it| brings_image || families.contains(&it.family()));
        let mut settings = self.view[&things[0]].settings.clone();
        if chance(50) {
            self.change(&mut settings);
        }
        let image = self.account.code.image(things[0].app(), &commit);
        let mut references = BTreeMap::new();
        for family in things.iter().map(|thing| thing.family()) {
            references.entry(family).or_insert_with(|| match way {
                Way::Revision => Some(self.register(family, &image, &settings)),
                Way::Family => {
                    self.register(family, &image, &settings);
                    Some(family.to_owned())
                }
                Way::FamilyAndImage | Way::Restart => Some(family.to_owned()),
                Way::Image | Way::File => None,
            });
        }
        let (services, schedules): (Vec<Thing>, Vec<Thing>) =
            things.iter().partition(|it| it.is_service());
        let listed = services.iter().map(|service| {
            merged(
                json!({"Name": service.name()}),
                json!({"TaskDefinition": references[service.family()]}),
            )
        });
        let files = references.keys().map(|family| file(family, &image, &settings));
        let published: Vec<_> = schedules.iter().map(|schedule| schedule.name()).collect();
        let habits = &self.habits;
        let spec = json!({
            "Cluster": CLUSTER,
            "Services": listed.collect::<Vec<_>>(),
            "TaskDefinition": references[things[0].family()].as_ref().filter(|_| !brings_image),
            "Image": brings_image.then_some(&image),
            "Definitions": (way == Way::File).then(|| files.collect::<Vec<_>>()),
            "Publish": (brings_image && !published.is_empty()).then_some(published),
            "Base": self.bases.get(&pipeline).filter(|_| way == Way::Image),
            "ForceNewDeployment": (way == Way::Restart).then_some(true),
            "Steps": [merged(step(MIGRATE[1])[0].take(), json!({"RunIfChanged": self.account.code.labels.key()}))],
            "Checks": habits.checks.then(|| step(CHECK)),
            "After": habits.tidies.then(|| step(AFTER)),
            "OnFailure": habits.rolls_back.then_some("Rollback"),
            // Now and then somebody types the command, and leaves the lock out.
            "Lock": (habits.names_lock && chance(85)).then_some(LOCK),
            "Version": habits.version.map(|fixed| fixed.unwrap_or(&commit.name)),
            "LaunchType": habits.on_hosts.then_some("EC2"),
        });
        self.builds += 1;
        Job {
            pipeline,
            things,
            commit,
            way,
            build: self.builds,
            settings,
            spec: merged(json!({}), spec),
        }
    }

    /// The settings that the team means each thing to get, if `job` is sent now. Where it would not
    /// mind which, there are several.
    pub fn meant(&self, job: &Job, view: &View) -> BTreeMap<Thing, Vec<Settings>> {
        let owners = |thing: Thing| self.diary.owners(thing.family()).settings.clone();
        let of_service = |(index, service): (usize, Thing)| {
            let settings = match (job.way, job.spec["Base"].as_str()) {
                (Way::File | Way::Revision | Way::Family, _) => job.settings.clone(),
                (Way::FamilyAndImage | Way::Restart, _) => {
                    self.account.state_of(job.reference(index).unwrap()).settings
                }
                (Way::Image, Some("Latest")) => owners(service),
                (Way::Image, None) if self.awaited.contains(service.family()) => owners(service),
                (Way::Image, _) => view[&service].settings.clone(),
            };
            (service, vec![settings])
        };
        let mut meant: BTreeMap<_, _> = job.services().enumerate().map(of_service).collect();
        for schedule in
            job.things.iter().copied().filter(|it| !it.is_service() && job.publishes(*it))
        {
            let beside = job.services().filter(|it| it.family() == schedule.family());
            let mut any: Vec<_> = beside.flat_map(|service| meant[&service].clone()).collect();
            any.push(
                if job.way == Way::File { &job.settings } else { &view[&schedule].settings }
                    .clone(),
            );
            any.extend((job.spec["Base"] == "Latest").then(|| owners(schedule)));
            meant.insert(schedule, any);
        }
        meant
    }

    /// Changes a job as a refusal advises. False if the advice is of no use for it.
    pub fn follow(&mut self, job: &mut Job, advice: Advice) -> bool {
        let old = job.spec.clone();
        match advice {
            Advice::IgnoreFreeze => job.set(json!({"IgnoreFreeze": true})),
            Advice::Lock => job.set(json!({"Lock": LOCK})),
            Advice::Base(base) => {
                // It goes into the pipeline's file.
                self.bases.insert(job.pipeline, base);
                job.set(json!({"Base": base}));
            }
            Advice::Code { revisions, offers_image } => {
                let has_named = self.name_revisions(job, &revisions);
                // Whoever pushes over a tag wants what it holds, whichever revision has the tag.
                if !has_named && (offers_image || self.account.code.tags == Tags::Moving) {
                    job.set(json!({"Image": self.account.code.image(job.app(), &job.commit)}));
                }
            }
            Advice::RollBack(_) => {}
        }
        job.spec != old
    }

    /// Looks each revision up, and names those that have what the job was to release.
    fn name_revisions(&self, job: &mut Job, revisions: &[String]) -> bool {
        let (code, old) = (self.code_of(job), job.spec.clone());
        for revision in revisions.iter().filter(|it| self.account.is_active(it)) {
            let (state, family) = (self.account.state_of(revision), revision.split(':').next());
            if state.code != code || (job.way == Way::Family && state.settings != job.settings) {
                continue;
            }
            let rename = |holder: &mut Value| {
                if holder.get("TaskDefinition").map(text) == family {
                    holder["TaskDefinition"] = revision.as_str().into();
                }
            };
            job.spec["Services"].as_array_mut().unwrap().iter_mut().for_each(rename);
            rename(&mut job.spec);
        }
        job.spec != old
    }

    /// The build that a job's commit has now.
    pub fn code_of(&self, job: &Job) -> String {
        self.account.code.build_of(&self.account.code.digest(job.app(), &job.commit))
    }
}
