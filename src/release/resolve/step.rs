//! Working out one step's task.

use super::identity::{Setting, identity};
use super::wanted::{Wanted, check_copy};
use super::{Resolver, containers, size};
use crate::model::{
    CapturedLogs, ContainerDefinition, Definition, Overrides, Placement, Seconds, has_digest,
};
use crate::release::record::{Contents, Step, StepState};
use crate::release::spec::{FullStep, TaskSpec};
use crate::spec::IntendedTask;

const DEFAULT_STEP_TIMEOUT: Seconds = Seconds(3600);

impl<'a> Resolver<'a> {
    pub(super) fn step(
        &mut self,
        full: &FullStep,
        main: Option<&Wanted<'a>>,
        placement: Option<&Placement>,
    ) -> Option<Step> {
        let FullStep { path, spec, after, check } = full;
        let wanted = match &spec.task_definition {
            Some(reference) => self.definition(&format!("{path}TaskDefinition"), reference)?,
            None => main?.clone(),
        };
        let definition = &wanted.definition;
        let container = self.container(path, &spec.task, definition)?;
        let placement = placement?;

        let logs = self.captured_logs(path, &spec.task, container);
        let sidecars = spec.task.sidecars.as_deref();
        let mut edits = containers::edits(definition, container, sidecars, logs);
        let intended = IntendedTask {
            path,
            definition: &definition.edited(&edits),
            placement,
            overrides_command: spec.task.command.is_some(),
            relay_image: self.account.relay_image.as_deref(),
            image: None,
        };
        let options = &spec.task.options;
        edits.container = options.edits(&intended, container, &mut self.problems);
        let task = definition.edited(&edits);
        if wanted.is_new {
            edits.images = wanted.source.share_of(&self.images);
        }
        let served = self.images_served(definition, container);
        edits.images.by_container.extend(served.clone());
        if wanted.is_new || !edits.is_empty() {
            self.problems.note(full.own_path(), check_copy(&task));
        }

        let command = spec.task.command.as_ref();
        let mut overrides = Overrides {
            command: options.command(command, path, container, &mut self.problems, None),
            ..spec.task.overrides(&container.name)
        };
        size::apply(&mut overrides, &task, placement.is_fargate(), path, &mut self.problems);
        self.problems.note(full.own_path(), overrides.check_size());

        let mut code = definition.code_of(container);
        code.extend(served);
        let is_the_run = self.origin.is_run && self.spec.steps.is_none();
        let mut step = Step {
            name: if is_the_run { "run".into() } else { spec.name.clone() },
            after: *after,
            check: *check,
            definition: definition.arn.clone(),
            edits,
            derived: None,
            overrides,
            volume: options.volume(&intended, &mut self.problems),
            awsvpc: definition.awsvpc,
            image_pinned: code.values().all(|image| has_digest(image)),
            timeout: spec.timeout.or(self.spec.step_timeout).unwrap_or(DEFAULT_STEP_TIMEOUT),
            state: StepState::Pending,
            contents: Some(Contents {
                containers: task.containers.iter().map(|it| it.name.clone()).collect(),
                code,
            }),
            identity: None,
        };
        let version = self.spec.version.as_deref();
        let setting = Setting { cluster: &self.account.cluster, version, placement };
        let typed = command.map(|command| &command.0);
        step.identity = Some(identity(&step, typed, definition, setting));
        Some(step)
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
