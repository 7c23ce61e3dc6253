//! Whose credentials sign a request, and waiting for them.

use std::fs;
use std::process::Command;

use serde_json::json;
use sha2::{Digest, Sha256};

use crate::harness::{DEPLOY, Folder, Proxy, Ran, Run, Sandbox, offline};

const KEYS: &str = r#"{"Version": 1, "AccessKeyId": "PROCESS", "SecretAccessKey": "x"}"#;

/// The command in `home`, with its `config` and with no keys in the environment.
fn at(home: &Folder, endpoint: &str, line: &str) -> Command {
    let mut command = offline(line);
    command.current_dir(home.path()).env("HOME", home.path()).env("PATH", "/usr/bin:/bin");
    command.env("AWS_CONFIG_FILE", "config").env("AWS_REGION", "eu-west-1");
    command.env("AWS_ENDPOINT_URL", endpoint);
    command
}

/// A home whose `credential_process` notes each start in `starts`, and then runs `script`.
fn with_process(script: &str) -> Folder {
    Folder::with(&[
        ("config", "[default]\ncredential_process = sh sign-in\n"),
        ("sign-in", &format!("echo >>starts\n{script}\n")),
        ("keys", KEYS),
    ])
}

fn starts(home: &Folder) -> usize {
    fs::read_to_string(home.path().join("starts")).unwrap_or_default().lines().count()
}

#[test]
fn the_profile_is_the_one_that_the_aws_cli_would_choose() {
    let sandbox = Sandbox::start();
    let profile = |name: &str| {
        format!("[profile {name}]\naws_access_key_id = {name}\naws_secret_access_key = x\n")
    };
    let home =
        Folder::with(&[("config", &["default", "old", "new", "flag"].map(profile).concat())]);
    let (old, new) = (("AWS_DEFAULT_PROFILE", "old"), ("AWS_PROFILE", "new"));
    let keys = [old, ("AWS_ACCESS_KEY_ID", "keys"), ("AWS_SECRET_ACCESS_KEY", "x")];
    for (line, variables, signer) in [
        ("history", &[][..], "default"),
        ("history", &[old], "old"),
        ("history", &[old, ("AWS_PROFILE", "")], "old"),
        ("history", &[old, new], "new"),
        ("history", &keys, "keys"),
        ("history --profile flag", &[old, new], "flag"),
    ] {
        let aws = Proxy::before(&sandbox);
        at(&home, &aws.endpoint, line).envs(variables.iter().copied()).run().exits(0);
        assert!(aws.requests().contains(&format!("Credential={signer}/")), "{variables:?}");
    }
}

#[test]
fn a_credential_process_is_started_once_and_may_wait_for_a_person() {
    let sandbox = Sandbox::start();
    // Longer than any limit on a call to STS or CloudFormation.
    let home = with_process("read code && test \"$code\" = 123456 && sleep 13 && cat keys");

    let ran = at(&home, sandbox.endpoint(), &format!("{DEPLOY} -- true")).feed("123456\n");

    ran.exits(0).complains(&["Account 111122223333"]);
    assert_eq!(starts(&home), 1);
}

#[test]
fn a_credential_process_that_refuses_is_quoted_and_not_asked_again() {
    let sandbox = Sandbox::start();
    let home = with_process("echo wrong code >&2; exit 1");

    let ran = at(&home, sandbox.endpoint(), &format!("{DEPLOY} -- true")).run();

    ran.exits(2).complains(&["no usable AWS credentials", "wrong code"]);
    assert_eq!(starts(&home), 1);
}

#[test]
fn the_wait_for_a_credential_process_can_be_interrupted() {
    let sandbox = Sandbox::start();
    // The shell that the SDK starts is the command's child, and `read` ends when the command does.
    let home = Folder::with(&[(
        "config",
        "[default]\ncredential_process = kill -TERM $PPID && read code\n",
    )]);

    let mut command = at(&home, sandbox.endpoint(), "history").spawn().unwrap();
    let _open = command.stdin.take();

    Ran::from(command.wait_with_output().unwrap()).exits(3).complains(&["interrupted"]);
}

#[test]
fn a_session_of_aws_login_signs_requests() {
    const SESSION: &str = "arn:aws:iam::111122223333:user/me";
    let sandbox = Sandbox::start();
    let aws = Proxy::before(&sandbox);
    let token = json!({
        "accessToken": {
            "accessKeyId": "LOGIN", "secretAccessKey": "x", "sessionToken": "x",
            "accountId": "111122223333", "expiresAt": "2999-01-01T00:00:00Z",
        },
        "tokenType": "aws_sigv4", "refreshToken": "x", "idToken": "x", "clientId": "x", "dpopKey": "x",
    });
    let cached = format!(".aws/login/cache/{}.json", hex::encode(Sha256::digest(SESSION)));
    let config = format!("[default]\nlogin_session = {SESSION}\n");
    let home = Folder::with(&[("config", &config), (&cached, &token.to_string())]);

    at(&home, &aws.endpoint, "hosts --cluster prod").run().exits(0);
    at(&home, &aws.endpoint, "hosts --cluster prod --profile default").run().exits(0);
    assert_eq!(aws.requests().matches("Credential=LOGIN/").count(), 2);

    fs::remove_file(home.path().join(&cached)).unwrap();
    at(&home, &aws.endpoint, "history").run().exits(2).complains(&[".aws/login/cache"]);
}

#[test]
fn the_demo_and_the_sandbox_never_look_for_credentials() {
    let home = with_process("cat keys");
    let nowhere = "http://127.0.0.1:9";

    at(&home, nowhere, "demo").run().exits(0);
    let mut sandbox = at(&home, nowhere, "sandbox").start();
    sandbox.until("export AWS_ENDPOINT_URL=");
    let endpoint = sandbox.seen.trim_end().rsplit_once('=').unwrap().1;
    let mut deploy = offline(&format!("{DEPLOY} -- true"));
    deploy.envs(gatepost::cli::sandbox::variables(endpoint, "gatepost")).run().exits(0);

    assert_eq!(starts(&home), 0);
}
