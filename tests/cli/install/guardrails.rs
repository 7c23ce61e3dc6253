//! Installing in an organization that has rules for stacks, roles and buckets.

use gatepost_sim::ACCOUNT;

use super::parameters::role;
use super::{Account, FIRST};

#[test]
fn a_boundary_tags_and_a_service_role_are_there_from_the_first_call_to_the_last() {
    let account = Account::new();
    let flags = "--permissions-boundary org/limit --tag team=a=b --service-role deployer";

    let ran = account.run(&format!("{FIRST} {flags}"));
    ran.exits(0).says(&["policy/org/limit", "team=a=b", "role/deployer"]);
    account.build("x86_64", "two");
    account.run("install --tag cost=7 --yes").exits(0).says(&["cost=7 (new)"]);

    let boundary = format!("arn:aws:iam::{ACCOUNT}:policy/org/limit");
    assert_eq!(account.parameter("PermissionsBoundary"), boundary);
    let tags = [("cost", "7"), ("team", "a=b")].map(|(key, value)| (key.into(), value.into()));
    assert_eq!(account.cloud.stack().tags, tags.into());
    assert!(account.cloud.state().bucket_settings.contains("<Key>team</Key><Value>a=b</Value>"));
    account.run("uninstall --yes").exits(0);
    assert_eq!(account.cloud.state().roles_named, vec![Some(role("deployer")); 3]);
}

#[test]
fn a_boundary_and_tags_go_only_by_name() {
    let account = Account::new();
    let boundary = "arn:aws:iam::aws:policy/PowerUserAccess";
    account.run(&format!("{FIRST} --permissions-boundary {boundary} --tag team=a")).exits(0);
    assert_eq!(account.parameter("PermissionsBoundary"), boundary);

    account.run("install --remove-tag team --yes").exits(0).says(&["team=a (removed)"]);
    account.run("install --permissions-boundary none --yes").exits(0);

    assert!(account.cloud.stack().tags.is_empty());
    assert_eq!(account.parameter("PermissionsBoundary"), "");
}

#[test]
fn a_stack_is_deleted_as_the_role_that_is_given_now() {
    let account = Account::new();
    account.cloud.state().failure = Some("The role cannot be assumed");
    account.run(&format!("{FIRST} --service-role weak")).exits(1);

    account.run(&format!("{FIRST} --service-role strong")).exits(0);
    account.run("uninstall --service-role remover --yes").exits(0);

    let expected = ["weak", "strong", "strong", "remover"].map(|name| Some(role(name)));
    assert_eq!(account.cloud.state().roles_named, expected);
}

#[test]
fn a_service_role_that_cloudformation_would_not_take_is_no_success() {
    let account = Account::with_stack();

    account.run("install --service-role deployer --yes").exits(2).complains(&["new --tag"]);
    account.run("install --service-role deployer --tag team=a --yes").exits(0);

    assert_eq!(account.cloud.stack().role, Some(role("deployer")));
}

#[test]
fn a_bad_tag_boundary_or_service_role_is_refused_before_anything_is_made() {
    let account = Account::new();
    let many: Vec<_> = (0..51).map(|number| format!("--tag k{number}=v")).collect();
    for (flags, complaint) in [
        ("--tag team", "KEY=VALUE"),
        ("--tag team=", "KEY=VALUE"),
        ("--tag AWS:team=a", "aws:"),
        ("--tag team=a --remove-tag team", "both added and removed"),
        (&many.join(" "), "may have 50 tags"),
        ("--permissions-boundary arn:aws:iam::999988887777:policy/p", "of a policy in the account"),
        ("--service-role deploy-*", "of a role in the account"),
    ] {
        account.run(&format!("{FIRST} {flags}")).exits(2).complains(&[complaint]);
    }
    assert!(account.is_untouched());
}

#[test]
fn where_putting_a_public_access_block_is_denied_a_bucket_that_has_one_will_do() {
    for (blocks_new_buckets, code) in [(true, 0), (false, 2)] {
        let account = Account::new();
        account.cloud.state().denied = Some("s3:PutBucketPublicAccessBlock");
        account.cloud.state().blocks_new_buckets = blocks_new_buckets;

        account.run(FIRST).exits(code);

        let has_zip = !account.cloud.state().bucket.as_ref().unwrap().keys.is_empty();
        assert_eq!(has_zip, blocks_new_buckets);
    }
}
