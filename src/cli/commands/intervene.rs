//! `gatepost cancel` and `gatepost resolve`.

use serde_json::json;

use super::inspect::report;
use crate::cli::answers::Release;
use crate::cli::args::Resolve;
use crate::cli::failure::Outcome;
use crate::cli::session::Session;

pub async fn cancel(session: &Session<'_>, id: &str) -> Outcome {
    let status = session.ask::<Release>(&json!({"Action": "CancelRelease", "Id": id})).await?;
    report(session, &status);
    if status.error.as_ref().is_none_or(|error| error.code != "Cancelled") {
        session.screen.warn("the release had ended already, and nothing has been undone");
    }
    Ok(())
}

pub async fn resolve(session: &Session<'_>, args: &Resolve) -> Outcome {
    let Resolve { id, step, resolution, reason } = args;
    let request = json!({
        "Action": "ResolveStep",
        "Id": id,
        "Step": step,
        "As": resolution,
        "Reason": reason,
    });
    report(session, &session.ask(&request).await?);
    Ok(())
}
