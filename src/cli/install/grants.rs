//! The grant that `install` makes for each of the stack's clusters.

use crate::api::ListGrants;
use crate::cli::args::AuthorFlags;
use crate::cli::failure::Outcome;
use crate::cli::grants;
use crate::cli::session::Session;
use crate::cli::view::Line;
use crate::model::{Grant, to_json};
use crate::spec::Name;

/// A grant that somebody has changed stays so, and one that somebody has deleted stays away.
pub async fn make_missing(session: &Session<'_>, clusters: &[&str]) -> Outcome {
    let known = match session.ask(&ListGrants {}).await {
        Err(_) if session.stack_lacks("ListGrants") => return Ok(()),
        known => known?.read,
    };
    for cluster in clusters {
        let wanted = Grant::for_cluster(cluster, clusters);
        if wanted.is_read() || Name::Alias.check(cluster).is_err() {
            let advice = "to make one for it, use gatepost apply";
            session
                .screen
                .warn(&format!("no grant can be named after the cluster {cluster}; {advice}"));
            continue;
        }
        let found = known.grants.iter().find(|grant| grant.name == *cluster);
        if let Some(found) = found {
            // An install that was cut short may have stored it, and not made its alias.
            grants::make_alias(session, &found.name).await?;
        } else if known.deleted.iter().all(|name| name != cluster) {
            let author = session.author(&AuthorFlags::default()).await;
            let made = grants::put(session, to_json(&wanted), author).await?;
            session.screen.say([Line::new().plain("  ").prose(&made.summary)]);
            if wanted.families.is_empty() {
                session.screen.warn(&format!(
                    "the grant {cluster} has no Families and no Locks, since {cluster}-* would take \
                     in another cluster's; to add some, use gatepost apply"
                ));
            }
        }
    }
    Ok(())
}
