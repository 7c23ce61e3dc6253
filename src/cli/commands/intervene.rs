//! `gatepost cancel` and `gatepost resolve`.

use super::status::report;
use crate::api::{CancelRelease, ResolveStep};
use crate::cli::args::{AuthorFlags, Resolve};
use crate::cli::failure::Outcome;
use crate::cli::session::Session;
use crate::model::Code;

pub async fn cancel(session: &Session<'_>, id: &str, author: &AuthorFlags) -> Outcome {
    let author = session.author(author).await;
    let status = session.ask(&CancelRelease { id: id.to_owned(), author }).await?;
    report(session, &status);
    if status.error.as_ref().is_none_or(|error| error.code != Code::Cancelled) {
        session.screen.warn("the release had ended already, and nothing has been undone");
    }
    Ok(())
}

pub async fn resolve(session: &Session<'_>, args: &Resolve) -> Outcome {
    let request = ResolveStep {
        id: args.id.clone(),
        step: args.step.clone(),
        r#as: args.resolution,
        reason: args.reason.clone(),
        author: session.author(&args.author).await,
    };
    report(session, &session.ask(&request).await?);
    Ok(())
}
