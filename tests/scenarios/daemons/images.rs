//! What a daemon takes from its image.

use gatepost::cli::sample_account;
use gatepost_sim::Image;
use serde_json::{Value, json};

use super::daemon;
use crate::world::{World, assert_says, merged, wait_secs};

const IMAGE: &str = "111122223333.dkr.ecr.eu-west-1.amazonaws.com/proxy:1";
/// An image that the stack leaves to a request's sender. Nothing here calls its registry.
const ELSEWHERE: &str = "127.0.0.1:5000/proxy:1";

fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(str::to_owned).collect()
}

fn nginx() -> Image {
    Image { entry_point: words("/entry.sh"), command: words("nginx -g"), ..Image::default() }
}

/// `agent:2` runs `image`, with these changes to its container and to itself.
fn world_with(image: &str, container: Value, changes: Value) -> World {
    let world = World::new();
    let mut definition = merged(sample_account::agent(image), changes);
    let own = &mut definition["containerDefinitions"][0];
    *own = merged(own.take(), container);
    world.ecs("RegisterTaskDefinition", definition);
    world
}

fn world_of(image: Image) -> World {
    let world = world_with(IMAGE, json!({}), json!({}));
    world.sim.describe_image(IMAGE, image);
    world
}

fn quitting(changes: Value) -> Value {
    merged(json!({"TaskDefinition": "agent:2", "StopSignal": "SIGQUIT"}), changes)
}

impl World {
    /// The image of the daemon's latest copy, and what follows the relay's own name.
    async fn relayed(&self, changes: Value) -> (String, String) {
        self.put(quitting(changes)).await;
        wait_secs(10).await;
        let own = self.definition("agent-gatepost")["containerDefinitions"][0].take();
        let entry_point: Vec<String> = serde_json::from_value(own["entryPoint"].clone()).unwrap();
        (own["image"].as_str().unwrap().to_owned(), entry_point[1..].join(" "))
    }
}

#[tokio::test(start_paused = true)]
async fn a_daemon_with_a_stop_signal_and_no_entry_point_runs_its_images_own() {
    let world = world_of(nginx());

    assert_eq!(world.roll_out(quitting(json!({}))).await["State"], "STEADY");

    let pinned = format!("{IMAGE}@{}", world.sim.image_digest(IMAGE));
    assert_eq!(
        world.relayed(json!({})).await,
        (pinned, "--signal QUIT -- /entry.sh nginx -g".into())
    );
    assert_eq!(world.started_by("gatepost/daemon/").len(), 3);
    world.finish().await;
}

#[tokio::test(start_paused = true)]
async fn the_image_gives_only_what_docker_would_take_from_it_and_is_pinned_only_then() {
    for (container, spec, program, is_pinned) in [
        (json!({}), json!({"Command": ["serve"]}), "/entry.sh", true),
        (json!({"command": ["serve"]}), json!({}), "/entry.sh", true),
        (json!({"entryPoint": ["own"]}), json!({}), "own", true),
        (json!({}), json!({"EntryPoint": []}), "nginx -g", true),
        (json!({}), json!({"EntryPoint": ["own"], "Command": ["serve"]}), "own", false),
    ] {
        let world = world_with(IMAGE, container, json!({}));
        world.sim.describe_image(IMAGE, nginx());

        let (image, relayed) = world.relayed(spec).await;

        assert_eq!((relayed, image != IMAGE), (format!("--signal QUIT -- {program}"), is_pinned));
    }
}

#[tokio::test(start_paused = true)]
async fn the_specs_stop_signal_wins_over_the_images() {
    let world = world_of(Image { stop_signal: Some("SIGWINCH".into()), ..nginx() });

    let (image, relayed) = world.relayed(json!({"EntryPoint": ["own"], "Command": ["a"]})).await;

    assert_eq!((relayed.as_str(), image != IMAGE), ("--signal QUIT --from 28 -- own", true));
}

#[tokio::test(start_paused = true)]
async fn a_push_reaches_a_pinned_daemon_at_its_next_put() {
    let world = world_of(nginx());
    world.roll_out(quitting(json!({}))).await;

    let digest = world.sim.push_image(IMAGE);

    assert_eq!(world.relayed(json!({})).await.0, format!("{IMAGE}@{digest}"));
}

#[tokio::test(start_paused = true)]
async fn a_command_runs_whole_behind_the_images_shell_or_is_refused() {
    let spec = json!({"TaskDefinition": "agent:2", "Command": ["python", "agent.py"]});
    let world = world_of(Image { entry_point: words("sh -c"), ..Image::default() });
    world.put(spec.clone()).await;
    wait_secs(10).await;
    assert_eq!(world.history(&world.hosts[0])[0].command, ["python agent.py"]);

    let mut entry_point = words("sh -c");
    entry_point.push("IP=$(hostname -i | awk '{print $1}'); exec serve".into());
    let world = world_of(Image { entry_point, ..Image::default() });
    assert_says(&world.refuses("PutDaemon", daemon(spec)).await, &["Command: would never run"]);
}

#[tokio::test(start_paused = true)]
async fn a_step_behind_a_script_whose_only_parameter_is_awks_is_refused() {
    let script = "IP=$(hostname -i | awk '{print $1}'); exec serve";
    let refusal = World::new().refusal(json!({"EntryPoint": ["sh", "-c", script]})).await;
    assert_says(&refusal, &["Command: would never run"]);
}

#[tokio::test(start_paused = true)]
async fn an_image_is_inspected_only_if_an_option_needs_it() {
    let world = world_of(nginx());
    let stated = json!({"Init": true, "EntryPoint": ["own"], "Command": ["a"]});

    for changes in [json!({}), stated] {
        world.put(merged(json!({"TaskDefinition": "agent:2"}), changes)).await;
    }

    assert_eq!(world.count("BatchGetImage"), 0);
}

#[tokio::test(start_paused = true)]
async fn an_image_that_cannot_run_is_refused_unless_the_request_is_a_known_one() {
    let spec = daemon(quitting(json!({})));
    let world =
        world_with(IMAGE, json!({}), json!({"runtimePlatform": {"cpuArchitecture": "ARM64"}}));
    world.sim.describe_image(IMAGE, Image { platforms: words("linux/amd64"), ..nginx() });
    assert_says(
        &world.refuses("PutDaemon", spec.clone()).await,
        &["NotFound", "no build", "arm64"],
    );

    let world = world_of(nginx());
    let known = json!({"Action": "PutDaemon", "Spec": spec, "RequestId": "job-1"});
    let first = world.api(known.clone()).await;
    world.comes_to("STEADY").await;
    world.sim.delete_image(IMAGE);

    assert_says(&world.refuses("PutDaemon", spec).await, &["NotFound", "does not have"]);
    assert_eq!(world.api(known).await["Generation"], first["Generation"]);
}

#[tokio::test(start_paused = true)]
async fn only_a_sender_that_offers_to_inspect_is_asked_and_nothing_starts_meanwhile() {
    let world = world_with(ELSEWHERE, json!({}), json!({}));
    let spec = daemon(quitting(json!({})));
    assert_says(
        &world.refuses("PutDaemon", spec.clone()).await,
        &["StopSignal: needs EntryPoint", "could not be inspected, since"],
    );
    let before = world.local.store.items();

    let request = json!({"Action": "PutDaemon", "Spec": spec, "Inspected": {}, "Wait": true});

    assert_eq!(world.api(request).await, json!({"Inspect": [ELSEWHERE]}));
    assert_eq!(world.local.store.items(), before);
}

#[tokio::test(start_paused = true)]
async fn a_report_that_is_malformed_too_large_or_ambiguous_is_refused() {
    let world = world_with(ELSEWHERE, json!({}), json!({}));
    let digest = format!("sha256:{}", "0".repeat(64));
    let build = |processor, program| json!({"Digest": digest, "Platform": {"processor": processor}, "Command": [program]});
    let known = |builds| json!({ELSEWHERE: {"Known": {"Digest": digest, "Builds": builds}}});
    for (inspected, why) in [
        (json!({ELSEWHERE: "missing"}), "Inspected: unknown variant"),
        (json!({ELSEWHERE: {"Unknown": 5}}), "Inspected: invalid type"),
        (json!(""), "Inspected: invalid type"),
        (json!({ELSEWHERE: {"Unknown": "x".repeat(1 << 20)}}), "the limit is 1048576"),
        (known(json!([build("x86_64", "a"), build("arm64", "b")])), "whose builds differ"),
    ] {
        let spec = daemon(quitting(json!({})));
        let request = json!({"Action": "PutDaemon", "Spec": spec, "Inspected": inspected});
        assert_says(&world.try_api(request).await.unwrap_err(), &[why]);
    }
}

#[tokio::test(start_paused = true)]
async fn image_rolls_the_hosts_to_the_digest_that_its_tag_held_and_new_hosts_get_that_too() {
    let world = World::new();
    world.roll_out(json!({})).await;
    let digest = world.sim.image_digest("repo/agent:2");

    let status = world.roll_out(json!({"Image": "repo/agent:2"})).await;
    assert_eq!(status["State"], "STEADY");
    assert_says(&status["Images"], &["repo/agent:2"]);
    let pushed = world.sim.push_image("repo/agent:2");
    let late = world.sim.add_host("prod", gatepost_sim::Host::default());
    wait_secs(120).await;
    let runs = |host: &String| world.history(host).pop().unwrap().container("agent").digest.clone();
    assert!(world.hosts.iter().chain([&late]).all(|host| runs(host) == Some(digest.clone())));

    world.roll_out(json!({"Image": "repo/agent:2"})).await;
    assert!(world.hosts.iter().all(|host| runs(host) == Some(pushed.clone())));
    world.assert_never_doubled();
}

#[tokio::test(start_paused = true)]
async fn image_moves_a_daemon_service_and_is_refused_if_no_container_would_take_it() {
    let world = World::new().with_steered_service(json!({})).await;
    let keys = json!({"Service": "agent", "Image": "repo/agent:2"});
    assert_eq!(world.roll_out(keys).await["State"], "STEADY");
    let pinned = format!("repo/agent:2@{}", world.sim.image_digest("repo/agent:2"));
    for host in &world.hosts {
        let name = json!({"taskDefinition": world.service_task(host).definition});
        assert_says(&world.ecs("DescribeTaskDefinition", name), &[&pinned]);
    }

    let world = World::new();
    let why = world
        .refuses("PutDaemon", daemon(json!({"Image": ["repo/agent:2", "repo/other:2"]})))
        .await;
    assert_says(&why, &["Image", "repo/other"]);
}
