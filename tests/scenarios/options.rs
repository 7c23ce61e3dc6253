//! Task options: init, stop timeout, stop signal and EBS volumes.

use gatepost::cli::local::RELAY_IMAGE;
use gatepost::cli::sample_account;
use gatepost_sim::{Program, VolumeFailure};
use serde_json::{Value, json};

use crate::daemons::daemon;
use crate::world::{World, assert_says, merged, migrate, spec, verdict, wait_secs};

const ROLE: &str = "arn:aws:iam::111122223333:role/volumes";

fn volumes(name: &str, ebs: Value) -> Value {
    json!([{"name": name, "managedEBSVolume": merged(json!({
        "roleArn": ROLE,
        "sizeInGiB": 20,
    }), ebs)}])
}

/// `web:4` and `agent:2`, which have the `configuredAtLaunch` volume `data` and the empty one
/// `scratch`.
fn with_volumes() -> World {
    let world = World::new();
    let declared =
        json!({"volumes": [{"name": "scratch"}, {"name": "data", "configuredAtLaunch": true}]});
    for definition in [sample_account::web("repo/web:4"), sample_account::agent("repo/agent:2")] {
        world.ecs("RegisterTaskDefinition", merged(definition, declared.clone()));
    }
    world
}

/// A release that only runs its step, on `web:4`.
fn gate(changes: Value) -> Value {
    let mut gate = merged(json!({"TaskDefinition": "web:4", "LaunchLike": "web"}), changes);
    gate["Services"] = Value::Null;
    gate
}

#[tokio::test(start_paused = true)]
async fn a_definition_with_every_field_differs_from_its_copy_only_in_what_the_options_change() {
    let world = World::new();
    let mut full: Value = serde_json::from_str(include_str!("releases/every_field.json")).unwrap();
    full["containerDefinitions"][0]["linuxParameters"]["initProcessEnabled"] = false.into();
    world.ecs("RegisterTaskDefinition", full.clone());
    let container = full["containerDefinitions"][0]["name"].clone();
    let mut changes = json!({
        "TaskDefinition": "full",
        "Container": container,
        "Init": true,
        "StopTimeout": "99s",
        "StopSignal": "sigquit",
    });
    if full["networkMode"] == "awsvpc" {
        changes["NetworkConfiguration"] =
            sample_account::service("", "")["networkConfiguration"].take();
    }
    world.put(changes).await;
    wait_secs(10).await;

    let mut expected = merged(world.definition("full:1"), json!({"family": "full-gatepost"}));
    let push = |list: &mut Value, item| list.as_array_mut().unwrap().push(item);
    let mount = |read_only| {
        json!({
            "sourceVolume": "gatepost-relay",
            "containerPath": "/gatepost",
            "readOnly": read_only,
        })
    };
    let main = &mut expected["containerDefinitions"][0];
    (main["linuxParameters"]["initProcessEnabled"], main["stopTimeout"]) = (true.into(), 99.into());
    let wrapper = ["/gatepost/gatepost-relay", "--signal", "QUIT", "--"].map(Value::from);
    main["entryPoint"].as_array_mut().unwrap().splice(..0, wrapper);
    push(&mut main["mountPoints"], mount(true));
    push(
        &mut main["dependsOn"],
        json!({"containerName": "gatepost-relay", "condition": "SUCCESS"}),
    );
    let mut copy = world.definition("full-gatepost:1");
    let installer = copy["containerDefinitions"].as_array_mut().unwrap().pop().unwrap();
    assert_eq!(copy["volumes"].as_array_mut().unwrap().pop().unwrap()["name"], "gatepost-relay");
    assert_eq!(copy, expected);
    let wanted = json!({
        "image": RELAY_IMAGE,
        "essential": false,
        "command": ["--install", "/gatepost"],
        "mountPoints": [mount(false)],
    });
    assert_eq!(merged(installer.clone(), wanted), installer);
}

#[tokio::test(start_paused = true)]
async fn a_hundred_releases_with_the_same_options_register_one_revision() {
    let world = World::new();
    let mut last = String::new();
    for number in 0..100 {
        let changes = json!({
            "TaskDefinition": "agent:1",
            "Services": null,
            "LaunchType": "EC2",
            "Init": true,
            "Command": migrate(0, 1),
            "Environment": {"N": number},
        });
        last = world.start(changes).await;
    }
    assert_eq!(verdict(&world.ended(&last).await), "SUCCEEDED");
    assert_eq!(
        world.steps().iter().filter(|task| task.definition == "agent-gatepost:1").count(),
        100
    );
    assert_eq!(world.count("RegisterTaskDefinition"), 1);
}

#[tokio::test(start_paused = true)]
async fn releases_wait_their_turn_at_register_task_definitions_one_call_a_second() {
    let world = World::new();
    let mut ids = Vec::new();
    for seconds in 1..=40 {
        let changes = json!({
            "TaskDefinition": "agent:1",
            "Services": null,
            "LaunchType": "EC2",
            "StopTimeout": seconds,
            "Lock": seconds,
        });
        ids.push(world.start(changes).await);
    }
    for id in &ids {
        assert_eq!(verdict(&world.ended(id).await), "SUCCEEDED");
    }
    let calls = world.sim.calls_to("RegisterTaskDefinition");
    assert_eq!(calls.iter().filter(|call| call.reply.is_ok()).count(), 40);
}

#[tokio::test(start_paused = true)]
async fn the_service_keeps_the_plain_definition_and_a_step_has_its_own_options() {
    let world = World::new();
    let steps = json!([{"Name": "a"}, {"Name": "b", "StopTimeout": 5}]);
    assert_eq!(
        verdict(&world.release(json!({"StopTimeout": "2m", "Steps": steps})).await),
        "SUCCEEDED"
    );
    let timeouts = world.steps().into_iter().map(|task| {
        world.definition(&task.definition)["containerDefinitions"][0]["stopTimeout"].clone()
    });
    assert_eq!(
        (timeouts.collect::<Value>(), world.web_runs().as_str()),
        (json!([120, 5]), "web:2")
    );
}

#[tokio::test(start_paused = true)]
async fn an_option_that_cannot_work_is_refused_by_name() {
    let world = with_volumes();
    let windows = json!({
        "family": "windows",
        "runtimePlatform": {"operatingSystemFamily": "WINDOWS_SERVER_2022_CORE"},
    });
    world.ecs("RegisterTaskDefinition", merged(sample_account::web("repo/windows:1"), windows));
    let plain = |changes| merged(json!({"TaskDefinition": "web:2"}), changes);
    world.sim.deny_repository("repo/web");
    for (changes, why) in [
        (plain(json!({"StopTimeout": 121})), "StopTimeout: is past Fargate's limit of 2m"),
        (plain(json!({"StopSignal": "SIGTRM", "EntryPoint": []})), "did you mean TERM?"),
        (plain(json!({"StopSignal": "QUIT"})), "StopSignal: needs EntryPoint ([] for none)"),
        (plain(json!({"EntryPoint": ["sh", "-c", "serve"]})), "Command: would never run"),
        (
            json!({"TaskDefinition": "windows", "StopSignal": "QUIT", "EntryPoint": []}),
            "StopSignal: needs Linux",
        ),
        (json!({}), "Volumes: is required, since the volume data of web:4 is configuredAtLaunch"),
        (
            json!({"Volumes": volumes("scratch", json!({}))}),
            "has no configuredAtLaunch volume \"scratch\"; it has data",
        ),
        (plain(json!({"Volumes": volumes("data", json!({}))})), "it has none"),
        (
            json!({"Volumes": volumes("data", json!({"roleArn": null}))}),
            "Volumes[0].ManagedEBSVolume.RoleArn: is required",
        ),
        (
            json!({"Volumes": volumes("data", json!({"sizeInGiB": null}))}),
            "SizeInGiB: is required, or else SnapshotId",
        ),
        (json!({"Volumes": volumes("data", json!({"volumeType": "io2"}))}), "Iops: is required"),
    ] {
        assert_says(&world.refuses("Release", spec(gate(changes))).await, &[why]);
    }
    world.sim.deny_repository("repo/agent");
    let commandless = daemon(json!({"StopSignal": "QUIT", "EntryPoint": ["nginx"]}));
    assert_says(&world.refuses("PutDaemon", commandless).await, &["StopSignal: needs Command"]);
}

#[tokio::test(start_paused = true)]
async fn a_stack_without_a_relay_image_refuses_a_stop_signal() {
    use gatepost::app::{App, Function};
    let world = World::new();
    let clusters = vec!["arn:aws:ecs:eu-west-1:111122223333:cluster/prod".into()];
    let config = gatepost::config::Config { clusters, ..Default::default() };
    let app = App::new(
        config,
        world.local.ports(),
        &gatepost::cli::local::sdk_config(world.sim.http_client()),
    );
    let request =
        json!({"Action": "Release", "Spec": spec(json!({"StopSignal": "QUIT", "EntryPoint": []}))});
    let refusal = app
        .invoke(
            Function::Api,
            &request.to_string(),
            (world.sim.now() + crate::world::secs(60)).into(),
        )
        .await;
    assert_says(&refusal.unwrap_err(), &["StopSignal: needs the stack's RelayImage"]);
}

#[tokio::test(start_paused = true)]
async fn a_step_borrows_its_services_volume_and_the_status_names_it() {
    let world = with_volumes();
    let tags = json!([{"resourceType": "volume", "tags": [{"key": "team", "value": "db"}], "propagateTags": "SERVICE"}]);
    let lent = volumes(
        "data",
        json!({
            "volumeType": "io2",
            "iops": 500,
            "filesystemType": "ext4",
            "tagSpecifications": tags,
        }),
    );
    world.ecs(
        "CreateService",
        merged(sample_account::service("db", "web:4"), json!({"volumeConfigurations": lent})),
    );
    let status = world.release(gate(json!({"LaunchLike": "db"}))).await;

    let mut expected = lent;
    expected[0]["managedEBSVolume"]["tagSpecifications"][0]
        .as_object_mut()
        .unwrap()
        .remove("propagateTags");
    assert_eq!(world.sim.calls_to("RunTask")[0].request["volumeConfigurations"], expected);
    wait_secs(20).await;
    let volume = world.sim.volumes().pop().unwrap();
    assert_eq!(
        (&status["Steps"][0]["Volume"], volume.exists),
        (&json!({"Name": "data", "Id": volume.id, "Kept": false}), false)
    );
}

#[tokio::test(start_paused = true)]
async fn a_volume_that_outlives_its_task_is_reported_for_a_step_and_for_a_daemon() {
    let world = with_volumes();
    let kept = volumes("data", json!({"terminationPolicy": {"deleteOnTermination": "false"}}));
    let status = world.release(gate(json!({"Volumes": kept}))).await;
    assert_eq!(
        status["Steps"][0]["Volume"],
        json!({"Name": "data", "Id": world.sim.volumes()[0].id, "Kept": true})
    );

    let status = world.roll_out(json!({"TaskDefinition": "agent:2", "Volumes": kept})).await;
    assert_eq!(
        (status["Volumes"].as_array().unwrap().len(), &status["KeptVolumes"]),
        (3, &Value::Null)
    );
    let (task, instance) =
        (world.history(&world.hosts[0]).remove(0), world.sim.instance_id(&world.hosts[0]));
    world.sim.remove_host(&world.hosts[0]);
    wait_secs(100).await;
    let volume = world.sim.volumes().into_iter().find(|volume| volume.task == task.arn).unwrap();
    assert_eq!(world.daemon().await["KeptVolumes"], json!([{"Host": instance, "Id": volume.id}]));
}

#[tokio::test(start_paused = true)]
async fn a_volume_that_fails_to_attach_gives_a_failure_that_says_so() {
    let world = with_volumes();
    world.sim.on_launch(|_| Some(Program::volume_fails(VolumeFailure::Role)));
    let given = volumes("data", json!({}));
    let said = ["its EBS volume did not attach", "unable to assume"];
    let status = world.release(gate(json!({"Volumes": given}))).await;
    assert_eq!(verdict(&status), "LaunchFailed");
    assert_says(&status["Summary"], &said);
    assert_says(
        &world.roll_out(json!({"TaskDefinition": "agent:2", "Volumes": given})).await["Summary"],
        &said,
    );
}

/// A container, as near as this machine comes: the relay installs itself, and the derived entry
/// point and command run with the shared volume at another path.
#[tokio::test(start_paused = true)]
async fn the_derived_entry_point_turns_a_real_stop_into_the_chosen_signal() {
    use std::io::{BufRead, BufReader};
    use std::process::{Command, Stdio};

    let world = World::new();
    let script =
        r#"n=$0; trap 'echo "USR1 for $n"; exit 7' USR1; echo up; while :; do sleep 0.1; done"#;
    let changes =
        json!({"StopSignal": "usr1", "EntryPoint": ["sh", "-c"], "Command": [script, "a b;$(c)"]});
    let launches = std::sync::Arc::new(std::sync::Mutex::new(Vec::new()));
    let seen = launches.clone();
    world.sim.on_launch(move |launch| {
        seen.lock()
            .unwrap()
            .push((launch.container.clone(), [&launch.entry_point[..], &launch.command].concat()));
        (launch.container == "gatepost-relay").then(|| Program::exits(0, crate::world::secs(0)))
    });
    assert_eq!(world.roll_out(changes).await["State"], "STEADY");

    let volume = tempfile::tempdir().unwrap();
    let words = |container: &str| -> Vec<String> {
        let launches = launches.lock().unwrap();
        let words = &launches.iter().find(|launch| launch.0 == container).unwrap().1;
        let moved = |word: &String| {
            word.strip_prefix("/gatepost")
                .map_or(word.clone(), |rest| format!("{}{rest}", volume.path().display()))
        };
        words.iter().map(moved).collect()
    };
    // Cargo builds the workspace's binaries side by side.
    let relay =
        std::path::Path::new(env!("CARGO_BIN_EXE_gatepost")).with_file_name("gatepost-relay");
    let installed = Command::new(relay).args(words("gatepost-relay")).status();
    assert!(installed.expect("run `cargo test` for the whole workspace").success());

    let words = words("agent");
    let mut container =
        Command::new(&words[0]).args(&words[1..]).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(container.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert_eq!(lines.next().unwrap(), "up");
    Command::new("sh").args(["-c", &format!("kill -TERM {}", container.id())]).status().unwrap();
    assert_eq!(lines.next().unwrap(), "USR1 for a b;$(c)");
    assert_eq!(container.wait().unwrap().code(), Some(7));
}
