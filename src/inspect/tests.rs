//! Inspection through the real ECR client, against the simulator.

use std::time::Duration;

use gatepost_sim::{ACCOUNT, Fault, Image, REGION, Sim};
use tokio::time::Instant;

use super::*;
use crate::app::{App, Function};
use crate::cli::local::{Local, sdk_config};
use crate::config::Config;
use crate::model::{Build, KnownImage, Platform};

/// A stack that is set up as a real one is, with no registry but ECR.
struct Stack {
    sim: Sim,
    cx: Context,
}

impl Stack {
    fn new() -> Self {
        let local = Local::new(Sim::new(jiff::Timestamp::UNIX_EPOCH), &[]);
        let app = App::new(Config::default(), local.ports(), &sdk_config(local.sim.http_client()));
        Self { cx: app.context(Function::Api, jiff::Timestamp::MAX), sim: local.sim }
    }

    async fn all(&self, images: impl IntoIterator<Item = String>) -> Inspections {
        inspect(&self.cx, images.into_iter().collect(), None).await
    }

    async fn one(&self, image: &str) -> Inspection {
        self.all([image.to_owned()]).await[image].clone()
    }

    async fn known(&self, image: &str) -> KnownImage {
        match self.one(image).await {
            Inspection::Known(known) => known,
            other => panic!("{image}: {other:?}"),
        }
    }

    async fn reported(&self, image: &str, report: Inspection) -> Inspection {
        let reported = [(image.to_owned(), report)].into();
        inspect(&self.cx, [image.to_owned()].into(), Some(&reported)).await[image].clone()
    }

    fn calls(&self) -> [usize; 4] {
        ["BatchGetImage", "GetDownloadUrlForLayer", "GetObject", "DescribePullThroughCacheRules"]
            .map(|operation| self.sim.calls_to(operation).len())
    }
}

fn ecr(name: &str) -> String {
    format!("{ACCOUNT}.dkr.ecr.{REGION}.amazonaws.com/{name}")
}

fn built_for(platforms: &[&str]) -> Image {
    Image { platforms: platforms.iter().map(|&it| it.into()).collect(), ..Image::default() }
}

fn linux(processor: &str) -> Platform {
    Platform { system: Some("linux".into()), processor: Some(processor.into()) }
}

fn with_digest(digest: &str) -> Inspection {
    Inspection::Known(KnownImage { digest: digest.into(), builds: Vec::new() })
}

#[track_caller]
fn assert_unknown(found: &Inspection, words: &str) {
    assert!(matches!(found, Inspection::Unknown(why) if why.contains(words)), "{found:?}");
}

#[tokio::test(start_paused = true)]
async fn an_index_gives_its_own_digest_and_only_the_builds_that_ecs_can_run() {
    let (stack, image) = (Stack::new(), ecr("web:1"));
    stack.sim.describe_image(&image, built_for(&["linux/s390x", "linux/amd64", "linux/arm64"]));
    let known = stack.known(&image).await;
    assert_eq!(known.digest, stack.sim.image_digest(&image));
    let platforms: Vec<_> = known.builds.iter().map(|build| build.platform.clone()).collect();
    assert_eq!(platforms, [linux("x86_64"), linux("arm64")]);
    assert_eq!(known.digests().count(), 3);
    assert_eq!(stack.calls(), [2, 2, 2, 0]);
}

#[tokio::test(start_paused = true)]
async fn a_single_image_is_its_own_build_with_all_that_its_config_says() {
    let (stack, image) = (Stack::new(), ecr("web"));
    let build = Build {
        digest: stack.sim.image_digest(&image),
        platform: linux("arm64"),
        entry_point: vec!["sh".into(), "-c".into()],
        command: vec!["serve".into()],
        stop_signal: Some("SIGQUIT".into()),
        labels: [("team".into(), "web".into())].into(),
    };
    let Build { entry_point, command, stop_signal, labels, .. } = build.clone();
    let platforms = vec!["linux/arm64".into()];
    stack
        .sim
        .describe_image(&image, Image { platforms, entry_point, command, stop_signal, labels });
    let expected = KnownImage { digest: build.digest.clone(), builds: vec![build] };
    assert_eq!(stack.known(&image).await, expected);
    assert_eq!(stack.calls(), [1, 1, 1, 0]);
}

#[tokio::test(start_paused = true)]
async fn no_type_of_manifest_is_translated() {
    let stack = Stack::new();
    let images: Vec<_> = (0..20).map(|tag| ecr(&format!("web:{tag}"))).collect();
    for image in &images[..10] {
        stack.sim.describe_image(image, built_for(&["linux/amd64"]));
    }
    for (image, found) in stack.all(images).await {
        assert_eq!(found.known().unwrap().digest, stack.sim.image_digest(&image));
    }
    let reply = stack.sim.calls_to("BatchGetImage").remove(0).reply.unwrap();
    let served = reply["images"].as_array().unwrap().iter();
    let types: BTreeSet<_> = served.map(|it| it["imageManifestMediaType"].as_str()).collect();
    assert_eq!(types.len(), 4);
}

#[tokio::test(start_paused = true)]
async fn a_digest_in_the_name_counts_and_the_tag_beside_it_does_not() {
    let stack = Stack::new();
    let old = stack.sim.image_digest(&ecr("web:1"));
    stack.sim.push_image(&ecr("web:1"));
    assert_eq!(stack.known(&ecr(&format!("web:1@{old}"))).await.digest, old);
    assert_unknown(&stack.one(&ecr("web@sha256:0a")).await, "InvalidImageDigest");
}

#[tokio::test(start_paused = true)]
async fn what_ecr_says_it_lacks_is_missing_and_spoils_no_other_answer() {
    let stack = Stack::new();
    let by_digest = format!("web@{}", stack.sim.image_digest(&ecr("web:1")));
    stack.sim.delete_image(&ecr("web:1"));
    stack.sim.delete_repository(&ecr("gone"));
    let found = stack.all(["web:1", &by_digest, "gone:1", "web:2"].map(ecr)).await;
    for name in ["web:1", &by_digest, "gone:1"] {
        assert_eq!(found[&ecr(name)], Inspection::Missing, "{name}");
    }
    assert!(found[&ecr("web:2")].known().is_some());
    assert_eq!(stack.calls()[3], 1);
}

#[tokio::test(start_paused = true)]
async fn not_found_proves_nothing_in_a_cache_or_in_what_may_be_one() {
    let stack = Stack::new();
    stack.sim.pull_through_cache(&ecr("hub"));
    stack.sim.delete_image(&ecr("hubble:1"));
    assert_unknown(&stack.one(&ecr("hub/nginx:1")).await, "cache does not have it yet");
    assert_eq!(stack.one(&ecr("hubble:1")).await, Inspection::Missing);

    stack.sim.inject(Fault::access_denied("DescribePullThroughCacheRules"));
    assert_unknown(&stack.one(&ecr("hubble:1")).await, "may be a pull-through cache");
}

#[tokio::test(start_paused = true)]
async fn a_denial_or_an_archived_image_is_unknown_at_once() {
    let (stack, began) = (Stack::new(), Instant::now());
    stack.sim.deny_repository(&ecr("secret"));
    stack.sim.archive_image(&ecr("web:old"));
    assert_unknown(&stack.one(&ecr("secret:1")).await, "AccessDeniedException");
    assert_unknown(&stack.one(&ecr("web:old")).await, "ImageInaccessible");

    stack.sim.inject(Fault::access_denied("GetObject"));
    let why = "Downloading the image's config failed: HTTP 403";
    assert_eq!(stack.one(&ecr("web:1")).await, Inspection::Unknown(why.into()));
    assert!(began.elapsed() < Duration::from_secs(1));
}

#[tokio::test(start_paused = true)]
async fn an_outage_is_unknown_after_ten_seconds_and_a_shorter_one_is_sat_out() {
    let faults = [Fault::server_error, Fault::throttle, Fault::lost_reply, Fault::hang_before];
    for operation in ["BatchGetImage", "GetDownloadUrlForLayer", "GetObject"] {
        for fault in faults.map(|fault| fault(operation)) {
            let stack = Stack::new();
            stack.sim.inject(fault.clone().times(2));
            stack.known(&ecr("web:1")).await;

            stack.sim.inject(fault.clone());
            let began = Instant::now();
            for found in stack.all(["web:1", "api:1"].map(ecr)).await.values() {
                assert_unknown(found, "failed");
                assert!(!format!("{found:?}").contains("Signature"), "{found:?}");
            }
            assert_eq!(began.elapsed().as_secs(), 10, "{fault:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_host_says_which_account_and_region_to_ask() {
    let stack = Stack::new();
    for host in [
        "444455556666.dkr.ecr.us-east-1.amazonaws.com",
        "444455556666.dkr.ecr-fips.us-east-2.amazonaws.com",
        "111122223333.dkr.ecr.cn-north-1.amazonaws.com.cn",
        "111122223333.dkr-ecr.ap-south-1.on.aws",
        "777788889999.dkr-ecr-fips.us-gov-west-1.on.aws",
    ] {
        let image = format!("{host}/team/web:1");
        let pushed = stack.sim.push_image(&image);
        assert_eq!(stack.known(&image).await.digest, pushed, "{host}");
    }
}

#[tokio::test(start_paused = true)]
async fn no_other_registry_is_called() {
    let stack = Stack::new();
    let images = [
        "nginx",
        "repo/web:1",
        "public.ecr.aws/docker/library/busybox:1",
        "111122223333.dkr.ecr.eu-west-1.amazonaws.com.example.com/web:1",
        "111122223333.dkr.ecr.example.com.eu-west-1.amazonaws.com/web:1",
        "example.com/111122223333.dkr.ecr.eu-west-1.amazonaws.com/web:1",
        "1111.dkr.ecr.eu-west-1.amazonaws.com/web:1",
    ];
    let found = stack.all(images.map(str::to_owned)).await;
    for image in images {
        assert_unknown(&found[image], "not in a private ECR registry");
    }
    assert_eq!(stack.sim.calls(), []);
}

#[tokio::test(start_paused = true)]
async fn a_local_stack_inspects_every_name_but_those_of_this_machine() {
    let local = Local::new(Sim::new(jiff::Timestamp::UNIX_EPOCH), &[]);
    let app = local.app(local.ports(), local.sim.http_client());
    let stack = Stack { cx: app.context(Function::Api, jiff::Timestamp::MAX), sim: local.sim };
    assert_unknown(&stack.one("127.0.0.1:5000/web:1").await, "not in a private ECR registry");
    assert_eq!(stack.sim.calls(), []);
    for image in ["web", "repo/web:1", "registry:5000/web:1", &ecr("web")] {
        assert_eq!(stack.known(image).await.digest, stack.sim.image_digest(image), "{image}");
    }
}

#[tokio::test(start_paused = true)]
async fn twenty_services_images_are_each_read_once_in_four_round_trips() {
    let stack = Stack::new();
    let tagged = (0..20).map(|n| ecr(&format!("app{}:{n}", n % 10)));
    let pinned = tagged.clone().map(|it| format!("{it}@{}", stack.sim.image_digest(&it)));
    let began = Instant::now();
    let found = stack.all(tagged.chain(pinned)).await;
    assert_eq!(began.elapsed(), 4 * gatepost_sim::Options::default().latency);
    assert_eq!(found.values().filter_map(Inspection::known).count(), 40);
    // Two batches for each repository, and the configs of three platforms for each image.
    assert_eq!(stack.calls(), [20, 60, 60, 0]);
}

#[tokio::test(start_paused = true)]
async fn more_images_than_one_call_takes_are_read_in_batches() {
    let found = Stack::new().all((0..101).map(|tag| ecr(&format!("web:{tag}")))).await;
    assert_eq!(found.values().filter_map(Inspection::known).count(), 101);
}

#[tokio::test(start_paused = true)]
async fn a_report_counts_only_where_the_stack_cannot_tell() {
    let (stack, report) = (Stack::new(), with_digest(&format!("sha256:{}", "a".repeat(64))));
    stack.sim.delete_image(&ecr("web:0"));
    stack.sim.deny_repository(&ecr("secret"));
    for image in [ecr("web:0"), ecr("web:1")] {
        assert_eq!(stack.reported(&image, report.clone()).await, stack.one(&image).await);
    }
    for image in ["nginx", &ecr("secret")] {
        assert_eq!(stack.reported(image, report.clone()).await, report);
        assert_eq!(stack.reported(image, Inspection::Missing).await, Inspection::Missing);
    }
    let failed = Inspection::Unknown("it needs\na password".into());
    assert_unknown(&stack.reported("nginx", failed).await, "registry, and it needs\\na password");
}

#[tokio::test(start_paused = true)]
async fn a_report_with_a_bad_digest_leaves_the_image_unknown() {
    let (stack, [a, b]) = (Stack::new(), ["a", "b"].map(|it| format!("sha256:{}", it.repeat(64))));
    let bad_build = KnownImage { digest: a.clone(), builds: vec![Build::default()] };
    for (image, report, flaw) in [
        ("nginx", with_digest("sha256:0a"), "malformed"),
        ("nginx", with_digest(&a.replace('a', "A")), "malformed"),
        ("nginx", Inspection::Known(bad_build), "malformed"),
        (&format!("nginx:1@{b}"), with_digest(&a), "not the one in its name"),
    ] {
        assert_unknown(&stack.reported(image, report).await, flaw);
    }
}
