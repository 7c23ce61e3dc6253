//! Turning a spec into work, given what the account has. Pure.
//!
//! A dry run shows the work, and a release carries it out. So whatever would stop a release before
//! its first task is refused here.

mod account;
mod changes;
mod code;
mod containers;
mod deployable;
mod draft;
mod families;
mod given;
mod identity;
mod images;
mod inputs;
mod labels;
mod lock;
mod narrow;
mod placement;
mod restart;
mod roles;
mod run;
mod size;
mod step;
mod target;
mod timeout;
mod variables;
mod warnings;

use std::collections::BTreeMap;

pub use account::Account;
pub use changes::between as changes_between;
pub use code::Needs;
pub use identity::{Setting, identity};
pub use restart::{Restart, Restarter};
pub use timeout::default_timeout;

use super::record::{Changes, LockSource, Planned, QueueId, Work};
use super::spec::ReleaseSpec;
use crate::api::{Change, StepInputs};
use crate::model::{
    Definition, DefinitionArn, Error, Images, Inspections, Placement, Provenance, Service,
    ServiceArn,
};
use crate::spec::Problems;
use draft::Draft;

/// What a release brings with it besides its spec.
#[derive(Clone, Copy, Default)]
pub struct Origin<'a> {
    /// The service whose deployment hook asks for it.
    pub gated: Option<&'a ServiceArn>,
    /// The launch settings to use if the spec names no service to copy them from.
    pub lent: Option<&'a Placement>,
    /// Whether it has been accepted already, and has now come to its turn.
    pub is_accepted: bool,
    pub is_run: bool,
    /// Its build, unless that may be older than what is live.
    pub in_order: Option<&'a Provenance>,
}

pub struct Resolved {
    pub work: Work,
    pub lock: Option<String>,
    pub lock_source: LockSource,
    pub queues: Vec<QueueId>,
    /// The service whose launch settings the steps borrow.
    pub launched_like: Option<ServiceArn>,
    pub fingerprints: Vec<String>,
    pub changes: Vec<Change>,
    pub step_inputs: Vec<StepInputs>,
    /// Why each image that is unknown is so.
    pub unknown_images: BTreeMap<String, String>,
    /// Those of the spec's `Definitions` that ECS has not seen.
    pub untried: Vec<Planned>,
}

/// The images that [`resolve`] will ask about. A first try shows which the steps run, and on that
/// depends which others matter.
pub fn needs(spec: &ReleaseSpec, account: &Account, origin: Origin) -> Needs {
    let none = Inspections::new();
    let ask = |needs: &Needs| {
        let mut resolver = Resolver::new(spec, account, origin, needs, &none);
        resolver.work();
        resolver.asked
    };
    ask(&ask(&Needs::default()))
}

pub fn resolve(
    spec: &ReleaseSpec,
    account: &Account,
    origin: Origin,
    needs: &Needs,
    inspections: &Inspections,
) -> Result<Resolved, Error> {
    let mut resolver = Resolver::new(spec, account, origin, needs, inspections);
    let Some(mut work) = resolver.work() else { return Err(resolver.problems.into()) };
    let (lock, lock_source) = resolver.lock(&work);
    let left_out = resolver.narrow(&mut work);
    resolver.check_order(&work)?;
    std::mem::take(&mut resolver.problems).or(())?;
    resolver.check_roles(&work)?;
    work.warnings = left_out.into_iter().chain(resolver.warnings(&work)).collect();
    Ok(Resolved {
        queues: resolver.queues(&work, lock.as_ref(), lock_source),
        launched_like: resolver.launch_service().map(|service| service.arn.clone()),
        fingerprints: resolver.fingerprints(&work),
        changes: resolver.changes(&work),
        step_inputs: resolver.step_inputs(&work),
        unknown_images: resolver.unknown_images(),
        untried: resolver.untried(),
        lock,
        lock_source,
        work,
    })
}

/// Its methods give `None` only after they have added to `problems`, or for what `Only` leaves out.
struct Resolver<'a> {
    spec: &'a ReleaseSpec,
    account: &'a Account,
    origin: Origin<'a>,
    needs: &'a Needs,
    inspections: &'a Inspections,
    /// What it has asked about so far.
    asked: Needs,
    images: Images,
    /// Each task definition that the work has needed so far.
    drafts: Vec<Draft<'a>>,
    /// Those of them that would be left on old code if they took none of the images, each with the
    /// path that named it.
    must_get_code: Vec<(String, Draft<'a>)>,
    /// Each step whose `RunIfChanged` can have no effect, and why.
    unlabelled: Vec<(String, String)>,
    problems: Problems,
}

impl<'a> Resolver<'a> {
    fn new(
        spec: &'a ReleaseSpec,
        account: &'a Account,
        origin: Origin<'a>,
        needs: &'a Needs,
        inspections: &'a Inspections,
    ) -> Self {
        let (asked, drafts, must_get_code, unlabelled, problems) = Default::default();
        let images = spec.all_images();
        Self {
            spec,
            account,
            origin,
            needs,
            inspections,
            asked,
            images,
            drafts,
            must_get_code,
            unlabelled,
            problems,
        }
    }

    fn work(&mut self) -> Option<Work> {
        let main = self.main_definition();
        let launch = self.launch_settings();
        let placement = launch.as_ref().map(|(placement, _)| placement);
        let steps: Vec<_> = (self.spec.full_steps().iter())
            .filter_map(|step| self.step(step, main.as_ref(), placement))
            .collect();
        let services: Vec<_> = (0..self.spec.services.len())
            .filter_map(|index| self.target(index, main.as_ref()))
            .collect();
        let families = self.registrations(main.as_ref(), &steps, &services);
        self.check_base();
        self.check_given();
        self.check_images();
        for step in &steps {
            self.check_step_gets_code(step);
        }
        if let Some(placement) = placement {
            self.check_placement(placement, &steps);
        }
        let (main, (placement, tags)) = main.zip(launch)?;
        let at = self.account.timelines.next_place(self.account.now);
        Some(Work {
            definition: main.wanted.definition,
            placement,
            tags,
            loose_tags: self.loose_tags(&steps, &services),
            steps,
            changes: Changes { at, services, families, undoing: None },
            warnings: Vec::new(),
            lacks_service_connect: self.launch_service().is_some_and(|it| it.uses_service_connect),
        })
    }

    /// What a step runs from, unless it names a definition of its own.
    fn main_definition(&mut self) -> Option<Draft<'a>> {
        let spec = self.spec;
        if let Some(service) = spec.code_service() {
            return self.running_definition(service);
        }
        match (&spec.task_definition, spec.services.first(), spec.given()) {
            (Some(reference), ..) => {
                let main = self.definition("TaskDefinition", reference)?;
                if !self.images.is_empty() {
                    self.must_get_code.push(("TaskDefinition".into(), main.clone()));
                }
                Some(main)
            }
            (None, Some(_), _) => self.draft_for_service(0, None).map(|(_, draft, _)| draft),
            (None, None, [only]) => self.definition("Definitions[0]", only.family()),
            (None, None, _) => self.with_new_code("Publish[0]", spec.families().first()?),
        }
    }

    /// A definition that is in the release only to get its code.
    fn with_new_code(&mut self, path: &str, reference: &str) -> Option<Draft<'a>> {
        let source =
            self.account.given_for(reference).or_else(|| self.registered(path, reference))?;
        let draft = self.draft(source);
        self.must_get_code.push((path.to_owned(), draft.clone()));
        Some(draft)
    }

    /// One that the spec names.
    fn definition(&mut self, path: &str, reference: &str) -> Option<Draft<'a>> {
        let source =
            self.account.given_for(reference).or_else(|| self.registered(path, reference))?;
        let draft = self.draft(source);
        if !source.active && !self.may_copy_inactive(&draft) {
            let name = source.arn.name();
            self.problems.add(path, format!("{name} is INACTIVE, so ECS will not run it"));
        }
        self.check_meaning(path, &draft, DefinitionArn::from(reference).revision().is_none());
        Some(draft)
    }

    fn registered(&mut self, path: &str, reference: &str) -> Option<&'a Definition> {
        let found = self.account.definitions.get(reference);
        if found.is_none() {
            self.problems.add_missing(path, format!("there is no task definition {reference}"));
        }
        found
    }

    /// Terraform and CloudFormation deregister a revision at each change, also one that is still in
    /// use. But a revision that nothing runs may have been deregistered to keep it from running.
    fn may_copy_inactive(&self, draft: &Draft) -> bool {
        let runs_it = |service: &Service| {
            [self.account.live(service), service.running_definition()]
                .contains(&Some(&draft.source.arn))
        };
        self.origin.is_accepted
            || self.gets_code(draft)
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
