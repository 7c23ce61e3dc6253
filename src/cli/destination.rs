//! The account and Region that a command acts in. A cluster's ARN says which are meant.

use std::collections::BTreeSet;

use super::args::Global;
use super::failure::{Failure, Outcome};
use super::screen::Screen;
use super::session::{Session, online};
use super::view::{Line, Tone};
use crate::model::{listed, printable};

pub struct Destination {
    /// The Region and the account of each ARN.
    places: BTreeSet<(String, String)>,
    changes_something: bool,
}

impl Destination {
    /// For a command that only reads. `clusters` are names or ARNs.
    pub fn of(clusters: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let place = |cluster: &str| match cluster.split(':').collect::<Vec<_>>()[..] {
            ["arn", _, "ecs", region, account, _] => Some((region.into(), account.into())),
            _ => None,
        };
        let places = clusters.into_iter().filter_map(|it| place(it.as_ref())).collect();
        Self { places, changes_something: false }
    }

    #[must_use]
    pub fn changing(self, changes_something: bool) -> Self {
        Self { changes_something, ..self }
    }

    /// As [`online`], once it is known to be the right place.
    pub fn reach(
        &self,
        global: &Global,
        screen: &Screen,
        work: impl AsyncFnOnce(&Session) -> Outcome,
    ) -> Outcome {
        let global = Global { region: self.region(global.region.as_ref())?, ..global.clone() };
        online(&global, screen, async |session| {
            if self.changes_something || !self.places.is_empty() {
                self.confirm(session).await?;
            }
            work(session).await
        })
    }

    fn region(&self, flag: Option<&String>) -> Outcome<Option<String>> {
        let regions: BTreeSet<_> = self.places.iter().map(|(region, _)| region).collect();
        let is_a_name = |it: &&String| it.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        let why = match (regions.first().copied(), flag) {
            (Some(own), _) if own.is_empty() || !is_a_name(&own) => {
                format!("the cluster's ARN has no valid Region: {}", printable(own))
            }
            _ if regions.len() > 1 => {
                format!(
                    "the clusters are in several Regions ({}); give each its own file",
                    listed(regions)
                )
            }
            (Some(own), Some(flag)) if own != flag => {
                format!("the cluster is in {own}, and --region says {flag}; leave out --region")
            }
            (own, flag) => return Ok(own.or(flag).cloned()),
        };
        Err(Failure::usage(why))
    }

    /// If STS does not answer, the stack still refuses an ARN that is not one of its clusters'.
    async fn confirm(&self, session: &Session<'_>) -> Outcome {
        let account = session.identity().await.account.as_ref();
        let mut meant = self.places.iter().map(|(_, account)| account);
        if let Some((own, other)) =
            account.and_then(|own| Some((own, meant.find(|it| *it != own)?)))
        {
            return Err(Failure::usage(format!(
                "the cluster is in the account {other}, and these credentials are for {own}; choose \
                 others with --profile"
            )));
        }
        if self.changes_something {
            let account = account.map_or("unknown", String::as_str);
            let text = format!("Account {account}, Region {}", session.client.region);
            session.screen.aside([Line::new().toned(Tone::Quiet, text)]);
        }
        Ok(())
    }
}
