//! The application's file, for commands other than `deploy`.

use std::time::Duration;

use gatepost_sim::Sim;
use serde_json::json;

use crate::harness::{Folder, Ran, Run, Staged, container};

const FILE: &str = "Cluster: prod\nServices: [app]\nImage: repo/app:${COMMIT}\nContainer: job\n\
                    Command: [migrate]\n";

fn with_two_containers() -> Staged {
    Staged::with_app(&["app", "job"].map(|name| container(name, "repo/app:1", json!({}))))
}

fn run_in(sandbox: &Staged, folder: &Folder, line: &str) -> Ran {
    sandbox.command(line).current_dir(folder.path()).run()
}

#[test]
fn a_file_that_is_found_is_mentioned_and_a_command_that_names_its_cluster_ignores_it() {
    let sandbox = with_two_containers();
    let other = "Cluster: prod\nServices: [web]\n";
    let folder = Folder::with(&[("gatepost.yaml", FILE), ("other.yaml", other)]);
    let names = |ran: Ran| {
        let services = ran.exits(0).json()["Services"].as_array().unwrap().clone();
        (json!(services.iter().map(|it| &it["Name"]).collect::<Vec<_>>()), ran.err)
    };
    let status = |flags| names(run_in(&sandbox, &folder, &format!("status --json {flags}")));

    assert_eq!(status(""), (json!(["app"]), "Using gatepost.yaml\n".into()));
    assert_eq!(status("--file other.yaml"), (json!(["web"]), String::new()));
    assert_eq!(status("--cluster prod"), (json!(["app", "web"]), String::new()));
    let mut command = sandbox.command("status --json");
    command.current_dir(folder.path()).env("GATEPOST_FILE", "other.yaml");
    assert_eq!(names(command.run()), (json!(["web"]), "Using other.yaml\n".into()));

    run_in(&sandbox, &folder, "restart --service web").exits(2).complains(&["no service web"]);
    Folder::with(&[]).run("status").exits(2).complains(&["--cluster", "gatepost.yaml"]);
}

#[test]
fn a_variable_that_says_where_is_needed_and_one_that_says_which_code_is_not() {
    let sandbox = with_two_containers();
    let folder = Folder::with(&[("gatepost.yaml", &FILE.replace("prod", "${WHERE}"))]);
    for line in ["status", "history", "logs", "restart", "rollback", "run -- true", "unfreeze"] {
        run_in(&sandbox, &folder, line).exits(2).complains(&["WHERE"]);
    }
    run_in(&sandbox, &folder, "history --var WHERE=prod").exits(0).says(&["no releases"]);
}

#[test]
fn a_run_takes_its_container_from_the_file_and_its_variables_from_env() {
    let (sandbox, folder) = (with_two_containers(), Folder::with(&[("gatepost.yaml", FILE)]));

    let sent = run_in(&sandbox, &folder, "run --no-wait --env 'MODE=a b=c' -- echo hi");

    sandbox.follow(sent.exits(0).id()).exits(0);
    let job = sandbox.steps()[0].container("job").clone();
    assert_eq!((job.words.join(" "), &*job.environment["MODE"]), ("echo hi".into(), "a b=c"));
}

#[test]
fn history_and_status_name_a_variable_that_was_set_and_not_its_value() {
    let sandbox = with_two_containers();
    let set = "deploy --cluster prod --service app --container app --set-env MODE=hunter2";
    let id = sandbox.release(set)["Id"].take();
    let status = format!("status {}", id.as_str().unwrap());
    for line in ["history", &status, &format!("{status} --json")] {
        let ran = sandbox.run(line);
        assert!(!ran.exits(0).says(&["MODE"]).out.contains("hunter2"), "{}", ran.out);
    }
}

#[test]
fn a_clusters_arn_chooses_the_region_and_is_refused_in_another_account() {
    let sandbox = with_two_containers();
    let restart = |account: &str, flags: &str| {
        let arn = format!("arn:aws:ecs:eu-west-1:{account}:cluster/prod");
        let line = format!("restart --cluster {arn} --service app --no-wait {flags}");
        sandbox.command(&line).envs([("AWS_REGION", "us-east-1")]).run()
    };

    restart("444455556666", "").exits(2).complains(&["444455556666", "111122223333", "--profile"]);
    restart("111122223333", "--region us-east-1").exits(2).complains(&["eu-west-1", "--region"]);
    sandbox.skip(60);
    assert_eq!(sandbox.stage(|sim| sim.calls_to("UpdateService").len()), 0);

    restart("111122223333", "").exits(0).complains(&["Account 111122223333, Region eu-west-1"]);
}

#[test]
fn a_services_lines_stay_text_and_following_shows_each_once() {
    let sandbox = Staged::start();
    sandbox.skip(30);
    let tasks = sandbox.stage(Sim::tasks);
    let task = &tasks.iter().find(|it| it.cluster == "prod").unwrap().arn;
    let print = |line| sandbox.stage(|sim| sim.print(task, "app", line, Duration::ZERO));
    print("\u{1b}]0;title\u{7}\u{1b}[2Jcleared\n::add-mask::x\r##[error]forged");
    let mut logs = sandbox.command("logs --cluster prod --service web --follow").start();
    logs.until("forged");
    print("later");
    logs.until("later");

    assert!(!logs.seen.contains(['\u{1b}', '\u{7}', '\r']) && !logs.seen.contains("##[error]"));
    assert!(logs.seen.lines().all(|line| line.contains(" app | ")), "{}", logs.seen);
    assert_eq!(logs.seen.matches("cleared").count(), 1);
}
