//! A day with `examples/application`, from its folder, through the real command.

use gatepost_sim::Sim;
use jiff::Timestamp;
use serde_json::json;

use crate::application::{EXAMPLE, Shop, all_on};
use crate::harness::{Ran, Run, Staged, WHERE};

impl Shop {
    fn at(&self, environment: &str, line: &str, input: &str) -> Ran {
        let mut command = self.0.command(line);
        command.current_dir(EXAMPLE).env("GATEPOST_VARS", format!("{environment}.yaml"));
        command.feed(input)
    }

    fn ask(&self, line: &str) -> Ran {
        self.at("production", line, "")
    }

    /// Sends a change, and gives its id once it has succeeded.
    #[track_caller]
    fn change(&self, environment: &str, line: &str, input: &str) -> String {
        let sent = self.at(environment, &format!("{line} --no-wait --actor on-call"), input);
        sent.exits(0).complains(&["Using gatepost.yaml", WHERE]);
        self.0.follow(sent.id()).exits(0);
        sent.id().to_owned()
    }

    fn wait_until(&self, time: &str) {
        let time: Timestamp = format!("2025-03-04T{time}Z").parse().unwrap();
        self.0.skip(time.duration_since(self.0.stage(Sim::now)).as_secs().try_into().unwrap());
    }

    /// Ships a commit to staging, and then promotes it at `time`.
    fn ship(&self, commit: &str, time: &str) -> String {
        self.change("staging", &format!("deploy --var COMMIT={commit}"), "");
        let status = self.at("staging", "status --json", "");
        self.wait_until(time);
        self.change("production", "deploy --promote -", &status.exits(0).out)
    }

    /// The tasks that production's services have now.
    fn tasks(&self) -> Vec<String> {
        let tasks = self.0.stage(Sim::tasks).into_iter();
        let live = tasks.filter(|it| it.cluster == "shop-production" && it.stopping_at.is_none());
        live.map(|it| it.arn).collect()
    }
}

#[test]
fn a_day_on_call_needs_only_the_command_and_the_applications_folder() {
    let shop = Shop(Staged::starting_at("2025-03-04T13:30:00Z".parse().unwrap()));

    // Three commits go to staging, and from there to production.
    let first = shop.ship("a1", "13:45:00");
    assert_eq!(shop.runs("production"), all_on("a1", "info"));
    assert_eq!(shop.runs("staging"), all_on("a1", "debug"));
    let second = shop.ship("b2", "14:05:10");
    let third = shop.ship("c3", "14:25:00");
    let live = shop.ask("status");
    live.exits(0).says(&["web", "2/2", "c3", "on-call", "worker", "c3", "report", "c3"]);
    assert!(!live.out.contains("drift") && !live.out.contains("staging"), "{}", live.out);

    // Somebody deploys the worker by hand, and it crashes.
    let mut definition = shop.0.definition("shop-production-worker");
    definition["containerDefinitions"][0]["image"] = "acme/shop:hotfix-crash".into();
    let keys = ["family", "containerDefinitions", "networkMode", "cpu", "memory"];
    let keys = keys.into_iter().chain(["requiresCompatibilities", "executionRoleArn"]);
    shop.0.ecs("RegisterTaskDefinition", keys.map(|key| (key, definition[key].take())).collect());
    let update = json!({
        "cluster": "shop-production",
        "service": "worker",
        "taskDefinition": "shop-production-worker",
        "deploymentConfiguration": {"deploymentCircuitBreaker": {"enable": false, "rollback": false}},
    });
    shop.0.ecs("UpdateService", update);
    shop.0.skip(120);
    let live = shop.ask("status");
    live.exits(0).says(&["worker", "drifted", "left it on", "(c3)", "hotfix-crash"]);
    assert_eq!(live.out.matches("by on-call").count(), 2, "nobody is blamed for the drift");
    let logs = shop.ask("logs --service worker");
    logs.exits(0)
        .says(&["worker | starting acme/shop:hotfix-crash", "worker | this image crashes"]);

    // Back two versions, with everything that those releases changed.
    let migrations = shop.0.steps().len();
    shop.change("production", "rollback --to a1", "");
    assert_eq!(shop.runs("production"), all_on("a1", "info"));
    assert_eq!(shop.runs("staging"), all_on("c3", "debug"));
    let live = shop.ask("status");
    assert!(
        !live.exits(0).says(&["web", "a1", "worker", "a1", "report", "a1"]).out.contains("drift")
    );

    // A secret is rotated in a freeze: every task is new, and the code is the same.
    let frozen = shop.ask("freeze --reason incident --for 2d");
    frozen.exits(0).says(&["The services web, worker are frozen until 2025-03-06"]);
    shop.ask("deploy --var COMMIT=d4").exits(2).complains(&["frozen", "incident"]);
    let before = shop.tasks();
    let restart = shop.change("production", "restart", "");
    let after = shop.tasks();
    assert!(after.len() == before.len() && after.iter().all(|task| !before.contains(task)));
    assert_eq!(shop.runs("production"), all_on("a1", "info"));
    assert_eq!(shop.0.steps().len(), migrations);
    shop.ask("unfreeze").exits(0).says(&["The services web, worker are no longer frozen"]);

    // What changed at 14:05?
    let then = shop.ask("history --since '2025-03-04 14:05' --until '2025-03-04 14:05'");
    assert_eq!(then.exits(0).says(&["14:05", "b2", "on-call"]).out.lines().count(), 2);
    assert!(second.starts_with(then.id()));
    shop.ask(&format!("status {}", then.id())).exits(0).says(&[&second, "acme/shop:b2"]);
    let day = shop.ask("history");
    let ids = [&restart, &third, &second, &first].map(|id| &id[..then.id().len()]);
    day.says(&["unfroze the service", "Restart", "froze the service", "Rollback"]);
    assert_eq!(day.exits(0).says(&ids).out.lines().count(), 10, "{}", day.out);
}
