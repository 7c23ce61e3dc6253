//! The deployed rules take the events that gatepost needs, and no others.

use serde_json::{Value, json};

use crate::fixture::{CLUSTERS, event, shared_stack};
use crate::harness::{Stack, items};

const RULES: [&str; 7] = [
    "TaskRule",
    "FailedTaskRule",
    "HostRule",
    "DeploymentRule",
    "LifecycleRule",
    "SpotRule",
    "SweepRule",
];

const TASK_CHANGE: &str = "ECS Task State Change";
const HOST_CHANGE: &str = "ECS Container Instance State Change";
const DEPLOYMENT_CHANGE: &str = "ECS Deployment State Change";

const EXITED: &str = "EssentialContainerExited";
const BY_SCHEDULER: &str = "ServiceSchedulerInitiated";

const OURS: &str = "gatepost/r/0a1b2c3d";
/// Begins with the ARN of one of ours, so that matching by prefix would be caught.
const OTHER_CLUSTER: &str = "arn:aws:ecs:eu-west-1:111122223333:cluster/prod-2";

fn task(cluster: &str, started_by: &str) -> Value {
    event("aws.ecs", TASK_CHANGE, &json!({"clusterArn": cluster, "startedBy": started_by}))
}

fn stopped(cluster: &str, group: &str, code: &str, reason: &str) -> Value {
    let detail =
        json!({"clusterArn": cluster, "group": group, "stopCode": code, "stoppedReason": reason});
    event("aws.ecs", TASK_CHANGE, &detail)
}

fn in_cluster(detail_type: &str, cluster: &str) -> Value {
    event("aws.ecs", detail_type, &json!({"clusterArn": cluster}))
}

fn deployment(event_name: &str) -> Value {
    event("aws.ecs", DEPLOYMENT_CHANGE, &json!({"eventName": event_name}))
}

fn lifecycle(transition: &str, hook: &str) -> Value {
    let kind = format!("EC2 Instance-{transition} Lifecycle Action");
    event("aws.autoscaling", &kind, &json!({"LifecycleHookName": hook}))
}

fn spot(kind: &str) -> Value {
    event("aws.ec2", kind, &json!({"instance-id": "i-0abc"}))
}

fn with(mut event: Value, key: &str, value: &str) -> Value {
    event[key] = value.into();
    event
}

#[tokio::test]
async fn each_event_that_gatepost_needs_is_taken_by_one_rule() {
    let [prod, staging] = CLUSTERS;
    let cases = [
        ("our task", task(prod, OURS), "TaskRule"),
        ("our task in the second cluster", task(staging, OURS), "TaskRule"),
        ("a service's crash", stopped(prod, "service:web", EXITED, ""), "FailedTaskRule"),
        ("a failed start", stopped(prod, "service:web", "TaskFailedToStart", ""), "FailedTaskRule"),
        (
            "a failed health check",
            stopped(prod, "service:web", BY_SCHEDULER, "Task failed ELB health checks"),
            "FailedTaskRule",
        ),
        ("our host", in_cluster(HOST_CHANGE, prod), "HostRule"),
        ("our host in the second cluster", in_cluster(HOST_CHANGE, staging), "HostRule"),
        ("a finished deployment", deployment("SERVICE_DEPLOYMENT_COMPLETED"), "DeploymentRule"),
        ("a failed deployment", deployment("SERVICE_DEPLOYMENT_FAILED"), "DeploymentRule"),
        ("a launch", lifecycle("launch", "gatepost-launch"), "LifecycleRule"),
        ("a termination", lifecycle("terminate", "gatepost-terminate"), "LifecycleRule"),
        ("a Spot warning", spot("EC2 Spot Instance Interruption Warning"), "SpotRule"),
    ];

    let stack = shared_stack().await;
    for (name, event, rule) in cases {
        assert_eq!(stack.rules_taking(&event).await, [rule], "{name}");
    }
}

#[tokio::test]
async fn no_other_event_reaches_the_queue() {
    let [prod, _] = CLUSTERS;
    let forged = |event| with(event, "source", "com.example.app");
    let cases = [
        ("a task in another cluster", task(OTHER_CLUSTER, OURS)),
        ("a service's task", task(prod, "ecs-svc/1234567890")),
        ("a scale-in", stopped(prod, "service:web", BY_SCHEDULER, "Scaling activity initiated")),
        ("the end of a one-off task", stopped(prod, "family:cron", EXITED, "")),
        ("a crash in another cluster", stopped(OTHER_CLUSTER, "service:web", EXITED, "")),
        ("a task whose starter only resembles ours", task(prod, "gatepost-admin")),
        ("a task whose starter only contains ours", task(prod, "not/gatepost/r/0a1b")),
        ("a task with no starter", in_cluster(TASK_CHANGE, prod)),
        ("a host in another cluster", in_cluster(HOST_CHANGE, OTHER_CLUSTER)),
        ("another type of event", with(task(prod, OURS), "detail-type", "ECS Service Action")),
        ("somebody else's hook", lifecycle("terminate", "ecs-managed-draining-termination-hook")),
        ("a rebalance recommendation", spot("EC2 Instance Rebalance Recommendation")),
        ("a launch from another source", forged(lifecycle("launch", "gatepost-launch"))),
        ("a task event from another source", forged(task(prod, OURS))),
        ("a host event from another source", forged(in_cluster(HOST_CHANGE, prod))),
        ("a deployment event from another source", forged(deployment("SERVICE_DEPLOYMENT_FAILED"))),
    ];

    let stack = shared_stack().await;
    for (name, event) in cases {
        assert_eq!(stack.publish(&event).await, 0, "{name}");
    }
}

#[tokio::test]
async fn every_rule_and_nothing_else_may_put_whole_events_on_the_queue() {
    let stack = shared_stack().await;
    let queue = queue_attributes(&stack, "Queue").await;
    let dead_letter_queue = queue_attributes(&stack, "DeadLetterQueue").await;

    let mut rule_arns = Vec::new();
    for rule in RULES {
        let name = stack.resource(rule);
        let listed = stack.call("events", "ListTargetsByRule", json!({"Rule": name})).await;
        let target = json!({
            "Id": "queue",
            "Arn": queue["QueueArn"],
            "DeadLetterConfig": {"Arn": dead_letter_queue["QueueArn"]},
        });
        assert_eq!(listed["Targets"], json!([target]), "{rule}");
        let mut described = stack.call("events", "DescribeRule", json!({"Name": name})).await;
        rule_arns.push(described["Arn"].take());
    }

    for attributes in [queue, dead_letter_queue] {
        let policy: Value = serde_json::from_str(attributes["Policy"].as_str().unwrap()).unwrap();
        let conditions: Vec<_> =
            items(&policy["Statement"]).iter().map(|statement| &statement["Condition"]).collect();
        assert_eq!(conditions, [&json!({"ArnEquals": {"aws:SourceArn": rule_arns}})]);
    }
}

async fn queue_attributes(stack: &Stack, queue: &str) -> Value {
    let input = json!({"QueueUrl": stack.resource(queue), "AttributeNames": ["All"]});
    stack.call("sqs", "GetQueueAttributes", input).await["Attributes"].take()
}
