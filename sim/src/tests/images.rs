use super::*;

fn with_digests(scene: &Scene) -> Vec<String> {
    let running = scene.sim.tasks().into_iter().filter(|task| task.stopping_at.is_none());
    running.filter_map(|task| task.container("app").digest.clone()).collect()
}

/// The digest that the service's newest revision gives for its container.
async fn revision_digest(scene: &Scene) -> Option<String> {
    let service = scene.service().await;
    let describe = scene.ecs.describe_service_revisions();
    let arn = service.current_service_revisions()[0].arn().unwrap();
    let found = describe.service_revision_arns(arn).send().await.unwrap();
    found.service_revisions()[0].container_images()[0].image_digest().map(str::to_owned)
}

#[tokio::test(start_paused = true)]
async fn a_tag_keeps_its_digest_until_it_is_pushed_over() {
    let Scene { sim, .. } = Scene::new();
    let first = sim.image_digest("registry:5000/web");
    assert_eq!(sim.image_digest("registry:5000/web:latest"), first);
    assert_ne!(sim.image_digest("registry:5000/web:1"), first);

    let second = sim.push_image("registry:5000/web:latest");
    assert_ne!(second, first);
    assert_eq!(sim.image_digest("registry:5000/web"), second);
    assert_eq!(sim.image_digest(&format!("registry:5000/web:latest@{first}")), first);
    sim.tag_image("registry:5000/web:2", &second);
    sim.on_pull(|tag| usize::from(tag == "latest"));
    assert_eq!(sim.image_digest("registry:5000/web:2"), second);
    assert_ne!(sim.image_digest("registry:5000/web"), second);
}

#[tokio::test(start_paused = true)]
async fn a_container_has_its_digest_once_it_has_started() {
    let scene = Scene::new();
    let digest = scene.sim.push_image("web");
    let arn = scene.run().await;
    assert_eq!(scene.task(&arn).await.containers()[0].image_digest(), None);

    wait(5).await;
    assert_eq!(scene.task(&arn).await.containers()[0].image_digest(), Some(digest.as_str()));
    assert_eq!(scene.events("Task").pop().unwrap()["containers"][0]["imageDigest"], digest);
}

#[tokio::test(start_paused = true)]
async fn a_service_keeps_its_digest_until_its_next_deployment() {
    let scene = Scene::new();
    scene.create_service(json!({}));
    let (old, new) = (scene.sim.image_digest("web"), scene.sim.push_image("web"));
    scene.stage("UpdateService", json!({"service": "web", "desiredCount": 3}));
    wait(60).await;
    assert_eq!(with_digests(&scene), [old.as_str(); 3]);
    assert_eq!(revision_digest(&scene).await, Some(old));

    scene.stage("UpdateService", json!({"service": "web", "forceNewDeployment": true}));
    assert_eq!(scene.service().await.current_service_revisions().len(), 2);
    assert_eq!(revision_digest(&scene).await, None);
    wait(120).await;
    assert_eq!(with_digests(&scene), [new.as_str(); 3]);
    assert_eq!(revision_digest(&scene).await, Some(new));
    assert_eq!(scene.service().await.current_service_revisions().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn without_version_consistency_each_task_of_a_service_pulls_the_tag() {
    let scene = Scene::new();
    scene.define(json!({"versionConsistency": "disabled"}));
    scene.create_service(json!({"taskDefinition": "web:2", "desiredCount": 1}));
    let digests = [scene.sim.image_digest("web"), scene.sim.push_image("web")];
    scene.stage("UpdateService", json!({"service": "web", "desiredCount": 2}));
    wait(60).await;
    assert_eq!(with_digests(&scene), digests);
    assert_eq!(revision_digest(&scene).await, None);
}

#[tokio::test(start_paused = true)]
async fn digests_may_be_missing_or_differ_between_a_revision_and_its_tasks() {
    for reports_digests in [true, false] {
        let options = Options::default();
        let scene =
            Scene::with(Options { reports_digests, tasks_give_build_digests: true, ..options });
        scene.create_service(json!({}));
        let task = scene.task(&scene.sim.tasks()[0].arn).await;
        let of_task = task.containers()[0].image_digest().map(str::to_owned);
        let of_revision = revision_digest(&scene).await;

        assert_eq!(of_revision, reports_digests.then(|| scene.sim.image_digest("web")));
        assert_eq!(of_task.is_some(), reports_digests);
        assert_eq!(of_revision != of_task, reports_digests);
        assert_eq!(with_digests(&scene).len(), 2);
    }
}
