//! Task definitions from files, and variables.

use serde_json::{Value, json};

use crate::harness::{Folder, Run, Staged, offline};

const WEB: &str =
    "family: web\ncontainerDefinitions:\n  - name: app\n    image: repo/web:1\n    memory: 256\n";
const FLAGS: &str = "validate --json --cluster prod --service web --no-steps";

#[test]
fn a_path_in_a_spec_is_relative_to_that_file_and_a_flags_to_the_working_directory() {
    let other = WEB.replace("web:1", "web:2");
    let spec = "Cluster: prod\nServices: [web]\nSteps: []\nDefinitions: web.yaml\n";
    let folder =
        Folder::with(&[("ecs/release.yaml", spec), ("ecs/web.yaml", WEB), ("web.yaml", &other)]);
    for (flags, image) in [("", "repo/web:1"), ("--definition web.yaml", "repo/web:2")] {
        let spec = folder.run(&format!("validate --json ecs/release.yaml {flags}")).exits(0).json();
        let container = json!({"name": "app", "image": image, "memory": 256});
        assert_eq!(
            spec["Definitions"],
            json!([{"family": "web", "containerDefinitions": [container]}])
        );
    }
}

#[test]
fn what_ecs_describes_is_a_definition_file_that_changes_nothing() {
    let sandbox = Staged::start();
    let line = "deploy --cluster shop-staging --service web --no-steps --definition -";
    let would = |summary: &str| {
        let request = json!({"taskDefinition": "shop-staging-web", "include": ["TAGS"]});
        let described = sandbox.ecs("DescribeTaskDefinition", request);
        for file in [&described, &described["taskDefinition"]] {
            let mut dry_run = sandbox.command(&format!("{line} --dry-run --json"));
            let plan = dry_run.feed(format!("\u{feff}{file:#}\r\n")).exits(0).json();
            assert_eq!([&plan["Changes"], &plan["Warnings"]], [&json!([]); 2]);
            assert!(plan["Summary"].as_str().unwrap().contains(summary), "{plan}");
        }
        described.to_string()
    };

    // Only the first release has digests to add.
    let file = would("a new revision");
    sandbox.follow(&sandbox.send(line, &file)).exits(0);
    would("would leave web on shop-staging-web:2");
}

#[test]
fn a_wrong_definition_is_refused_with_its_file_and_the_place_in_it() {
    for (content, expected) in [
        (
            WEB.replace("256", "lots"),
            "ecs/web.yaml: containerDefinitions[0].memory: must be a whole",
        ),
        (WEB.replace("family", "famly"), "ecs/web.yaml: famly: unknown key; did you mean family?"),
        (
            format!("{WEB}    environment: {{KEY:s3cret}}\n"),
            "ecs/web.yaml: containerDefinitions[0].environment (entry 1)",
        ),
        (format!("{WEB}    user: 'open\n"), "ecs/web.yaml:"),
        (format!("{WEB}    links: [${{DB}}]\n"), "a value that holds ${NAME} needs quotes"),
        (format!("{WEB}---\n{WEB}"), "ecs/web.yaml: holds several documents"),
        ("- name: app\n".into(), "ecs/web.yaml: is a list, but must be a whole task definition"),
        (String::new(), "ecs/web.yaml: holds no task definition"),
    ] {
        let ran = Folder::with(&[("ecs/web.yaml", &content)])
            .run(&format!("{FLAGS} --definition ecs/web.yaml"));
        ran.exits(2).complains(&[expected]);
        assert!(!format!("{ran:?}").contains("s3cret"), "{ran:?}");
    }
    Folder::with(&[])
        .run(&format!("{FLAGS} --definition web.json"))
        .exits(2)
        .complains(&["web.json: cannot be read"]);
}

#[test]
fn a_variable_fills_one_value_whatever_it_holds_and_a_flag_stays_as_typed() {
    let definition =
        format!("{WEB}    cpu: ${{CPU}}\n    environment:\n      KEY: ${{KEY}}$${{HOME}}\n");
    let spec = "Cluster: ${ENV}\nServices: [web]\nDefinitions: ['${ENV}.yaml']\nEnvironment: {'$${ENV}': x}\n";
    let files = [
        ("r.yaml", spec),
        ("prod.yaml", &definition),
        ("a.env", "ENV=test\nCPU=1\n"),
        ("b.json", r#"{"CPU": 128}"#),
    ];
    let value = "\"x\"\nimage: ${ENV}, #";
    let line = format!(
        "validate --json --show-values r.yaml --vars a.env --vars b.json --var ENV=prod --var 'KEY={value}' -- echo '${{ENV}}'"
    );

    let spec = Folder::with(&files).run(&line).exits(0).json();

    let app: &Value = &spec["Definitions"][0]["containerDefinitions"][0];
    assert_eq!(app["environment"], json!([{"name": "KEY", "value": format!("{value}${{HOME}}")}]));
    assert_eq!(
        [&app["cpu"], &app["image"], &spec["Cluster"]],
        [&json!(128), &json!("repo/web:1"), &json!("prod")]
    );
    assert_eq!(
        [&spec["Command"], &spec["Environment"]],
        [&json!(["echo", "${ENV}"]), &json!({"${ENV}": "x"})]
    );
}

#[test]
fn a_missing_or_empty_variable_is_named_and_no_value_is_repeated() {
    let folder = Folder::with(&[(
        "r.yaml",
        "Cluster: ${ENV}\nTaskDefinition: web\nImage: ${IMAGE}\nCommand: [a]\n",
    )]);
    for (flags, expected) in [
        ("--var IMAGE=a", "r.yaml: Cluster: ${ENV} has no value; give it one with --var ENV="),
        ("--var ENV=prod --var IMAGE=", "r.yaml: Image: is empty once ${IMAGE} is replaced"),
        ("--var s3cret", "--var takes NAME=VALUE"),
    ] {
        let ran = folder.run(&format!("validate r.yaml {flags}"));
        assert!(!ran.exits(2).complains(&[expected]).err.contains("s3cret"));
    }
}

#[test]
fn a_definition_inside_a_spec_is_never_repeated_as_a_path_and_takes_variables_as_values() {
    let validate = |definition: &str, flags: &str| {
        let spec =
            json!({"Cluster": "prod", "Services": "web", "Steps": [], "Definitions": [definition]});
        offline(&format!("validate --json - {flags}")).feed(spec.to_string())
    };
    for definition in [&format!("{WEB}    environment: {{A: s3cret}}"), r#"[{"value":"s3cret"}]"#] {
        assert!(!format!("{:?}", validate(definition, "").exits(2)).contains("s3cret"));
    }
    let json = json!({"family": "web", "containerDefinitions": [{"name": "a", "image": "a", "user": "${X}"}]});
    let spec = validate(&json.to_string(), r#"--var 'X=a\t","name":"b'"#).exits(0).json();
    assert_eq!(spec["Definitions"][0]["containerDefinitions"][0]["user"], r#"a\t","name":"b"#);

    let nested =
        "Cluster: prod\nImage: a\nSteps: []\nServices: [{Name: web, TaskDefinition: '${X}'}]";
    offline("validate - --var X=").feed(nested).exits(2).complains(&["is empty once"]);
}

#[test]
fn one_file_of_daemons_is_applied_and_deleted_in_the_cluster_that_a_variable_names() {
    let (sandbox, file) =
        (Staged::hurried(), "Cluster: ${ENV}\nName: agent\nTaskDefinition: agent\n");
    let daemons = || {
        sandbox.run("status --json --cluster preview").json()["Daemons"].as_array().unwrap().len()
    };
    sandbox.command("apply - --var ENV=preview").feed(file).exits(0);
    assert_eq!(daemons(), 1);
    sandbox.command("delete - --var ENV=preview").feed(file).exits(0);
    assert_eq!(daemons(), 0);
}

#[test]
fn each_new_flag_becomes_its_key() {
    let line = format!(
        "{FLAGS} --image a/app:1 --image b/app:1 --image nginx=c/nginx:1 --publish cron \
         --max-failed-tasks 3 --capture-logs --force-new-deployment --launch-like api"
    );
    let expected = json!({
        "Kind": "Release", "Cluster": "prod", "Services": [{"Name": "web"}], "Steps": [], "After": [],
        "Image": ["a/app:1", "b/app:1"], "Images": {"nginx": "c/nginx:1"}, "Publish": ["cron"],
        "MaxFailedTasks": 3, "CaptureLogs": true, "ForceNewDeployment": true, "LaunchLike": "api",
    });
    assert_eq!(offline(&line).run().exits(0).json(), expected);
    // An older stack takes one image only as text.
    assert_eq!(offline(&format!("{FLAGS} --image a/app:1")).run().json()["Image"], "a/app:1");
    offline(&format!("{FLAGS} --image a/app:1 --max-failed-tasks 0")).run().exits(2);
}
