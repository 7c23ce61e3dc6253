//! What the deployed functions' roles allow. ministack does not enforce IAM's conditions, so these
//! tests read the policies.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::fixture::{CLUSTERS, TASK_ROLES, shared_stack, stack_with};
use crate::harness::{Stack, items};

const FRONT_DOORS: [&str; 3] = ["Api", "CloudFormation", "Hook"];

#[tokio::test]
async fn the_other_functions_can_read_what_they_need_and_change_nothing_in_ecs() {
    let shared = [
        "ecr:BatchGetImage",
        "ecr:DescribePullThroughCacheRules",
        "ecr:GetDownloadUrlForLayer",
        "ecs:DescribeClusters",
        "ecs:DescribeServiceRevisions",
        "ecs:DescribeServices",
        "ecs:DescribeTaskDefinition",
        "ecs:ListServiceDeployments",
    ];
    let checks = [
        "autoscaling:DescribeAutoScalingGroups",
        "autoscaling:DescribeLifecycleHooks",
        "ecs:DescribeCapacityProviders",
        "ecs:DescribeTasks",
        "ecs:ListContainerInstances",
        "ecs:ListServices",
        "ecs:ListTaskDefinitions",
        "ecs:ListTasks",
    ];
    let own: [&[&str]; 3] = [
        &[&checks[..], &["kms:Decrypt", "logs:FilterLogEvents", "logs:GetLogEvents"]].concat(),
        &checks,
        &["ecs:DescribeServiceDeployments"],
    ];

    let stack = shared_stack().await;
    for (function, own) in FRONT_DOORS.into_iter().zip(own) {
        let mut grants = grants(&stack, function).await;
        grants.retain(|grant| !grant.is_housekeeping());
        let expected = shared.iter().chain(own).copied().collect();
        assert_eq!(actions(&grants), expected, "{function}");
    }
}

/// `docs/reference/security.md` lists the exceptions for users.
#[tokio::test]
async fn every_call_that_iam_can_confine_to_the_clusters_is_confined() {
    let in_our_clusters = json!({"ArnEquals": {"ecs:cluster": CLUSTERS}});
    let tagged = json!({"Null": {"aws:ResourceTag/gatepost:cluster": "false"}});
    let exceptions = [
        "autoscaling:DescribeAutoScalingGroups",
        "autoscaling:DescribeAutoScalingInstances",
        "autoscaling:DescribeLifecycleHooks",
        "autoscaling:DescribeWarmPool",
        "ecr:BatchGetImage",
        "ecr:DescribePullThroughCacheRules",
        "ecr:GetDownloadUrlForLayer",
        "ecs:DescribeCapacityProviders",
        "ecs:DescribeTaskDefinition",
        "ecs:ListTaskDefinitions",
        "ecs:RegisterTaskDefinition",
        "ecs:TagResource",
        "events:PutEvents",
        "iam:PassRole",
        "kms:Decrypt",
        "logs:FilterLogEvents",
        "logs:GetLogEvents",
        "states:SendTaskFailure",
        "states:SendTaskHeartbeat",
        "states:SendTaskSuccess",
    ];

    let mut grants = all_grants(&*shared_stack().await).await;

    grants.retain(|grant| !grant.is_housekeeping());
    grants.retain(|grant| grant.resource != json!(CLUSTERS) && grant.condition != in_our_clusters);
    grants.retain(|grant| !(grant.is_in("autoscaling") && grant.condition == tagged));
    assert_eq!(actions(&grants), exceptions.into());
}

#[tokio::test]
async fn the_controller_tags_only_what_it_creates() {
    let mut grants = grants(&*shared_stack().await, "Controller").await;

    grants.retain(|grant| grant.action == "ecs:TagResource");
    let conditions: Vec<_> = grants.into_iter().map(|grant| grant.condition).collect();
    let creations = ["RegisterTaskDefinition", "RunTask", "StartTask"];
    assert_eq!(conditions, [json!({"StringEquals": {"ecs:CreateAction": creations}})]);
}

#[tokio::test]
async fn the_exported_hook_role_lets_ecs_invoke_the_hook_and_nothing_else() {
    let stack = shared_stack().await;
    let role = stack.output("HookRoleArn");

    let found = stack.call("iam", "GetRole", json!({"RoleName": name_of(role)})).await;
    let trusted = items(&found["Role"]["AssumeRolePolicyDocument"]["Statement"]);
    let principals: Vec<_> = trusted.iter().map(|statement| &statement["Principal"]).collect();
    assert_eq!(principals, [&json!({"Service": "ecs.amazonaws.com"})]);
    let expected = Grant {
        action: "lambda:InvokeFunction".into(),
        resource: stack.output("HookArn").into(),
        condition: Value::Null,
    };
    assert_eq!(grants_of_role(&stack, role).await, [expected]);
}

#[tokio::test]
async fn the_controller_passes_only_the_task_roles_and_only_to_ecs() {
    let mut grants = grants(&*shared_stack().await, "Controller").await;

    grants.retain(|grant| grant.is_in("iam"));
    let services = ["ecs-tasks.amazonaws.com", "ecs.amazonaws.com"];
    let expected = Grant {
        action: "iam:PassRole".into(),
        resource: json!(TASK_ROLES),
        condition: json!({"StringEquals": {"iam:PassedToService": services}}),
    };
    assert_eq!(grants, [expected]);
}

#[tokio::test]
async fn the_functions_that_read_logs_may_decrypt_them_and_nothing_else() {
    let stack = shared_stack().await;
    for function in ["Controller", "Api"] {
        let mut grants = grants(&stack, function).await;

        grants.retain(|grant| grant.is_in("kms"));
        let found: Vec<_> = grants.iter().map(|it| (&*it.action, &it.condition)).collect();
        let through = json!({"StringEquals": {"kms:ViaService": "logs.eu-west-1.amazonaws.com"}});
        assert_eq!(found, [("kms:Decrypt", &through)], "{function}");
    }
}

#[tokio::test]
async fn family_prefixes_deny_the_controller_every_other_family() {
    let stack = stack_with(&[("FamilyPrefixes", "shop-,agent")]).await;

    let all = policies(&stack, stack.resource("ControllerRole")).await;

    let statements = all.iter().flat_map(|policy| items(&policy["Statement"]));
    let denials: Vec<_> = statements.filter(|it| it["Effect"] == "Deny").collect();
    let [of_tasks, of_services] = denials[..] else { panic!("{denials:?}") };
    let families = ["shop-", "agent", "gatepost-selftest-"]
        .map(|prefix| format!("arn:*:ecs:*:*:task-definition/{prefix}*"));
    let actions = json!(["ecs:RegisterTaskDefinition", "ecs:RunTask", "ecs:StartTask"]);
    assert_eq!((&of_tasks["Action"], &of_tasks["NotResource"]), (&actions, &json!(families)));
    let key = "ecs:task-definition";
    assert_eq!(of_services["Action"], "ecs:UpdateService");
    assert_eq!(
        of_services["Condition"],
        json!({"Null": {key: "false"}, "ArnNotLike": {key: families}})
    );
    let input = json!({"FunctionName": stack.resource("Api")});
    let api = stack.call("lambda", "GetFunctionConfiguration", input).await;
    assert_eq!(api["Environment"]["Variables"]["GATEPOST_FAMILY_PREFIXES"], "shop-,agent");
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

    /// Whether it is for the stack's own table, queue or log groups.
    fn is_housekeeping(&self) -> bool {
        let writes_logs = matches!(&*self.action, "logs:CreateLogStream" | "logs:PutLogEvents");
        (self.is_in("dynamodb") || self.is_in("sqs") || writes_logs) && self.resource != "*"
    }
}

fn actions(grants: &[Grant]) -> BTreeSet<&str> {
    grants.iter().map(|grant| grant.action.as_str()).collect()
}

async fn all_grants(stack: &Stack) -> Vec<Grant> {
    let mut all = grants(stack, "Controller").await;
    for function in FRONT_DOORS {
        all.extend(grants(stack, function).await);
    }
    all
}

/// All that a function's role allows.
async fn grants(stack: &Stack, function: &str) -> Vec<Grant> {
    let input = json!({"FunctionName": stack.resource(function)});
    let configuration = stack.call("lambda", "GetFunctionConfiguration", input).await;
    grants_of_role(stack, configuration["Role"].as_str().unwrap()).await
}

async fn grants_of_role(stack: &Stack, role_arn: &str) -> Vec<Grant> {
    let mut grants = Vec::new();
    for policy in policies(stack, name_of(role_arn)).await {
        for statement in items(&policy["Statement"]) {
            // `NotAction` or a wildcard would grant actions that these tests cannot see.
            assert_eq!(statement["Effect"], "Allow");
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

fn name_of(role_arn: &str) -> &str {
    role_arn.rsplit('/').next().unwrap()
}

async fn policies(stack: &Stack, role: &str) -> Vec<Value> {
    [inline_policies(stack, role).await, managed_policies(stack, role).await].concat()
}

pub async fn inline_policies(stack: &Stack, role: &str) -> Vec<Value> {
    let iam = |operation, input| stack.call("iam", operation, input);

    let mut policies = Vec::new();
    let inline = iam("ListRolePolicies", json!({"RoleName": role})).await;
    for name in items(&inline["PolicyNames"]) {
        let mut policy = iam("GetRolePolicy", json!({"RoleName": role, "PolicyName": name})).await;
        policies.push(policy["PolicyDocument"].take());
    }
    policies
}

pub async fn managed_policies(stack: &Stack, role: &str) -> Vec<Value> {
    let iam = |operation, input| stack.call("iam", operation, input);

    let mut policies = Vec::new();
    let managed = iam("ListAttachedRolePolicies", json!({"RoleName": role})).await;
    for attached in items(&managed["AttachedPolicies"]) {
        let input = json!({"PolicyArn": attached["PolicyArn"], "VersionId": "v1"});
        policies.push(iam("GetPolicyVersion", input).await["PolicyVersion"]["Document"].take());
    }
    policies
}
