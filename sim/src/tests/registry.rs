use aws_sdk_ecr::operation::batch_get_image::builders::BatchGetImageFluentBuilder;
use aws_sdk_ecr::types::ImageIdentifier;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use super::*;
use crate::{Fault, Image, TaskRecord};

const WEB: &str = "111122223333.dkr.ecr.eu-west-1.amazonaws.com/web";

/// `id` is a tag or a digest.
fn get(ecr: &aws_sdk_ecr::Client, repository: &str, id: &str) -> BatchGetImageFluentBuilder {
    let empty = ImageIdentifier::builder();
    let id = if id.contains(':') { empty.image_digest(id) } else { empty.image_tag(id) };
    ecr.batch_get_image().repository_name(repository).image_ids(id.build())
}

/// The image's digest, or the code of the failure or error.
async fn outcome(request: BatchGetImageFluentBuilder) -> String {
    match request.send().await {
        Ok(answer) => match answer.images().first() {
            Some(image) => image.image_id().unwrap().image_digest().unwrap().to_owned(),
            None => answer.failures()[0].failure_code().unwrap().to_string(),
        },
        Err(error) => error.code().unwrap().to_owned(),
    }
}

async fn manifest(request: BatchGetImageFluentBuilder) -> Value {
    serde_json::from_str(request.send().await.unwrap().images()[0].image_manifest().unwrap())
        .unwrap()
}

fn arm_only() -> Image {
    Image { platforms: vec!["linux/arm64".into()], ..Image::default() }
}

impl Scene {
    fn ecr(&self) -> aws_sdk_ecr::Client {
        aws_sdk_ecr::Client::new(&sdk(&self.sim))
    }

    /// A task of a new revision, once it has had time to start, and the reason why it stopped.
    async fn try_container(&self, changes: Value) -> (TaskRecord, String) {
        self.define(changes);
        let arn = self.run().await;
        wait(10).await;
        let reason = self.task(&arn).await.stopped_reason.unwrap_or_default();
        (self.sim.tasks().pop().unwrap(), reason)
    }

    async fn can_pull(&self, image: &str) -> bool {
        let (task, reason) = self.try_container(json!({"image": image})).await;
        let has_started = task.started_at.is_some();
        assert_eq!(reason.starts_with("CannotPullContainerError"), !has_started, "{reason}");
        has_started
    }
}

#[tokio::test(start_paused = true)]
async fn the_digests_that_stored_fixtures_hold_stay_as_they_are() {
    let Scene { sim, .. } = Scene::new();
    assert_eq!(
        sim.image_digest("repo/web:1"),
        "sha256:9867b17e88949faa07b074a744d6b6a17090bf0aa98c06cda66a252ac6cc0d88"
    );
    assert_eq!(
        sim.push_image("repo/web:1"),
        "sha256:23a051e8514ad5579aacfcfa1f7feef36e843067f3090cd7a56fbca41fece08d"
    );
}

#[tokio::test(start_paused = true)]
async fn an_index_lists_attestations_and_is_translated_unless_its_type_is_accepted() {
    let scene = Scene::new();
    let (ecr, digest) = (scene.ecr(), scene.sim.image_digest(&format!("{WEB}:1")));
    let index = manifest(get(&ecr, "web", "1")).await;
    let entries = index["manifests"].as_array().unwrap().iter();
    let systems: Vec<_> = entries.map(|it| it["platform"]["os"].as_str().unwrap()).collect();
    assert_eq!(systems, ["linux", "linux", "windows", "unknown", "unknown", "unknown"]);

    let accepting = |id, kind: &str| outcome(get(&ecr, "web", id).accepted_media_types(kind));
    let single = "application/vnd.docker.distribution.manifest.v2+json";
    assert_eq!(accepting("1", index["mediaType"].as_str().unwrap()).await, digest);
    assert_eq!(accepting(&digest, single).await, digest);
    let translated = accepting("1", single).await;
    assert!(translated.starts_with("sha256:") && translated != digest);
    assert!(!scene.can_pull(&format!("{WEB}@{translated}")).await);
}

#[tokio::test]
async fn a_config_is_downloaded_from_the_loopback_port() {
    let scene = Scene::new();
    scene.sim.describe_image(WEB, Image { stop_signal: Some("SIGQUIT".into()), ..arm_only() });
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let config = aws_sdk_ecr::config::Builder::from(&sdk(&scene.sim))
        .endpoint_url(format!("http://{address}"))
        .http_client(aws_smithy_http_client::Builder::new().build_http());
    tokio::spawn(scene.sim.clone().serve(listener));
    let ecr = aws_sdk_ecr::Client::from_conf(config.build());

    let manifest = manifest(get(&ecr, "web", "latest")).await;
    let request = ecr.get_download_url_for_layer();
    let request = request.layer_digest(manifest["config"]["digest"].as_str().unwrap());
    let elsewhere = request.clone().repository_name("api").send().await;
    assert_eq!(error_code(elsewhere), "LayersNotFoundException");
    let url = request.repository_name("web").send().await.unwrap().download_url.unwrap();
    let path = url.strip_prefix(&format!("http://{address}")).unwrap();

    scene.sim.inject(Fault::throttle("GetObject").times(1));
    for words in ["503 Service Unavailable", r#""StopSignal":"SIGQUIT""#] {
        let (mut stream, mut answer) = (TcpStream::connect(address).await.unwrap(), String::new());
        stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).await.unwrap();
        stream.read_to_string(&mut answer).await.unwrap();
        assert!(answer.contains(words), "{answer}");
    }
}

#[tokio::test(start_paused = true)]
async fn each_account_and_region_has_its_own_images() {
    let scene = Scene::new();
    let pushed = scene.sim.push_image("444455556666.dkr-ecr.us-east-1.on.aws/web:1");
    let east = sdk(&scene.sim).to_builder().region(Region::new("us-east-1")).build();
    let (here, there) = (scene.ecr(), aws_sdk_ecr::Client::new(&east));
    assert_eq!(outcome(get(&there, "web", "1").registry_id("444455556666")).await, pushed);
    assert_ne!(outcome(get(&here, "web", "1").registry_id("444455556666")).await, pushed);
    assert_ne!(outcome(get(&there, "web", "1")).await, pushed);
}

#[tokio::test(start_paused = true)]
async fn an_image_is_deleted_with_its_last_tag_or_by_its_digest() {
    let scene = Scene::new();
    let (ecr, [one, two]) = (scene.ecr(), [1, 2].map(|tag| format!("{WEB}:{tag}")));
    let digest = scene.sim.image_digest(&one);
    let pinned = format!("{one}@{digest}");
    scene.sim.tag_image(&two, &digest);
    scene.sim.delete_image(&one);
    assert_eq!(outcome(get(&ecr, "web", "1")).await, "ImageNotFound");
    assert!(!scene.can_pull(&one).await && scene.can_pull(&pinned).await);

    scene.sim.delete_image(&two);
    assert_eq!(outcome(get(&ecr, "web", &digest)).await, "ImageNotFound");
    assert!(!scene.can_pull(&pinned).await);

    let pushed = scene.sim.push_image(&one);
    assert_eq!(outcome(get(&ecr, "web", "1")).await, pushed);
    scene.sim.delete_image(&format!("{WEB}@{pushed}"));
    assert_eq!(outcome(get(&ecr, "web", "1")).await, "ImageNotFound");

    scene.sim.delete_repository(WEB);
    assert_eq!(outcome(get(&ecr, "web", "3")).await, "RepositoryNotFoundException");
}

#[tokio::test(start_paused = true)]
async fn a_service_cannot_replace_a_task_once_its_digest_is_deleted() {
    let scene = Scene::new();
    scene.create_service(json!({"desiredCount": 1}));
    scene.sim.delete_image("web");
    scene.sim.push_image("web");
    scene.stage("UpdateService", json!({"service": "web", "desiredCount": 2}));
    wait(10).await;
    assert_eq!(scene.sim.tasks()[1].stop_code, Some("TaskFailedToStart"));
}

#[tokio::test(start_paused = true)]
async fn a_denied_repository_still_serves_tasks() {
    let scene = Scene::new();
    scene.sim.deny_repository(WEB);
    assert_eq!(outcome(get(&scene.ecr(), "web", "1")).await, "AccessDeniedException");
    assert!(scene.can_pull(WEB).await);
}

#[tokio::test(start_paused = true)]
async fn a_cache_has_an_image_only_after_a_pull_by_its_tag() {
    let scene = Scene::new();
    let (ecr, image) = (scene.ecr(), format!("{WEB}/nginx:1"));
    let digest = scene.sim.image_digest(&image);
    scene.sim.pull_through_cache(WEB);
    let rules = ecr.describe_pull_through_cache_rules().send().await.unwrap();
    assert_eq!(rules.pull_through_cache_rules()[0].ecr_repository_prefix(), Some("web"));
    assert_eq!(outcome(get(&ecr, "web/nginx", "1")).await, "RepositoryNotFoundException");
    assert!(!scene.can_pull(&format!("{image}@{digest}")).await);

    assert!(scene.can_pull(&image).await && scene.can_pull(&format!("{image}@{digest}")).await);
    assert_eq!(outcome(get(&ecr, "web/nginx", "1")).await, digest);
    assert_eq!(outcome(get(&ecr, "web/nginx", "2")).await, "ImageNotFound");
}

#[tokio::test(start_paused = true)]
async fn a_task_needs_a_build_for_its_hosts_processor() {
    let scene = Scene::new();
    scene.sim.describe_image("web", arm_only());
    assert!(!scene.can_pull("web").await);
    scene.sim.remove_host(&scene.host);
    let attributes = [("ecs.cpu-architecture".into(), "arm64".into())].into();
    scene.sim.add_host("prod", Host { attributes, ..Host::default() });
    assert!(scene.can_pull("web").await);
}

#[tokio::test(start_paused = true)]
async fn an_images_own_words_count_where_the_definition_has_none() {
    let scene = Scene::new();
    let (entry_point, command) = (vec!["nginx".into()], vec!["-g".into()]);
    let stop_signal = Some("SIGQUIT".into());
    scene
        .sim
        .describe_image("web", Image { entry_point, command, stop_signal, ..Image::default() });
    for (changes, words) in [
        (json!({}), "nginx -g"),
        (json!({"command": ["-t"]}), "nginx -t"),
        (json!({"entryPoint": ["true"]}), "true"),
    ] {
        let (task, _) = scene.try_container(changes).await;
        assert_eq!(task.container("app").words.join(" "), words);
        assert_eq!(task.container("app").stop_signal, "SIGQUIT");
    }
}

#[tokio::test(start_paused = true)]
async fn a_tag_beside_a_digest_still_chooses_the_program_but_not_the_code() {
    let scene = Scene::new();
    scene.sim.on_launch(|it| (it.image == "web:bad").then(|| Program::exits(7, secs(1))));
    let digest = scene.sim.push_image("web:other");
    let (task, _) = scene.try_container(json!({"image": format!("web:bad@{digest}")})).await;
    let app = task.container("app");
    assert_eq!((app.exit_code, &app.digest), (Some(7), &Some(digest)));
}

#[tokio::test(start_paused = true)]
async fn a_revision_is_registered_by_whoever_signed_the_request() {
    let scene = Scene::new();
    let register = async || {
        let app = aws_sdk_ecs::types::ContainerDefinition::builder().name("app").image("web");
        let request = scene.ecs.register_task_definition().family("web");
        let answer = request.container_definitions(app.memory(64).build()).send().await.unwrap();
        answer.task_definition.unwrap().registered_by.unwrap()
    };
    assert_eq!(register().await, "arn:aws:iam::111122223333:user/test");
    scene.sim.add_function("test", "role", "function");
    assert_eq!(register().await, "arn:aws:sts::111122223333:assumed-role/role/function");
    let staged = scene.stage("DescribeTaskDefinition", json!({"taskDefinition": "web:1"}));
    assert!(staged["taskDefinition"]["registeredBy"].as_str().unwrap().ends_with("/terraform"));
}
