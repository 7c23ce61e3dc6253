//! `doctor` finds a schedule that would never run what `Publish` registers.

use http::Response;
use serde_json::{Value, json};

use crate::harness::{APP, Ran, Run, Staged, canned, container};

const ECS: &str = "arn:aws:ecs:eu-west-1:111122223333";

/// The family `cron` has been published.
fn published() -> Staged {
    let app = [container("app", "repo/shop:1", json!({}))];
    let sandbox = Staged::with_app(&app);
    sandbox.register("cron", &app);
    sandbox.release(&format!("{APP} --image repo/shop:2 --publish cron -- migrate"));
    sandbox
}

fn target(definition: &str) -> Value {
    let task = json!({"TaskDefinitionArn": format!("{ECS}:task-definition/{definition}")});
    json!({"Id": "1", "Arn": format!("{ECS}:cluster/prod"), "RoleArn": "role", "EcsParameters": task})
}

/// Rules, of which only the second page of `nightly`'s targets runs `definition`.
fn rules(definition: &'static str) -> String {
    canned::serve(move |head, body| {
        let request: Value = serde_json::from_slice(body).unwrap();
        let rule =
            |name| json!({"Name": name, "ScheduleExpression": "rate(1 day)", "State": "ENABLED"});
        let is_first = request.get("NextToken").is_none();
        let answer = match (head.headers["x-amz-target"].to_str().unwrap(), is_first) {
            ("AWSEvents.ListRules", true) => json!({"Rules": [rule("other")], "NextToken": "2"}),
            ("AWSEvents.ListRules", false) => json!({"Rules": [rule("nightly")]}),
            _ if request["Rule"] == "other" => json!({"Targets": [target("unpublished:1")]}),
            (_, true) => json!({"Targets": [{"Id": "0", "Arn": "a-queue"}], "NextToken": "2"}),
            (_, false) => json!({"Targets": [target(definition)]}),
        };
        Response::new(answer.to_string())
    })
}

/// A Scheduler whose second page has `jobs/report`, with this target and state, and a schedule that
/// is gone by the time that it is read.
fn scheduler(target: Value, state: &'static str) -> String {
    canned::serve(move |head, _| {
        let query = head.uri.query().unwrap_or_default();
        let listed =
            |name| json!({"Name": name, "GroupName": "jobs", "Target": {"Arn": target["Arn"]}});
        let answer = match head.uri.path() {
            "/schedules" if query.is_empty() => json!({"Schedules": [], "NextToken": "2"}),
            "/schedules" => json!({"Schedules": [listed("gone"), listed("report")]}),
            "/schedules/report" if query == "groupName=jobs" => {
                json!({"State": state, "Target": target})
            }
            _ => return refusal(404, "ResourceNotFoundException"),
        };
        Response::new(answer.to_string())
    })
}

fn refusal(status: u16, code: &str) -> Response<String> {
    Response::builder().status(status).header("x-amzn-errortype", code).body("{}".into()).unwrap()
}

fn doctor(sandbox: &Staged, endpoints: &[(&str, String)]) -> Ran {
    let variables =
        endpoints.iter().map(|(service, url)| (format!("AWS_ENDPOINT_URL_{service}"), url));
    sandbox.command("doctor --cluster prod --region eu-west-1").envs(variables).run()
}

#[test]
fn a_rule_that_names_a_revision_is_a_problem_until_the_change_is_made() {
    let sandbox = published();
    doctor(&sandbox, &[("EVENTBRIDGE", rules("cron:1"))])
        .exits(1)
        .says(&[
            "problem  prod schedules: the rule nightly names cron:1",
            &format!("to {ECS}:task-definition/cron, with no revision"),
            "aws events list-targets-by-rule --rule nightly --region eu-west-1\n",
        ])
        .complains(&["found 1 problem"]);
    let fine = ["ok       prod schedules: none names a revision of cron\n"];
    doctor(&sandbox, &[("EVENTBRIDGE", rules("cron"))]).exits(0).says(&fine);
    doctor(&sandbox, &[]).exits(0).says(&fine);
}

#[test]
fn a_schedule_that_names_a_revision_is_found_whichever_way_it_runs_the_task() {
    let sandbox = published();
    let universal = json!({
        "Arn": "arn:aws:scheduler:::aws-sdk:ecs:runTask",
        "RoleArn": "role",
        "Input": r#"{"TaskDefinition": "cron:2"}"#,
    });
    for (target, state, exit, said) in [
        (
            target("cron:1"),
            "ENABLED",
            1,
            "problem  prod schedules: the schedule jobs/report names cron:1",
        ),
        (universal, "ENABLED", 1, "change its task definition to cron, with no revision"),
        (target("cron:1"), "DISABLED", 0, "warning  prod schedules: the schedule jobs/report"),
        (target("cron"), "ENABLED", 0, "ok       prod schedules"),
    ] {
        doctor(&sandbox, &[("SCHEDULER", scheduler(target, state))]).exits(exit).says(&[said]);
    }
}

#[test]
fn schedules_that_may_not_be_read_are_unknown_and_hide_no_others() {
    let sandbox = published();
    let denied = || canned::serve(|_, _| refusal(403, "AccessDeniedException"));
    let ran = doctor(&sandbox, &[("SCHEDULER", denied())]);
    ran.exits(3).says(&["unknown  prod schedules: ListSchedules failed"]);
    let endpoints =
        [("EVENTBRIDGE", denied()), ("SCHEDULER", scheduler(target("cron:1"), "ENABLED"))];
    doctor(&sandbox, &endpoints)
        .exits(1)
        .says(&["unknown  prod schedules: ListRules failed", "jobs/report"]);
}
