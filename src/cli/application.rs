//! Which application a command is for: what its flags name, and for the rest what its file does.

use std::path::{Path, PathBuf};

use super::args::AppFlags;
use super::failure::{Failure, Outcome};
use super::files::{Draft, Reader};
use super::screen::Screen;
use super::view::{Line, Tone};
use crate::config::variable;
use crate::model::{listed, name_in, printable};
use crate::spec::Input;

const USUAL_FILE: &str = "gatepost.yaml";

/// The file that is meant. `is_named_otherwise` says that a cluster, an id or a lock is named, and
/// then only `--file` counts: a command that says it all must mean the same in any folder.
pub fn find_file(
    screen: &Screen,
    named: Option<&PathBuf>,
    is_named_otherwise: bool,
) -> Option<PathBuf> {
    if named.is_some() || is_named_otherwise {
        return named.cloned();
    }
    let usual = || Path::new(USUAL_FILE).exists().then(|| USUAL_FILE.to_owned());
    let found = variable("GATEPOST_FILE").or_else(usual)?;
    screen.aside([Line::new().toned(Tone::Quiet, format!("Using {found}"))]);
    Some(found.into())
}

/// What a command's own flags name.
#[derive(Clone, Copy, Default)]
pub struct Named<'a> {
    pub cluster: Option<&'a String>,
    pub services: &'a [String],
    /// Whether it names an id or a lock, and so needs no cluster.
    pub stands_alone: bool,
}

#[derive(Default)]
pub struct Application {
    pub cluster: Option<String>,
    /// Those that are named, or else all of the file's.
    pub services: Vec<String>,
    /// Whether flags named those.
    pub is_narrowed: bool,
    /// The file's releases in the cluster.
    releases: Vec<Draft>,
}

impl Application {
    pub fn find(screen: &Screen, flags: &AppFlags, named: Named) -> Outcome<Self> {
        let (cluster, services) = (named.cluster.cloned(), named.services.to_vec());
        let mut app =
            Self { cluster, is_narrowed: !services.is_empty(), services, ..Self::default() };
        let is_named = named.stands_alone || named.cluster.is_some();
        let Some(path) = find_file(screen, flags.file.as_ref(), is_named) else { return Ok(app) };
        let mut drafts = Reader::new(&flags.vars)?.read(&path)?;
        app.choose_cluster(&mut drafts, &path)?;
        app.releases = drafts.into_iter().filter(Draft::is_release).collect();
        let mut own = Vec::new();
        for name in app.releases.iter().map(Draft::services).collect::<Outcome<Vec<_>>>()?.concat()
        {
            own.extend((!own.contains(&name)).then_some(name));
        }
        let is_foreign =
            |name: &&String| !own.is_empty() && !own.iter().any(|it| it == name_in(name));
        if let Some(name) = app.services.iter().find(is_foreign) {
            return Err(Failure::usage(format!(
                "{} has no service {}; it has {}",
                path.display(),
                printable(name),
                listed(&own)
            )));
        }
        if !app.is_narrowed {
            app.services = own;
        }
        Ok(app)
    }

    /// `--cluster` chooses among a file's clusters, or else takes the place of its own.
    fn choose_cluster(&mut self, drafts: &mut Vec<Draft>, path: &Path) -> Outcome {
        let cluster_of = |draft: &Draft| Ok(draft.texts("Cluster")?.pop());
        if let Some(named) = &self.cluster {
            let is_there = |draft: &Draft| matches!(cluster_of(draft), Ok(Some(own)) if name_in(&own) == name_in(named));
            if drafts.iter().any(is_there) {
                drafts.retain(is_there);
            }
            return Ok(());
        }
        let mut all: Vec<_> = drafts
            .iter()
            .map(cluster_of)
            .collect::<Outcome<Vec<_>>>()?
            .into_iter()
            .flatten()
            .collect();
        all.sort();
        all.dedup();
        let file = path.display();
        let why = match all.len() {
            0 => format!("{file} names no Cluster; give --file {file} and --cluster"),
            1 => {
                self.cluster = all.pop();
                return Ok(());
            }
            _ => format!(
                "{file} is for {}; choose one with --file {file} and --cluster",
                listed(all)
            ),
        };
        Err(Failure::usage(why))
    }

    pub fn has_file(&self) -> bool {
        !self.releases.is_empty()
    }

    pub fn cluster(&self) -> Outcome<String> {
        self.cluster.clone().ok_or_else(|| {
            Failure::usage(format!(
                "give --cluster or --file, or run this in a folder that has a {USUAL_FILE}"
            ))
        })
    }

    /// The service that is named, or else the file's first.
    pub fn first_service(&self) -> Outcome<String> {
        self.cluster()?;
        self.services.first().cloned().ok_or_else(|| Failure::usage("give --service"))
    }

    /// The file's releases, each with its services.
    pub fn releases(&self) -> impl Iterator<Item = (&Draft, Vec<String>)> {
        self.releases.iter().map(|draft| (draft, draft.services().unwrap_or_default()))
    }

    /// What the file's `key` is for the steps that run like `service`: the release's own, or else
    /// that of its first step.
    pub fn for_steps(&self, service: &str, key: &str) -> Outcome<Option<Vec<String>>> {
        let mut releases = self.releases();
        let found = releases.find(|(_, names)| names.iter().any(|it| it == name_in(service)));
        let Some((draft, _)) = found else { return Ok(None) };
        let steps = draft.input.get("Steps").map(Input::items).unwrap_or_default();
        let like_it = steps.iter().find(|step| step.get("TaskDefinition").is_none());
        let value = draft.input.get(key).or_else(|| like_it?.get(key));
        value.map(|value| draft.texts_in(key, value.clone())).transpose()
    }
}
