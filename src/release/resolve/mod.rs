//! Turning a spec into work, given what the account has. Pure.
//!
//! A dry run shows the work, and a release carries it out. So whatever would stop a release before
//! its first task is refused here.

mod changes;
mod containers;
mod identity;
mod images;
mod placement;
mod roles;
mod size;
mod step;
mod target;
mod warnings;

pub use identity::{Setting, identity, step_digest};

use super::account::Account;
use super::record::Work;
use super::spec::ReleaseSpec;
use crate::api::Change;
use crate::model::{Definition, Error, Placement, Service, ServiceArn};
use crate::spec::Problems;
use images::Wanted;

/// What a release brings with it besides its spec.
#[derive(Clone, Copy, Default)]
pub struct Origin<'a> {
    /// The service whose deployment hook asks for it.
    pub gated: Option<&'a ServiceArn>,
    /// Launch settings that stand in for `LaunchLike` where the spec names no service.
    pub lent: Option<&'a Placement>,
    /// Whether it has been accepted already, and has now come to its turn.
    pub is_accepted: bool,
}

pub struct Resolved {
    pub work: Work,
    pub lock: String,
    pub changes: Vec<Change>,
    /// Whether it runs or deploys a task definition that is yet to be registered.
    pub needs_copies: bool,
}

pub fn resolve(spec: &ReleaseSpec, account: &Account, origin: Origin) -> Result<Resolved, Error> {
    let mut resolver =
        Resolver { spec, account, origin, wanted: Vec::new(), problems: Problems::default() };
    let main = resolver.main_definition();
    let launch = resolver.launch_settings();
    let placement = launch.as_ref().map(|(placement, _)| placement);
    let steps: Vec<_> = (spec.full_steps().iter())
        .filter_map(|step| resolver.step(step, main.as_ref(), placement))
        .collect();
    let services = (spec.services.iter().enumerate())
        .filter_map(|(index, service)| resolver.target(index, service, main.as_ref(), &steps))
        .collect();
    resolver.check_image_has_one_meaning();
    if let Some(placement) = placement {
        resolver.check_placement(placement, &steps);
    }
    let (Some(main), Some((placement, tags))) = (main, launch) else {
        return Err(resolver.problems.into());
    };
    let mut work = Work {
        definition: main.arn().clone(),
        placement,
        tags,
        version: spec.version.clone(),
        rerun: spec.rerun,
        force: spec.force_new_deployment,
        steps,
        services,
        image: spec.image.clone(),
        unpublished: Vec::new(),
        gated: origin.gated.cloned(),
        warnings: Vec::new(),
        max_failed_tasks: spec.max_failed_tasks,
    };
    work.unpublished = resolver.unpublished(&work);
    std::mem::take(&mut resolver.problems).or(())?;
    resolver.check_roles(&work)?;
    let lock = spec.lock_name(&account.cluster, &work.definition);
    work.warnings = resolver.warnings(&work, &lock);
    Ok(Resolved {
        changes: resolver.changes(&work),
        needs_copies: resolver.wanted.iter().any(|wanted| wanted.is_new)
            || work.steps.iter().any(|step| !step.edits.is_empty()),
        lock,
        work,
    })
}

/// Its methods give `None` only after they have added to `problems`.
struct Resolver<'a> {
    spec: &'a ReleaseSpec,
    account: &'a Account,
    origin: Origin<'a>,
    /// Each task definition that the work has needed so far.
    wanted: Vec<Wanted<'a>>,
    problems: Problems,
}

impl<'a> Resolver<'a> {
    fn main_definition(&mut self) -> Option<Wanted<'a>> {
        let Some(reference) = &self.spec.task_definition else {
            let first = self.service("Services[0]", &self.spec.services.first()?.name)?;
            return self.current("Services[0]", first);
        };
        let main = self.definition("TaskDefinition", reference)?;
        self.require_image(&main);
        Some(main)
    }

    /// What a service runs now, with the release's `Image`.
    fn current(&mut self, path: &str, service: &Service) -> Option<Wanted<'a>> {
        let arn = self.driven_definition(path, service)?;
        let current = self.definition(path, arn.as_str())?;
        self.require_image(&current);
        Some(current)
    }

    fn definition(&mut self, path: &str, reference: &str) -> Option<Wanted<'a>> {
        let Some(source) = self.account.definitions.get(reference) else {
            self.problems.add_missing(path, format!("there is no task definition {reference}"));
            return None;
        };
        if !source.active && !self.may_copy_inactive(source) {
            let name = source.arn.name();
            self.problems.add(path, format!("{name} is INACTIVE, so ECS will not run it"));
        }
        Some(self.want(source))
    }

    /// Terraform and CloudFormation deregister a revision at each change, also one that is still in
    /// use. But a revision that nothing runs may have been deregistered to keep it from running.
    fn may_copy_inactive(&self, source: &Definition) -> bool {
        let runs_it = |service: &Service| service.definition.as_ref() == Some(&source.arn);
        self.origin.is_accepted
            || self.image_for(source).is_some()
            || self.account.services.iter().any(runs_it)
    }

    fn service(&mut self, path: &str, name: &str) -> Option<&'a Service> {
        let found = self.account.service(name);
        if found.is_none() {
            let cluster = self.account.cluster.name();
            self.problems
                .add_missing(path, format!("there is no active service {name} in {cluster}"));
        }
        found
    }
}
