//! What the command prints stays short with several services and ECR's long names.

use serde_json::json;

use super::{ROLLBACK, app, deploy, shop};

#[test]
fn five_services_share_a_block_of_the_plan_and_have_a_line_each_in_the_outcome() {
    let sandbox = shop();
    let mut services = String::new();
    for (name, tag) in [("admin", "1"), ("mailer", "0"), ("search", "1"), ("worker", "1")] {
        sandbox.register(name, &[app(tag, "old")]);
        sandbox.create_service(name, json!({}));
        services.extend([" --service ", name]);
    }
    let line = |flags| deploy("2", &format!("{services} --publish cron {flags} -- migrate"));

    let plan = sandbox.run(&line("--dry-run"));
    plan.exits(0).says(&["Changes to app, admin, search, worker, cron\n", "- image: shop:1"]);
    plan.says(&["Changes to mailer\n", "- image: shop:0"]);
    assert_eq!(plan.out.matches("Changes to").count(), 2);

    let id = sandbox.release(&line(""))["Id"].as_str().unwrap().to_owned();
    let code = format!("app=shop:2 ({})\n", &sandbox.digest("2")[..19]);
    assert_eq!(sandbox.run(&format!("status {id}")).exits(0).out.matches(&code).count(), 5);
    sandbox.run("history").exits(0).says(&[" shop:2; "]);

    let id = sandbox.outcome(ROLLBACK, "").exits(0).json()["Id"].as_str().unwrap().to_owned();
    let told = sandbox.run(&format!("status {id} --follow"));
    told.exits(0).says(&["Succeeded in", ":\n  ", "\n  no migration was undone"]);
}
