//! The pages of ECS's List calls.

use std::ops::Bound;

use serde::Deserialize;

use crate::error::{ApiError, require};
use crate::ids::Id;

const LONGEST_PAGE: usize = 100;

/// The paging members of a request. A token is the id of the last item served.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Paging {
    pub max_results: Option<usize>,
    next_token: Option<String>,
}

impl Paging {
    /// The id after which this page begins.
    pub fn after(&self) -> Result<Option<Id>, ApiError> {
        let read = |token| Id::parse(token).ok_or_else(|| ApiError::invalid("Invalid nextToken."));
        self.next_token.as_deref().map(read).transpose()
    }

    /// The ids that earlier pages have not covered, for a list in order of id.
    pub fn rest(&self) -> Result<(Bound<Id>, Bound<Id>), ApiError> {
        Ok((self.after()?.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded))
    }

    /// One page of a short list whose items have no ids.
    pub fn cut_by_position<T>(
        &self,
        cap: usize,
        items: impl IntoIterator<Item = T>,
    ) -> Result<(Vec<T>, Option<String>), ApiError> {
        let after = self.after()?;
        let numbered = (0..).map(Id::of_position).zip(items);
        self.cut(cap, numbered.filter(|(id, _)| Some(*id) > after))
    }

    /// One page of `items`, and the next token. A full page has one even if nothing follows.
    pub fn cut<T>(
        &self,
        cap: usize,
        items: impl Iterator<Item = (Id, T)>,
    ) -> Result<(Vec<T>, Option<String>), ApiError> {
        let asked = self.max_results.unwrap_or(LONGEST_PAGE);
        require((1..=LONGEST_PAGE).contains(&asked), "maxResults must be between 1 and 100.")?;
        let size = asked.min(cap);
        let (ids, page): (Vec<_>, Vec<_>) = items.take(size).unzip();
        let token = ids.last().filter(|_| page.len() == size).map(Id::to_string);
        Ok((page, token))
    }
}
