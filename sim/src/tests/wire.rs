use tokio::net::TcpListener;
use tokio::time::timeout;

use super::*;
use crate::Fault;

#[tokio::test(start_paused = true)]
async fn a_fault_strikes_before_or_after_the_effect() {
    for (fault, tasks) in [
        (Fault::throttle("RunTask"), 0),
        (Fault::server_error("*"), 0),
        (Fault::hang_before("RunTask"), 0),
        (Fault::slow_request("RunTask", secs(90)), 0),
        (Fault::lost_reply("RunTask"), 1),
        (Fault::hang_after("RunTask"), 1),
        (Fault::slow_reply("RunTask", secs(90)), 1),
    ] {
        let scene = Scene::new();
        scene.sim.inject(fault.clone());
        let answer = timeout(secs(60), scene.run_task().send()).await;
        assert!(!matches!(answer, Ok(Ok(_))), "{fault:?}");
        assert_eq!(scene.sim.tasks().len(), tasks, "{fault:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_counted_fault_passes_and_the_log_has_every_call_on_the_wire() {
    let scene = Scene::new();
    scene.sim.inject(Fault::placement_failure("RunTask", "AGENT").after(1).times(1));
    for _ in 0..3 {
        scene.run_task().send().await.unwrap();
    }
    let calls = scene.sim.calls().into_iter();
    let failures: Vec<_> = calls.map(|call| call.reply.unwrap()["failures"].clone()).collect();
    assert_eq!(failures, [json!([]), json!([{"reason": "AGENT"}]), json!([])]);
}

#[tokio::test(start_paused = true)]
async fn reads_share_one_bucket_that_refills() {
    let scene = Scene::with(Options { latency: Duration::ZERO, ..Options::default() });
    for _ in 0..100 {
        scene.ecs.list_tasks().cluster("prod").send().await.unwrap();
    }
    let list = scene.ecs.list_container_instances().cluster("prod");
    assert_eq!(error_code(list.clone().send().await), "ThrottlingException");
    wait(1).await;
    list.send().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn an_operation_that_is_not_simulated_says_so() {
    let error = Scene::new().ecs.list_daemons().send().await.unwrap_err();
    assert_eq!(error.message(), Some("The simulator does not support ListDaemons."));
}

#[tokio::test]
async fn a_loopback_port_serves_the_same_world() {
    let scene = Scene::new();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let config = aws_sdk_ecs::config::Builder::from(&sdk(&scene.sim))
        .endpoint_url(format!("http://{}", listener.local_addr().unwrap()))
        .http_client(aws_smithy_http_client::Builder::new().build_http());
    tokio::spawn(scene.sim.clone().serve(listener));
    let list =
        aws_sdk_ecs::Client::from_conf(config.build()).list_container_instances().cluster("prod");

    scene.sim.inject(Fault::lost_reply("*").times(1));
    assert!(list.clone().send().await.is_err());
    assert_eq!(list.send().await.unwrap().container_instance_arns(), [scene.host]);
}
