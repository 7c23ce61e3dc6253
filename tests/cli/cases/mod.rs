//! Releases that other tools get wrong, judged by what ECS has afterwards. The images are in ECR,
//! so the stack inspects them itself.

mod bases;
mod code;
mod dead_ends;
mod dropped;
mod meddling;
mod rollbacks;
mod turns;
mod wording;

use gatepost_sim::{Sim, TaskRecord};
use serde_json::{Value, json};

use crate::harness::{APP, Ran, Run, Staged, container};

const SHOP: &str = "111122223333.dkr.ecr.eu-west-1.amazonaws.com/shop";
const ROLLBACK: &str = "rollback --cluster prod --service app";
const FAILING_CHECK: &str = "Checks: [{Name: smoke, Command: ['false']}]";

fn image(tag: &str) -> String {
    format!("{SHOP}:{tag}")
}

/// Deploys the shop's image with this tag to the service `app`.
fn deploy(tag: &str, rest: &str) -> String {
    format!("{APP} --image {SHOP}:{tag} {rest}")
}

/// The container `app`, with the variable `DB`.
fn app(tag: &str, db: &str) -> Value {
    container("app", &image(tag), json!({"environment": [{"name": "DB", "value": db}]}))
}

/// The service `app` and the scheduled family `cron`, both on this tag.
fn shop_on(tag: &str) -> Staged {
    let sandbox = Staged::with_app(&[app(tag, "old")]);
    sandbox.register("cron", &[app(tag, "old")]);
    sandbox
}

fn shop() -> Staged {
    shop_on("1")
}

fn error_code(ran: &Ran) -> Value {
    ran.json()["Error"]["Code"].take()
}

fn db_of(task: &TaskRecord) -> &str {
    &task.container("app").environment["DB"]
}

fn digest_of(task: &TaskRecord) -> String {
    task.container("app").digest.clone().unwrap()
}

impl Staged {
    /// What a release or a rollback comes to, with `file` as its standard input.
    #[track_caller]
    fn outcome(&self, line: &str, file: &str) -> Ran {
        self.follow(self.command(&line.replacen(' ', " --no-wait ", 1)).feed(file).exits(0).id())
    }

    /// The one task of a service that is at rest.
    #[track_caller]
    fn serving(&self, service: &str) -> TaskRecord {
        let mut tasks = self.stage(Sim::tasks);
        tasks.retain(|it| it.cluster == "prod" && it.group == format!("service:{service}"));
        tasks.retain(|it| it.stopping_at.is_none());
        assert_eq!(tasks.len(), 1, "{tasks:?}");
        tasks.remove(0)
    }

    fn digest(&self, tag: &str) -> String {
        self.stage(|sim| sim.image_digest(&image(tag)))
    }

    /// The digest that a schedule of this family would run now.
    fn scheduled(&self, family: &str) -> String {
        let image = self.definition(family)["containerDefinitions"][0]["image"].take();
        self.stage(|sim| sim.image_digest(image.as_str().unwrap()))
    }

    /// The service `app` and the family `cron` both have the code that this tag holds.
    #[track_caller]
    fn assert_all_on(&self, tag: &str) {
        let found = [digest_of(&self.serving("app")), self.scheduled("cron")];
        assert_eq!(found, [self.digest(tag), self.digest(tag)], "not both on {tag}");
    }

    fn move_by_hand(&self, service: &str, definition: &str) {
        let update = json!({"cluster": "prod", "service": service, "taskDefinition": definition});
        self.ecs("UpdateService", update);
    }

    /// Lets time pass until a task that `is_it` has started, and has not ended.
    #[track_caller]
    fn skip_until_running(&self, is_it: impl Fn(&TaskRecord) -> bool) {
        let runs = |task: &TaskRecord| task.last_status == "RUNNING" && is_it(task);
        for _ in 0..300 {
            if self.stage(Sim::tasks).iter().any(runs) {
                return;
            }
            self.skip(1);
        }
        panic!("no such task runs");
    }

    #[track_caller]
    fn skip_until_a_step_sleeps(&self) {
        self.skip_until_running(|task| task.command.first().is_some_and(|word| word == "sleep"));
    }
}
