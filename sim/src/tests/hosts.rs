use std::collections::BTreeSet;

use aws_sdk_ecs::types::{Attribute, ContainerInstanceStatus};

use super::*;

#[tokio::test(start_paused = true)]
async fn a_full_cluster_is_listed_page_by_page() {
    let scene = Scene::with(Options { rate_limits: false, ..Options::default() });
    for _ in 1..5000 {
        scene.sim.add_host("prod", Host::default());
    }
    scene.create_service(json!({"desiredCount": 15_000}));

    let pages =
        scene.ecs.list_tasks().cluster("prod").family("web").into_paginator().items().send();
    assert_eq!(BTreeSet::from_iter(pages.try_collect().await.unwrap()).len(), 15_000);
    let pages =
        scene.ecs.list_container_instances().cluster("prod").into_paginator().items().send();
    let hosts = pages.try_collect().await.unwrap();
    assert_eq!(hosts.len(), 5000);
    let describe = scene
        .ecs
        .describe_container_instances()
        .cluster("prod")
        .set_container_instances(Some(hosts));
    assert_eq!(error_code(describe.send().await), "InvalidParameterException");
}

#[tokio::test(start_paused = true)]
async fn filters_speak_the_cluster_query_language() {
    let scene = Scene::new();
    let attribute =
        Attribute::builder().name("stack").value("blue").target_id(&scene.host).build().unwrap();
    scene.ecs.put_attributes().cluster("prod").attributes(attribute).send().await.unwrap();
    assert_eq!(scene.sim.host_attribute(&scene.host, "stack").unwrap(), "blue");
    scene.run().await;

    let list = scene.ecs.list_container_instances().cluster("prod");
    for (filter, matches) in [
        ("attribute:stack==blue", true),
        ("attribute:stack != blue", false),
        ("attribute:gpu !exists", true),
        ("attribute:stack in ['green', 'blue']", true),
        ("attribute:stack not_in [green, blue]", false),
        ("attribute:ecs.instance-type =~ m5.*", true),
        ("attribute:ecs.instance-type =~ t2.*", false),
        ("ec2InstanceId in [i-0a, i-0b] or not (ec2InstanceId exists)", false),
        ("agentVersion > 1.20.0 and not(task:group == family:db)", true),
        ("(attribute:gpu exists or task:group == family:web) && agentConnected == true", true),
    ] {
        let listed = list.clone().filter(filter).send().await.unwrap();
        assert_eq!(listed.container_instance_arns().len(), usize::from(matches), "{filter}");
    }
    for filter in [
        "",
        "stack == blue",
        "attribute:stack ==",
        "(attribute:stack exists",
        "attribute: exists",
        "attribute:stack == 'blue",
        "attribute:stack == )",
    ] {
        assert_eq!(
            error_code(list.clone().filter(filter).send().await),
            "InvalidParameterException",
            "{filter}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_disconnected_agent_freezes_its_tasks_until_it_returns() {
    let scene = Scene::new();
    let arn = scene.run().await;
    wait(5).await;
    scene.sim.set_agent_connected(&scene.host, false);
    scene.stop(&arn).await;
    wait(600).await;
    assert_eq!(scene.task(&arn).await.last_status(), Some("RUNNING"));

    scene.sim.set_agent_connected(&scene.host, true);
    wait(5).await;
    assert_eq!(scene.task(&arn).await.last_status(), Some("STOPPED"));
}

#[tokio::test(start_paused = true)]
async fn a_lost_host_takes_its_tasks_along_without_exit_codes() {
    let scene = Scene::new();
    let arn = scene.run().await;
    wait(5).await;
    scene.sim.remove_host(&scene.host);

    let task = scene.task(&arn).await;
    assert_eq!((task.last_status(), task.containers()[0].exit_code()), (Some("STOPPED"), None));
    let listed = scene.ecs.list_container_instances().cluster("prod").send().await.unwrap();
    assert!(listed.container_instance_arns().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_host_emits_an_event_for_each_task_placed_or_stopped() {
    let scene = Scene::new();
    scene.app_runs(Program::exits(0, secs(1)));
    scene.run().await;
    wait(10).await;

    let events = scene.events("Container Instance");
    let free: Vec<_> =
        events.iter().map(|event| event["remainingResources"][1]["integerValue"].clone()).collect();
    assert_eq!(free, [8192, 7936, 8192]);
}

#[tokio::test(start_paused = true)]
async fn draining_moves_only_service_tasks_and_emits_an_event_as_switched() {
    for emits in [false, true] {
        let scene = Scene::with(Options { draining_emits_event: emits, ..Options::default() });
        scene.create_service(json!({}));
        let standalone = scene.run().await;
        scene.sim.add_host("prod", Host::default());
        scene.sim.take_events();

        let drain = scene
            .ecs
            .update_container_instances_state()
            .cluster("prod")
            .container_instances(&scene.host);
        drain.status(ContainerInstanceStatus::Draining).send().await.unwrap();
        assert_eq!(scene.events("Container Instance").len(), usize::from(emits));
        wait(120).await;
        let left = scene
            .ecs
            .list_tasks()
            .cluster("prod")
            .container_instance(&scene.host)
            .send()
            .await
            .unwrap();
        assert_eq!(left.task_arns(), [standalone]);
        assert_eq!(scene.service().await.running_count(), 2);
    }
}
