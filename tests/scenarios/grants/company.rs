//! Two applications, `shop` and `bank`, in one cluster, and `vault` in another. All that belongs to
//! one has its name in its own, so that any mention of it shows.

use gatepost::cli::sample_account;
use gatepost::model::{Code, Error};
use serde_json::{Value, json};

use crate::world::{World, merged, migrate, text, verdict};

pub const ALL: [&str; 6] = ["Read", "Release", "Rollback", "Run", "Freeze", "Daemons"];

pub fn role(name: &str) -> String {
    format!("arn:aws:iam::111122223333:role/{name}")
}

pub fn network(app: &str) -> Value {
    json!({"awsvpcConfiguration": {"subnets": [format!("subnet-{app}")], "securityGroups": [format!("sg-{app}")]}})
}

/// Each family has a role of its own, and logs to a group of its own.
pub fn definition(family: &str) -> Value {
    let mut definition = sample_account::web("repo/code:1");
    definition["containerDefinitions"][0]["logConfiguration"]["options"]["awslogs-group"] =
        format!("/logs/{family}").into();
    merged(definition, json!({"family": family, "taskRoleArn": role(&format!("{family}-role"))}))
}

/// A release of a new image to `services`, with `changes` to its spec.
pub fn release(services: &[&str], tag: &str, changes: Value) -> Value {
    let spec = json!({
        "Cluster": "prod",
        "Services": services,
        "Image": format!("repo/code:{tag}"),
        "Command": migrate(0, 5),
    });
    json!({"Action": "Release", "Spec": merged(spec, changes)})
}

pub fn company() -> World {
    let world = World::new();
    world.sim.ecs("CreateCluster", json!({"clusterName": "empty"})).unwrap();
    for app in ["shop", "bank"] {
        for name in ["web", "worker", "cron"].map(|part| format!("{app}-{part}")) {
            world.ecs("RegisterTaskDefinition", definition(&name));
            if !name.ends_with("cron") {
                let service = sample_account::service(&name, &name);
                let own = json!({"networkConfiguration": network(app), "desiredCount": 1});
                world.ecs("CreateService", merged(service, own));
            }
        }
        let agent = sample_account::agent("repo/agent:1");
        let family = json!({"family": format!("{app}-agent")});
        world.ecs("RegisterTaskDefinition", merged(agent, family));
    }
    world.ecs("RegisterTaskDefinition", definition("vault-web"));
    let namesake = sample_account::service("shop-web", "vault-web");
    let own = json!({"cluster": "empty", "networkConfiguration": network("vault")});
    world.ecs("CreateService", merged(namesake, own));
    world
}

impl World {
    /// Puts the grant `g`: all permissions on `shop-*`, with `changes`.
    pub async fn grant(&self, changes: Value) {
        let spec = json!({"Name": "g", "Cluster": "prod", "Services": ["shop-*"], "Allow": ALL});
        self.api(json!({"Action": "PutGrant", "Spec": merged(spec, changes)})).await;
    }

    pub async fn begin(&self, request: Value) -> String {
        text(&self.api(request).await["Id"]).to_owned()
    }

    pub async fn succeed(&self, request: Value) -> String {
        let id = self.begin(request).await;
        assert_eq!(verdict(&self.ended(&id).await), "SUCCEEDED");
        id
    }

    /// The status at the end of what `request` starts through `g`.
    pub async fn granted(&self, request: Value) -> Value {
        self.ended(text(&self.through("g", request).await.unwrap()["Id"])).await
    }

    /// Why `g` refuses `request`, which must have started nothing.
    pub async fn denial(&self, request: Value) -> Error {
        let releases =
            || self.local.store.items().iter().filter(|it| it.key.pk == "history").count();
        let before = releases();
        let error = self.through("g", request.clone()).await.expect_err(&request.to_string());
        assert_eq!(error.code, Code::AccessDenied, "{request}: {error}");
        assert_eq!(releases(), before);
        error
    }
}
