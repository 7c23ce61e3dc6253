//! Judging the stack.

use std::cmp::Ordering;

use semver::Version;

use crate::cli::doctor::finding::{Finding, or_ok};
use crate::cli::standing::Standing;
use crate::cli::view::counted;
use crate::config::Monitoring;

pub const STACK: &str = "stack";
const ALARMS: &str = "alarms";
pub const RULES: &str = "rules";
pub const DEAD_LETTERS: &str = "dead letters";
pub const QUEUE: &str = "queue";
pub const VERSION: &str = "version";
pub const CHECKS: [&str; 5] = [STACK, ALARMS, RULES, DEAD_LETTERS, QUEUE];

/// CloudFormation does not notice what was changed behind its back, so a plain deploy does nothing.
const RESTORE: &str = "Put it back as template.yaml has it; CloudFormation's drift detection shows \
                       what differs.";

pub struct Rule {
    pub name: String,
    /// `None` if the rule has been deleted.
    pub enabled: Option<bool>,
    pub targets: usize,
}

pub fn no_function(function: &str) -> Finding {
    let fix = "Check --stack, --region and --profile, or create the stack with gatepost install.";
    Finding::problem(STACK, format!("there is no function {function}"), fix)
}

pub fn state(name: &str, status: &str) -> Finding {
    let message = format!("{name} is {status}");
    let events = ["cloudformation", "describe-stack-events", "--stack-name", name];
    let fix = "Find the cause in its events, then deploy it again.";
    match Standing::of(status) {
        // It works, but is not as its last change would have had it.
        Standing::Working if status.contains("ROLLBACK") => {
            Finding::warning(STACK, message, fix).by_aws(&events)
        }
        Standing::Working => Finding::ok(STACK, message),
        Standing::Busy | Standing::Empty => {
            Finding::warning(STACK, message, "Run doctor again once it has settled.")
        }
        Standing::NeverWorked | Standing::Stuck(_) => {
            Finding::problem(STACK, message, fix).by_aws(&events)
        }
    }
}

pub fn version(stack: &Version, command: &Version, upgrade: String) -> Finding {
    let message = format!("the stack is {stack}, and this command is {command}");
    match stack.cmp(command) {
        Ordering::Equal => {
            Finding::ok(VERSION, format!("the stack and this command are both {stack}"))
        }
        Ordering::Less => {
            let fix = "The stack will refuse keys and commands from later versions. Upgrade it.";
            Finding::warning(VERSION, message, fix).by(upgrade)
        }
        Ordering::Greater => {
            Finding::warning(VERSION, message, "To use what is new, upgrade this command.")
        }
    }
}

pub fn alarms(monitoring: Monitoring, topic: &str) -> Finding {
    if monitoring == Monitoring::None {
        let fix = "To hear of a blocked lock or a host without its daemon, use gatepost install \
                   --monitoring Alarms.";
        return Finding::warning(ALARMS, "there are none, since Monitoring is None", fix);
    }
    if topic.is_empty() {
        let fix = "Set the stack's AlarmTopicArn to an SNS topic, as with gatepost install --alarm-topic.";
        return Finding::warning(ALARMS, "they notify nobody", fix);
    }
    Finding::ok(ALARMS, format!("they go to {topic}"))
}

pub fn event_rules(rules: &[Rule]) -> Vec<Finding> {
    let wrong =
        rules.iter().filter_map(|Rule { name, enabled, targets }| match (enabled, targets) {
            (None, _) => Some(Finding::problem(RULES, format!("{name} has been deleted"), RESTORE)),
            (Some(_), 0) => Some(Finding::problem(RULES, format!("{name} has no target"), RESTORE)),
            (Some(false), _) => {
                let finding = Finding::problem(RULES, format!("{name} is disabled"), "Enable it.");
                Some(finding.by_aws(&["events", "enable-rule", "--name", name]))
            }
            (Some(true), _) => None,
        });
    or_ok(RULES, wrong, format!("all {} are enabled and have a target", rules.len()))
}

pub fn dead_letters(url: &str, count: usize) -> Finding {
    if count == 0 {
        return Finding::ok(DEAD_LETTERS, "there are none");
    }
    let message = format!("the controller gave up on {}", counted(count, "message"));
    let fix = "Read them, and find the cause in the controller's log. The sweep has made up for \
               them, so then purge the queue.";
    Finding::problem(DEAD_LETTERS, message, fix).by_aws(&[
        "sqs",
        "receive-message",
        "--queue-url",
        url,
    ])
}

/// Each of the controller's event source mappings has an id and a state.
pub fn consumer(mappings: &[(&str, &str)]) -> Finding {
    if mappings.iter().any(|(_, state)| matches!(*state, "Enabled" | "Updating")) {
        return Finding::ok(QUEUE, "the controller reads it");
    }
    let Some((id, state)) = mappings.first() else {
        return Finding::problem(QUEUE, "the controller has no event source mapping", RESTORE);
    };
    let message = format!("the controller's event source mapping is {state}, so nothing moves");
    Finding::problem(QUEUE, message, "Enable it.").by_aws(&[
        "lambda",
        "update-event-source-mapping",
        "--uuid",
        id,
        "--enabled",
    ])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cli::doctor::finding::Verdict;

    #[test]
    fn a_topic_is_no_comfort_where_there_is_no_alarm() {
        let verdicts = [Monitoring::Full, Monitoring::Alarms, Monitoring::None].map(|monitoring| {
            alarms(monitoring, "arn:aws:sns:eu-west-1:111122223333:team").verdict
        });
        assert_eq!(verdicts, [Verdict::Ok, Verdict::Ok, Verdict::Warning]);
    }

    #[test]
    fn a_stack_is_well_only_in_a_state_that_is_known_to_be() {
        for (status, verdict) in [
            ("UPDATE_COMPLETE", Verdict::Ok),
            ("UPDATE_ROLLBACK_COMPLETE", Verdict::Warning),
            ("IMPORT_ROLLBACK_COMPLETE", Verdict::Warning),
            ("UPDATE_IN_PROGRESS", Verdict::Warning),
            ("ROLLBACK_COMPLETE", Verdict::Problem),
            ("UPDATE_ROLLBACK_FAILED", Verdict::Problem),
        ] {
            assert_eq!(state("gatepost", status).verdict, verdict, "{status}");
        }
    }
}
