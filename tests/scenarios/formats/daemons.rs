//! Daemons, fleets, hosts and holds of format 1, with their work half done.

use gatepost_sim::{ACCOUNT, Fault, Host, Program, REGION};
use serde_json::{Value, json};

use super::{assert_kept, reopen};
use crate::callers::answers;
use crate::callers::cloudformation::Resource;
use crate::daemons::{GROUP, counts, daemon, fleet};
use crate::world::{Events, World, assert_says, merged, secs, until, wait_secs};

#[test]
fn every_record_and_state_has_a_fixture() {
    assert_kept(r#""sk":""#, "daemon fleet host hold volume request before", "#");
    assert_kept(r#""sk":""#, "holdings roster sweep review backlog", "\"");
    assert_kept(r#""wake":{""#, "hosts backlog review sweep", "\"");
    let states = "Rolling Done Deleting Applying Steady Claimed Filled BackingOff Outdated Spot \
        Apps Daemons Launch Terminate Known";
    assert_kept("\"", states, "\"");
}

async fn assert_steady_on(world: &World, definition: &str) {
    wait_secs(500).await;
    let status = world.daemon().await;
    assert_eq!((&status["State"], counts(&status)), (&json!("STEADY"), [3; 3]));
    assert!(
        world.hosts.iter().all(|host| world.alive(host) == [definition] && world.is_marked(host))
    );
    world.assert_never_doubled();
}

#[tokio::test(start_paused = true)]
async fn a_start_with_no_answer_is_not_made_again_and_a_repeat_is_the_same_revision() {
    let spec = || {
        json!({
            "Environment": {"A": "1"},
            "Tags": {"team": "ops"},
            "Init": true,
            "Where": "attribute:ecs.os-type == linux",
        })
    };
    let request = || {
        json!({
            "Action": "PutDaemon",
            "Spec": daemon(spec()),
            "RequestId": "one",
            "TaskToken": "token",
        })
    };
    let world = reopen(
        "daemon-claimed",
        |_| {},
        async |world| {
            world.runner.deliver(Events::Dropped);
            world.sim.inject(Fault::lost_reply("StartTask"));
            world.api(request()).await;
            wait_secs(2).await;
        },
    )
    .await;
    assert_eq!(world.api(request()).await["Generation"], 1);
    assert_eq!(world.put(spec()).await["Generation"], 1);
    assert_steady_on(&world, "agent-gatepost:1").await;
    assert_eq!((world.count("StartTask"), answers(&world.local.replies).len()), (0, 1));
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn a_resources_rollout_goes_on_and_can_be_rolled_back_and_deleted() {
    let [old, new] =
        ["agent", "agent:2"].map(|definition| daemon(json!({"TaskDefinition": definition})));
    let scene = |world: &World| world.register_agent(Program::forever().on_stop(0, secs(10)));
    let first = merged(old.clone(), json!({"Environment": {"A": "1"}}));
    let world = reopen("daemon-rolling", scene, async |world| {
        let mut resource = Resource::new(world, "GatepostDaemon", "Agent");
        resource.create(&first).await;
        resource.deliver(&resource.request("Update", &first, &new)).await;
        until("a stop", async || (world.count("StopTask") > 0).then_some(())).await;
        wait_secs(1).await;
    })
    .await;
    let mut resource = Resource::new(&world, "GatepostDaemon", "Agent");
    let [_create, update] = [(); 2].map(|()| resource.request("Update", &first, &new));
    assert_eq!(resource.response(&update).await["Status"], "SUCCESS");
    assert_eq!(world.count("StartTask"), 3);

    world.register_agent(Program::forever());
    resource.update(&new, &first).await;
    assert_steady_on(&world, "agent:2").await;
    resource.delete(&first).await;
    assert!(world.hosts.iter().all(|host| world.alive(host).is_empty()));
}

#[tokio::test(start_paused = true)]
async fn a_deletion_and_a_sweep_that_had_failed_go_on_and_kept_volumes_are_remembered() {
    let scene = |world: &World| {
        let declared = json!({"volumes": [{"name": "data", "configuredAtLaunch": true}]});
        world.ecs(
            "RegisterTaskDefinition",
            merged(gatepost::cli::sample_account::agent("agent"), declared),
        );
        world.sim.add_host("prod", Host { memory: 64, ..Host::default() });
        world.add_daemon_service();
    };
    let world = reopen("daemon-deleting", scene, async |world| {
        let ebs = json!({
            "RoleArn": "role",
            "SizeInGiB": 1,
            "TerminationPolicy": {"DeleteOnTermination": false},
        });
        let spec = |tags: Value| {
            json!({
                "TaskDefinition": "agent:2",
                "Volumes": [{"Name": "data", "ManagedEBSVolume": ebs}],
                "Tags": tags,
                "Where": "attribute:ecs.os-type exists",
                "Rollout": {"ReadyTimeout": 60},
            })
        };
        world.put(json!({"Name": "backed", "TaskDefinition": null, "Service": "agent"})).await;
        world.roll_out(spec(json!({}))).await;
        world.roll_out(spec(json!({"a": "b"}))).await;
        world.sim.inject(Fault::server_error("DescribeContainerInstances"));
        world.api(json!({"Action": "DeleteDaemon", "Cluster": "prod", "Name": "backed"})).await;
        wait_secs(10).await;
        world.halt().await;
        world.api(json!({"Action": "DeleteDaemon", "Cluster": "prod", "Name": "backed"})).await;
    })
    .await;
    wait_secs(130).await;
    let daemons = world.cluster().await["Daemons"].take();
    assert_eq!(
        (daemons.as_array().unwrap().len(), daemons[0]["KeptVolumes"].as_array().unwrap().len()),
        (1, 3)
    );
    assert_says(&daemons[0]["Problems"], &["RESOURCE:MEMORY"]);
    assert_eq!(world.count("StopTask"), 0);
}

#[tokio::test(start_paused = true)]
async fn drains_keep_their_deadlines_and_order() {
    let scene = |world: &World| {
        world.start_app(&world.hosts[0], Program::exits(0, secs(80)));
        world.sim.on_launch(|launch| {
            (launch.family == "agent").then(|| Program::forever().on_stop(0, secs(25)))
        });
    };
    let world = reopen("hosts-draining", scene, async |world| {
        world.roll_out(json!({})).await;
        for host in &world.hosts[..2] {
            let detail = json!({"instance-id": world.sim.instance_id(host)});
            world.local.deliver(&json!({
                "source": "aws.ec2",
                "detail-type": "EC2 Spot Instance Interruption Warning",
                "detail": detail,
            }));
        }
        wait_secs(3).await;
    })
    .await;
    wait_secs(120).await;
    let app = world.sim.tasks().into_iter().find(|task| task.group == "family:app").unwrap();
    assert!(app.stopped_at <= world.history(&world.hosts[0])[0].stopping_at);
    assert_eq!(
        world.hosts.iter().map(|host| world.alive(host).len()).collect::<Vec<_>>(),
        [0, 0, 1]
    );
    // Spot never came, and the records say that the DRAINING was gatepost's.
    assert_steady_on(&world, "agent:1").await;
}

#[tokio::test(start_paused = true)]
async fn holds_keep_their_clocks_and_a_fleets_change_is_applied() {
    let scene = |world: &World| {
        world.add_group();
        for (name, transition) in [("launch", "LAUNCHING"), ("terminate", "TERMINATING")] {
            let hook = json!({
                "AutoScalingGroupName": GROUP,
                "LifecycleHookName": format!("gatepost-{name}"),
                "LifecycleTransition": format!("autoscaling:EC2_INSTANCE_{transition}"),
            });
            world.sim.autoscaling("PutLifecycleHook", hook).unwrap();
        }
        world.sim.launch_instance(GROUP, None);
        world.sim.terminate_instance(&world.sim.launch_instance(GROUP, None));
        world.sim.add_group("other", gatepost::cli::sample_account::group());
        world.sim.take_events();
    };
    let world = reopen("fleet-holding", scene, async |world| {
        world
            .api(json!({
                "Action": "PutFleet",
                "Spec": fleet(json!({"LaunchTimeout": 100, "OnLaunchTimeout": "Abandon"})),
            }))
            .await;
        wait_secs(50).await;
        world.halt().await;
        world
            .api(json!({
                "Action": "PutFleet",
                "Spec": fleet(json!({"AutoScalingGroup": "other"})),
                "TaskToken": "token",
            }))
            .await;
    })
    .await;
    wait_secs(75).await;
    let results: Vec<_> =
        world.sim.lifecycle_actions().into_iter().map(|action| action.result).collect();
    assert_eq!(results[..3], [Some("ABANDON"), None, Some("CONTINUE")]);
    assert_eq!((world.sim.hook_names("other").len(), answers(&world.local.replies).len()), (2, 1));
}

#[tokio::test(start_paused = true)]
async fn hosts_in_the_backlog_get_their_pass() {
    let world = reopen(
        "hosts-backlog",
        |_| {},
        async |world| {
            world.put(json!({})).await;
            let cluster = format!("arn:aws:ecs:{REGION}:{ACCOUNT}:cluster/prod");
            let hosts = json!({"cluster": cluster, "hosts": world.hosts});
            // As many wake-ups as it takes to run short of reads.
            while !world.local.store.items().iter().any(|item| item.key.sk == "backlog") {
                world.local.deliver(&json!({"format": 1, "wake": {"hosts": hosts}}));
                tokio::time::sleep(secs(1) / 10).await;
            }
            world.halt().await;
        },
    )
    .await;
    wait_secs(5).await;
    assert!(world.local.store.items().iter().all(|item| item.key.sk != "backlog"));
    assert_steady_on(&world, "agent:1").await;
}
