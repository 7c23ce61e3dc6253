//! AWS's Session Manager plugin, which carries the session.
//!
//! <https://github.com/aws/session-manager-plugin/blob/mainline/src/sessionmanagerplugin/session/session.go>

use std::io::ErrorKind;
use std::process::{Command, Stdio};

use serde_json::json;

use crate::aws::ecs::ExecSession;
use crate::cli::failure::{Failure, Outcome};
use crate::cli::session::Session;
use crate::config::variable;

const PROGRAM: &str = "session-manager-plugin";
/// Later versions take the session from this variable, which other users cannot see as they can an
/// argument.
/// <https://github.com/aws/aws-cli/blob/develop/awscli/customizations/sessionmanager.py>
const VARIABLE: &str = "AWS_SSM_START_SESSION_RESPONSE";
const LAST_WITHOUT_VARIABLE: [u32; 4] = [1, 2, 497, 0];

pub struct Plugin {
    version: Vec<u32>,
}

impl Plugin {
    pub fn find() -> Result<Self, String> {
        let asked = Command::new(PROGRAM).arg("--version").stdin(Stdio::null()).output();
        let output = asked.map_err(|error| {
            let why = match error.kind() {
                ErrorKind::NotFound => "is not on your PATH".into(),
                other => format!("could not be run: {other}"),
            };
            format!(
                "AWS's Session Manager plugin is needed, and {PROGRAM} {why}. To install it, see \
                 https://docs.aws.amazon.com/systems-manager/latest/userguide/session-manager-working-with-install-plugin.html"
            )
        })?;
        let text = String::from_utf8_lossy(&output.stdout);
        Ok(Self { version: text.trim().split('.').map_while(|it| it.parse().ok()).collect() })
    }

    /// `target` is the container as Systems Manager names it.
    pub fn command(&self, session: &Session, opened: &ExecSession, target: &str) -> Command {
        let token = opened.token.expose();
        let answer = json!({"sessionId": opened.id, "streamUrl": opened.url, "tokenValue": token});
        let mut command = Command::new(PROGRAM);
        if self.version[..] > LAST_WITHOUT_VARIABLE[..] {
            command.arg(VARIABLE).env(VARIABLE, answer.to_string());
        } else {
            command.arg(answer.to_string());
        }
        // The plugin reads the AWS settings itself, but its WebSocket takes only Go's own:
        // https://pkg.go.dev/crypto/x509#SystemCertPool
        if let (Some(bundle), None) = (&session.bundle, variable("SSL_CERT_FILE")) {
            command.env("SSL_CERT_FILE", &bundle.path);
        }
        let profile = session.global.profile.as_deref().unwrap_or_default();
        command.args([&session.client.region, "StartSession", profile]);
        command.arg(json!({"Target": target}).to_string());
        command.arg(session.sdk.endpoint_url().unwrap_or_default());
        command
    }
}

/// The plugin takes this process's place, so that it gets the terminal's signals, such as Ctrl-C.
#[cfg(unix)]
pub fn hand_over(mut command: Command) -> Outcome {
    let error = std::os::unix::process::CommandExt::exec(&mut command);
    Err(Failure::failed(format!("{PROGRAM} could not be run: {error}")))
}

#[cfg(not(unix))]
pub fn hand_over(mut command: Command) -> Outcome {
    match command.status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(Failure::failed(format!("{PROGRAM} ended with {status}"))),
        Err(error) => Err(Failure::failed(format!("{PROGRAM} could not be run: {error}"))),
    }
}
