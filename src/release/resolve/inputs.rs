//! What each step's container would be given, as a plan shows it.

use serde_json::Value;

use super::Resolver;
use super::changes::source_of;
use crate::api::StepInputs;
use crate::model::items;
use crate::release::record::{Step, Work};
use crate::release::spec::FullStep;

impl Resolver<'_> {
    /// In the order of the steps.
    pub(super) fn step_inputs(&self, work: &Work) -> Vec<StepInputs> {
        let steps = self.spec.full_steps().into_iter().zip(&work.steps);
        steps.map(|(full, step)| self.inputs_of(&full, step)).collect()
    }

    fn inputs_of(&self, full: &FullStep, step: &Step) -> StepInputs {
        let definition = &self.drafted(&step.definition).definition;
        let container = definition.document.container(&step.overrides.container);
        // As typed: once it is quoted for a shell entry point, a value in it might not be found.
        let words: Vec<&str> = match &full.spec.task.command {
            Some(command) => command.0.iter().map(String::as_str).collect(),
            None => items(&container["command"]).iter().filter_map(Value::as_str).collect(),
        };
        let hide = |word| definition.redact(&step.overrides.environment, word);
        let secret = |it: &Value| Some((it["name"].as_str()?.to_owned(), source_of(it)));
        StepInputs {
            command: words.into_iter().map(hide).collect(),
            secrets: items(&container["secrets"]).iter().filter_map(secret).collect(),
        }
    }
}
