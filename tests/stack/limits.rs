//! The largest stacks that `install` lets through are within AWS's quotas, which ministack does not
//! enforce.

use serde_json::{Value, json};

use crate::fixture::{event, stack_with};
use crate::harness::Stack;
use crate::permissions::{inline_policies, managed_policies};

/// What `install` allows the lists of a stack named gatepost.
const ROOM: usize = 3628;
const CLUSTER: &str = "arn:aws:ecs:eu-west-1:111122223333:cluster/";
const ROLE: &str = "arn:aws:iam::111122223333:role/";
/// On AWS, the names that are made up and the Region's can be longer than here, by this much in all.
const SLACK: usize = 25;

/// `count` items that begin with `start`, in exactly `bytes` with their commas.
fn list(start: &str, count: usize, bytes: usize) -> String {
    let items: Vec<_> = (0..count).map(|number| format!("{start}{number}")).collect();
    format!("{:x<bytes$}", items.join(","))
}

async fn assert_within_quotas(stack: &Stack) {
    let size = |value: &Value| value.to_string().len();
    for (id, name) in stack.resources_of("AWS::Events::Rule") {
        let rule = stack.call("events", "DescribeRule", json!({"Name": name})).await;
        let length = rule["EventPattern"].as_str().unwrap_or_default().len();
        assert!(length <= 2048, "{id} has {length}");
    }
    for (id, name) in stack.resources_of("AWS::IAM::Role") {
        let inline: usize = inline_policies(stack, name).await.iter().map(size).sum();
        assert!(inline <= 10_240, "{id} has {inline}");
        let managed: Vec<_> = managed_policies(stack, name).await.iter().map(size).collect();
        assert!(
            managed.len() <= 10 && managed.iter().all(|it| *it <= 6144),
            "{id} has {managed:?}"
        );
    }
    let input = json!({"FunctionName": stack.resource("Controller")});
    let function = stack.call("lambda", "GetFunctionConfiguration", input).await;
    let environment = size(&function["Environment"]["Variables"]);
    assert!(environment + SLACK <= 4096, "the environment has {environment}");
}

async fn hears_of(stack: &Stack, cluster: &str) -> bool {
    let task = "ECS Task State Change";
    let mut heard = Vec::new();
    for (kind, mut detail) in [
        ("ECS Container Instance State Change", json!({})),
        (task, json!({"startedBy": "gatepost/r/0a1b"})),
        (task, json!({"group": "service:web", "stopCode": "TaskFailedToStart"})),
    ] {
        detail["clusterArn"] = cluster.into();
        heard.push(stack.rules_taking(&event("aws.ecs", kind, &detail)).await.len());
    }
    assert!(heard == [0; 3] || heard == [1; 3], "{heard:?}");
    heard[0] == 1
}

#[tokio::test]
async fn a_stack_of_as_many_clusters_as_fit_is_within_every_quota_and_hears_of_each() {
    let role = format!("{ROLE}a");
    let clusters = list(CLUSTER, 78, ROOM - role.len());

    let stack = stack_with(&[("ClusterArns", &clusters), ("TaskRoleArns", &role)]).await;

    assert_within_quotas(&stack).await;
    for number in [0, 12, 76] {
        assert!(hears_of(&stack, &format!("{CLUSTER}{number}")).await, "{number}");
    }
    let others = json!({"clusterArn": format!("{CLUSTER}0"), "startedBy": "somebody"});
    assert!(
        stack.rules_taking(&event("aws.ecs", "ECS Task State Change", &others)).await.is_empty()
    );
}

#[tokio::test]
async fn a_stack_with_the_longest_patterns_and_prefixes_is_within_every_quota_and_hears_of_no_other()
 {
    let (clusters, prefixes) = (list(CLUSTER, 12, 1700), list("p", 40, 1000));
    let roles = list(ROLE, 27, ROOM - 2700);

    let parameters =
        [("ClusterArns", &*clusters), ("TaskRoleArns", &roles), ("FamilyPrefixes", &prefixes)];
    let stack = stack_with(&parameters).await;

    assert_within_quotas(&stack).await;
    assert!(hears_of(&stack, clusters.rsplit(',').next().unwrap()).await);
    assert!(!hears_of(&stack, &format!("{CLUSTER}12")).await);
}
