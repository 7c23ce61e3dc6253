//! A bad day: rollbacks, checks, runs, freezes, and the record of who did what.

mod cluster_freezes;
mod digests;
mod families;
mod freezes;
mod history;
mod live;
mod moments;
mod on_failure;
mod restarts;
mod rivals;
mod rollbacks;
mod runs;
mod service_freezes;
mod service_logs;
mod stranded;
mod variables;

use gatepost::cli::sample_account::{self, CLUSTER};
use gatepost::model::Error;
use gatepost_sim::TaskRecord;
use serde_json::{Value, json};

use crate::world::{World, merged, migrate, text, until, verdict};

/// The lock of the sample release.
const LOCK: &str = "prod/web";

fn of_web(action: &str) -> Value {
    json!({"Action": action, "Cluster": CLUSTER, "Service": "web"})
}

/// Two sets of changes as one. Unlike `merged` it keeps a null, which takes a key out of the spec.
fn and(mut first: Value, second: Value) -> Value {
    let Value::Object(second) = second else { panic!("not an object") };
    first.as_object_mut().unwrap().extend(second);
    first
}

fn id(status: &Value) -> &str {
    text(&status["Id"])
}

fn restart() -> Value {
    json!({"Action": "Restart", "Cluster": CLUSTER, "Services": ["web"]})
}

/// Changes that release `repo/web:VERSION` under that version.
fn of_version(version: &str) -> Value {
    and(of_image(&format!("repo/web:{version}")), json!({"Version": version}))
}

fn by_id(id: &str) -> Value {
    json!({"Action": "Rollback", "Id": id})
}

fn of_image(image: &str) -> Value {
    json!({"TaskDefinition": null, "Image": image})
}

fn publishing(image: &str) -> Value {
    and(of_image(image), json!({"Publish": ["cron"]}))
}

fn with_cron() -> World {
    let world = World::new();
    world.register_job("cron", "repo/web:1");
    world
}

fn check(code: i32) -> Value {
    json!([{"Name": "smoke", "Command": migrate(code, 10)}])
}

impl World {
    pub async fn roll_back_web(&self) -> Result<Value, Error> {
        self.try_api(of_web("Rollback")).await
    }

    async fn roll_back(&self, id: &str) -> Result<Value, Error> {
        self.try_api(by_id(id)).await
    }

    /// Rolls `web` back, and gives the status of that success.
    pub async fn rolled_back(&self) -> Value {
        let status = self.ended(id(&self.roll_back_web().await.unwrap())).await;
        assert_eq!(verdict(&status), "SUCCEEDED", "{status}");
        status
    }

    /// A release with no steps, which succeeds.
    async fn ship(&self, changes: Value) -> Value {
        let status = self.release(and(json!({"Steps": []}), changes)).await;
        assert_eq!(verdict(&status), "SUCCEEDED", "{status}");
        status
    }

    pub async fn freeze(&self, changes: Value) -> Value {
        self.api(merged(json!({"Action": "Freeze", "Lock": LOCK, "Reason": "an outage"}), changes))
            .await
    }

    pub async fn unfreeze(&self) -> Value {
        self.api(json!({"Action": "Unfreeze", "Lock": LOCK})).await
    }

    /// Why `request` is refused, as a dry run too. Neither may change anything.
    async fn refused(&self, request: Value) -> Error {
        let before = self.local.store.items();
        let error = self.try_api(request.clone()).await.unwrap_err();
        assert_eq!(
            self.try_api(merged(request, json!({"DryRun": true}))).await,
            Err(error.clone())
        );
        self.assert_unchanged(before);
        error
    }

    /// Adds the service `worker` on `worker:1`, which runs `repo/web:1` as `web` does.
    fn add_worker(&self) {
        self.register_job("worker", "repo/web:1");
        self.ecs("CreateService", sample_account::service("worker", "worker:1"));
    }

    fn runs(&self, service: &str) -> String {
        self.sim.service_definition(CLUSTER, service)
    }

    fn image_in(&self, service: &str) -> String {
        self.images_of(&self.runs(service)).remove(0)
    }

    /// Sends a `Rollback`, and gives its last status.
    async fn ended_rollback(&self, request: Value) -> Value {
        self.ended(id(&self.api(request).await)).await
    }

    /// The image that the service `web` runs, and the one that a schedule of `cron` would.
    #[track_caller]
    fn assert_web_and_cron_on(&self, image: &str) {
        assert_eq!([self.image_in("web"), self.images_of("cron").remove(0)], [image; 2]);
    }

    /// What `ListServices` says of one service.
    async fn live(&self, service: &str) -> Value {
        let request = json!({"Action": "ListServices", "Cluster": CLUSTER, "Services": [service]});
        self.api(request).await["Services"][0].take()
    }

    /// The tasks that a service has now.
    fn live_tasks(&self, service: &str) -> Vec<TaskRecord> {
        let mut tasks = self.sim.tasks();
        tasks.retain(|it| it.group == format!("service:{service}") && it.stopping_at.is_none());
        tasks
    }

    async fn updates_reach(&self, count: usize) {
        until("an update", async || (self.count("UpdateService") >= count).then_some(())).await;
    }
}

/// Changes that release a new image to `web` and `worker`.
fn both_services() -> Value {
    json!({"TaskDefinition": null, "Image": "repo/web:new", "Services": ["web", "worker"]})
}
