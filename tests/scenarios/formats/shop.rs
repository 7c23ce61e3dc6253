//! A team with two services and a scheduled job, whose images are in ECR.
//!
//! It is judged by digests and variables, since which revision holds them is gatepost's business.

use gatepost::cli::sample_account::{self, CLUSTER};
use gatepost_sim::Sim;
use serde_json::{Value, json};

use crate::world::{World, merged, migrate, secs, text, verdict};

pub fn image(tag: &str) -> String {
    format!("111122223333.dkr.ecr.eu-west-1.amazonaws.com/shop:{tag}")
}

pub fn definition(family: &str, tag: &str) -> Value {
    merged(sample_account::web(&image(tag)), json!({"family": family}))
}

/// The services `shop` and `worker` and the family `cron` are on the tag `v1`.
pub fn on_v1(world: &World) {
    set_up(world, "v1");
}

/// As [`on_v1`], but they name that image `latest`.
pub fn on_latest(world: &World) {
    set_up(world, "latest");
}

fn set_up(world: &World, tag: &str) {
    for version in 1..=5 {
        world.sim.push_image(&image(&format!("v{version}")));
    }
    push_as_latest(&world.sim, "v1");
    for family in ["shop", "worker", "cron"] {
        world.ecs("RegisterTaskDefinition", definition(family, tag));
    }
    for name in ["shop", "worker"] {
        world.ecs("CreateService", sample_account::service(name, name));
    }
}

pub fn push_as_latest(sim: &Sim, tag: &str) {
    sim.tag_image(&image("latest"), &sim.image_digest(&image(tag)));
}

/// For a scene: what somebody does `seconds` after the start, each time that it is played.
pub fn later(world: &World, seconds: u64, act: impl FnOnce(&Sim) + Send + 'static) {
    let (sim, at) = (world.sim.clone(), tokio::time::Instant::now() + secs(seconds));
    tokio::spawn(async move {
        tokio::time::sleep_until(at).await;
        act(&sim);
    });
}

/// A release of an image to `shop` and `cron`, with a migration. A null removes a key.
pub fn spec(tag: &str, changes: Value) -> Value {
    let spec = json!({
        "Cluster": CLUSTER,
        "Services": ["shop"],
        "Image": image(tag),
        "Publish": ["cron"],
        "Command": migrate(0, 5),
    });
    merged(spec, changes)
}

pub fn release(tag: &str, changes: Value) -> Value {
    json!({"Action": "Release", "Spec": spec(tag, changes)})
}

pub fn of_shop(action: &str) -> Value {
    json!({"Action": action, "Cluster": CLUSTER, "Service": "shop"})
}

impl World {
    /// Sends a request, and gives the status of its success.
    pub(super) async fn succeeds(&self, request: Value) -> Value {
        let status = self.ended(text(&self.api(request).await["Id"])).await;
        assert_eq!(verdict(&status), "SUCCEEDED", "{status}");
        status
    }

    /// The last status of every release, oldest first.
    pub(super) async fn endings(&self) -> Vec<Value> {
        let listed = self.api(json!({"Action": "ListReleases"})).await;
        let mut all = Vec::new();
        for status in listed["Releases"].as_array().unwrap().iter().rev() {
            all.push(self.ended(text(&status["Id"])).await);
        }
        all
    }

    pub(super) async fn assert_verdicts(&self, expected: &[&str]) {
        let all = self.endings().await;
        assert_eq!(all.iter().map(verdict).collect::<Vec<_>>(), expected, "{all:#?}");
    }

    /// The numbered tag of the image that a service's tasks run.
    pub(super) fn serves(&self, service: &str) -> String {
        let mut tasks = self.sim.tasks();
        tasks.retain(|task| {
            task.group.strip_prefix("service:") == Some(service) && task.stopping_at.is_none()
        });
        let digests = tasks.iter().filter_map(|task| task.container("app").digest.as_ref());
        let mut tags: Vec<_> = digests.map(|digest| self.tag_of(digest)).collect();
        tags.dedup();
        tags.join(" and ")
    }

    /// The numbered tag of the image that a schedule of `family` would run now.
    pub(super) fn schedules(&self, family: &str) -> String {
        self.tag_of(&self.sim.image_digest(&self.registered_images(family)[0]))
    }

    #[track_caller]
    pub(super) fn assert_shop_and_cron_on(&self, tag: &str) {
        assert_eq!([self.serves("shop"), self.schedules("cron")], [tag; 2]);
    }

    fn tag_of(&self, digest: &str) -> String {
        let mut tags = (1..=5).map(|version| format!("v{version}"));
        tags.find(|tag| self.sim.image_digest(&image(tag)) == digest).unwrap_or(digest.to_owned())
    }

    /// For a lead-up: waits for the very moment at which an item first has `words`.
    pub(super) async fn stores(&self, words: &str) {
        for _ in 0..200_000 {
            if self.local.store.items().iter().any(|item| item.body.contains(words)) {
                return;
            }
            tokio::time::sleep(secs(1) / 200).await;
        }
        panic!("no item came to have {words}");
    }

    /// Stops the controller, and waits for its reconciles to end.
    pub(super) async fn halt(&self) {
        self.runner.set_down(true);
        tokio::time::sleep(secs(1)).await;
    }
}
