//! Working out one step's task.

use super::draft::{Draft, check_copy};
use super::identity::{Setting, identity, task_but_for_code};
use super::{Resolver, containers, size};
use crate::model::{
    CapturedLogs, ContainerDefinition, ContainerImages, Definition, Edits, Overrides, Placement,
    Platform, Seconds, items, quoted,
};
use crate::release::record::{Identity, Labelled, Step, StepState};
use crate::release::spec::{FullStep, TaskSpec};
use crate::spec::IntendedTask;

pub(super) const DEFAULT_STEP_TIMEOUT: Seconds = Seconds(3600);

impl<'a> Resolver<'a> {
    pub(super) fn step(
        &mut self,
        full: &FullStep,
        main: Option<&Draft<'a>>,
        placement: Option<&Placement>,
    ) -> Option<Step> {
        let FullStep { path, spec, phase } = full;
        let draft = match &spec.task_definition {
            Some(reference) => self.definition(&format!("{path}TaskDefinition"), reference)?,
            None => main?.clone(),
        };
        let definition = &draft.definition;
        let container = self.container(path, &spec.task, definition)?;
        let placement = placement?;

        let mut named = ContainerImages::new();
        for name in definition.code_of(container).into_keys() {
            let image = self.served(&draft, &name).unwrap_or_else(|| draft.named[&name].clone());
            self.asked.step_code.insert(image.pinned());
            named.insert(name, image);
        }
        let processor = self.processor_for(definition);
        let on_its_processor =
            definition.edited(&Edits { processor: processor.clone(), ..Edits::default() });
        let (mut code, mut image) = (ContainerImages::new(), None);
        for (name, named) in &named {
            let build = self.build(named, &on_its_processor, placement.is_fargate());
            image = if *name == container.name { build } else { image };
            code.insert(name.clone(), self.inspected(named));
        }

        let logs = self.captured_logs(path, &spec.task, container);
        let sidecars = spec.task.sidecars.as_deref();
        self.check_environment(path, &spec.task, definition, container);
        let mut edits =
            Edits { processor, ..containers::edits(definition, container, sidecars, logs) };
        let intended = IntendedTask {
            path,
            definition: &definition.edited(&edits),
            placement,
            overrides_command: spec.task.command.is_some(),
            relay_image: self.account.relay_image.as_deref(),
            image,
        };
        let options = &spec.task.options;
        edits.container = options.edits(&intended, container, &mut self.problems);
        let task = definition.edited(&edits);
        let planned = draft.planned().edits();
        (edits.images, edits.environment) = (planned.images, planned.environment);
        let pins = code.iter().map(|(name, image)| (name.clone(), image.pinned()));
        edits
            .images
            .by_container
            .extend(pins.filter(|(name, pinned)| draft.registered[name] != *pinned));
        if !draft.planned().is_registered() || !edits.is_empty() {
            let copy = task.edited(&Edits::of_images(edits.images.clone()));
            self.problems.note(full.own_path(), check_copy(&copy));
        }

        let command = spec.task.command.as_ref();
        let mut overrides = Overrides {
            command: options.command(command, path, container, &mut self.problems, image),
            ..spec.task.overrides(&container.name)
        };
        size::apply(&mut overrides, &task, placement.is_fargate(), path, &mut self.problems);
        self.problems.note(full.own_path(), overrides.check_size());

        let is_the_run = self.origin.is_run && self.spec.steps.is_none();
        let mut step = Step {
            name: if is_the_run { "run".into() } else { spec.name.clone() },
            phase: *phase,
            definition: draft.planned().clone(),
            edits,
            derived: None,
            overrides,
            volume: options.volume(&intended, &mut self.problems),
            awsvpc: definition.awsvpc,

            timeout: spec.timeout.or(self.spec.step_timeout).unwrap_or(DEFAULT_STEP_TIMEOUT),
            state: StepState::Pending,
            containers: task.containers.iter().map(|it| it.name.clone()).collect(),
            code,
            identity: None,
        };
        let version = self.spec.version.as_deref();
        let setting = Setting { cluster: &self.account.cluster, version, placement };
        let typed = command.map(|command| &command.0);
        let platform = Platform::of_task(&on_its_processor, placement.is_fargate());
        let labelled = self.labels(full, &step, &named, &platform).and_then(|labels| {
            Some(Labelled { labels, task: task_but_for_code(&step, definition, image?, setting)? })
        });
        step.identity = Some(Identity { labelled, ..identity(&step, typed, definition, setting) });
        Some(step)
    }

    /// The processor that Express Mode runs `definition` on, if that is not the one that it states.
    fn processor_for(&self, definition: &Definition) -> Option<String> {
        let service = self.launch_service()?;
        let is_its = self.account.live(service)?.family() == definition.arn.family();
        let chosen = self.account.processors.get(&service.arn).filter(|_| is_its)?;
        (Platform::of(definition).on_fargate().processor != Some(chosen.to_lowercase()))
            .then(|| chosen.clone())
    }

    /// ECS would refuse the task, or give it the secret in place of the value that was asked for.
    fn check_environment(
        &mut self,
        path: &str,
        spec: &TaskSpec,
        definition: &Definition,
        container: &ContainerDefinition,
    ) {
        let name = definition.arn.name();
        let secrets = items(&definition.document.container(&container.name)["secrets"]);
        let is_secret = |variable: &&str| secrets.iter().any(|secret| secret["name"] == *variable);
        let mut variables = spec.environment.iter().map(|(variable, _)| variable);
        if let Some(variable) = variables.find(is_secret).filter(|_| !self.origin.is_accepted) {
            let why = format!(
                "cannot set {}, which is a secret of {name}. Use another name, or give the step a TaskDefinition without that secret",
                quoted(variable)
            );
            self.problems.add(format!("{path}Environment"), why);
        }
    }

    fn captured_logs(
        &mut self,
        path: &str,
        spec: &TaskSpec,
        container: &ContainerDefinition,
    ) -> Option<CapturedLogs> {
        spec.capture_logs.filter(|is_asked| *is_asked)?;
        let missing = "needs a log group that gatepost's stack lacks; upgrade the stack";
        let group = self.account.step_log_group.clone().ok_or_else(|| missing.into());
        Some(CapturedLogs {
            container: container.name.clone(),
            group: self.problems.note(format!("{path}CaptureLogs"), group)?,
            region: self.account.cluster.region().to_owned(),
        })
    }

    /// The container that runs the step.
    fn container<'d>(
        &mut self,
        path: &str,
        spec: &TaskSpec,
        definition: &'d Definition,
    ) -> Option<&'d ContainerDefinition> {
        for name in spec.sidecars.iter().flatten() {
            self.problems.note(format!("{path}Sidecars"), definition.main_container(Some(name)));
        }
        let by_image = || containers::sole_taker(definition, &self.images);
        let name = spec.container.as_deref().or_else(by_image);
        self.problems.note(format!("{path}Container"), definition.main_container(name))
    }
}
