//! The team's commits, the images built from them, and the migrations that each image needs.

use std::cell::RefCell;
use std::collections::BTreeMap;

use gatepost::model::digest;
use gatepost_sim::{ACCOUNT, Image, REGION, Sim};

use crate::frame::dice::{chance, pick};

pub const LABEL: &str = "migrations";

/// How the team names an image when it releases one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tags {
    PerCommit,
    Digests,
    /// Always `latest`, which is pushed over.
    Moving,
}

/// What the team's builds put in [`LABEL`]. Its specs have `RunIfChanged` unless they put nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Labels {
    Absent,
    Hashes,
    /// The recipe's path is wrong, so every build has this.
    Broken(&'static str),
}

impl Labels {
    pub fn random() -> Self {
        let broken = Self::Broken(pick(&["", "HEAD:db/migrate", "e3b0c44298fc1c14"]));
        pick(&[Self::Absent, Self::Absent, Self::Hashes, Self::Hashes, Self::Hashes, broken])
    }

    /// For a spec's `RunIfChanged`.
    pub fn key(self) -> Option<&'static str> {
        (self != Self::Absent).then_some(LABEL)
    }
}

/// A commit of the one repository that all the apps are built from.
#[derive(Clone, Debug)]
pub struct Commit {
    pub name: String,
    /// A commit adds a migration to each app, or to none. These are the commits whose migrations it
    /// has, the newest last.
    ancestry: Vec<String>,
}

pub struct Code {
    sim: Sim,
    apps: Vec<&'static str>,
    pub tags: Tags,
    pub labels: Labels,
    commits: RefCell<Vec<Commit>>,
    /// By digest.
    builds: RefCell<BTreeMap<String, Build>>,
}

struct Build {
    app: &'static str,
    /// Its commit's name, with a `+` for each time that the commit had been built before.
    name: String,
    migrations: Vec<String>,
}

impl Code {
    pub fn new(sim: &Sim, apps: Vec<&'static str>, tags: Tags) -> Self {
        let (commits, builds) = Default::default();
        Self { sim: sim.clone(), apps, tags, labels: Labels::random(), commits, builds }
    }

    /// A commit on the main branch, into which every hotfix so far has been merged.
    pub fn commit(&self) -> Commit {
        let is_first = self.commits.borrow().is_empty();
        self.commit_that_migrates(is_first || self.labels == Labels::Absent || chance(55))
    }

    pub fn commit_that_migrates(&self, migrates: bool) -> Commit {
        let commits = self.commits.borrow().clone();
        let all = commits.into_iter().filter(|it| it.ancestry.contains(&it.name));
        self.build(all.map(|commit| commit.name).collect(), migrates)
    }

    /// A hotfix on top of `live`, and a commit on the main branch that does not have it yet.
    pub fn fork(&self, live: &Commit) -> (Commit, Commit) {
        let main = self.commit();
        (self.build(live.ancestry.clone(), true), main)
    }

    fn build(&self, mut ancestry: Vec<String>, migrates: bool) -> Commit {
        let name = format!("c{}", self.commits.borrow().len());
        ancestry.extend(migrates.then(|| name.clone()));
        let commit = Commit { name, ancestry };
        self.commits.borrow_mut().push(commit.clone());
        self.rebuild(&commit);
        commit
    }

    /// Builds a commit, and pushes that over its own tag. It has the same migrations each time.
    pub fn rebuild(&self, commit: &Commit) {
        let mut builds = self.builds.borrow_mut();
        for &app in &self.apps {
            let is_earlier =
                |it: &&Build| it.app == app && it.name.trim_end_matches('+') == commit.name;
            let name =
                commit.name.clone() + &"+".repeat(builds.values().filter(is_earlier).count());
            let migrations = commit.ancestry.iter().map(|it| format!("{app}/{it}")).collect();
            let label = match self.labels {
                Labels::Absent => None,
                Labels::Hashes => Some(digest(&migrations)),
                Labels::Broken(text) => Some(text.to_owned()),
            };
            let labels = label.map(|value| (LABEL.to_owned(), value)).into_iter().collect();
            let tag = tagged(app, &commit.name);
            let digest = self.sim.push_image(&tag);
            self.sim.describe_image(&tag, Image { labels, ..Image::default() });
            builds.insert(digest, Build { app, name, migrations });
        }
    }

    /// Pushes a new commit, with a migration of its own, over the tag that `commit` is released by.
    /// [`Self::promote`] puts that right again.
    pub fn push_over(&self, commit: &Commit) {
        let other = self.commit_that_migrates(true);
        for app in &self.apps {
            self.sim.tag_image(&self.image(app, commit), &self.digest(app, &other));
        }
    }

    /// Points `latest` and a commit's own tag at its last build.
    pub fn promote(&self, commit: &Commit) {
        for app in &self.apps {
            for tag in ["latest", &commit.name] {
                self.sim.tag_image(&tagged(app, tag), &self.digest(app, commit));
            }
        }
    }

    /// The digest of a commit's last build.
    pub fn digest(&self, app: &str, commit: &Commit) -> String {
        let builds = self.builds.borrow();
        let ours = builds
            .iter()
            .filter(|(_, it)| it.app == app && it.name.trim_end_matches('+') == commit.name);
        ours.max_by_key(|(_, build)| build.name.len()).unwrap().0.clone()
    }

    pub fn digest_of(&self, app: &str, build: &str) -> String {
        let builds = self.builds.borrow();
        builds.iter().find(|(_, it)| it.app == app && it.name == build).unwrap().0.clone()
    }

    pub fn image(&self, app: &str, commit: &Commit) -> String {
        match self.tags {
            Tags::PerCommit => tagged(app, &commit.name),
            Tags::Digests => format!("{}@{}", repository(app), self.digest(app, commit)),
            Tags::Moving => tagged(app, "latest"),
        }
    }

    /// The name of the build that a digest is of.
    pub fn build_of(&self, digest: &str) -> String {
        self.read(digest, |build| build.name.clone())
    }

    pub fn commit_of(&self, build: &str) -> Commit {
        let commits = self.commits.borrow();
        commits.iter().find(|commit| commit.name == build.trim_end_matches('+')).unwrap().clone()
    }

    /// The migrations that an image has and needs, the newest last.
    pub fn migrations(&self, digest: &str) -> Vec<String> {
        self.read(digest, |build| build.migrations.clone())
    }

    /// A task may have the digest of one platform's part of an image.
    fn read<T>(&self, digest: &str, read: impl Fn(&Build) -> T) -> T {
        let whole = self.sim.image_digest(&format!("{}@{digest}", repository(self.apps[0])));
        let builds = self.builds.borrow();
        read(builds.get(&whole).unwrap_or_else(|| panic!("the team never built {digest}")))
    }
}

/// In ECR, which gatepost can read.
pub fn repository(app: &str) -> String {
    format!("{ACCOUNT}.dkr.ecr.{REGION}.amazonaws.com/{app}")
}

pub fn tagged(app: &str, tag: &str) -> String {
    format!("{}:{tag}", repository(app))
}
