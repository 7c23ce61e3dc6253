//! Grants, through the command.

use serde_json::json;

use crate::harness::{DEPLOY, Run, Staged, offline};

const GRANT: &str = "{Kind: Grant, Name: team, Cluster: prod, Services: [web], Allow: [read, run]}";

#[test]
fn a_grant_works_from_its_apply_to_its_delete() {
    let sandbox = Staged::hurried();
    let run = "run --cluster prod --service web --grant team -- echo 'a b'";
    sandbox.command("apply - --dry-run").feed(GRANT).exits(0).says(&["would make the grant team"]);
    sandbox.run(run).exits(2).complains(&["no function gatepost-api:team", "--grant"]);

    let arn = "arn:aws:lambda:eu-west-1:111122223333:function:gatepost-api:team";
    sandbox.command("apply -").feed(GRANT).exits(0).says(&[
        "made the grant",
        "InvokeFunction",
        arn,
    ]);
    let again = sandbox.command("apply - --json").feed(GRANT).exits(0).json();
    assert_eq!([&again["AliasArn"], &again["Policy"]["Statement"][0]["Resource"]], [arn; 2]);

    assert_eq!(sandbox.run(run).exits(0).out, "a b\n");
    let mut deploy = sandbox.command(&format!("{DEPLOY} -- migrate"));
    deploy.env("GATEPOST_GRANT", "team").run().exits(2).complains(&["add Release to its Allow"]);
    sandbox.command("apply - --grant prod").feed(GRANT).exits(2).complains(&["plain name"]);

    sandbox.command("delete -").feed(GRANT).exits(0).says(&["deleted the grant team"]);
    sandbox.run(run).exits(2);
    sandbox.run("delete --grant-name team").exits(0).says(&["there is no grant team"]);
    sandbox.run("history").exits(0).says(&[
        "deleted the grant",
        "Run",
        "echo 'a b'",
        "made the grant",
    ]);
    let history = sandbox.run("history --json --limit 1").exits(0).json();
    assert_eq!(
        [&history["Releases"][0]["Grant"], &history["Audit"][0]["Action"]],
        ["team", "DeleteGrant"]
    );
    assert_eq!(history["Releases"][0]["LambdaRequestId"].as_str().unwrap().len(), 36);
}

#[test]
fn the_sandbox_has_the_grants_that_an_install_makes() {
    let sandbox = Staged::hurried();
    let plan = format!("{DEPLOY} --dry-run --json -- migrate");
    for (grant, code) in [("read", 0), ("prod", 0), ("preview", 2)] {
        sandbox.command(&plan).env("GATEPOST_GRANT", grant).run().exits(code);
    }
    let started = sandbox.run(&format!("{DEPLOY} --grant prod --no-wait -- migrate"));
    started.exits(0).says(&["gatepost status", "--grant prod"]);
    let seen = sandbox.run("history --grant preview --json").exits(0).json();
    assert_eq!(seen["Releases"], json!([]));
}

#[test]
fn a_grant_that_cannot_be_meant_is_refused_offline() {
    for (spec, said) in [
        ("{Name: read, Cluster: prod, Allow: Run}", "the stack's own"),
        ("{Name: 12, Cluster: prod, Allow: Run}", "not digits alone"),
        ("{Name: a, Cluster: prod, Allow: [Deploy]}", "is not one of Read, Release"),
        ("{Name: a, Cluster: prod, Families: ['web:3']}", "Families[0]"),
        ("{Kind: Grant, Name: a, Cluster: prod, Service: web}", "did you mean Services"),
        ("{Kind: Grant, Name: a, Cluster: prod, Services: }", "Services"),
    ] {
        offline("validate -").feed(spec).exits(2).complains(&[said]);
    }
    // An unset variable must not mean the plain name.
    offline("history").env("GATEPOST_GRANT", "").run().exits(2).complains(&["empty"]);
    offline("install --grant prod").run().exits(2).complains(&["takes no --grant"]);
}
