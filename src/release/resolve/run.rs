//! Working out what a service runs now, for a run on it.

use super::Resolver;
use super::draft::Draft;
use crate::model::{Image, Service};
use crate::release::record::Work;

impl<'a> Resolver<'a> {
    pub(super) fn running_definition(&mut self, name: &str) -> Option<Draft<'a>> {
        let Some(arn) = self.service("Service", name)?.running_definition() else {
            let why = format!("is required, since ECS does not say which one {name} runs");
            self.problems.add("TaskDefinition", why);
            return None;
        };
        self.definition("Service", arn.as_str())
    }

    fn code_service(&self) -> Option<&'a Service> {
        self.account.service(self.spec.code_service()?)
    }

    /// A service keeps the digest that a tag had when it was deployed, but a new task would pull
    /// whatever has been pushed since. So a run gets the service's.
    pub(super) fn served(&self, draft: &Draft, container: &str) -> Option<Image> {
        let timeline = self.account.timelines.service(self.code_service()?.arn.name());
        let entry = timeline.changes().rfind(|entry| entry.is_on(&draft.source.arn))?;
        Some(Image::new(
            draft.named[container].name(),
            Some(entry.state.images.get(container)?.digest()?),
        ))
    }

    pub(super) fn warnings_of_run(&self, work: &Work) -> Vec<String> {
        let Some(service) = self.code_service() else { return Vec::new() };
        let name = service.arn.name();
        let is_changing =
            service.deployments.iter().any(|it| it.definition != *work.definition.arn());
        let changing = is_changing.then(|| {
            format!(
                "{name} is being deployed. The run uses {}, which most of its tasks are on. To \
                 choose, give a TaskDefinition.",
                work.definition.arn().name()
            )
        });
        let has_tasks = service.deployments.iter().any(|deployment| deployment.running > 0);
        let mut code =
            work.steps.iter().flat_map(|step| step.code.keys().map(move |it| (step, it)));
        let unreported = code.find_map(|(step, container)| {
            let draft = self.drafted(&step.definition);
            let is_known = self.served(draft, container).is_some()
                || draft.named[container].digest().is_some();
            (has_tasks && !is_known).then(|| step.code[container].name())
        });
        let unreported = unreported.map(|image| {
            format!(
                "{name} uses {image}, and ECS does not say which digest that is. The run gets \
                 whatever that tag holds now."
            )
        });
        changing.into_iter().chain(unreported).collect()
    }
}
