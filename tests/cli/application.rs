//! `examples/application`, released through the real command.

use gatepost_sim::TaskRecord;

use crate::harness::{Ran, Staged};

pub const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/application");

pub struct Shop(pub Staged);

impl Shop {
    fn line(environment: &str, rest: &str) -> String {
        format!("deploy '{EXAMPLE}/release.yaml' --vars '{EXAMPLE}/{environment}.yaml' {rest}")
    }

    /// What following a release prints, once the release has ended and ECS is at rest.
    fn release(&self, environment: &str, rest: &str) -> Ran {
        let id = self.0.send(&Self::line(environment, rest), "");
        self.0.skip(600);
        self.0.run(&format!("status {id} --follow"))
    }

    /// Without the digest that gatepost has appended, which must be the one that its tag holds.
    fn as_typed<'a>(&self, image: &'a str) -> &'a str {
        let Some((name, digest)) = image.split_once('@') else { return image };
        assert_eq!(self.0.stage(|sim| sim.image_digest(name)), digest, "{name}");
        name
    }

    /// Each container that the services run, and that the schedule would: `image LOG_LEVEL`.
    pub fn runs(&self, environment: &str) -> Vec<String> {
        let cluster = format!("shop-{environment}");
        let is_live = |task: &TaskRecord| task.cluster == cluster && task.stopping_at.is_none();
        let tasks = self.0.stage(gatepost_sim::Sim::tasks).into_iter().filter(is_live);
        let containers =
            tasks.flat_map(|task| task.containers).filter(|it| it.name != "log-router");
        let mut running: Vec<_> = containers
            .map(|it| {
                format!(
                    "{} {} {}",
                    it.name,
                    self.as_typed(&it.image),
                    it.environment.get("LOG_LEVEL").map_or("-", |it| it)
                )
            })
            .collect();
        running.sort();
        running.dedup();
        let report =
            self.0.definition(&format!("{cluster}-report"))["containerDefinitions"][0].take();
        let [image, level] =
            [&report["image"], &report["environment"][1]["value"]].map(|it| it.as_str().unwrap());
        running.push(format!("report {} {level}", self.as_typed(image)));
        running
    }
}

pub fn all_on(commit: &str, level: &str) -> [String; 4] {
    [
        format!("app acme/shop:{commit} {level}"),
        format!("nginx acme/shop-nginx:{commit} -"),
        format!("worker acme/shop:{commit} {level}"),
        format!("report acme/shop:{commit} {level}"),
    ]
}

#[test]
fn a_whole_application_is_released_changed_and_kept_from_a_bad_migration_and_a_bad_image() {
    let shop = Shop(Staged::start());

    let first = shop.release("staging", "--var COMMIT=a1");
    first.exits(0).says(&["| simulating `bin/rails db:migrate` in acme/shop:a1", "Succeeded"]);
    assert_eq!(first.err, "");
    assert_eq!(shop.runs("staging"), all_on("a1", "debug"));
    assert_eq!(shop.runs("production"), all_on("1", "info"));

    shop.release("production", "--var COMMIT=a1").exits(0);
    assert_eq!(shop.runs("production"), all_on("a1", "info"));

    let louder = "--var COMMIT=a1 --var LOG_LEVEL=verbose";
    let plan = shop.0.run(&Shop::line("production", &format!("{louder} --dry-run")));
    plan.exits(0).says(&[
        "Changes to web",
        "+ environment.LOG_LEVEL",
        "Changes to shop-production-report",
    ]);
    assert!(!plan.out.contains("verbose") && !plan.out.contains("image:"), "{}", plan.out);
    shop.release("production", louder).exits(0);
    assert_eq!(shop.runs("production"), all_on("a1", "verbose"));

    let failed = shop.release("production", "--var COMMIT=b2 -- false");
    failed.exits(1).says(&["| false fails"]).complains(&["StepFailed"]);
    assert_eq!(shop.runs("production"), all_on("a1", "verbose"));

    let crashed = shop.release("production", "--var COMMIT=c3-crash");
    crashed.exits(1).says(&["| this image crashes as it starts"]);
    crashed.complains(&[
        "DeploymentFailed",
        "its container worker exited with 1",
        "was not published",
    ]);
    assert_eq!(shop.runs("production"), all_on("a1", "verbose"));
    assert_eq!(shop.runs("staging"), all_on("a1", "debug"));
}

#[test]
fn after_three_releases_a_rollback_to_the_first_takes_everything_back_with_its_settings() {
    let shop = Shop(Staged::start());
    for (commit, level) in [("a1", "info"), ("b2", "warn"), ("c3", "error")] {
        let variables = format!("--var COMMIT={commit} --var LOG_LEVEL={level}");
        shop.release("production", &variables).exits(0);
        assert_eq!(shop.runs("production"), all_on(commit, level));
    }
    let back =
        |rest| shop.0.run(&format!("rollback --cluster shop-production --service web {rest}"));

    back("--to z9").exits(2).complains(&["z9", "c3, b2", "a1"]);
    back("--to a1 --dry-run").exits(0).says(&["web", "worker", "shop-production-report"]);
    assert_eq!(shop.runs("production"), all_on("c3", "error"));
    shop.0.follow(back("--to a1 --no-wait").exits(0).id()).exits(0);

    assert_eq!(shop.runs("production"), all_on("a1", "info"));
    assert_eq!(shop.runs("staging"), all_on("1", "debug"));
    assert_eq!(shop.0.steps().len(), 3);
}

#[test]
fn a_deployment_tells_its_images_counts_and_problem_while_the_command_waits() {
    let sandbox = Staged::hurried();
    let ran = sandbox.run("deploy --cluster shop-staging --service worker --image worker=acme/shop:crash2 --no-steps --max-failed-tasks 4");
    ran.exits(1).says(&[
        "worker: shop-staging-worker:1 → 2, with worker=acme/shop:crash2",
        "worker: 0 of 2 running",
        "in worker, a new task stopped",
        "failed, SCALE_UP",
        "| this image crashes as it starts",
    ]);
}
