//! Tables of cases for the rules.

use serde_json::{Value, json};
use strum::VariantArray;

use super::holdings::Holdings;
use super::rules::first_outside;
use super::{Thing, permit};
use crate::api::Action;
use crate::model::{Definition, Grant, Permission, Placement, Vpc};

fn definition(name: &str, task: &Value, container: &Value) -> Definition {
    let mut json = task.clone();
    json["containerDefinitions"] = json!([container]);
    json["containerDefinitions"][0]["name"] = "app".into();
    Definition::given(name.into(), json.into())
}

fn grant() -> Grant {
    Grant { name: "shop".into(), families: vec!["shop-*".into()], ..Grant::default() }
}

/// Whether a family that has `had` may get `wanted`. Each is a task's fields and a container's.
fn may_get(had: Option<&[Value; 2]>, wanted: &[Value; 2]) -> bool {
    let mut held = Holdings::default();
    let had = had.map(|[task, container]| definition("shop-web:1", task, container));
    held.add_family("shop-web", had.as_ref());
    let things = Thing::in_definition(&definition("shop-web", &wanted[0], &wanted[1]));
    first_outside(&grant(), &held, &things).is_none()
}

#[test]
fn a_family_keeps_each_power_that_it_has_and_gains_none() {
    let (task, container) = (|it| [it, json!({})], |it| [json!({}), it]);
    let volume = |it| task(json!({"volumes": [it]}));
    let linux = |it| container(json!({"linuxParameters": it}));
    let plain = task(json!({}));
    for power in [
        task(json!({"networkMode": "host"})),
        task(json!({"pidMode": "host"})),
        task(json!({"ipcMode": "host"})),
        task(json!({"enableFaultInjection": true})),
        task(json!({"somethingThatEcsAddsLater": {"on": true}})),
        volume(json!({"name": "v", "host": {"sourcePath": "/"}})),
        volume(json!({"name": "v", "dockerVolumeConfiguration": {"scope": "shared"}})),
        volume(json!({"name": "v", "efsVolumeConfiguration": {"fileSystemId": "fs-1"}})),
        container(json!({"privileged": true})),
        container(json!({"dockerSecurityOptions": ["apparmor:unconfined"]})),
        container(json!({"credentialSpecs": ["credentialspec:x"]})),
        container(json!({"resourceRequirements": [{"type": "GPU", "value": "1"}]})),
        linux(json!({"capabilities": {"add": ["SYS_ADMIN"]}})),
        linux(json!({"capabilities": {"add": ["ALL"]}})),
        linux(json!({"devices": [{"hostPath": "/dev/sda"}]})),
    ] {
        assert!(may_get(Some(&power), &power) && may_get(Some(&power), &plain), "{power:?}");
        assert!(!may_get(Some(&plain), &power) && !may_get(None, &power), "{power:?}");
    }
    for harmless in [
        task(json!({"networkMode": "bridge", "pidMode": "task", "cpu": "256"})),
        volume(json!({"name": "scratch", "host": {}})),
        container(json!({"privileged": false, "user": "app", "environment": []})),
        linux(json!({"initProcessEnabled": true, "capabilities": {"add": ["chown"]}})),
    ] {
        assert!(may_get(None, &harmless), "{harmless:?}");
    }
}

#[test]
fn to_undo_a_restriction_is_to_gain_a_power() {
    let mounted = |read_only| {
        let volumes = json!({"volumes": [{"name": "v", "host": {"sourcePath": "/proc"}}]});
        [volumes, json!({"mountPoints": [{"sourceVolume": "v", "readOnly": read_only}]})]
    };
    let plain = [json!({}), json!({})];
    let dropped = json!({"linuxParameters": {"capabilities": {"drop": ["NET_RAW"]}}});
    for (strict, loose) in [
        (mounted(true), mounted(false)),
        ([json!({}), dropped], plain.clone()),
        ([json!({}), json!({"dockerSecurityOptions": ["no-new-privileges"]})], plain),
    ] {
        assert!(may_get(Some(&loose), &strict) && !may_get(Some(&strict), &loose), "{strict:?}");
    }
}

#[test]
fn a_steps_network_is_part_of_one_services_and_no_mixture() {
    let vpc = |subnets: &str, groups: &str, public: &str| -> Vpc {
        let [subnets, groups] =
            [subnets, groups].map(|it| it.split_whitespace().collect::<Vec<_>>());
        let json = json!({"Subnets": subnets, "SecurityGroups": groups, "AssignPublicIp": public});
        serde_json::from_value(json).unwrap()
    };
    let placement = |vpc| Placement {
        network: Some(crate::model::Network { awsvpc_configuration: vpc }),
        ..Placement::default()
    };
    let own = [vpc("a b", "x y", "DISABLED"), vpc("c", "z", "ENABLED")];
    let held = Holdings { placements: own.map(placement).into(), ..Holdings::default() };
    for (wanted, expected) in [
        (Some(vpc("b", "y x", "DISABLED")), true),
        (Some(vpc("c", "z", "DISABLED")), true),
        (Some(vpc("a", "x", "ENABLED")), false),
        (Some(vpc("a", "z", "DISABLED")), false),
        (Some(vpc("a c", "x", "DISABLED")), false),
        (Some(vpc("a", "", "DISABLED")), false),
        (None, false),
    ] {
        let things = [Thing::Network(wanted)];
        assert_eq!(first_outside(&grant(), &held, &things).is_none(), expected, "{things:?}");
    }
}

#[test]
fn no_grant_reaches_grants_and_read_allows_only_what_changes_nothing() {
    let all = Grant { allow: Some(Permission::ALL.into()), ..grant() };
    let allowed = |grant: &Grant, is_dry_run, expected: bool| -> String {
        let actions = Action::VARIANTS.iter().copied();
        let kept = actions.filter(|it| permit(Some(grant), *it, is_dry_run).is_ok() == expected);
        kept.map(|it| format!("{it:?}")).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(allowed(&all, true, false), "PutGrant DeleteGrant ListGrants");
    assert_eq!(
        allowed(&Grant::read(), false, true),
        "GetRelease ListReleases ListServices GetDaemon GetCluster ListHosts ListAudit GetVersion"
    );
    assert_eq!(
        allowed(&Grant::read(), true, false),
        "GetLogs CancelRelease ResolveStep DeleteDaemon DeleteFleet PutGrant DeleteGrant ListGrants"
    );
}

#[test]
fn a_role_of_the_same_name_in_another_account_or_path_is_another_role() {
    let roles = ["arn:aws:iam::1:role/app/task", "bare"].map(str::to_owned).into();
    let held = Holdings { account: "1".into(), roles, ..Holdings::default() };
    let grant =
        Grant { roles: vec!["shop-*".into(), "arn:aws:iam::1:role/ebs/*".into()], ..grant() };
    for (role, expected) in [
        ("arn:aws:iam::1:role/app/task", true),
        ("task", true),
        ("arn:aws:iam::1:role/bank/task", false),
        ("arn:aws:iam::2:role/app/task", false),
        ("arn:aws:iam::1:role/bare", true),
        ("arn:aws:iam::2:role/bare", false),
        ("arn:aws:iam::1:role/any/shop-task", true),
        ("arn:aws:iam::2:role/shop-task", false),
        ("arn:aws:iam::1:role/shop-x/bank", false),
        ("arn:aws:iam::1:role/ebs/any", true),
    ] {
        let things = [Thing::Role(role.into())];
        assert_eq!(first_outside(&grant, &held, &things).is_none(), expected, "{role}");
    }
}
