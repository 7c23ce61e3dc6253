//! The spec reader, on random releases.

use proptest::collection::{btree_map, vec};
use proptest::option;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Map, Value, json};

use super::ReleaseSpec;

const SECRET: &str = "s3cr3t";

fn read(document: &Value) -> Result<ReleaseSpec, String> {
    let input = serde_json::from_str(&document.to_string()).unwrap();
    crate::spec::read(&input).map_err(|problems| problems.to_string())
}

/// Every key of the spec, at any depth, so that a new one is tried without being listed here.
fn keys() -> Vec<String> {
    fn collect(schema: &Value, keys: &mut Vec<String>) {
        for (name, inner) in schema.as_object().into_iter().flatten() {
            if name == "properties" {
                keys.extend(inner.as_object().unwrap().keys().cloned());
            }
            collect(inner, keys);
        }
    }
    let mut keys = Vec::new();
    collect(schemars::schema_for!(ReleaseSpec).as_value(), &mut keys);
    keys
}

fn key() -> impl Strategy<Value = String> {
    prop_oneof![9 => select(keys()), 1 => "[a-z=\u{1b}\r é]{0,6}"]
}

/// Real keys with values of any kind, which gets further into the reader than noise would.
fn junk() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        "(?s).{0,8}".prop_map(Value::from),
        select(vec!["", "web:2", "90s", "-1", "4294967296", "FARGATE", "true", "1e400"])
            .prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 40, 5, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..4).prop_map(Value::from),
            btree_map(key(), inner, 0..6).prop_map(|map| map.into_iter().collect()),
        ]
    })
}

prop_compose! {
    fn valid()(
        command in vec("(?s).{0,8}", 1..4),
        environment in btree_map("[A-Za-z_-]{1,6}", "(?s).{0,8}", 0..4),
        steps in 0..4_usize,
        timeout in option::of(1..=604_800_u32),
        rerun: bool,
        version in option::of("[a-f0-9.]{1,12}"),
        launch_type in option::of(select(vec!["EC2", "FARGATE", "MANAGED_INSTANCES"])),
    ) -> Value {
        let step = |n| json!({
            "Name": format!("step-{n}"),
            "Timeout": timeout,
            "Environment": environment,
        });
        json!({
            "Cluster": "prod",
            "TaskDefinition": "web:2",
            "Services": [{"Name": "web"}],
            "Command": command,
            "Environment": environment,
            "Steps": (0..steps).map(step).collect::<Value>(),
            "StepTimeout": timeout,
            "Rerun": rerun,
            "Version": version,
            "LaunchType": launch_type,
            "NetworkConfiguration": {"AwsvpcConfiguration": {"Subnets": ["subnet-1"]}},
        })
    }
}

/// The same spec as another person or tool might write it.
fn respell(value: &Value, key: &str, dice: &mut fastrand::Rng) -> Value {
    let spell = |word: &str, dice: &mut fastrand::Rng| -> String {
        let letter = |c: char| {
            let c = if dice.bool() { c.to_ascii_lowercase() } else { c.to_ascii_uppercase() };
            format!("{}{c}", ["", "", "_", "-"][dice.usize(..4)])
        };
        word.chars().map(letter).collect()
    };
    match value {
        Value::Object(map) if key == "Environment" && dice.bool() => {
            map.iter().map(|(name, value)| json!({"name": name, "value": value})).collect()
        }
        Value::Object(map) if key == "Services" && dice.bool() => map["Name"].clone(),
        Value::Object(map) if key != "Environment" => {
            map.iter().map(|(key, value)| (spell(key, dice), respell(value, key, dice))).collect()
        }
        Value::Array(items) => items.iter().map(|item| respell(item, key, dice)).collect(),
        Value::Number(seconds) if dice.bool() => format!("{seconds}s").into(),
        Value::Number(_) | Value::Bool(_) if dice.bool() => value.to_string().into(),
        Value::Null if dice.bool() => "".into(),
        Value::String(word) if key == "LaunchType" => spell(word, dice).into(),
        _ => value.clone(),
    }
}

/// The maps of a valid spec that hold keys, each with its path as a problem gives it.
fn maps(spec: &Value) -> Vec<(String, String)> {
    let steps = (0..spec["Steps"].as_array().unwrap().len())
        .map(|n| (format!("/Steps/{n}"), format!("Steps[{n}].")));
    let fixed = [
        ("", ""),
        ("/Services/0", "Services[0]."),
        ("/NetworkConfiguration", "NetworkConfiguration."),
    ];
    fixed.iter().map(|(pointer, path)| ((*pointer).into(), (*path).into())).chain(steps).collect()
}

fn map_at<'a>(spec: &'a mut Value, pointer: &str) -> &'a mut Map<String, Value> {
    spec.pointer_mut(pointer).unwrap().as_object_mut().unwrap()
}

proptest! {
    #[test]
    fn any_value_anywhere_is_read_or_refused_in_plain_text(
        mut spec in valid(),
        changes in vec((any::<Index>(), key(), junk()), 1..4),
    ) {
        let places = maps(&spec);
        for (place, key, value) in changes {
            if let Some(Value::Object(map)) = spec.pointer_mut(&place.get(&places).0) {
                map.insert(key, value);
            }
        }
        match read(&spec) {
            Ok(read_once) => prop_assert_eq!(read(&json!(read_once)), Ok(read_once)),
            Err(problems) => {
                prop_assert!(!problems.is_empty());
                prop_assert!(!problems.contains(|c: char| c.is_control() && c != '\n'), "{problems:?}");
            }
        }
    }

    #[test]
    fn every_spelling_is_the_same_spec_and_data_stays_as_typed(spec in valid(), seed: u64) {
        let expected = read(&spec).unwrap();
        prop_assert_eq!(&json!(expected.task.command), &spec["Command"]);
        prop_assert_eq!(&json!(expected.task.environment), &spec["Environment"]);
        let other = respell(&spec, "", &mut fastrand::Rng::with_seed(seed));
        prop_assert_eq!(read(&other), Ok(expected), "{}", other);
    }

    #[test]
    fn every_unknown_key_is_refused_at_once_with_its_path(
        mut spec in valid(),
        typos in vec((any::<Index>(), "Zz[a-z]{1,8}", junk()), 1..4),
    ) {
        let places = maps(&spec);
        for (place, key, value) in &typos {
            map_at(&mut spec, &place.get(&places).0).insert(key.clone(), value.clone());
        }
        let problems = read(&spec).unwrap_err();
        for (place, key, _) in &typos {
            let expected = format!("{}{key}: unknown key", place.get(&places).1);
            prop_assert!(problems.lines().any(|line| line.starts_with(&expected)), "{problems}");
        }
    }

    #[test]
    fn no_problem_repeats_an_environment_value(
        mut spec in valid(),
        key in select(vec!["Environment", "Enviroment", "env"]),
        environment in select(vec![
            json!(SECRET),
            json!([format!("KEY={SECRET}")]),
            json!({format!("KEY={SECRET}"): null}),
            json!({format!("KEY={SECRET}"): "1"}),
            json!({"KEY": [SECRET]}),
            json!({"KEY": SECRET.repeat(2000)}),
            json!([{"Name": "KEY", "Valu": SECRET}]),
            json!([{"Name": "KEY", "Value": SECRET}, {"Name": "KEY", "Value": SECRET}]),
        ]),
        place: Index,
    ) {
        let (pointer, _) = place.get(&maps(&spec)).clone();
        map_at(&mut spec, &pointer).insert(key.into(), environment);
        if let Err(problems) = read(&spec) {
            prop_assert!(!problems.contains(SECRET), "{problems}");
        }
    }
}
