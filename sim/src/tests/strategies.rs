//! Blue/green, linear and canary deployments, and the other settings that make a deployment last.

use super::*;

fn shifting(options: Options, settings: Value) -> Scene {
    let scene = Scene::with(options);
    let mut service = json!({"desiredCount": 1});
    service["deploymentConfiguration"] = settings;
    scene.create_service(service);
    scene.define(json!({}));
    scene.define(json!({}));
    scene
}

impl Scene {
    fn traffic(&self) -> String {
        let shares = self.sim.traffic("prod", "web").into_iter();
        shares.map(|(name, percent)| format!("{name}={percent}")).collect::<Vec<_>>().join(" ")
    }

    fn record(&self) -> Value {
        let listed = self.stage("ListServiceDeployments", json!({"service": "web"}));
        let arns = [&listed["serviceDeployments"][0]["serviceDeploymentArn"]];
        let request = json!({"serviceDeploymentArns": arns});
        self.sim.ecs("DescribeServiceDeployments", request).unwrap()["serviceDeployments"][0].take()
    }

    fn running(&self) -> Vec<String> {
        let tasks = self.sim.tasks().into_iter().filter(|task| task.stopping_at.is_none());
        tasks.map(|task| task.definition).collect()
    }
}

#[tokio::test(start_paused = true)]
async fn traffic_moves_in_steps_and_the_old_tasks_stay_until_the_bake_is_over() {
    let linear = json!({"stepPercent": 40, "stepBakeTimeInMinutes": 5});
    let settings =
        json!({"strategy": "LINEAR", "linearConfiguration": linear, "bakeTimeInMinutes": 5});
    let scene = shifting(Options::default(), settings);
    scene.deploy("web:2").await;
    assert_eq!(scene.traffic(), "web:1=100");
    wait(120).await;
    for (traffic, stage) in [
        ("web:2=40 web:1=60", "PRODUCTION_TRAFFIC_SHIFT"),
        ("web:2=80 web:1=20", "PRODUCTION_TRAFFIC_SHIFT"),
        ("web:2=100", "BAKE_TIME"),
    ] {
        assert_eq!(
            (&*scene.traffic(), &scene.record()["lifecycleStage"]),
            (traffic, &json!(stage))
        );
        assert_eq!(scene.running(), ["web:1", "web:2"]);
        wait(300).await;
    }
    assert_eq!(
        (&scene.record()["status"], scene.running()),
        (&json!("SUCCESSFUL"), vec!["web:2".into()])
    );
    assert_eq!(scene.sim.outages(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_stop_or_an_alarm_turns_traffic_back_at_once() {
    let alarms = json!({"alarmNames": ["errors"], "enable": true, "rollback": true});
    let scene = shifting(Options::default(), json!({"strategy": "CANARY", "alarms": alarms}));
    for by_alarm in [false, true] {
        scene.deploy("web:2").await;
        wait(120).await;
        assert_eq!(scene.traffic(), "web:2=5 web:1=95");
        if by_alarm {
            scene.sim.set_alarm("errors", true);
        } else {
            let stop = json!({"serviceDeploymentArn": scene.record()["serviceDeploymentArn"]});
            scene.sim.ecs("StopServiceDeployment", stop).unwrap();
        }
        wait(3).await;
        assert_eq!(scene.traffic(), "web:1=100");
        wait(60).await;
        assert_eq!(scene.record()["status"], "ROLLBACK_SUCCESSFUL");
    }
    assert_eq!((scene.sim.outages(), scene.sim.overlaps()), (vec![], vec![]));
}

#[tokio::test(start_paused = true)]
async fn an_overlap_may_leave_requests_going_to_no_task() {
    for is_harmful in [true, false] {
        let options = Options { overlaps_split_traffic: is_harmful, ..Options::default() };
        let scene = shifting(options, json!({"strategy": "CANARY"}));
        scene.deploy("web:2").await;
        wait(120).await;
        scene.deploy("web:3").await;
        wait(1000).await;
        assert_eq!((scene.sim.overlaps().len(), scene.sim.outages().is_empty()), (1, !is_harmful));
        assert_eq!(scene.traffic(), if is_harmful { "web:1=95" } else { "web:3=100" });
    }
}

#[tokio::test(start_paused = true)]
async fn a_pause_hook_holds_its_stage_until_somebody_lets_it_go_on() {
    let pause = json!({"targetType": "PAUSE", "lifecycleStages": ["POST_SCALE_UP"]});
    let scene =
        shifting(Options::default(), json!({"strategy": "BLUE_GREEN", "lifecycleHooks": [pause]}));
    scene.deploy("web:2").await;
    wait(7200).await;
    let record = scene.record();
    let hook = &record["lifecycleHookDetails"][0];
    assert_eq!((&hook["status"], &*scene.traffic()), (&json!("AWAITING_ACTION"), "web:1=100"));
    let go_on =
        json!({"serviceDeploymentArn": record["serviceDeploymentArn"], "hookId": hook["hookId"]});
    scene.sim.ecs("ContinueServiceDeployment", go_on).unwrap();
    wait(10).await;
    assert_eq!((&scene.record()["status"], &*scene.traffic()), (&json!("SUCCESSFUL"), "web:2=100"));
}

#[tokio::test(start_paused = true)]
async fn an_early_success_leaves_old_tasks_behind() {
    let early =
        json!({"enable": true, "healthyPercent": 100, "sourceServiceRevisionCleanup": "DEFERRED"});
    let scene = shifting(Options::default(), json!({"earlySuccessCriteria": early}));
    scene.deploy("web:2").await;
    wait(120).await;
    assert_eq!((&scene.record()["status"], scene.running().len()), (&json!("SUCCESSFUL"), 2));
    let state =
        async || scene.service().await.deployments()[0].rollout_state().unwrap().to_string();
    assert_eq!(state().await, "IN_PROGRESS");
    wait(1300).await;
    assert_eq!((state().await, scene.running()), ("COMPLETED".into(), vec!["web:2".into()]));
}

#[tokio::test(start_paused = true)]
async fn a_lost_port_and_a_secret_with_a_taken_name_are_refused() {
    let scene = Scene::new();
    scene.define(json!({"portMappings": [{"containerPort": 80}]}));
    let balancer =
        json!({"targetGroupArn": "arn:group", "containerName": "app", "containerPort": 80});
    scene.create_service(json!({"taskDefinition": "web:2", "loadBalancers": [balancer]}));
    let update = scene.ecs.update_service().cluster("prod").service("web").task_definition("web:1");
    assert_eq!(error_code(update.send().await), "InvalidParameterException");
    let secret = json!({"name": "A", "valueFrom": "/a"});
    for more in [
        json!({"secrets": [secret, secret]}),
        json!({"secrets": [secret], "environment": [{"name": "A"}]}),
    ] {
        let app = merged(json!({"name": "app", "image": "web", "memory": 256}), more);
        let definition = json!({"family": "web", "containerDefinitions": [app]});
        assert!(scene.sim.ecs("RegisterTaskDefinition", definition).is_err());
    }
}
