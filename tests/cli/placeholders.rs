//! Variables that have no value, and other tools' placeholders.

use std::fmt::Write;

use serde_json::{Value, json};

use crate::harness::{Folder, Ran, Run, Staged, offline};

const FLAGS: &str = "--cluster prod --service web --no-steps --definition web.json";
const RELEASE: &str = "Cluster: prod\nServices: [web]\nImage: repo/web:2\n";

fn definition(changes: &Value) -> String {
    let mut app = json!({"name": "app", "image": "repo/web:1", "memory": 256});
    app.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    json!({"family": "web", "containerDefinitions": [app]}).to_string()
}

fn validate(changes: &Value, flags: &str) -> Ran {
    Folder::with(&[("web.json", &definition(changes))])
        .run(&format!("validate --json --show-values {FLAGS} {flags}"))
}

fn app_of(ran: &Ran) -> Value {
    ran.exits(0).json()["Definitions"][0]["containerDefinitions"][0].take()
}

fn variable(value: &str) -> Value {
    json!({"environment": [{"name": "DB", "value": value}]})
}

fn log_option(key: &str, value: &str) -> Value {
    json!({"logConfiguration": {"logDriver": "awslogs", "options": {key: value}}})
}

fn secret(source: &str) -> Value {
    json!({"secrets": [{"name": "KEY", "valueFrom": source}]})
}

#[test]
fn a_forgotten_variable_is_refused_by_its_place_until_it_is_given() {
    for (changes, place) in [
        (secret("/shop/${STAGE}/key"), "secrets[0].valueFrom"),
        (variable("s3cret-${STAGE}"), "environment[0].value"),
        (json!({"environment": {"command": "${STAGE}"}}), "environment.command"),
        (log_option("tag", "${STAGE}"), "logConfiguration.options.tag"),
        (json!({"dockerLabels": {"stage": "${STAGE}"}}), "dockerLabels.stage"),
        (json!({"healthCheck": {"command": ["x"], "retries": "${STAGE}"}}), "healthCheck.retries"),
    ] {
        let ran = validate(&changes, "--var OTHER=1");
        let place = format!("web.json: containerDefinitions[0].{place}: ${{STAGE}} has no value");
        assert!(!ran.exits(2).complains(&[&place, "--var STAGE="]).err.contains("s3cret"));
        assert!(!app_of(&validate(&changes, "--var STAGE=3")).to_string().contains("${"));
    }
    validate(&variable("${A:-s3cret}"), "--var A=1").exits(2).complains(&["${A…} is not a var"]);
    let in_a_key = validate(&json!({"environment": {"${A}_URL": "x"}}), "--var A=DB");
    in_a_key.exits(2).complains(&["in its key", "list of {Name"]);
    let listed = json!({"environment": [{"Name": "${A}_URL", "Value": "x"}]});
    assert_eq!(app_of(&validate(&listed, "--var A=DB"))["environment"][0]["name"], "DB_URL");
}

#[test]
fn what_belongs_to_a_shell_or_a_program_goes_out_as_typed() {
    let script = json!(["sh", "-c", "echo ${PORT} ${A:-x} $A %A% {{.Name}}"]);
    for (changes, flags) in [
        (
            json!({"command": script, "entryPoint": script, "healthCheck": {"command": script}}),
            "--var A=1",
        ),
        (variable("${HOSTNAME} $A <A> %A%"), ""),
        (variable("$HOME <b> 100%d% {{.A}} {{ other }}"), "--var A=1"),
        (variable("arn:aws:lambda:eu-west-1:111122223333:function:f:$LATEST"), "--var A=1"),
        (log_option("tag", "${TAG} {{.Name}}/{{.ID}}"), ""),
    ] {
        let app = app_of(&validate(&changes, flags));
        changes.as_object().unwrap().iter().for_each(|(key, it)| assert_eq!(&app[key], it));
    }
    validate(&secret("/shop/${STAGE}"), "").exits(2);
}

#[test]
fn an_escape_and_a_variables_value_are_data() {
    let ran = validate(&variable("$${A} ${B}"), "--var A=1 --var 'B=${C} $A <A> {{ env `A` }}'");
    assert_eq!(app_of(&ran)["environment"][0]["value"], "${A} ${C} $A <A> {{ env `A` }}");
}

#[test]
fn another_tools_placeholder_is_refused_with_the_way_to_write_it() {
    for typed in [
        "$HOST",
        "<HOST>",
        "%HOST%",
        "{{ must_env `HOST` }}",
        "{{env \"HOST\" \"x\"}}",
        "{{ HOST }}",
    ] {
        for changes in [variable(&format!("db.{typed}")), secret(typed)] {
            let ran = validate(&changes, "--var HOST=h");
            ran.exits(2).complains(&["web.json: containerDefinitions[0].", "write ${HOST}"]);
        }
        validate(&secret(typed), "").exits(2).complains(&["another tool's placeholder"]);
    }
    for changes in [
        variable("{{ tfstate `aws_db_instance.main.address` }}"),
        variable("arn:aws:sqs:<REGION>:111122223333:jobs"),
        json!({"command": ["serve", "{{ must_env `PORT` }}"]}),
        log_option("awslogs-group", "/ecs/<APP>"),
    ] {
        validate(&changes, "").exits(2).complains(&["another tool's placeholder"]);
    }
    assert_eq!(
        app_of(&validate(&secret("${HOST}"), "--var HOST=h"))["secrets"][0]["valueFrom"],
        "h"
    );
}

#[test]
fn a_placeholder_that_an_image_or_a_flag_replaces_is_no_fault() {
    let sandbox = Staged::start();
    for image in ["${IMAGE}", "<IMAGE>", "$IMAGE", "{{ must_env `IMAGE` }}"] {
        let changes = json!({"image": image});
        validate(&changes, "--image repo/web:2").exits(2).complains(&["--image app=IMAGE"]);

        let line = "deploy --cluster prod --service web --no-steps --definition - --dry-run";
        let mut deploy = sandbox.command(&format!("{line} --image app=repo/web:2"));
        deploy.feed(definition(&changes)).exits(0).says(&["+ image: repo/web:2"]);
    }
    validate(&json!({"image": "repo/web:${TAG}"}), "--image repo/web:2").exits(0);

    let file =
        "Cluster: ${ENV}\nServices: ['${NAME}']\nImage: ${IMAGE}\nCommand: [a]\nLock: <LOCK>";
    let line = "validate - --json --cluster prod --service web --image repo/web:2 --lock '<db>'";
    let spec = offline(line).feed(file).exits(0).json();
    assert_eq!([&spec["Image"], &spec["Lock"]], [&json!("repo/web:2"), &json!("<db>")]);
}

#[test]
fn a_variable_may_leave_only_an_environment_value_empty() {
    for (more, place) in [
        ("Checks: [{Name: smoke, Command: '${SMOKE}'}]", "Checks[0].Command"),
        ("Checks: [{Name: smoke, Command: [sh, -c, '${SMOKE}']}]", "Checks[0].Command[2]"),
        ("Tags: {team: '${SMOKE}'}", "Tags.team"),
        ("Environment: ${SMOKE}", "Environment"),
        ("Definitions: ['${SMOKE}']", "Definitions[0]"),
    ] {
        let ran = offline("validate - --var SMOKE=").feed(format!("{RELEASE}Command: [a]\n{more}"));
        ran.exits(2).complains(&[&format!("standard input: {place}: is empty once ${{SMOKE}}")]);
    }
    let role = json!({"repositoryCredentials": {"credentialsParameter": "${A}"}});
    validate(&role, "--var A=").exits(2).complains(&["credentialsParameter: is empty once"]);
    assert_eq!(app_of(&validate(&variable("${A}"), "--var A="))["environment"][0]["value"], "");
}

#[test]
fn a_daemon_needs_its_variables_to_be_applied_but_only_its_names_to_be_deleted() {
    let sandbox = Staged::hurried();
    let file =
        "Cluster: ${ENV}\nName: agent\nTaskDefinition: agent\nEnvironment: {KEY: '${KEY}'}\n";
    let run = |line| sandbox.command(line).feed(file);

    run("apply - --var ENV=preview").exits(2).complains(&["Environment.KEY: ${KEY} has no value"]);
    run("apply - --var ENV=preview --var KEY=k").exits(0);
    run("delete -").exits(2).complains(&["Cluster: ${ENV} has no value"]);
    run("delete - --var ENV=preview").exits(0);
}

#[test]
fn validate_prints_a_variable_in_an_environment_only_when_asked() {
    let spec = format!(
        "{RELEASE}Definitions: web.json\nVersion: v${{N}}\n\
         Steps: [{{Name: a, Command: [a], Environment: [{{Name: PW, Value: '${{PW}}'}}]}}]\n\
         Environment: {{COUNT: '${{N}}', DEBUG: 1}}"
    );
    let folder =
        Folder::with(&[("r.yaml", &spec), ("web.json", &definition(&variable("u:${PW}@h")))]);
    let line = "validate r.yaml --json --var PW=s3cret --var N=1";

    let hidden = folder.run(line);

    assert!(!hidden.out.contains("s3cret"), "{hidden:?}");
    assert_eq!(app_of(&hidden)["environment"][0]["value"], "u:${PW}@h");
    assert_eq!(hidden.json()["Environment"], json!({"COUNT": "${N}", "DEBUG": "1"}));
    assert_eq!(hidden.json()["Version"], "v1");
    assert_eq!(folder.run(&format!("{line} --show-values")).out.matches("s3cret").count(), 2);
}

#[test]
fn a_dotenv_value_may_have_several_lines_and_use_earlier_names() {
    let read = |dotenv: &str, flags: &str| {
        let files = [
            ("web.json", &*definition(&variable("${V}"))),
            ("a.env", "PORT=5432"),
            ("b.env", dotenv),
        ];
        let line =
            format!("validate --json --show-values {FLAGS} --vars a.env --vars b.env {flags}");
        offline(&line).env("HOST", "from-the-shell").current_dir(Folder::with(&files).path()).run()
    };
    for (dotenv, flags, expected) in [
        ("V=\"one\r\n# two \\\"2\\\"\\n\" # why\r\nW=1", "", "one\n# two \"2\"\n"),
        ("V='one\n  ${HOST}'", "", "one\n  ${HOST}"),
        ("HOST=db\nV=${HOST}:${PORT}", "", "db:5432"),
        ("HOST=db\nV=\"${HOST} $${HOST}\"", "--var HOST=other", "other ${HOST}"),
    ] {
        assert_eq!(app_of(&read(dotenv, flags))["environment"][0]["value"], expected, "{dotenv}");
    }
    read("V=${HOST}\nHOST=db", "").exits(2).complains(&["b.env:1: ${HOST} has no value yet"]);
    read("V=db:$PORT", "").exits(2).complains(&["b.env:1: $PORT", "write ${PORT}"]);

    let doubling = (1..64).fold("V0=x\n".to_owned(), |mut text, n| {
        writeln!(text, "V{n}=${{V{0}}}${{V{0}}}", n - 1).unwrap();
        text
    });
    read(&doubling, "").exits(2).complains(&["limit of 2 MiB"]);
}
