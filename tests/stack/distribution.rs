//! The wheel and the tarball, as `.ci/try-dist` has installed them.

use std::path::PathBuf;

use gatepost::config::variable;

use crate::account::Account;
use crate::install::{install_and_release, upgrade_amid_a_release};
use crate::versions::{released_build, released_command};

fn command(kind: &str) -> PathBuf {
    variable(&format!("GATEPOST_FROM_{kind}"))
        .expect("run this test with `bash .ci/try-dist`")
        .into()
}

/// A command of ministack's has no `PATH` at all, and begins in an empty folder.
async fn from_nothing_to_a_release(kind: &str) {
    let account = install_and_release(&command(kind), "").await;
    let (code, said) = account.stack.ministack().run(command(kind), "demo").await;
    assert!(code == 0 && said.contains("migrate"), "{said}");
}

#[tokio::test]
#[ignore = "needs a distribution: run `bash .ci/try-dist`"]
async fn the_wheel_runs_the_demo_and_installs_and_releases() {
    from_nothing_to_a_release("WHEEL").await;
}

#[tokio::test]
#[ignore = "needs a distribution: run `bash .ci/try-dist`"]
async fn the_tarball_runs_the_demo_and_installs_and_releases() {
    from_nothing_to_a_release("TARBALL").await;
}

#[tokio::test]
#[ignore = "needs a distribution: run `bash .ci/try-dist`"]
async fn the_released_stack_is_upgraded_amid_a_release_that_the_released_command_follows() {
    let account = Account::with(&released_build()).await;
    let upgrade = account.stack.ministack().run(command("WHEEL"), "install --yes");

    let said = upgrade_amid_a_release(&account, &released_command(), upgrade).await;

    assert!(said.contains("from gatepost 0.2.0 to") && said.contains("are both"), "{said}");
    let (code, said) = account.gatepost("rollback --cluster prod --service web").await;
    assert_eq!((code, account.web().as_str()), (0, "web:1"), "{said}");
}
