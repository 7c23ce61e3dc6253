//! The team's commits, the images built from them, and the migrations that each image needs.

use std::cell::RefCell;
use std::collections::BTreeMap;

use gatepost_sim::Sim;

/// How the team names an image when it releases one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tags {
    PerCommit,
    Digests,
    /// Always `latest`, which is pushed over.
    Moving,
}

/// A commit of the one repository that all the apps are built from.
#[derive(Clone, Debug)]
pub struct Commit {
    pub name: String,
    /// Every commit adds a migration to each app. These are the commits whose migrations it has,
    /// with itself last.
    ancestry: Vec<String>,
}

pub struct Code {
    sim: Sim,
    apps: Vec<&'static str>,
    pub tags: Tags,
    commits: RefCell<Vec<String>>,
    needs: RefCell<BTreeMap<String, Vec<String>>>,
}

impl Code {
    pub fn new(sim: &Sim, apps: Vec<&'static str>, tags: Tags) -> Self {
        let (commits, needs) = Default::default();
        Self { sim: sim.clone(), apps, tags, commits, needs }
    }

    /// A commit on the main branch, into which every hotfix so far has been merged.
    pub fn commit(&self) -> Commit {
        let all = self.commits.borrow().clone();
        self.build(all)
    }

    /// A hotfix on top of `live`, and a commit on the main branch that does not have it yet.
    pub fn fork(&self, live: &Commit) -> (Commit, Commit) {
        let main = self.commit();
        (self.build(live.ancestry.clone()), main)
    }

    fn build(&self, mut ancestry: Vec<String>) -> Commit {
        let name = format!("c{}", self.commits.borrow().len());
        self.commits.borrow_mut().push(name.clone());
        ancestry.push(name.clone());
        for app in &self.apps {
            let digest = self.sim.push_image(&format!("repo/{app}:{name}"));
            let migrations = ancestry.iter().map(|commit| format!("{app}/{commit}"));
            self.needs.borrow_mut().insert(digest, migrations.collect());
        }
        Commit { name, ancestry }
    }

    /// Points `latest` at a commit. No rule could make that safe between a release's step and its
    /// deployment, so it is done only while no release is under way.
    pub fn promote(&self, commit: &Commit) {
        for app in &self.apps {
            self.sim.tag_image(&format!("repo/{app}:latest"), &self.digest(app, commit));
        }
    }

    pub fn digest(&self, app: &str, commit: &Commit) -> String {
        self.sim.image_digest(&format!("repo/{app}:{}", commit.name))
    }

    pub fn image(&self, app: &str, commit: &Commit) -> String {
        match self.tags {
            Tags::PerCommit => format!("repo/{app}:{}", commit.name),
            Tags::Digests => format!("repo/{app}@{}", self.digest(app, commit)),
            Tags::Moving => format!("repo/{app}:latest"),
        }
    }

    /// The migrations that an image has and needs, the newest last.
    pub fn migrations(&self, digest: &str) -> Vec<String> {
        self.needs.borrow()[digest].clone()
    }
}
