//! Typed records on top of the store.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Commit, Expect, FORMAT, Item, Key, Query, Store, Write};
use crate::model::{Fault, FaultKind, Observed};

/// A record, and the version of it that was read.
#[derive(Clone, Debug)]
pub struct Stored<T> {
    key: Key,
    expect: Expect,
    pub value: T,
}

impl<T: Serialize> Stored<T> {
    /// A record that must not exist yet.
    pub fn new(key: Key, value: T) -> Self {
        Self { key, expect: Expect::Absent, value }
    }

    /// A record that replaces whatever is there. Another write of the same commit must guard it.
    pub fn replacing(key: Key, value: T) -> Self {
        Self { key, expect: Expect::FormatAtMost(FORMAT), value }
    }

    /// `value` in the place of what was `found` at `key`.
    pub fn over(found: Option<Self>, key: Key, value: T) -> Self {
        Self { key, expect: found.map_or(Expect::Absent, |found| found.expect), value }
    }

    pub fn exists(&self) -> bool {
        self.expect != Expect::Absent
    }

    /// The write that saves this record. If it is not committed, read the record again.
    pub fn put(&mut self) -> Write {
        let item = Item {
            key: self.key.clone(),
            version: fastrand::u64(..),
            format: FORMAT,
            body: serde_json::to_string(&self.value).expect("plain data serializes"),
            expires: None,
        };
        let expect = std::mem::replace(&mut self.expect, Expect::Version(item.version));
        Write::Put(item, expect)
    }

    pub fn delete(&mut self) -> Write {
        Write::Delete(self.key.clone(), std::mem::replace(&mut self.expect, Expect::Absent))
    }

    /// Makes a commit depend on this record being unchanged.
    pub fn check(&self) -> Write {
        Write::Check(self.key.clone(), self.expect)
    }
}

pub fn values<T>(records: &[Stored<T>]) -> Vec<&T> {
    records.iter().map(|record| &record.value).collect()
}

impl<T: DeserializeOwned> TryFrom<Item> for Stored<T> {
    type Error = Fault;

    fn try_from(item: Item) -> Result<Self, Fault> {
        let unreadable = |why: String| {
            let operation = format!("Reading {} / {}", item.key.pk, item.key.sk);
            Fault::new(FaultKind::Unreadable, &operation, why)
        };
        if item.format > FORMAT {
            return Err(unreadable(format!(
                "a newer gatepost wrote it, in format {}",
                item.format
            )));
        }
        // Serde's own message can quote the record.
        let value = serde_json::from_str(&item.body)
            .map_err(|error| unreadable(format!("it is damaged at byte {}", error.column())))?;
        Ok(Self { key: item.key, expect: Expect::Version(item.version), value })
    }
}

#[derive(Clone)]
pub struct Table(pub Arc<dyn Store>);

impl Table {
    /// Enough for a hundred callers that want one record at once.
    const MAX_TRIES: u32 = 40;

    pub async fn get<T: DeserializeOwned>(&self, key: Key) -> Observed<Stored<T>> {
        self.0.get(&[key]).await?.pop().map(Stored::try_from).transpose()
    }

    pub async fn value<T: DeserializeOwned>(&self, key: Key) -> Observed<T> {
        Ok(self.get(key).await?.map(|stored| stored.value))
    }

    pub async fn get_or_default<T>(&self, key: Key) -> Result<Stored<T>, Fault>
    where
        T: Serialize + DeserializeOwned + Default,
    {
        let found = self.get(key.clone()).await?;
        Ok(found.unwrap_or_else(|| Stored::new(key, T::default())))
    }

    /// One answer for each key, in order, so that an unreadable record spoils no other.
    pub async fn get_each<T: DeserializeOwned>(
        &self,
        keys: &[Key],
    ) -> Result<Vec<Observed<Stored<T>>>, Fault> {
        self.get_each_migrated(keys, |_, _| {}).await
    }

    /// As [`Self::get_each`], for a type whose shape has changed. `migrate` is given each record of
    /// an earlier format, and the number of that format.
    pub async fn get_each_migrated<T: DeserializeOwned>(
        &self,
        keys: &[Key],
        migrate: fn(&mut Value, u32),
    ) -> Result<Vec<Observed<Stored<T>>>, Fault> {
        let open = |mut item: Item| {
            if item.format < FORMAT
                && let Ok(mut body @ Value::Object(_)) = item.body.parse()
            {
                migrate(&mut body, item.format);
                item.body = body.to_string();
            }
            Stored::try_from(item)
        };
        let items = if keys.is_empty() { Vec::new() } else { self.0.get(keys).await? };
        let mut items: BTreeMap<_, _> = items.into_iter().map(|i| (i.key.clone(), i)).collect();
        Ok(keys.iter().map(|key| items.remove(key).map(open).transpose()).collect())
    }

    pub async fn query<T: DeserializeOwned>(&self, query: &Query) -> Result<Vec<Stored<T>>, Fault> {
        self.0.query(query).await?.into_iter().map(Stored::try_from).collect()
    }

    pub async fn values<T: DeserializeOwned>(&self, query: &Query) -> Result<Vec<T>, Fault> {
        Ok(self.query(query).await?.into_iter().map(|stored| stored.value).collect())
    }

    /// The `sk` of each match, less the prefix: for an index, whose keys are all it holds.
    pub async fn names(&self, query: &Query) -> Result<Vec<String>, Fault> {
        let items = self.0.query(query).await?;
        Ok(items.into_iter().map(|mut item| item.key.sk.split_off(query.prefix.len())).collect())
    }

    pub async fn commit(&self, writes: Vec<Write>) -> Result<Commit, Fault> {
        if writes.is_empty() { Ok(Commit::Done) } else { self.0.commit(writes).await }
    }

    /// Commits `writes`, and ignores a conflict. Use it where a rival's writes are as good as
    /// these.
    pub async fn offer(&self, writes: impl IntoIterator<Item = Write>) -> Result<(), Fault> {
        self.commit(Vec::from_iter(writes)).await.map(drop)
    }

    /// Commits the writes that `decide` gives, and asks it again after each conflict.
    pub async fn transact<T, E, F>(&self, mut decide: impl FnMut() -> F) -> Result<T, E>
    where
        F: Future<Output = Result<(Vec<Write>, T), E>>,
        E: From<Fault>,
    {
        for tries in 1..=Self::MAX_TRIES {
            let (writes, outcome) = decide().await?;
            if self.commit(writes).await? == Commit::Done {
                return Ok(outcome);
            }
            Self::give_way(tries).await;
        }
        Err(Self::contended().into())
    }

    /// A short random pause after a conflict, so that rivals do not collide again.
    pub async fn give_way(conflicts: u32) {
        let most = 20 * u64::from(conflicts.min(25));
        tokio::time::sleep(Duration::from_millis(fastrand::u64(..=most))).await;
    }

    pub fn contended() -> Fault {
        Fault::new(
            FaultKind::Throttled,
            "Writing to the table",
            "it conflicted with other writes too many times",
        )
    }
}
