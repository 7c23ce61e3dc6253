//! The rules for the keys that say which code is released, and which families get it.

use std::collections::BTreeSet;

use super::ReleaseSpec;
use crate::model::{DefinitionArn, Edits};
use crate::spec::{Name, Problems, definition};

impl ReleaseSpec {
    pub(super) fn check_code(&self, problems: &mut Problems) {
        let has_a_family =
            !self.services.is_empty() || self.given().len() == 1 || !self.families().is_empty();
        let changes_something = self.brings_code() || self.edits_definitions();
        if self.task_definition.is_none() && !(changes_something && has_a_family) {
            let unless = "unless the spec has both Services and one of Image, Images, \
                          Definitions or SetEnvironment";
            problems.add("TaskDefinition", format!("is required, {unless}"));
        }
        let is_listed_by_name = self.services.iter().any(|it| it.task_definition.is_none());
        if self.base.is_some() && (!self.edits_definitions() || !is_listed_by_name) {
            let why = "says where an image goes, so it needs Image or Images, and a service with no \
                       TaskDefinition of its own";
            problems.add("Base", why);
        }
        if let Some(variables) = self.variables() {
            problems.environment("SetEnvironment", variables);
            if self.services.is_empty() && self.families().is_empty() {
                let why = "needs Services or Publish. To give a step a variable, use Environment";
                problems.add("SetEnvironment", why);
            }
        }
        problems.images(&self.all_images());
        self.check_definitions(problems);
        self.check_publish(problems);
    }

    fn check_definitions(&self, problems: &mut Problems) {
        let (images, mut families) = (self.all_images(), BTreeSet::new());
        for (index, document) in self.given().iter().enumerate() {
            let (path, family) = (format!("Definitions[{index}]"), document.family());
            definition::check(document, &images, &path, problems);
            problems.note(format!("{path}.family"), check_not_derived(family));
            if !families.insert(family) && !family.is_empty() {
                problems.add(format!("{path}.family"), "is another definition's family too");
            }
        }
        // Whoever names a revision means that very one, perhaps to go back to it. So it is refused,
        // and not silently replaced by the given definition.
        let steps = self.full_steps();
        let steps = steps.iter().map(|step| (step.path.clone(), &step.spec.task_definition));
        let services = (self.services.iter().enumerate())
            .map(|(index, service)| (format!("Services[{index}]."), &service.task_definition));
        for (path, reference) in
            steps.chain(services).chain([(String::new(), &self.task_definition)])
        {
            let Some(arn) = reference.as_deref().map(DefinitionArn::from) else { continue };
            if arn.revision().is_some() && families.contains(arn.family()) {
                problems.add(
                    format!("{path}TaskDefinition"),
                    format!(
                        "names a revision, but Definitions replaces that family. Give {} with no \
                         revision, or take the family out of Definitions",
                        arn.family()
                    ),
                );
            }
        }
    }

    fn check_publish(&self, problems: &mut Problems) {
        let mut families = BTreeSet::new();
        for (index, family) in self.families().iter().enumerate() {
            let path = format!("Publish[{index}]");
            if family.contains(':') {
                problems.add(path, "must be a family's name, with no revision and no ARN");
            } else if families.insert(family) {
                problems.note(path, Name::Family.check(family).and(check_not_derived(family)));
            } else {
                problems.add(path, "is listed twice");
            }
        }
    }
}

fn check_not_derived(family: &str) -> Result<(), String> {
    if family.ends_with(Edits::FAMILY_SUFFIX) {
        return Err(format!(
            "ends in {}, which is for gatepost's own copies",
            Edits::FAMILY_SUFFIX
        ));
    }
    Ok(())
}
