//! The reader, on a spec with one key of each shape.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Command, Name, Problems, Spec, read};
use crate::model::{Environment, LaunchType, Seconds};

#[derive(Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
struct Sample {
    task_name: String,
    rerun: Option<bool>,
    #[schemars(range(max = 9))]
    count: Option<u32>,
    timeout: Option<Seconds>,
    launch_type: Option<LaunchType>,
    command: Option<Command>,
    environment: Option<Environment>,
    #[schemars(length(max = 2))]
    items: Option<Vec<Item>>,
}

#[derive(Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
#[schemars(extend("x-shorthand" = "Name"))]
struct Item {
    name: String,
}

impl Spec for Sample {
    fn check(&self, problems: &mut Problems) {
        problems.name("TaskName", Name::Word, &self.task_name);
        problems.positive("Timeout", self.timeout);
    }
}

/// Reads `keys` beside a good `TaskName`.
fn with(keys: &str) -> Result<Value, String> {
    whole(&format!(r#"{{"TaskName": "a", {keys}}}"#))
}

fn whole(json: &str) -> Result<Value, String> {
    let sample: Sample =
        read(&serde_json::from_str(json).unwrap()).map_err(|problems| problems.to_string())?;
    Ok(serde_json::to_value(sample).unwrap())
}

#[test]
fn values_are_understood_as_people_write_them() {
    for (keys, key, expected) in [
        (r#""rerun": "TRUE""#, "Rerun", json!(true)),
        (r#""RERUN": """#, "Rerun", Value::Null),
        (r#""Rerun": null"#, "Rerun", Value::Null),
        (r#""count": " 7 ""#, "Count", json!(7)),
        (r#""count": 7.0"#, "Count", json!(7)),
        (r#""time-out": "90""#, "Timeout", json!(90)),
        (r#""Timeout": "1h 30M""#, "Timeout", json!(5400)),
        (r#""launch_type": "managed-instances""#, "LaunchType", json!("MANAGED_INSTANCES")),
        (r#""Command": [" a ", "", 1, true]"#, "Command", json!([" a ", "", "1", "true"])),
        (
            r#""Environment": {"a_B": " é ", "A-b": "", "N": 0}"#,
            "Environment",
            json!({"a_B": " é ", "A-b": "", "N": "0"}),
        ),
        (
            r#""Environment": [{"name": "a", "VALUE": ""}, {"Key": "b", "value": "1"}]"#,
            "Environment",
            json!({"a": "", "b": "1"}),
        ),
        (r#""Items": ["a", {"name": "b"}]"#, "Items", json!([{"Name": "a"}, {"Name": "b"}])),
        (r#""Items": "a""#, "Items", json!([{"Name": "a"}])),
    ] {
        assert_eq!(with(keys).unwrap()[key], expected, "{keys}");
    }
}

#[test]
fn what_is_wrong_or_ambiguous_is_refused_with_its_path() {
    for (keys, expected) in [
        (r#""Comand": []"#, "Comand: unknown key; did you mean Command?"),
        (r#""Env": {}"#, "Env: unknown key; did you mean Environment?"),
        (r#""Items": [{"Name": "a", "Nme": 1}]"#, "Items[0].Nme: unknown key; did you mean Name?"),
        (r#""\u001b[2J": 1"#, "\\u{1b}[2J: unknown key"),
        (r#""TaskName": "b""#, "TaskName: is given twice"),
        (r#""task_name": "a""#, "TaskName: is given twice"),
        (r#""Rerun": "no""#, "Rerun: must be true or false, not \"no\""),
        (r#""Count": 10"#, "Count: must be a whole number from 0 to 9, not \"10\""),
        (r#""Count": 1.5"#, "Count: must be a whole number"),
        (r#""Timeout": "-5s""#, "Timeout: must be whole seconds"),
        (r#""Timeout": "500ms""#, "Timeout: must be whole seconds"),
        (r#""Timeout": "169h""#, "Timeout: \"169h\" is past the limit of 7 days"),
        (r#""Timeout": 0"#, "Timeout: must be more than zero"),
        (
            r#""LaunchType": "fargat""#,
            "LaunchType: \"fargat\" is not one of EC2, FARGATE, EXTERNAL, MANAGED_INSTANCES; did \
             you mean FARGATE?",
        ),
        (r#""Command": "rails db:migrate""#, "Command: must be a list of arguments"),
        (r#""Command": []"#, "Command: may not be empty"),
        (
            r#""Command": ["v", 1.10]"#,
            "Command[1]: was read as a number, which loses digits; put it in quotes",
        ),
        (r#""Environment": {"A": null}"#, "Environment.A: has no value"),
        (r#""Environment": {"A": "1", "A": "2"}"#, "Environment.A: is given twice"),
        (r#""Items": ["a", ""]"#, "Items[1]: is empty"),
        (r#""Items": ["a", "b", "c"]"#, "Items: has 3 items, and the limit is 2"),
    ] {
        let problems = with(keys).unwrap_err();
        assert!(
            problems.starts_with(expected) && problems.lines().count() == 1,
            "{keys}: {problems}"
        );
    }
}

#[test]
fn every_problem_is_told_at_once_and_none_twice() {
    let problems =
        whole(r#"{"TaskName": "a b", "Timeout": "soon", "Items": [{}], "X": 1}"#).unwrap_err();
    let paths: Vec<_> = problems.lines().map(|line| line.split(':').next().unwrap()).collect();
    assert_eq!(paths, ["Timeout", "Items[0].Name", "X", "TaskName"]);
    assert_eq!(whole("{}").unwrap_err(), "TaskName: is required");
}

#[test]
fn a_flood_of_problems_is_cut_short() {
    let keys: Vec<_> = (0..3000).map(|n| format!(r#""k{n}": 1"#)).collect();
    assert!(with(&keys.join(",")).unwrap_err().ends_with("\nand 2900 more"));
}
