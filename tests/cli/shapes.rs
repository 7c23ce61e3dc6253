//! Task definitions in the shapes that teams run. Each is released, and its plan is kept as a user
//! reads it.

use gatepost::cli::sample_account;
use serde_json::{Value, json};

use crate::harness::Staged;

/// Releases `shapes/NAME.json`, whose dry run must print `shapes/NAME.txt`. Gives the containers of
/// the step's task, each with the words that it ran.
fn release(name: &str, flags: &str) -> Vec<String> {
    let read = |extension| {
        let path = format!("{}/tests/cli/shapes/{name}.{extension}", env!("CARGO_MANIFEST_DIR"));
        std::fs::read_to_string(path).unwrap()
    };
    let definition: Value = serde_json::from_str(&read("json")).unwrap();
    let sandbox = Staged::start();
    sandbox.ecs("RegisterTaskDefinition", definition.clone());
    if definition["networkMode"] == "awsvpc" {
        sandbox.ecs("CreateService", sample_account::service(name, name));
        sandbox.skip(120);
    } else {
        sandbox.create_service(name, json!({}));
    }

    let line = format!("--cluster prod --service {name} {flags}");
    assert_eq!(sandbox.run(&format!("deploy --dry-run {line}")).exits(0).out, read("txt"));
    let status = sandbox.release(&format!("deploy {line}"));
    assert_eq!((sandbox.runs(name), &status["Warnings"]), (format!("{name}:2"), &json!([])));
    let containers = sandbox.steps().remove(0).containers.into_iter();
    containers.map(|it| format!("{}: {}", it.name, it.words.join(" ")).trim().to_owned()).collect()
}

#[test]
fn rails_behind_nginx() {
    let ran = release("rails", "--image acme/store:9f2c41d -- bin/rails db:migrate");
    assert_eq!(ran, ["rails: bin/docker-entrypoint bin/rails db:migrate"]);
}

#[test]
fn django_with_a_shell_entry_point() {
    let ran = release("django", "--image acme/portal:2.15.0 -- python manage.py migrate --noinput");
    assert_eq!(ran, ["django: python manage.py migrate --noinput"]);
}

#[test]
fn an_app_with_a_worker_and_a_pooler() {
    let ran = release("pooled", "--image acme/billing:88 --container api -- alembic upgrade head");
    assert_eq!(ran, ["api: alembic upgrade head", "pgbouncer: serve"]);
}

#[test]
fn an_app_that_logs_through_firelens() {
    let ran = release("firelens", "--image acme/search:3c9e1f7 -- npx prisma migrate deploy");
    assert_eq!(
        ran,
        ["node: npx prisma migrate deploy", "log-router: serve", "collector: --config=ecs.yaml"]
    );
}

#[test]
fn a_migration_in_an_init_container() {
    let ran = release("init", "--image acme/ledger:1.8.0 --container migrate -- ledger migrate up");
    assert_eq!(ran, ["certificates: fetch /certs", "migrate: ledger migrate up"]);
}
