//! Refusing a deployment that ECS would refuse or could not finish, or that would go around
//! something which guards the service.

use serde_json::Value;

use super::Resolver;
use super::draft::Draft;
use crate::model::{Code, Definition, Error, Route, Service, items, listed};
use crate::release::record::{Phase, Registration, Target, Work};
use crate::release::spec::ReleaseSpec;

impl Resolver<'_> {
    pub(super) fn check_deployable(
        &mut self,
        path: &str,
        service: &Service,
        draft: &Draft,
        target: &Target,
    ) {
        let name = service.arn.name();
        for route in &service.routes {
            if let Some(why) = lost(route, &draft.definition) {
                let why = format!("{why}. Put that back in the definition, or change {name} first");
                self.problems.add(path, why);
            }
        }
        let desired = service.primary().map_or(0, |primary| primary.desired);
        let running: u32 = service.deployments.iter().map(|it| it.running).sum();
        let is_replaced = (target.is_forced || !target.keeps_revision()) && running >= desired;
        let stuck =
            service.strategy.deadlock(desired).filter(|_| is_replaced && !service.is_daemon);
        if let Some((least, most)) = stuck {
            let why = format!(
                "with a desiredCount of {desired}, a minimumHealthyPercent of {least} and a \
                 maximumPercent of {most}, ECS can neither start a new task of {name} nor stop an \
                 old one. Give the service a maximumPercent of 200, or a minimumHealthyPercent of 0"
            );
            self.problems.add(path, why);
        }
        if let Some(daemon) = self.account.canaries.get(&service.arn) {
            let why = format!(
                "{name} belongs to the daemon {daemon}, which tries each revision on a canary \
                 first. Change the daemon's TaskDefinition, and run gatepost apply"
            );
            self.problems.add(path, why);
        }
        self.check_hook_steps(path, service);
    }

    /// The hook lets a release's own deployment through, so the release must do the hook's work.
    fn check_hook_steps(&mut self, path: &str, service: &Service) {
        if self.origin.is_accepted
            || self.spec.full_steps().iter().all(|it| it.phase != Phase::Before)
        {
            return;
        }
        let mut own = self.spec.full_steps();
        own.retain(|step| step.phase == Phase::Before);
        let hooks = self.account.hooks.get(&service.arn).into_iter().flatten();
        let missing = hooks.flat_map(ReleaseSpec::full_steps).filter(|theirs| {
            let task = &theirs.spec.task;
            !own.iter().map(|it| &it.spec.task).any(|it| {
                it.command == task.command
                    && (it.command.is_some() || it.container == task.container)
            })
        });
        let missing = listed(missing.map(|step| step.spec.name));
        if !missing.is_empty() {
            let why = format!(
                "{} has gatepost's deployment hook, whose steps do not run for a release, and no \
                 step here has the Command of: {missing}. Give the release that Command as it is \
                 in the hookDetails or, to run no step, Steps: [] (--no-steps)",
                service.arn.name()
            );
            self.problems.add(path, why);
        }
    }

    /// Refuses a build that is older than one which is live.
    pub(super) fn check_order(&self, work: &Work) -> Result<(), Error> {
        let Some(build) = self.origin.in_order else { return Ok(()) };
        let timelines = &self.account.timelines;
        let services = work.changes.services.iter().map(|it| it.arn.name());
        let services = services.map(|name| (name, timelines.service(name)));
        let families = work.changes.publications().map(Registration::family);
        let families = families.filter(|_| work.changes.services.is_empty());
        let mut all = services.chain(families.map(|name| (name, timelines.family(name))));
        let found =
            all.find_map(|(name, timeline)| Some((name, timeline.later_build_than(build)?)));
        let Some((name, mark)) = found else { return Ok(()) };
        let later = mark.provenance.as_ref().map_or(build.build, |it| it.build);
        let what = format!("build {later}, which release {} has put on {name}", mark.id);
        Err(Error::new(Code::Outdated, build.refusal(&what)))
    }
}

/// What `definition` lacks for `route`. ECS refuses an update to such a definition.
/// <https://github.com/aws/amazon-ecs-agent/issues/497>
fn lost(route: &Route, definition: &Definition) -> Option<String> {
    let (name, document) = (definition.arn.name(), &definition.document);
    let (what, container, port) = match route {
        Route::LoadBalancer { container, port } => ("load balancer", container, port),
        Route::Registry { container, port } => ("service registry", container, port),
        Route::ServiceConnect { port_name } => {
            let mut ports = document.containers().iter().flat_map(|it| items(&it["portMappings"]));
            return (!ports.any(|port| port["name"] == **port_name)).then(|| {
                format!("its Service Connect needs a port named {port_name}, which {name} lacks")
            });
        }
    };
    let found = document.container(container);
    let has = |port: i32| {
        let is_it =
            |it: &Value| it["containerPort"] == port || it["containerPortRange"].is_string();
        items(&found["portMappings"]).iter().any(is_it)
    };
    match port.filter(|port| !has(*port)) {
        _ if found.is_null() => {
            Some(format!("its {what} needs the container {container}, which {name} lacks"))
        }
        Some(port) => Some(format!(
            "its {what} needs the containerPort {port} of {container}, which {name} lacks"
        )),
        None => None,
    }
}
