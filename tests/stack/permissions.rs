//! What the deployed functions' roles allow. ministack does not enforce IAM's conditions, so these
//! tests read the policies.

use serde_json::{Value, json};

use crate::fixture::{CLUSTERS, TASK_ROLES, idle_stack};
use crate::harness::{Stack, items};

const FUNCTIONS: [&str; 2] = ["Controller", "Api"];

/// The ECS actions that IAM cannot confine to a cluster. `docs/deploying.md` lists them for users.
const UNSCOPED_ECS_ACTIONS: [&str; 1] = ["ecs:DescribeTaskDefinition"];

#[tokio::test]
async fn the_api_can_change_nothing_in_ecs() {
    let grants = grants(&idle_stack().await, "Api").await;

    let actions: Vec<_> = grants
        .iter()
        .filter(|grant| grant.is_in("ecs") || grant.is_in("iam"))
        .map(|grant| grant.action.as_str())
        .collect();
    assert_eq!(actions, ["ecs:DescribeServices", "ecs:DescribeTaskDefinition"]);
}

#[tokio::test]
async fn ecs_calls_are_confined_to_the_clusters() {
    let stack = idle_stack().await;
    let in_our_clusters = json!({"ArnEquals": {"ecs:cluster": CLUSTERS}});

    for function in FUNCTIONS {
        let unscoped: Vec<_> = grants(&stack, function)
            .await
            .into_iter()
            .filter(|grant| grant.is_in("ecs"))
            .filter(|grant| grant.resource != json!(CLUSTERS) && grant.condition != in_our_clusters)
            .map(|grant| grant.action)
            .collect();
        assert_eq!(unscoped, UNSCOPED_ECS_ACTIONS, "{function}");
    }
}

#[tokio::test]
async fn the_controller_passes_only_the_task_roles_and_only_to_ecs() {
    let mut grants = grants(&idle_stack().await, "Controller").await;

    grants.retain(|grant| grant.is_in("iam"));
    let services = ["ecs-tasks.amazonaws.com", "ecs.amazonaws.com"];
    let expected = Grant {
        action: "iam:PassRole".into(),
        resource: json!(TASK_ROLES),
        condition: json!({"StringEquals": {"iam:PassedToService": services}}),
    };
    assert_eq!(grants, [expected]);
}

/// One action that a policy allows.
#[derive(Debug, PartialEq)]
struct Grant {
    action: String,
    resource: Value,
    condition: Value,
}

impl Grant {
    fn is_in(&self, service: &str) -> bool {
        self.action.split(':').next().is_some_and(|prefix| prefix.eq_ignore_ascii_case(service))
    }
}

/// All that a function's role allows.
async fn grants(stack: &Stack, function: &str) -> Vec<Grant> {
    let mut grants = Vec::new();
    for policy in policies(stack, function).await {
        for statement in items(&policy["Statement"]) {
            // `NotAction` or a wildcard would grant actions that these tests cannot see.
            assert!(statement.get("NotAction").is_none(), "{statement}");
            for action in items(&statement["Action"]) {
                let action = action.as_str().unwrap().to_owned();
                assert!(!action.contains(['*', '?']), "{statement}");
                let (resource, condition) = (&statement["Resource"], &statement["Condition"]);
                grants.push(Grant {
                    action,
                    resource: resource.clone(),
                    condition: condition.clone(),
                });
            }
        }
    }
    grants
}

/// The inline and managed policies of a function's role.
async fn policies(stack: &Stack, function: &str) -> Vec<Value> {
    let input = json!({"FunctionName": stack.resource(function)});
    let configuration = stack.call("lambda", "GetFunctionConfiguration", input).await;
    let role = configuration["Role"].as_str().unwrap().rsplit('/').next();
    let iam = |operation, input| stack.call("iam", operation, input);

    let mut policies = Vec::new();
    let inline = iam("ListRolePolicies", json!({"RoleName": role})).await;
    for name in items(&inline["PolicyNames"]) {
        let mut policy = iam("GetRolePolicy", json!({"RoleName": role, "PolicyName": name})).await;
        policies.push(policy["PolicyDocument"].take());
    }
    let managed = iam("ListAttachedRolePolicies", json!({"RoleName": role})).await;
    for attached in items(&managed["AttachedPolicies"]) {
        let input = json!({"PolicyArn": attached["PolicyArn"], "VersionId": "v1"});
        policies.push(iam("GetPolicyVersion", input).await["PolicyVersion"]["Document"].take());
    }
    policies
}
