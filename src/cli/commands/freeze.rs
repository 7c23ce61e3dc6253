//! `gatepost freeze` and `gatepost unfreeze`.

use serde_json::json;

use crate::api::{Freeze, FreezeAnswer, LockChoice, Unfreeze};
use crate::cli::answer::Answer;
use crate::cli::args::{self, LockFlags};
use crate::cli::failure::{Failure, Outcome};
use crate::cli::session::Session;
use crate::cli::view::{self, Line};
use crate::model::Author;
use crate::spec::{self, Input};

pub fn request(args::Freeze { reason, duration, lock: flags }: &args::Freeze) -> Outcome<Freeze> {
    let keys = json!({
        "Lock": flags.lock,
        "Cluster": flags.cluster,
        "Service": flags.service,
        "Reason": reason,
        "For": duration,
        "DryRun": flags.dry_run,
    });
    let input: Input = serde_json::from_value(keys).expect("any JSON is an input");
    spec::read(&input).map_err(|problems| Failure::usage(problems.to_string()))
}

pub async fn freeze(session: &Session<'_>, flags: &LockFlags, request: Freeze) -> Outcome {
    let answer = session.ask(&Freeze { author: begin(session, flags).await, ..request }).await?;
    report(session, &answer);
    if !answer.dry_run {
        let cancel =
            |id: &str| ("To end the release that is under way", session.command(&["cancel", id]));
        let mut hints = Vec::from_iter(answer.under_way.as_ref().map(|id| cancel(id.as_str())));
        // The lock's name would lift the freezes of its other services too.
        let words: &[&str] = match (&flags.cluster, &flags.service) {
            (Some(cluster), Some(name)) => &["unfreeze", "--cluster", cluster, "--service", name],
            _ => &["unfreeze", "--lock", &answer.lock],
        };
        hints.push(("To lift the freeze", session.command(words)));
        session.screen.suggest(&hints);
    }
    Ok(())
}

pub async fn unfreeze(session: &Session<'_>, flags: &LockFlags) -> Outcome {
    let LockFlags { lock, cluster, service, dry_run, author: _ } = flags;
    let which =
        LockChoice { lock: lock.clone(), cluster: cluster.clone(), service: service.clone() };
    let request = Unfreeze { which, dry_run: *dry_run, author: begin(session, flags).await };
    report(session, &session.ask(&request).await?);
    Ok(())
}

/// Finds the request's author, and sets what the user is told if the answer never comes.
async fn begin(session: &Session<'_>, flags: &LockFlags) -> Author {
    if flags.dry_run {
        return Author::default();
    }
    let author = session.author(&flags.author).await;
    session
        .if_cut_off("The request may have taken effect; it is safe to repeat.".into(), Vec::new());
    author
}

fn report(session: &Session, answer: &Answer<FreezeAnswer>) {
    // A stack older than 0.3 gives only the whole summary.
    let whole = answer.clauses.is_empty().then_some(&answer.summary);
    let sentences = answer
        .clauses
        .iter()
        .map(|clause| &clause.text)
        .chain(whole)
        .map(|clause| view::capitalized(clause) + ".");
    session.screen.answer(&answer.json, sentences.map(|it| Line::new().prose(it)));
    answer.warnings.iter().for_each(|warning| session.screen.warn(warning));
}
