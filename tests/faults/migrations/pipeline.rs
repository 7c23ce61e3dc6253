//! The team's CI system: the specs that it writes, and its account of the releases that it sent.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use gatepost_sim::TaskRecord;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::code::Commit;
use super::databases::{CONTAINER, FLAG, MIGRATE, SETTING};
use super::episodes::Episode;
use super::scene::{Layout, Scene, Target};
use crate::frame::dice::{chance, linger, seconds};
use crate::releases::play::Play;
use crate::support::{merged, secs, text, verdict};

/// How a spec says which code it wants.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Way {
    Image,
    Revision,
}

/// One release that the team wants.
#[derive(Clone, Debug)]
pub struct Job {
    pub target: Target,
    pub commit: Commit,
    pub spec: Value,
    /// Why the team counts on its migration not being run, if it does.
    pub spared: Option<&'static str>,
}

impl Job {
    /// A null in `changes` removes its key from the spec.
    pub fn with(&self, changes: Value) -> Self {
        Self { spec: merged(self.spec.clone(), changes), ..self.clone() }
    }
}

/// One try at a job.
#[derive(Debug)]
pub struct Sent {
    pub episode: Episode,
    pub job: Job,
    /// The faults were over when it was sent, and the team let it be.
    pub undisturbed: bool,
    /// When the account was next at rest.
    pub over_at: Timestamp,
    /// The release's last status, or the refusal.
    pub outcome: Result<Value, String>,
    /// Its steps' tasks.
    pub tasks: Vec<TaskRecord>,
}

impl Sent {
    pub fn succeeded(&self) -> bool {
        self.outcome.as_ref().is_ok_and(|status| status["State"] == "SUCCEEDED")
    }

    /// Whether there is no point in trying again.
    pub fn is_hopeless(&self) -> bool {
        self.outcome.is_err() || (self.undisturbed && !self.succeeded())
    }
}

#[expect(clippy::struct_excessive_bools, reason = "independent habits of a team")]
pub struct Pipeline<'a> {
    pub play: &'a Play<'a>,
    pub scene: Scene,
    /// Its specs give a `Version`.
    pub versioned: bool,
    /// That is the same word each time, and not the commit.
    pub reuses_version: bool,
    /// Each tenant's database has a lock of its own.
    pub has_own_locks: bool,
    on_hosts: bool,
    /// Its specs give images by container name.
    by_name: bool,
    /// Its specs give the service's definition too, with the first commit's image in it.
    from_files: bool,
    pub calm: Cell<bool>,
    /// Until then, a read may show a deployment by hand that ECS has since rolled back.
    pub may_seem_moved_until: Cell<Timestamp>,
    pub episode: Cell<Episode>,
    /// In the order of their ends.
    pub sent: RefCell<Vec<Sent>>,
}

impl<'a> Pipeline<'a> {
    pub fn new(play: &'a Play<'a>, scene: Scene) -> Self {
        Self {
            play,
            has_own_locks: scene.targets[0].database != "main" && chance(40),
            scene,
            versioned: chance(60),
            reuses_version: chance(35),
            on_hosts: chance(50),
            by_name: chance(30),
            from_files: chance(30),
            calm: Cell::new(false),
            may_seem_moved_until: Cell::new(Timestamp::MIN),
            episode: Cell::new(Episode::Forward),
            sent: RefCell::default(),
        }
    }

    /// A job for each service. By `Way::Revision`, this registers the revisions that they name.
    pub fn jobs(&self, commit: &Commit, way: Way) -> Vec<Job> {
        self.scene.targets.iter().map(|target| self.job(target, commit, way)).collect()
    }

    fn job(&self, target: &Target, commit: &Commit, way: Way) -> Job {
        let scene = &self.scene;
        let source = if way == Way::Image { &scene.first } else { commit };
        let own = match scene.layout {
            Layout::TenantsByStepVariable => json!({
                "TaskDefinition": scene.jobs_revision(target, source),
                "Environment": {SETTING: target.database},
            }),
            Layout::TenantsByStepCommand => json!({
                "TaskDefinition": scene.jobs_revision(target, source),
                "Command": ([MIGRATE, [FLAG, target.database]].concat()),
            }),
            _ => json!({}),
        };
        let is_in_one_family = scene.layout == Layout::TenantsInOneFamily;
        let image = (way == Way::Image).then(|| scene.code.image(target.app, commit));
        let spec = json!({
            "Cluster": target.cluster,
            "Services": [target.service],
            "Lock": if self.has_own_locks { target.service } else { "databases" },
            "RunIfChanged": scene.code.labels.key(),
            "Steps": [merged(json!({"Name": "migrate", "Command": MIGRATE}), own)],
            "Image": image.as_ref().filter(|_| !self.by_name),
            "Images": image.as_ref().filter(|_| self.by_name).map(|it| json!({CONTAINER: it})),
            "Definitions": (way == Way::Image && self.from_files).then(|| [scene.file(target, source)]),
            "TaskDefinition": (way == Way::Revision).then(|| scene.revision(target, commit)),
            "Version": self.versioned.then_some(if self.reuses_version { "prod" } else { &commit.name }),
            // The family's newest revision may be the other tenant's.
            "Base": (is_in_one_family && way == Way::Image && !self.from_files).then_some("Service"),
            "LaunchType": self.on_hosts.then_some("EC2"),
        });
        Job { target: *target, commit: commit.clone(), spec: merged(json!({}), spec), spared: None }
    }

    /// Tries a job until it succeeds, and says whether it did.
    pub async fn release(&self, mut job: Job) -> bool {
        loop {
            linger(0..=30).await;
            let sent = self.try_once(job.clone(), None).await;
            let (succeeded, hopeless) = (sent.succeeded(), sent.is_hopeless());
            self.sent.borrow_mut().push(sent);
            if succeeded || hopeless {
                return succeeded;
            }
            // Nobody can tell what a failed release has left behind.
            job.spared = None;
        }
    }

    /// Sends a job, and cancels it at whatever point it has reached a little later.
    pub async fn abandon(&self, job: Job) {
        let sent = self.try_once(job, Some(seconds(0..=70))).await;
        self.sent.borrow_mut().push(sent);
    }

    /// Sends a job, and waits for the account to come to rest.
    pub async fn try_once(&self, job: Job, cancel_after: Option<Duration>) -> Sent {
        let (episode, undisturbed) =
            (self.episode.get(), self.calm.get() && cancel_after.is_none());
        let may_seem_moved = self.play.now() < self.may_seem_moved_until.get();
        let request_id = fastrand::u64(..).to_string();
        let token = chance(30).then_some(&request_id);
        let request = json!({"Action": "Release", "Spec": job.spec, "RequestId": request_id, "TaskToken": token});
        let accepted = self.play.insist(&request).await;
        if let Some((status, delay)) = accepted.as_ref().ok().zip(cancel_after) {
            tokio::time::sleep(delay).await;
            self.play
                .insist(&json!({"Action": "CancelRelease", "Id": status["Id"]}))
                .await
                .unwrap();
        }
        self.come_to_rest().await;
        let over_at = self.play.now();
        let (outcome, tasks) = match accepted {
            Ok(status) => {
                let id = text(&status["Id"]);
                let status = self.play.insist(&json!({"Action": "GetRelease", "Id": id})).await;
                (Ok(status.unwrap()), self.play.steps(id))
            }
            Err(refusal) => (Err(refusal.to_string()), Vec::new()),
        };
        // A release of an image must give way to a move, and no read shows that one is over.
        let has_given_way = may_seem_moved
            && job.spec["TaskDefinition"].is_null()
            && outcome.as_ref().is_ok_and(|status| verdict(status) == "Conflict");
        let undisturbed = undisturbed && !has_given_way;
        Sent { episode, job, undisturbed, over_at, outcome, tasks }
    }

    pub async fn come_to_rest(&self) {
        let unsettled = || self.play.unsettled().or_else(|| self.scene.open_deployment());
        self.play.stack.converge(secs(3 * 3600), unsettled).await;
    }

    /// Waits until every read shows what has happened so far.
    pub async fn outwait_stale_reads(&self) {
        tokio::time::sleep(self.play.stack.read_lag).await;
    }
}
