//! The files in `examples/`, used as a user would use them.

mod cloudformation;
mod ecr_push;
mod ecs_hook;
mod github_actions;
mod notifications;
mod proxy;
mod step_functions;
mod terraform;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::account::Account;
use crate::harness::{CloudFormation, cfn_lint, exit_of, project_file};

const TEMPLATES: [&str; 6] = [
    cloudformation::EXAMPLE,
    ecr_push::EXAMPLE,
    ecs_hook::EXAMPLE,
    notifications::EXAMPLE,
    proxy::EXAMPLE,
    step_functions::EXAMPLE,
];

#[test]
fn the_templates_pass_cfn_lint() {
    cfn_lint(&TEMPLATES);
}

#[test]
fn no_template_is_tied_to_the_main_partition() {
    for template in TEMPLATES.into_iter().chain(["template.yaml"]) {
        let text = fs::read_to_string(project_file(template)).unwrap();
        assert!(!text.contains("arn:aws:"), "{template}");
    }
}

async fn deploy(account: &Account, example: &str, parameters: &[(&str, &str)]) -> CloudFormation {
    let template = fs::read_to_string(project_file(example)).unwrap();
    CloudFormation::create(account.stack.ministack(), "example", template, parameters).await
}

/// Where `.ci/examples` installs the programs that are too large for a plain `cargo test`.
fn large_tools() -> PathBuf {
    let tools = Path::new(env!("CARGO_TARGET_TMPDIR")).join("tools/examples");
    assert!(tools.exists(), "run this test with `bash .ci/examples`");
    tools
}

/// All that a program printed, as an error unless it succeeded.
async fn run(command: Command) -> Result<String, String> {
    let (code, printed) = exit_of(command).await;
    if code == 0 { Ok(printed) } else { Err(printed) }
}
