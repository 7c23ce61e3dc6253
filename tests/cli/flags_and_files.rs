//! What flags do to a file, and the build that a release says it comes from.

use serde_json::{Value, json};

use crate::harness::{DEPLOY, Ran, Run, Staged, canned, container, offline};

const SHOP: &str = "Cluster: prod\nServices: [app, jobs]\nCommand: [migrate]\nContainer: app\n";
const GATE: &str = "{Cluster: prod, LaunchLike: app, Image: 'repo/shop:2', TaskDefinition: app, Container: app, Command: [migrate]}";

fn validate(file: &str, flags: &str) -> Ran {
    offline(&format!("validate - --json {flags}")).feed(file)
}

fn specs_of(ran: &Ran) -> Vec<Value> {
    serde_json::Deserializer::from_str(&ran.exits(0).out).into_iter().map(Result::unwrap).collect()
}

/// The service `app` has the containers `app` and `proxy`, and `jobs` has only `app`.
fn shop() -> Staged {
    let app = container("app", "repo/shop:1", json!({}));
    let sandbox = Staged::with_app(&[app.clone(), container("proxy", "repo/proxy:1", json!({}))]);
    sandbox.register("jobs", &[app]);
    sandbox.create_service("jobs", json!({}));
    sandbox
}

/// The images that a service runs, with no digests.
fn images_of(sandbox: &Staged, service: &str) -> Vec<String> {
    let containers = sandbox.definition(&sandbox.runs(service))["containerDefinitions"].take();
    let images = containers.as_array().unwrap().iter().map(|it| it["image"].as_str().unwrap());
    images.map(|image| image.split('@').next().unwrap().to_owned()).collect()
}

#[test]
fn an_image_replaces_only_the_files_entry_for_its_name_or_repository() {
    for (images, flag) in [
        ("Images: {app: 'repo/shop:2', proxy: 'repo/proxy:2'}", "app=repo/shop:3"),
        ("Images: {app: 'repo/shop:2', proxy: 'repo/proxy:2'}", "repo/shop:3"),
        ("Image: ['repo/shop:${TAG}', 'repo/proxy:2']", "repo/shop:3"),
    ] {
        let sandbox = shop();
        let id = sandbox.send(&format!("deploy - --image {flag}"), &format!("{SHOP}{images}"));

        sandbox.follow(&id).exits(0);
        assert_eq!(images_of(&sandbox, "app"), ["repo/shop:3", "repo/proxy:2"], "{images} {flag}");
    }
}

#[test]
fn a_bare_image_is_refused_if_the_file_has_two_programs_from_its_repository() {
    for images in [
        "Images: {app: 'repo/shop:app-1', proxy: 'repo/shop:proxy-1'}",
        "Image: repo/shop:app-1\nImages: {proxy: 'repo/shop:proxy-1'}",
    ] {
        let file = format!("{SHOP}{images}");
        let bare = "--image repo/shop:app-2";
        validate(&file, bare)
            .exits(2)
            .complains(&["standard input: Images", "--image proxy=IMAGE"]);

        let spec =
            validate(&file, &format!("{bare} --image proxy=repo/shop:proxy-2")).exits(0).json();
        assert_eq!(spec["Images"]["proxy"], "repo/shop:proxy-2");
        assert!(!spec.to_string().contains("app-1"), "{spec}");
    }
    validate(SHOP, "--image a:1 --image a:2").exits(2).complains(&["--image NAME=IMAGE"]);
}

#[test]
fn a_service_narrows_a_file_and_the_output_says_what_is_left_out() {
    let sandbox = shop();
    let file = format!(
        "{SHOP}Image: ['repo/shop:2', 'repo/proxy:2']\nAfter: [{{Name: drop, Command: [drop]}}]"
    );

    let status = sandbox.follow(&sandbox.send("deploy - --service jobs", &file)).exits(0).json();

    assert_eq!(images_of(&sandbox, "jobs"), ["repo/shop:2"]);
    assert_eq!(sandbox.runs("app"), "app:1");
    assert_eq!(
        sandbox.steps().iter().map(|it| it.command.concat()).collect::<Vec<_>>(),
        ["migrate"]
    );
    assert!(status["Warnings"].to_string().contains("drop"), "{status}");
}

#[test]
fn only_is_sent_just_for_a_part_of_the_files_services() {
    let file = format!("{SHOP}Image: repo/shop:2");
    for (flags, services, only) in [
        ("--service jobs --service app", &["app", "jobs"][..], Value::Null),
        ("--service jobs --service api", &["app", "jobs", "api"], json!(["jobs", "api"])),
        ("--service api", &["api"], Value::Null),
    ] {
        let spec = validate(&file, flags).exits(0).json();
        let listed: Value = services.iter().map(|name| json!({"Name": name})).collect();
        assert_eq!([&spec["Services"], &spec["Only"]], [&listed, &only], "{flags}");
    }
}

#[test]
fn a_service_keeps_a_files_gates_and_leaves_out_its_other_specs() {
    let release = |rest| format!("{{Cluster: prod, Image: 'repo/shop:2', Steps: [], {rest}}}");
    let specs = [
        GATE.into(),
        release("Services: app"),
        release("Services: jobs"),
        release("Publish: cron"),
    ];
    let file = specs.join("\n---\n");

    let ran = validate(&file, "--service jobs --progress-timeout 5m");

    ran.complains(&["(spec 2) is left out", "(spec 4) is left out"]);
    let [gate, jobs] = &specs_of(&ran)[..] else { panic!("{ran:?}") };
    assert_eq!(*gate, validate(GATE, "").json());
    assert_eq!(
        [&jobs["Services"][0]["Name"], &jobs["ProgressTimeout"]],
        [&json!("jobs"), &json!(300)]
    );
    let two_and_another = "--service jobs --service app --service api";
    validate(&file, two_and_another).exits(2).complains(&["--service names api"]);
}

#[test]
fn no_wait_is_refused_if_services_would_not_wait_for_a_gate() {
    let (sandbox, release) =
        (shop(), "{Cluster: prod, Image: 'repo/shop:2', Steps: [], Services: jobs}");
    let deploy = |flags, specs: [&str; 2]| {
        sandbox.command(&format!("deploy - {flags}")).feed(specs.join("\n---\n"))
    };

    deploy("--no-wait", [GATE, release]).exits(2).complains(&[
        "(spec 2)",
        "(spec 1)",
        "leave out --no-wait",
    ]);
    assert_eq!(sandbox.run("history --json").json()["Releases"], json!([]));
    deploy("--dry-run", [GATE, release]).exits(0);
    deploy("--no-wait", [release, GATE]).exits(0);
}

#[test]
fn no_steps_takes_out_what_only_the_steps_needed() {
    let flyway =
        "{family: flyway, containerDefinitions: [{name: flyway, image: 'flyway:1', memory: 128}]}";
    let file = format!(
        "{SHOP}Image: repo/shop:2\nMemory: 256\nEnvironment: {{A: b}}\nDefinitions: [{flyway}]\n\
         Steps: [{{Name: migrate}}, {{Name: schema, TaskDefinition: flyway, Container: flyway}}]\n"
    );
    let sandbox = shop();
    for (checks, kept) in [
        ("", [false, false]),
        ("Checks: [{Name: smoke, Command: [smoke]}]", [false, true]),
        ("Checks: [{Name: again}]", [true, true]),
    ] {
        let file = format!("{file}{checks}");
        let spec = validate(&file, "--no-steps").exits(0).json();
        assert_eq!(["Command", "Memory"].map(|key| spec.get(key).is_some()), kept, "{checks}");

        let plan =
            sandbox.command("deploy - --no-steps --dry-run --json").feed(file).exits(0).json();
        assert!(!plan["Warnings"].to_string().contains("flyway"), "{plan}");
    }
}

const GITHUB: [(&str, &str); 2] = [
    ("GITHUB_WORKFLOW_REF", "a/b/.github/workflows/c.yml@refs/heads/main"),
    ("GITHUB_RUN_NUMBER", "7"),
];

#[test]
fn a_ci_system_gives_the_pipeline_and_the_build_even_to_a_dry_run() {
    let sandbox = Staged::start();
    let stack = canned::lambda(&sandbox.plan(&format!("{DEPLOY} --no-steps")));
    let in_parts = "GITHUB_REPOSITORY=a/b GITHUB_WORKFLOW=c GITHUB_RUN_NUMBER=7";
    let gitlab = "CI_PROJECT_PATH=a/b CI_PIPELINE_IID=7";
    for (variables, flags, expected) in [
        (
            format!("{in_parts} GITHUB_WORKFLOW_REF=a/b/c.yml@refs/heads/main"),
            "",
            json!(["a/b/c.yml@refs/heads/main", "7"]),
        ),
        (
            format!("{in_parts} GITHUB_WORKFLOW_REF=a/b/c.yml@refs/tags/v1"),
            "",
            json!(["a/b/c.yml@refs/tags", "7"]),
        ),
        (format!("{in_parts} GITHUB_REF=refs/tags/v2"), "", json!(["a/b/c@refs/tags", "7"])),
        (format!("{in_parts} GITHUB_REF_NAME=main"), "--build 9", json!(["a/b/c@main", "9"])),
        (format!("{gitlab} CI_COMMIT_REF_NAME=main"), "", json!(["a/b@main", "7"])),
        (
            format!("{gitlab} CI_COMMIT_REF_NAME=v1 CI_COMMIT_TAG=v1"),
            "",
            json!(["a/b@refs/tags", "7"]),
        ),
        (format!("{gitlab} CI_COMMIT_REF_NAME=main"), "--pipeline shop", json!(["shop", "7"])),
        ("CI=true".into(), "", json!([null, null])),
    ] {
        let line =
            format!("{DEPLOY} --no-steps --dry-run {flags} --endpoint-url {}", stack.endpoint);
        let pairs = variables.split(' ').map(|pair| pair.split_once('=').unwrap());
        sandbox.command(&line).envs(pairs).run().exits(0);

        let sent = stack.requests.recv().unwrap();
        assert_eq!(json!([sent["Pipeline"], sent["Build"]]), expected, "{variables}");
    }
    for (flags, complaint) in [
        ("--build 7", "--pipeline"),
        ("--pipeline a", "--build"),
        ("--pipeline a --build v7", "--build"),
    ] {
        offline(&format!("{DEPLOY} --no-steps {flags}")).run().exits(2).complains(&[complaint]);
    }
}

#[test]
fn an_earlier_run_of_a_workflow_does_not_replace_a_later_one_unless_it_is_allowed_to() {
    let sandbox = shop();
    let deploy = |run: &str, flags: &str| {
        let line = format!(
            "deploy --cluster prod --service jobs --image repo/shop:{run} --no-steps --no-wait {flags}"
        );
        sandbox.command(&line).envs(GITHUB).env("GITHUB_RUN_NUMBER", run).run()
    };
    sandbox.follow(deploy("102", "").exits(0).id()).exits(0);

    for flags in ["--json", "--json --dry-run"] {
        let refused = deploy("101", flags);
        assert_eq!(
            refused.exits(2).complains(&["--allow-older"]).json()["errorType"],
            "Gatepost.Outdated"
        );
    }
    sandbox.follow(deploy("101", "--allow-older").exits(0).id()).exits(0);
    assert_eq!(images_of(&sandbox, "jobs"), ["repo/shop:101"]);
}

#[test]
fn an_older_stack_is_spared_what_the_command_filled_in_and_not_what_was_typed() {
    let sandbox = Staged::start();
    let plan = sandbox.plan(&format!("{DEPLOY} --no-steps"));
    let stack = canned::lambda_with(move |request| match request.as_object().unwrap().len() {
        _ if request["Action"] == "GetVersion" => Ok(json!({"Version": "0.2.0"})),
        3 => Ok(plan.clone()),
        _ => Err(("InvalidSpec", "no")),
    });
    let file = "{Cluster: prod, Services: [app, jobs], Image: 'a:1', Publish: cron, Steps: [{Name: a, TaskDefinition: b}]}";
    let deploy = |flags| {
        let line = format!(
            "deploy - --service jobs --no-steps --dry-run --endpoint-url {} {flags}",
            stack.endpoint
        );
        sandbox.command(&line).envs(GITHUB).feed(file)
    };

    deploy("").exits(0).complains(&["no After and no Publish"]);

    let spec =
        json!({"Cluster": "prod", "Services": [{"Name": "jobs"}], "Image": "a:1", "Steps": []});
    let sent = stack.requests.try_iter().last().unwrap();
    assert_eq!(sent, json!({"Action": "Release", "DryRun": true, "Spec": spec}));
    deploy("--build 8").exits(2).complains(&["This needs a newer stack", "0.2.0"]);
}

#[test]
fn a_refusal_names_the_flag_that_gave_the_value_and_not_the_file() {
    let file = format!("{SHOP}Image: repo/shop:2\nLock: a\nProgressTimeout: 5m");
    for (flags, start) in [
        ("--progress-timeout soon", "--progress-timeout: "),
        ("--lock shop-${ENV}", "--lock: holds a ${"),
        ("--image repo/Proxy:2", "--image: "),
        ("--image proxy=repo/proxy", "--image for proxy: "),
        ("--service app --service a+b", "--service: "),
    ] {
        let ran = validate(&file, flags);
        ran.exits(2).complains(&[start]);
        assert!(!ran.err.contains("standard input: "), "{}", ran.err);
    }
    validate(&format!("{SHOP}Image: repo/shop"), "--image repo/proxy:2")
        .exits(2)
        .complains(&["standard input: Image[0]: "]);
    offline("run --cluster prod --service app --step-timeout soon -- ls")
        .feed("")
        .exits(2)
        .complains(&["--step-timeout: "]);
}

#[test]
fn so_does_a_refusal_by_the_stack() {
    let sandbox = shop();
    let file = format!("{SHOP}Image: repo/shop:2");
    for (line, start) in [
        ("deploy - --service app --service api", "--service: "),
        ("deploy - --dry-run --launch-like api", "--launch-like: "),
        ("run --cluster prod --service app --task-definition api -- ls", "--task-definition: "),
    ] {
        sandbox.command(line).feed(&file).exits(2).complains(&[start, "api"]);
    }
}
