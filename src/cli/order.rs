//! Finding out which build a release comes from, so that an older one cannot replace a later.

use super::args::OrderFlags;
use super::failure::{Failure, Outcome};
use crate::api::Order;
use crate::config::variable;
use crate::model::{digest, printable};
use crate::spec::{Name, Problems, Spec};

pub struct Found {
    pub order: Order,
    /// The keys that came from the CI system, and not from the user.
    pub filled_in: Vec<&'static str>,
}

pub fn find(flags: &OrderFlags) -> Outcome<Found> {
    let (pipeline, build) = github().or_else(gitlab).unzip();
    let lacking = [("Pipeline", flags.pipeline.is_none()), ("Build", flags.build.is_none())];
    let filled_in = lacking.into_iter().filter(|(_, is_lacking)| *is_lacking).map(|(key, _)| key);
    let order = Order {
        pipeline: flags.pipeline.clone().or(pipeline.as_deref().map(label)),
        build: flags.build.clone().or(build),
        allow_older: flags.allow_older,
    };
    let mut problems = Problems::default();
    order.check(&mut problems);
    let found = Found { order, filled_in: filled_in.collect() };
    problems.or(found).map_err(|problems| Failure::usage(problems.to_string()))
}

/// Each tag is built once, so all tags count as one branch. Otherwise none would be later than
/// another.
const TAGS: &str = "refs/tags";

/// <https://docs.github.com/en/actions/reference/workflows-and-actions/variables>
fn github() -> Option<(String, String)> {
    let in_parts = || {
        let (repository, workflow) = (variable("GITHUB_REPOSITORY")?, variable("GITHUB_WORKFLOW")?);
        let is_a_tag = variable("GITHUB_REF_TYPE").is_some_and(|it| it == "tag");
        let by_name = || if is_a_tag { Some(TAGS.into()) } else { variable("GITHUB_REF_NAME") };
        Some(format!("{repository}/{workflow}@{}", variable("GITHUB_REF").or_else(by_name)?))
    };
    let pipeline = variable("GITHUB_WORKFLOW_REF").or_else(in_parts)?;
    let of_tags = pipeline.split_once(&format!("@{TAGS}/")).map(|it| format!("{}@{TAGS}", it.0));
    Some((of_tags.unwrap_or(pipeline), variable("GITHUB_RUN_NUMBER")?))
}

/// <https://docs.gitlab.com/ci/variables/predefined_variables/>
fn gitlab() -> Option<(String, String)> {
    let tags = variable("CI_COMMIT_TAG").map(|_| TAGS.to_owned());
    let branch = tags.or_else(|| variable("CI_COMMIT_REF_NAME"))?;
    Some((format!("{}@{branch}", variable("CI_PROJECT_PATH")?), variable("CI_PIPELINE_IID")?))
}

/// To cut a long name short could make two pipelines one.
fn label(pipeline: &str) -> String {
    let name = printable(pipeline);
    if Name::Label.check(&name).is_ok() { name } else { digest(&name) }
}
