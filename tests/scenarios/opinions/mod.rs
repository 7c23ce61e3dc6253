//! Second opinions, from botocore's API models and IAM's reference data.
//!
//! Every story's calls are checked when it ends. Here is the one story that makes every call, so
//! that an unused grant shows, and proof that the checks can fail.

use gatepost::cli::sample_account::{self, CLUSTER};
use gatepost_sim::{Fault, Host, Image, Program};
use serde_json::{Value, json};

use crate::callers::cloudformation::Resource;
use crate::daemons::{GROUP, daemon, fleet};
use crate::world::witness::{Call, judge};
use crate::world::{World, merged, migrate, secs, spec, text, wait_secs};

#[tokio::test(start_paused = true)]
async fn the_roles_grant_only_what_is_used_and_what_each_action_supports() {
    let world = World::with(gatepost_sim::Options::default(), 0);
    releases(&world).await;
    stops(&world).await;
    hooks(&world).await;
    unknowns(&world).await;
    daemons(&world).await;
    assert_eq!(judge(&world.witness.calls(), true), [""; 0]);
}

async fn releases(world: &World) {
    let role = json!({"taskRoleArn": "arn:aws:iam::111122223333:role/web"});
    world.ecs("RegisterTaskDefinition", merged(sample_account::web("repo/web:4"), role));
    for (token, code) in [("passes", 0), ("fails", 1)] {
        let changes = json!({
            "TaskDefinition": "web:4",
            "Image": format!("repo/web:{token}"),
            "Command": migrate(code, 90),
            "Tags": {"team": "web"},
        });
        let status = world
            .api(json!({"Action": "Release", "Spec": spec(changes), "TaskToken": token}))
            .await;
        world.ended(text(&status["Id"])).await;
        world.api(json!({"Action": "GetLogs", "Id": status["Id"]})).await;
        world.api(json!({"Action": "GetLogs", "Cluster": CLUSTER, "Service": "web"})).await;
        world.api(json!({"Action": "ListServices", "Cluster": CLUSTER})).await;
    }
    world.api(json!({"Action": "ListReleases"})).await;
    world.ended(text(&world.roll_back_web().await.unwrap()["Id"])).await;
    world.freeze(json!({})).await;
    world.unfreeze().await;
    let network = sample_account::service("", "")["networkConfiguration"].take();
    let gate =
        spec(json!({"Services": null, "Image": "repo/web:5", "NetworkConfiguration": network}));
    Resource::new(world, "GatepostRelease", "Gate").create(&gate).await;
    Resource::new(world, "GatepostRelease", "Web").create(&spec(json!({}))).await;
}

async fn stops(world: &World) {
    let canary = json!({"deploymentConfiguration": {"strategy": "CANARY"}});
    world.ecs("CreateService", merged(sample_account::service("canary", "web:1"), canary));
    world.ecs("UpdateService", json!({"service": "canary", "taskDefinition": "web:3"}));
    world.release(json!({"Services": ["canary"], "Supersede": true})).await;
}

async fn hooks(world: &World) {
    for (definition, like) in [("web:3", None), ("web:2", Some("web"))] {
        world.put_hook(&json!({"Command": migrate(0, 30), "LaunchLike": like}));
        world.deployment_end(&world.deploy(definition)).await;
    }
    world.freeze(json!({})).await;
    world.deployment_end(&world.deploy("web:1")).await;
    world.unfreeze().await;
    let strategy = json!([{"CapacityProvider": "FARGATE", "Weight": 1}]);
    world.put_hook(&json!({"Command": migrate(0, 30), "CapacityProviderStrategy": strategy}));
    world.deployment_end(&world.deploy("web:3")).await;
}

/// Each function meets an image that a cache has yet to pull, and a service with no history whose
/// family has another service's revision.
async fn unknowns(world: &World) {
    world.sim.pull_through_cache("repo/hub");
    let register = |family: &str, tag: &str, memory: &str| {
        let definition = sample_account::web(&format!("repo/hub/app:{tag}"));
        let changes = json!({"family": family, "memory": memory});
        world.ecs("RegisterTaskDefinition", merged(definition, changes));
    };
    register("web", "hooked", "512");
    world.deployment_end(&world.deploy("web")).await;

    world.sim.inject(Fault::server_error("ListServiceDeployments"));
    for name in ["by-api", "by-stack"] {
        for (service, memory) in [(name, "512"), (&format!("{name}-large"), "1024")] {
            register(name, "1", memory);
            world.ecs("CreateService", sample_account::service(service, name));
        }
        wait_secs(120).await;
        let image = format!("repo/hub/app:{name}");
        let keys = json!({"TaskDefinition": null, "Services": [name], "Image": image});
        if name == "by-api" {
            // The controller reads the account again only for a release that had to wait.
            let mut ahead = keys.clone();
            ahead["Image"] = "repo/hub/app:ahead".into();
            world.start(ahead).await;
            world.release(keys).await;
        } else {
            Resource::new(world, "GatepostRelease", "Cached").create(&spec(keys)).await;
        }
    }
    world.sim.clear_faults();

    // The controller inspects a named revision's tag again before it updates the service.
    let id = world.start(json!({"Rerun": true})).await;
    world.running_step().await;
    world.sim.delete_image("repo/web:2");
    world.ended(&id).await;
}

async fn daemons(world: &World) {
    let group = json!({"autoScalingGroupArn": GROUP, "managedScaling": {"status": "DISABLED"}});
    world.add_fleet(json!({})).await;
    world
        .ecs("CreateCapacityProvider", json!({"name": "hosts", "autoScalingGroupProvider": group}));
    let providers = json!({
        "cluster": CLUSTER,
        "capacityProviders": ["FARGATE", "hosts"],
        "defaultCapacityProviderStrategy": [],
    });
    world.ecs("PutClusterCapacityProviders", providers);
    let filter = json!({"Where": "attribute:ecs.os-type == linux"});
    world.put(filter.clone()).await;
    let [(leaving, _), (_, host)] = [world.scale_out().await, world.scale_out().await];
    world
        .sim
        .add_host(CLUSTER, Host { capacity_provider: Some("hosts".into()), ..Host::default() });
    world.cluster().await;

    let mut resource = Resource::new(world, "GatepostDaemon", "Logs");
    let logs = daemon(merged(filter, json!({"Name": "logs"})));
    resource.create(&logs).await;
    resource.delete(&logs).await;
    Resource::new(world, "GatepostFleet", "Fleet").create(&fleet(json!({}))).await;

    world.start_app(&host, Program::exits(0, secs(20)));
    world.ecs(
        "UpdateContainerInstancesState",
        json!({"containerInstances": [host], "status": "DRAINING"}),
    );
    world.sim.terminate_instance(&leaving);
    world.reaches(&leaving, "Terminated").await;
    world
        .api(json!({"Action": "DeleteFleet", "Cluster": CLUSTER, "AutoScalingGroup": GROUP}))
        .await;
    wait_secs(70).await;

    // Whoever deletes the last daemon lists the services that wait for it.
    world.api(json!({"Action": "DeleteDaemon", "Cluster": CLUSTER, "Name": "agent"})).await;
    resource.create(&logs).await;
    resource.delete(&logs).await;
}

#[tokio::test(start_paused = true)]
async fn every_function_may_inspect_another_accounts_images_and_ecr_answers_as_its_model_has_it() {
    let sim = gatepost_sim::Sim::new(jiff::Timestamp::UNIX_EPOCH);
    let registry = format!("444455556666.dkr.ecr.{}.amazonaws.com", gatepost_sim::REGION);
    let one_build = Image { platforms: vec!["linux/amd64".into()], ..Image::default() };
    sim.describe_image(&format!("{registry}/web:1"), one_build);
    sim.delete_image(&format!("{registry}/web:0"));
    sim.pull_through_cache(&format!("{registry}/hub"));

    let mut calls = Vec::new();
    let mut call = async |operation: &str, request: Value| -> Value {
        let target = Some(format!("AmazonEC2ContainerRegistry_V20150921.{operation}"));
        let request = merged(json!({"registryId": "444455556666"}), request).to_string();
        let response = sim.exchange(target.as_deref(), request.as_bytes()).await.unwrap();
        calls.extend(["api", "cloudformation", "controller", "hook"].map(|function| Call {
            function,
            target: target.clone(),
            request: request.clone(),
            reply: Some((response.status().as_u16(), response.body().clone())),
        }));
        serde_json::from_str(response.body()).unwrap()
    };
    let ids = json!([{"imageTag": "0"}, {"imageTag": "1"}]);
    let found = call("BatchGetImage", json!({"repositoryName": "web", "imageIds": ids})).await;
    let manifest: Value = serde_json::from_str(text(&found["images"][0]["imageManifest"])).unwrap();
    let config = json!({"repositoryName": "web", "layerDigest": manifest["config"]["digest"]});
    call("GetDownloadUrlForLayer", config).await;
    call("BatchGetImage", json!({"repositoryName": "hub/web", "imageIds": ids})).await;
    call("DescribePullThroughCacheRules", json!({})).await;
    assert_eq!(judge(&calls, false), [""; 0]);
}

fn ecs(function: &'static str, operation: &str, request: &Value, reply: &Value) -> Call {
    Call {
        function,
        target: Some(format!("AmazonEC2ContainerServiceV20141113.{operation}")),
        request: request.to_string(),
        reply: Some((200, reply.to_string())),
    }
}

#[test]
fn a_request_or_a_reply_that_is_not_as_the_model_has_it_is_reported() {
    let request = json!({"cluster": CLUSTER, "launchType": "LAMBDA", "count": "1"});
    let run = ecs("controller", "RunTask", &request, &json!({"tasks": [{"exitCode": 0}]}));
    let heartbeat = Call {
        function: "controller",
        target: None,
        request: "Action=RecordLifecycleActionHeartbeat&Version=2011-01-01&AutoScalingGroupName=a&LifecycleHookName=b&LifecycleActionToken=short".into(),
        reply: Some((400, "<ErrorResponse><Error><Code>Gone</Code></Error></ErrorResponse>".into())),
    };
    assert_eq!(
        judge(&[run, heartbeat], false),
        [
            "RecordLifecycleActionHeartbeat: request.LifecycleActionToken is out of its limits",
            "RecordLifecycleActionHeartbeat: the error Gone is not in the model",
            "RunTask: reply.tasks[].exitCode is not in the model",
            "RunTask: request lacks taskDefinition",
            "RunTask: request.count is no integer",
            "RunTask: request.launchType cannot be LAMBDA",
        ]
    );
}

#[test]
fn a_call_by_the_wrong_function_or_to_another_cluster_is_denied_and_an_idle_grant_is_reported() {
    let stop = |function, cluster| {
        ecs(function, "StopTask", &json!({"cluster": cluster, "task": "a"}), &json!({}))
    };
    let task = "ecs:StopTask on arn:aws:ecs:eu-west-1:111122223333:task";
    assert_eq!(
        judge(
            &[stop("controller", "prod"), stop("controller", "other"), stop("api", "prod")],
            false
        ),
        [
            format!("api is denied {task}/prod/any"),
            format!("controller is denied {task}/other/any")
        ]
    );
    let unused = judge(&[stop("controller", "prod")], true);
    assert!(unused.contains(&"controller never uses ecs:RunTask".to_owned()), "{unused:?}");
    assert!(!unused.contains(&"controller never uses ecs:StopTask".to_owned()), "{unused:?}");
}
