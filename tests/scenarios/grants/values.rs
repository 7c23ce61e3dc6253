//! Generating requests. Their keys come from the API's own schema, so a new key fails the test until
//! it has values here.

use std::process::Command;
use std::sync::LazyLock;

use fastrand::Rng;
use serde_json::{Value, json};

use super::company::{definition, network, role};
use crate::world::{merged, migrate};

static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    let mut command = Command::new(env!("CARGO_BIN_EXE_gatepost"));
    let printed = command.args(["schema", "--api"]).env_clear().output().unwrap().stdout;
    serde_json::from_slice::<Value>(&printed).unwrap()["definitions"].take()
});

pub fn actions() -> impl Iterator<Item = String> {
    let names = SCHEMA.as_object().unwrap().keys();
    names.filter_map(|name| name.strip_suffix("Request")).map(str::to_owned)
}

pub struct Generator {
    pub dice: Rng,
    /// Of every release so far, whoever started it.
    pub ids: Vec<String>,
}

impl Generator {
    pub fn one_of<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.dice.usize(..items.len())].clone()
    }

    fn app(&mut self) -> &'static str {
        self.one_of(&["shop", "shop", "shop", "bank"])
    }

    fn service(&mut self) -> String {
        format!("{}-{}", self.app(), self.one_of(&["web", "web", "worker"]))
    }

    fn family(&mut self) -> String {
        let family = format!("{}-{}", self.app(), self.one_of(&["web", "worker", "cron"]));
        self.one_of(&[&*family, &family, &family, &family, &family, "vault-web"]).to_owned()
    }

    /// One that would be accepted by the plain name, with a few more of its action's keys.
    pub fn request(&mut self, action: &str) -> Value {
        let schema = &SCHEMA[format!("{action}Request")];
        let (keys, of_spec) = match action {
            "Release" => ("", "Cluster Services Image Command"),
            "Run" => ("", "Cluster Service Command"),
            "PutDaemon" => ("", "Cluster Name"),
            "PutFleet" => ("", "Cluster AutoScalingGroup"),
            "PutGrant" => ("", "Cluster Name Allow"),
            "Rollback" => (self.one_of(&["Id", "Cluster Service"]), ""),
            "GetLogs" => (self.one_of(&["Id", "Cluster Service", "Cluster Name"]), ""),
            "Freeze" | "Unfreeze" => (self.one_of(&["Lock", "Cluster Service", "Cluster"]), ""),
            _ => ("", ""),
        };
        let mut request = json!({"Action": action});
        let required = schema["required"].as_array().unwrap().iter().filter_map(Value::as_str);
        for key in
            required.chain(keys.split_whitespace()).filter(|it| !["Action", "Spec"].contains(it))
        {
            request[key] = self.value(key);
        }
        for key in of_spec.split_whitespace() {
            request["Spec"][key] = self.value(key);
        }
        if action == "PutDaemon" {
            request["Spec"]["TaskDefinition"] = format!("{}-agent", self.app()).into();
        }
        let most = self.dice.usize(..=1);
        self.add_keys(&mut request, schema, most);
        if !of_spec.is_empty() {
            let most = self.dice.usize(..=2);
            self.add_keys(&mut request["Spec"], &schema["properties"]["Spec"], most);
        }
        request
    }

    /// Every key gets a value, so that one with none is noticed, and a few are kept. Those that name
    /// something are likelier.
    fn add_keys(&mut self, object: &mut Value, schema: &Value, count: usize) {
        const NAMING: &str =
            "Definitions LaunchLike Lock NetworkConfiguration Publish Supersede TaskDefinition";
        let keys = schema["properties"].as_object().unwrap().keys();
        let mut all = Vec::new();
        for key in keys.filter(|key| !["Action", "Spec"].contains(&key.as_str())) {
            let weight = if NAMING.split(' ').any(|it| it == key) { 8 } else { 1 };
            all.extend(vec![(key, self.value(key)); weight]);
        }
        for (key, value) in self.dice.choose_multiple(all, count) {
            object[key] = value;
        }
    }

    fn given(&mut self) -> Value {
        let (family, other) = (self.family(), self.family());
        let mut given = definition(&family);
        let container = &mut given["containerDefinitions"][0];
        match self.dice.usize(..5) {
            0 => container["linuxParameters"] = json!({"capabilities": {"add": ["SYS_PTRACE"]}}),
            1 => given["taskRoleArn"] = role(&format!("{other}-role")).into(),
            2 => given["executionRoleArn"] = role(&format!("{other}-role")).into(),
            _ => {
                container["environment"] =
                    json!([{"name": "N", "value": self.dice.u8(..).to_string()}])
            }
        }
        given
    }

    fn value(&mut self, key: &str) -> Value {
        let (app, number) = (self.app(), self.dice.u8(2..));
        match key {
            "Cluster" => self.one_of(&[vec!["prod"; 11], vec!["empty"]].concat()).into(),
            "Service" | "LaunchLike" => self.service().into(),
            "Services" | "Only" => {
                let mut names = vec![self.service()];
                names.extend(Some(self.service()).filter(|it| number < 60 && *it != names[0]));
                names.into()
            }
            "TaskDefinition" => self.family().into(),
            "Families" | "Publish" | "LeftOutDefinitions" => json!([self.family()]),
            "Definitions" => json!([self.given()]),
            "Lock" => {
                let default = format!("prod/{}", self.family());
                self.one_of(&[format!("{app}-db"), format!("{app}-other"), default]).into()
            }
            "NetworkConfiguration" => network(self.one_of(&["shop", "bank", "vault"])),
            "Volumes" => {
                let ebs = json!({"RoleArn": role("vault-web-role"), "SnapshotId": "snap-vault"});
                json!([{"Name": "data", "ManagedEBSVolume": ebs}])
            }
            "Steps" | "Checks" | "After" => {
                let step = json!({"Name": key, "Command": migrate(0, 2)});
                let family = Some(self.family()).filter(|_| number < 128);
                json!([merged(step, json!({"TaskDefinition": family}))])
            }
            "Id" | "To" => self.one_of(&self.ids.clone()).into(),
            "Name" => format!("{app}-agent").into(),
            "Needs" => json!([format!("{app}-agent")]),
            "Image" => format!("repo/code:{number}").into(),
            "Images" => json!({"app": format!("repo/code:{number}")}),
            "Command" => migrate(i32::from(number < 30), 5),
            "RequestId" | "Version" | "Pipeline" | "TaskToken" => format!("t{}", number % 3).into(),
            "Step" => "migrate".into(),
            "As" => "Failed".into(),
            "AutoScalingGroup" => "hosts".into(),
            "Allow" => json!(["Release"]),
            "Roles" | "Locks" => json!(["*"]),
            "Base" => self.one_of(&["Service", "Latest"]).into(),
            "OnFailure" => "Rollback".into(),
            "LaunchType" => self.one_of(&["EC2", "FARGATE"]).into(),
            "CapacityProviderStrategy" => json!([{"CapacityProvider": "FARGATE", "Weight": 1}]),
            "PlacementConstraints" => json!([{"Type": "distinctInstance"}]),
            "PlatformVersion" => "1.4.0".into(),
            "Container" => "app".into(),
            "RunIfChanged" => "migrations".into(),
            "Sidecars" => json!([]),
            "EntryPoint" => json!(["env"]),
            "Environment" | "SetEnvironment" | "Tags" => json!({"N": number}),
            "Cpu" | "Memory" => "512".into(),
            "StopSignal" => "SIGQUIT".into(),
            "Rollout" => json!({"MinReady": "1s"}),
            "Where" => "attribute:ecs.os-type == linux".into(),
            "OnLaunchTimeout" => "Abandon".into(),
            "Inspected" => json!({}),
            "Build" | "MaxFailedTasks" | "MaxUnready" => number.into(),
            "Host" | "NextToken" | "Actor" | "Note" | "Reason" => "a".into(),
            "Since" | "Timeout" | "StepTimeout" | "ProgressTimeout" => "1h".into(),
            "For" | "Until" | "StopTimeout" | "DrainTimeout" | "LaunchTimeout" => "1m".into(),
            "AllowManagedScaling"
            | "AllowOlder"
            | "CaptureLogs"
            | "DryRun"
            | "Exact"
            | "ForceNewDeployment"
            | "IgnoreFreeze"
            | "Init"
            | "KeepTasks"
            | "ListProblems"
            | "MakeRoom"
            | "Required"
            | "Rerun"
            | "Supersede"
            | "Wait" => true.into(),
            _ => panic!("give {key} values that try to reach another application"),
        }
    }
}
