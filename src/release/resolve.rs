//! Turning a spec into work, given what the account has. Every check that needs the account is
//! here.

use super::record::{Step, StepState, Target, Work};
use super::spec::{FullStep, ReleaseSpec, ServiceSpec};
use super::survey::Survey;
use crate::model::{Definition, Edits, Placement, Seconds, Service, repository};
use crate::spec::{IntendedTask, Problems};

const DEFAULT_STEP_TIMEOUT: Seconds = Seconds(3600);

/// With `Image`, the work names the definitions that are to be copied. `lent` stands in for
/// `LaunchLike` where the spec has none.
pub fn resolve(
    spec: &ReleaseSpec,
    survey: &Survey,
    lent: Option<&Placement>,
) -> Result<Work, Problems> {
    let mut resolver = Resolver { spec, survey, problems: Problems::default() };
    let main = resolver.main_definition();
    let placement = resolver.placement(lent);
    let services = spec.services.iter().enumerate();
    let services =
        services.filter_map(|(index, service)| resolver.target(index, service, main)).collect();
    let steps: Vec<Step> = spec
        .full_steps()
        .iter()
        .filter_map(|step| resolver.step(step, main, placement.as_ref()))
        .collect();
    if let Some(placement) = &placement {
        resolver.check_network(placement, &steps);
    }
    let (Some(main), Some(placement)) = (main, placement) else { return Err(resolver.problems) };
    resolver.problems.or(Work {
        definition: main.arn.clone(),
        placement,
        tags: spec.tags.clone(),
        version: spec.version.clone(),
        rerun: spec.rerun,
        force: spec.force_new_deployment,
        steps,
        services,
    })
}

/// A method gives `None` only once a problem has been noted.
struct Resolver<'a> {
    spec: &'a ReleaseSpec,
    survey: &'a Survey,
    problems: Problems,
}

impl<'a> Resolver<'a> {
    fn definition(&mut self, path: &str, reference: &str) -> Option<&'a Definition> {
        let found = self.survey.definitions.get(reference);
        match found {
            None => {
                self.problems.add_missing(path, format!("there is no task definition {reference}"))
            }
            // A copy with a new image does not need its source to be active.
            Some(found) if !found.active && !self.gets_image(found) => {
                self.problems
                    .add(path, format!("{} is INACTIVE, so ECS will not run it", found.arn.name()));
            }
            Some(_) => {}
        }
        found
    }

    fn gets_image(&self, definition: &Definition) -> bool {
        self.spec.image.as_ref().is_some_and(|image| definition.uses_repository_of(image))
    }

    fn require_image(&mut self, definition: &Definition) {
        if let Some(image) = self.spec.image.as_ref().filter(|_| !self.gets_image(definition)) {
            let (name, repository) = (definition.arn.name(), repository(image));
            self.problems
                .add("Image", format!("no container of {name} has an image from {repository}"));
        }
    }

    fn service(&mut self, path: &str, name: &str) -> Option<&'a Service> {
        let found = self.survey.service(name);
        if found.is_none() {
            let cluster = self.spec.cluster.rsplit('/').next().unwrap_or_default();
            self.problems
                .add_missing(path, format!("there is no active service {name} in {cluster}"));
        }
        found
    }

    /// What a service runs now, as the source for `Image`.
    fn current(&mut self, path: &str, service: &Service) -> Option<&'a Definition> {
        let current = self.definition(path, service.definition.as_ref()?.as_str())?;
        self.require_image(current);
        Some(current)
    }

    fn main_definition(&mut self) -> Option<&'a Definition> {
        let Some(reference) = &self.spec.task_definition else {
            let first = self.service("Services[0]", &self.spec.services.first()?.name)?;
            return self.current("Services[0]", first);
        };
        let main = self.definition("TaskDefinition", reference)?;
        self.require_image(main);
        Some(main)
    }

    fn target(
        &mut self,
        index: usize,
        spec: &ServiceSpec,
        main: Option<&'a Definition>,
    ) -> Option<Target> {
        let path = format!("Services[{index}]");
        let service = self.service(&path, &spec.name)?;
        let name = service.arn.name();
        let Some(previous) = service.definition.clone().filter(|_| service.controller == "ECS")
        else {
            let controller = &service.controller;
            let advice = "leave it out of Services, and deploy it once the release has passed";
            let cause = format!("{name} has the {controller} deployment controller");
            self.problems.add(path, format!("{cause}, which gatepost cannot drive; {advice}"));
            return None;
        };
        let same_family = previous.family() == main?.arn.family();
        let wanted = match &spec.task_definition {
            Some(reference) => self.definition(&format!("{path}.TaskDefinition"), reference)?,
            None if same_family && self.spec.task_definition.is_some() => main?,
            None if self.spec.image.is_some() => self.current(&path, service)?,
            None => {
                let (runs, given) = (previous.family(), main?.arn.family());
                let advice = "give it as {Name, TaskDefinition}";
                self.problems
                    .add(path, format!("{name} runs the family {runs}, not {given}; {advice}"));
                return None;
            }
        };
        if wanted.arn.family().ends_with(Edits::FAMILY_SUFFIX) {
            let wanted = wanted.arn.name();
            self.problems.add(
                path,
                format!("{wanted} was derived for a task of gatepost's, and is not for services"),
            );
        }
        Some(Target::new(service.arn.clone(), wanted.arn.clone(), previous))
    }

    fn step(
        &mut self,
        step: &FullStep,
        main: Option<&'a Definition>,
        placement: Option<&Placement>,
    ) -> Option<Step> {
        let FullStep { path, spec, after } = step;
        let definition = match &spec.task_definition {
            Some(reference) => self.definition(&format!("{path}TaskDefinition"), reference)?,
            None => main?,
        };
        let container = definition.main_container(spec.task.container.as_deref());
        let container = self.problems.note(format!("{path}Container"), container)?;
        let overrides = spec.task.overrides(&container.name);
        self.problems.note(step.own_path(), overrides.check_size());

        // Another essential container could end the task while the step is at work, and a restart
        // policy could run it twice. A fixed port would clash with the service's own tasks.
        let clashes = definition.containers.iter().any(|other| {
            other.essential != (other.name == container.name) || other.fixed_host_ports
        });
        let isolate = (clashes || container.restarts).then(|| container.name.clone());
        let new_image =
            self.spec.image.as_ref().filter(|new| repository(new) == repository(&container.image));
        let task = IntendedTask {
            path,
            definition,
            placement: placement?,
            overrides_command: spec.task.command.is_some(),
            relay_image: self.survey.relay_image.as_deref(),
        };
        let options = spec.task.options.edits(&task, container, &mut self.problems);
        Some(Step {
            name: spec.name.clone(),
            after: *after,
            definition: definition.arn.clone(),
            edits: Edits { isolate, container: options, image: None },
            derived: None,
            overrides,
            volume: spec.task.options.volume(&task, &mut self.problems),
            awsvpc: definition.awsvpc,
            image_pinned: new_image.unwrap_or(&container.image).contains("@sha256:"),
            timeout: spec.timeout.or(self.spec.step_timeout).unwrap_or(DEFAULT_STEP_TIMEOUT),
            state: StepState::Pending,
        })
    }

    fn placement(&mut self, lent: Option<&Placement>) -> Option<Placement> {
        let spec = self.spec;
        let mut placement = match (&spec.launch_like, spec.services.first()) {
            (Some(name), _) => self.service("LaunchLike", name)?.placement.clone(),
            (None, Some(first)) => self.service("Services[0]", &first.name)?.placement.clone(),
            (None, None) => lent.cloned().unwrap_or_default(),
        };
        if spec.launch_type.is_some() || !spec.capacity_provider_strategy.is_empty() {
            placement.launch_type = spec.launch_type;
            placement.capacity.clone_from(&spec.capacity_provider_strategy);
            // Only Fargate takes a platform version.
            let fargate = placement.is_fargate();
            placement.platform_version.take_if(|_| !fargate);
        }
        placement.network = spec.network_configuration.clone().or(placement.network);
        placement.platform_version = spec.platform_version.clone().or(placement.platform_version);
        placement.constraints.clone_from(&spec.placement_constraints);
        Some(placement)
    }

    fn check_network(&mut self, placement: &Placement, steps: &[Step]) {
        let message = match (steps.iter().find(|step| step.awsvpc), steps.first()) {
            (Some(step), _) if placement.network.is_none() => format!(
                "is required, since {} uses awsvpc; or name a service to borrow it from, in \
                 LaunchLike",
                step.definition.name()
            ),
            (None, Some(step)) if self.spec.network_configuration.is_some() => {
                format!("cannot be used, since {} does not use awsvpc", step.definition.name())
            }
            _ => return,
        };
        self.problems.add("NetworkConfiguration", message);
    }
}
