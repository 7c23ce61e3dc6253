//! Keeping a release's record small enough to be stored to its end. One that could not grow could
//! not end either, and would hold its lock for ever.

use crate::model::{Error, json_bytes};
use crate::release::record::{Changes, Release, Step};

/// DynamoDB's limit on an item, less its key.
const ITEM_BYTES: usize = 400_000;
/// For a failure with its log tail, a fault, and the reason for a `ResolveStep`.
const ENDING_BYTES: usize = 56_000;
/// For a step's outcome.
const OUTCOME_BYTES: usize = 3_000;
/// For a deployment's progress, its digests, and its end.
const DEPLOYMENT_BYTES: usize = 3_000;
/// A transaction takes 100 writes. This leaves room for the record, its event and its indexes.
const MOST_WRITES: usize = 88;

pub fn check(release: &Release) -> Result<(), Error> {
    let work = &release.work;
    let Changes { services, families, .. } = &work.changes;
    // A service has an entry in its timeline and a note, and a family has an entry.
    if 2 * services.len() + families.len() > MOST_WRITES {
        return Err(Error::invalid(format!(
            "the release would change {} services and {} families, which is too many to record at \
             once. Split it in two",
            services.len(),
            families.len()
        )));
    }
    let steps_to_come = work.steps.iter().filter(|step| step.outcome().is_none()).count();
    let deployments = DEPLOYMENT_BYTES * services.len();
    // A release that rolls itself back deploys each service a second time.
    let may_go_back = release.policy().rolls_back && release.way_back().is_none();
    let way_back = if may_go_back { deployments + json_bytes(&work.changes) } else { 0 };
    let to_come = OUTCOME_BYTES * steps_to_come + deployments + way_back;
    let limit = (ITEM_BYTES - ENDING_BYTES).saturating_sub(to_come);
    let size = json_bytes(release);
    if size <= limit {
        return Ok(());
    }
    let of_steps = |part: fn(&Step) -> usize| work.steps.iter().map(part).sum::<usize>();
    let parts = [
        ("Environment", of_steps(|step| json_bytes(&step.overrides.environment))),
        ("Command", of_steps(|step| json_bytes(&step.overrides.command))),
        ("EntryPoint", of_steps(|step| json_bytes(&step.edits))),
        ("Volumes", of_steps(|step| json_bytes(&step.volume))),
        ("Services", json_bytes(&work.changes)),
    ];
    let (key, _) = parts.into_iter().max_by_key(|(_, size)| *size).unwrap_or_default();
    Err(Error::invalid(format!(
        "{key}: the release would take {size} bytes to store, and the limit for it is {limit}. \
         Each step is stored with its own copy of the defaults. Move some settings into the task \
         definition, or use fewer steps"
    )))
}
