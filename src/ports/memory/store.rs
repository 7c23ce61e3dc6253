//! The table, in a map.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use async_trait::async_trait;

use super::lock;
use crate::model::{Fault, FaultKind};
use crate::ports::{Commit, Expect, Item, Key, Query, Store, Write};

const MAX_WRITES: usize = 100;
/// DynamoDB's 400 KB, less the other attributes.
const MAX_ITEM_BYTES: usize = 400 * 1024 - 64;

#[derive(Default)]
pub struct MemoryStore(Mutex<BTreeMap<Key, Item>>);

impl MemoryStore {
    pub fn items(&self) -> Vec<Item> {
        lock(&self.0).values().cloned().collect()
    }
}

#[async_trait]
impl Store for MemoryStore {
    async fn get(&self, keys: &[Key]) -> Result<Vec<Item>, Fault> {
        let items = lock(&self.0);
        Ok(keys.iter().filter_map(|key| items.get(key).cloned()).collect())
    }

    async fn query(&self, query: &Query) -> Result<Vec<Item>, Fault> {
        let items = lock(&self.0);
        let first = Key::new(&query.pk, query.least.as_ref().unwrap_or(&query.prefix));
        let last = Key::new(&query.pk, format!("{}{}", query.prefix, char::MAX));
        let matches = items.range(first..=last).map(|(_, item)| item);
        let (after, limit) = (query.after.as_ref(), query.limit.unwrap_or(usize::MAX));
        Ok(if query.descending {
            let rest = matches.rev().filter(|item| after.is_none_or(|sk| item.key.sk < *sk));
            rest.take(limit).cloned().collect()
        } else {
            let rest = matches.filter(|item| after.is_none_or(|sk| item.key.sk > *sk));
            rest.take(limit).cloned().collect()
        })
    }

    async fn commit(&self, writes: Vec<Write>) -> Result<Commit, Fault> {
        let keys: BTreeSet<_> = writes.iter().map(|write| write.condition().0).collect();
        let too_big = |write: &Write| match write {
            Write::Put(Item { key, body, .. }, _) => {
                key.pk.len() + key.sk.len() + body.len() > MAX_ITEM_BYTES
            }
            Write::Delete(..) | Write::Check(..) => false,
        };
        if keys.len() < writes.len()
            || !(1..=MAX_WRITES).contains(&writes.len())
            || writes.iter().any(too_big)
        {
            return Err(Fault::new(FaultKind::Rejected, "Commit", "the writes break a limit"));
        }
        let mut items = lock(&self.0);
        let holds = |write: &Write| {
            let (key, expect) = write.condition();
            let item = items.get(key);
            match expect {
                Expect::Absent => item.is_none(),
                Expect::Version(version) => item.is_some_and(|item| item.version == version),
                Expect::FormatAtMost(format) => item.is_none_or(|item| item.format <= format),
            }
        };
        if !writes.iter().all(holds) {
            return Ok(Commit::Conflict);
        }
        for write in writes {
            match write {
                Write::Put(item, _) => drop(items.insert(item.key.clone(), item)),
                Write::Delete(key, _) => drop(items.remove(&key)),
                Write::Check(..) => {}
            }
        }
        Ok(Commit::Done)
    }
}
