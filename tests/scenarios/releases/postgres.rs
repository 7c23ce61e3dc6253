//! A real migration, on a real PostgreSQL. `.ci/postgres` installs one and runs these.

use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use futures_util::future::join_all;
use gatepost_sim::Program;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::world::{
    Moment, SECRET, Trip, World, assert_says, merged, secs, states, until, verdict,
};

/// PostgreSQL will not run as root.
const NOBODY: u32 = 65534;

/// Every further run multiplies the balances again.
const TO_CENTS: &str = "UPDATE accounts SET balance = balance * 100";

/// A server on loopback, with a table of two accounts.
struct Postgres {
    bin: PathBuf,
    home: TempDir,
    owner: Option<u32>,
    port: u16,
}

impl Postgres {
    fn start() -> Self {
        let bin = gatepost::config::variable("GATEPOST_POSTGRES_BIN");
        let bin = bin.expect("GATEPOST_POSTGRES_BIN names the directory with initdb").into();
        let home = tempfile::tempdir().unwrap();
        let owner = (home.path().metadata().unwrap().uid() == 0).then_some(NOBODY);
        std::fs::write(home.path().join("password"), SECRET).unwrap();
        for path in [home.path(), &home.path().join("password")] {
            chown(path, owner, owner).unwrap();
        }
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let server = Self { bin, home, owner, port };

        let init =
            ["-D", "data", "-U", "app", "-A", "scram-sha-256", "--pwfile", "password", "--no-sync"];
        succeed(server.as_owner("initdb").args(init));
        let settings =
            format!("-c listen_addresses=127.0.0.1 -c unix_socket_directories= -p {port}");
        succeed(
            server.as_owner("pg_ctl").args(["start", "-D", "data", "-l", "log", "-o", &settings]),
        );
        server.query("CREATE TABLE accounts (name, balance) AS VALUES ('ada', 3), ('ada', 4)");
        server
    }

    fn as_owner(&self, program: &str) -> Command {
        let mut command = Command::new(self.bin.join(program));
        command.env_clear().current_dir(&self.home);
        if let Some(owner) = self.owner {
            command.uid(owner).gid(owner);
        }
        command
    }

    fn environment(&self) -> [(&'static str, String); 5] {
        [
            ("PGHOST", "127.0.0.1".into()),
            ("PGPORT", self.port.to_string()),
            ("PGUSER", "app".into()),
            ("PGPASSWORD", SECRET.into()),
            ("PGDATABASE", "postgres".into()),
        ]
    }

    fn query(&self, sql: &str) -> String {
        succeed(self.as_owner("psql").envs(self.environment()).args(["-XAtc", sql]))
    }

    fn total(&self) -> String {
        self.query("SELECT sum(balance) FROM accounts")
    }

    /// The keys of a release that runs `sql`.
    fn migration(&self, sql: &str) -> Value {
        let environment: Value = self.environment().into_iter().collect();
        json!({"Command": ["psql", "-Xc", sql], "Environment": environment, "Version": "9f2c"})
    }

    /// A world in which each task that is launched with a command runs it as a local process, and
    /// then shows that process's output and exit code.
    fn world(&self) -> World {
        let (world, bin) = (World::new(), self.bin.clone());
        world.sim.on_launch(move |launch| {
            let (program, arguments) = launch.command.split_first()?;
            let mut command = Command::new(bin.join(program));
            let output =
                command.args(arguments).env_clear().envs(&launch.environment).output().unwrap();
            let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
            Some(Program::exits(output.status.code().unwrap(), secs(20)).prints(printed.lines()))
        });
        world
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        let stopped =
            self.as_owner("pg_ctl").args(["stop", "-D", "data", "-m", "immediate"]).output();
        assert!(std::thread::panicking() || stopped.unwrap().status.success());
    }
}

fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {output:?}");
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

#[tokio::test(start_paused = true)]
#[ignore = "needs PostgreSQL: run .ci/postgres"]
async fn ten_racing_releases_and_a_killed_controller_apply_a_migration_once() {
    let database = Postgres::start();
    // It dies before it can record the launch, or before it can record what came of it.
    for has_launched in [false, true] {
        database.query("UPDATE accounts SET balance = 3");
        let world = database.world();
        if !has_launched {
            world.runner.tripwire.arm(Trip::kill(Moment::After, "RunTask"));
        }
        // Each differs, so that none joins another and only the record of the pass can stop it.
        let keys = |n: u32| merged(database.migration(TO_CENTS), json!({"Tags": {"pipeline": n}}));
        let ids = join_all((0..10).map(|n| world.start(keys(n)))).await;
        if has_launched {
            until("the step's end", async || world.steps().first()?.stopping_at).await;
            world.runner.tripwire.arm(Trip::kill(Moment::Before, "Commit"));
        }

        let mut steps = Vec::new();
        for id in &ids {
            let status = world.ended(id).await;
            assert_eq!(verdict(&status), "SUCCEEDED");
            steps.push(states(&status["Steps"])[0].to_owned());
        }
        assert!(!world.runner.tripwire.is_armed(), "no controller was killed");
        assert_eq!((database.total().as_str(), world.web_runs().as_str()), ("600", "web:2"));
        assert_eq!(steps.iter().filter(|state| *state == "SKIPPED").count(), 9);

        // A second run would have shown.
        world.release(merged(keys(0), json!({"Rerun": true}))).await;
        assert_eq!(database.total(), "60000");
        world.finish().await;
    }
}

#[tokio::test(start_paused = true)]
#[ignore = "needs PostgreSQL: run .ci/postgres"]
async fn a_migration_that_the_database_refuses_leaves_the_service_alone_and_shows_the_error() {
    let database = Postgres::start();
    let world = database.world();
    let sql = format!("{TO_CENTS}; ALTER TABLE accounts ADD UNIQUE (name)");
    let status = world.release(database.migration(&sql)).await;

    assert_eq!((verdict(&status), world.count("UpdateService")), ("StepFailed", 0));
    assert_says(
        &status["Error"]["LogTail"],
        &["could not create unique index", "Key (name)=(ada) is duplicated"],
    );
    assert_eq!((database.total().as_str(), world.web_runs().as_str()), ("7", "web:1"));
    world.finish().await;
}

#[tokio::test(start_paused = true)]
#[ignore = "needs PostgreSQL: run .ci/postgres"]
async fn a_migration_runs_once_for_each_change_of_its_label() {
    let database = Postgres::start();
    let world = database.world().with_labels();
    for (tag, total) in [("1-m1", "700"), ("2-m1", "700"), ("3-m2", "70000"), ("4-m2", "70000")] {
        let code = json!({"Image": format!("repo/web:{tag}"), "Version": tag, "RunIfChanged": "migrations"});
        let status = world.release(merged(database.migration(TO_CENTS), code)).await;
        assert_eq!((verdict(&status), database.total().as_str()), ("SUCCEEDED", total), "{tag}");
    }
    world.finish().await;
}
