//! A table of versioned items. It holds no rules.

use async_trait::async_trait;
use jiff::Timestamp;

use crate::model::Fault;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub pk: String,
    pub sk: String,
}

impl Key {
    pub fn new(pk: impl Into<String>, sk: impl Into<String>) -> Self {
        Self { pk: pk.into(), sk: sk.into() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Item {
    pub key: Key,
    /// Random, not counted, so that an item that is deleted and written again never looks
    /// unchanged.
    pub version: u64,
    pub format: u32,
    pub body: String,
    /// The store may drop the item some time after this.
    pub expires: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expect {
    Absent,
    Version(u64),
    /// Absent, or anything that a gatepost of this format could have written.
    FormatAtMost(u32),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Write {
    Put(Item, Expect),
    Delete(Key, Expect),
    Check(Key, Expect),
}

impl Write {
    pub fn condition(&self) -> (&Key, Expect) {
        match self {
            Self::Put(Item { key, .. }, expect)
            | Self::Delete(key, expect)
            | Self::Check(key, expect) => (key, *expect),
        }
    }

    #[must_use]
    pub fn expiring(mut self, at: impl Into<Option<Timestamp>>) -> Self {
        if let Self::Put(item, _) = &mut self {
            item.expires = at.into();
        }
        self
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use = "after a conflict nothing was written"]
pub enum Commit {
    Done,
    Conflict,
}

/// The items of one partition whose `sk` begins with `prefix`, in order of `sk`.
#[derive(Clone, Debug, Default)]
pub struct Query {
    pub pk: String,
    pub prefix: String,
    pub descending: bool,
    /// Goes on from this `sk`, which must have the prefix.
    pub after: Option<String>,
    /// Leaves out every `sk` that is lower than this one, which must have the prefix.
    pub least: Option<String>,
    pub limit: Option<usize>,
}

impl Query {
    pub fn all(pk: impl Into<String>, prefix: &str) -> Self {
        Self { pk: pk.into(), prefix: prefix.to_owned(), ..Self::default() }
    }
}

/// Every read sees every commit that finished before it.
#[async_trait]
pub trait Store: Send + Sync {
    /// The items that exist, in any order. `keys` holds no key twice.
    async fn get(&self, keys: &[Key]) -> Result<Vec<Item>, Fault>;

    async fn query(&self, query: &Query) -> Result<Vec<Item>, Fault>;

    /// Makes every write or none. It takes 1 to 100 writes, to distinct keys, of items up to 400
    /// KB.
    async fn commit(&self, writes: Vec<Write>) -> Result<Commit, Fault>;
}
