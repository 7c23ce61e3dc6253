//! The store, in DynamoDB.

use std::collections::HashMap;

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_sdk_dynamodb::Client;
use aws_sdk_dynamodb::error::BuildError;
use aws_sdk_dynamodb::operation::transact_write_items::TransactWriteItemsError;
use aws_sdk_dynamodb::types::AttributeValue::{N, S};
use aws_sdk_dynamodb::types::{
    AttributeValue, ConditionCheck, Delete, KeysAndAttributes, Put, TransactWriteItem,
};
use jiff::Timestamp;

use super::fault::{OrFault, malformed};
use crate::model::{Fault, FaultKind};
use crate::ports::{Commit, Expect, Item, Key, Query, Store, Table, Write};

type Attributes = HashMap<String, AttributeValue>;

pub struct DynamoDb {
    client: Client,
    table: String,
}

impl DynamoDb {
    pub fn new(sdk: &SdkConfig, table: &str) -> Self {
        Self { client: Client::new(&super::bounded(sdk)), table: table.to_owned() }
    }

    async fn get_batch(&self, keys: &[Key]) -> Result<Vec<Attributes>, Fault> {
        let keys = KeysAndAttributes::builder()
            .set_keys(Some(keys.iter().map(key_attributes).collect()))
            .consistent_read(true)
            .build();
        let mut wanted = HashMap::from([(self.table.clone(), keys.map_err(|e| unbuilt(&e))?)]);
        let mut found = Vec::new();
        for tries in 1..=5 {
            let request = self.client.batch_get_item().set_request_items(Some(wanted));
            let answer = request.send().await.or_fault("BatchGetItem")?;
            found.extend(answer.responses.unwrap_or_default().into_values().flatten());
            wanted = answer.unprocessed_keys.unwrap_or_default();
            if wanted.is_empty() {
                return Ok(found);
            }
            Table::give_way(tries).await;
        }
        Err(Fault::new(FaultKind::Throttled, "BatchGetItem", "some keys stayed unprocessed"))
    }

    fn transact_item(&self, write: Write) -> Result<TransactWriteItem, BuildError> {
        let (condition, name, value) = match write.condition().1 {
            Expect::Absent => ("attribute_not_exists(#a)", "pk", None),
            Expect::Version(version) => ("#a = :a", "version", Some(version)),
            Expect::FormatAtMost(format) => {
                ("attribute_not_exists(#a) OR #a <= :a", "format", Some(format.into()))
            }
        };
        let values = value.map(|value| HashMap::from([(":a".to_owned(), N(value.to_string()))]));
        // The three builders have these methods in common, but no trait.
        macro_rules! conditional {
            ($builder:expr) => {
                $builder
                    .table_name(&self.table)
                    .condition_expression(condition)
                    .expression_attribute_names("#a", name)
                    .set_expression_attribute_values(values)
                    .build()?
            };
        }
        let item = TransactWriteItem::builder();
        let item = match write {
            Write::Put(put, _) => {
                item.put(conditional!(Put::builder().set_item(Some(encode(put)))))
            }
            Write::Delete(key, _) => {
                item.delete(conditional!(Delete::builder().set_key(Some(key_attributes(&key)))))
            }
            Write::Check(key, _) => item.condition_check(conditional!(
                ConditionCheck::builder().set_key(Some(key_attributes(&key)))
            )),
        };
        Ok(item.build())
    }
}

#[async_trait]
impl Store for DynamoDb {
    async fn get(&self, keys: &[Key]) -> Result<Vec<Item>, Fault> {
        let mut found = Vec::new();
        if let [key] = keys {
            let request = self.client.get_item().table_name(&self.table).consistent_read(true);
            let answer = request.set_key(Some(key_attributes(key))).send().await;
            found.extend(answer.or_fault("GetItem").map_err(ours)?.item);
        } else {
            for batch in keys.chunks(100) {
                found.extend(self.get_batch(batch).await.map_err(ours)?);
            }
        }
        found.into_iter().map(decode).collect()
    }

    async fn query(&self, query: &Query) -> Result<Vec<Item>, Fault> {
        let mut request = self
            .client
            .query()
            .table_name(&self.table)
            .consistent_read(true)
            .scan_index_forward(!query.descending)
            .key_condition_expression("pk = :pk")
            .expression_attribute_values(":pk", S(query.pk.clone()))
            .set_limit(query.limit.and_then(|limit| limit.try_into().ok()));
        if let Some(least) = &query.least {
            request = request
                .key_condition_expression("pk = :pk AND sk BETWEEN :least AND :most")
                .expression_attribute_values(":least", S(least.clone()))
                .expression_attribute_values(":most", S(format!("{}{}", query.prefix, char::MAX)));
        } else if !query.prefix.is_empty() {
            request = request
                .key_condition_expression("pk = :pk AND begins_with(sk, :prefix)")
                .expression_attribute_values(":prefix", S(query.prefix.clone()));
        }
        let limit = query.limit.unwrap_or(usize::MAX);
        let mut start = query.after.as_ref().map(|sk| key_attributes(&Key::new(&query.pk, sk)));
        let mut found = Vec::new();
        loop {
            let page = request.clone().set_exclusive_start_key(start).send().await;
            let page = page.or_fault("Query").map_err(ours)?;
            found.extend(page.items.unwrap_or_default());
            start = page.last_evaluated_key;
            if start.is_none() || found.len() >= limit {
                return found.into_iter().take(limit).map(decode).collect();
            }
        }
    }

    /// Always a transaction, even for one write: it has an idempotency token, so the SDK's retry of
    /// a write that took effect succeeds, instead of conflicting with itself.
    async fn commit(&self, writes: Vec<Write>) -> Result<Commit, Fault> {
        let items = writes.into_iter().map(|write| self.transact_item(write));
        let items = items.collect::<Result<_, _>>().map_err(|error| unbuilt(&error))?;
        let answer =
            self.client.transact_write_items().set_transact_items(Some(items)).send().await;
        if let Err(error) = &answer
            && let Some(TransactWriteItemsError::TransactionCanceledException(cancelled)) =
                error.as_service_error()
            && cancelled.cancellation_reasons().iter().any(|reason| {
                matches!(reason.code(), Some("ConditionalCheckFailed" | "TransactionConflict"))
            })
        {
            return Ok(Commit::Conflict);
        }
        answer.or_fault("TransactWriteItems").map(|_| Commit::Done).map_err(ours)
    }
}

/// A missing table or a refused write is the stack's trouble. It must not reach a caller as
/// "not found" or as a fault in their spec.
fn ours(mut fault: Fault) -> Fault {
    if matches!(fault.kind, FaultKind::NotFound | FaultKind::Rejected) {
        fault.kind = FaultKind::Unanswered;
    }
    fault
}

fn unbuilt(error: &BuildError) -> Fault {
    Fault::new(FaultKind::Rejected, "Building a request", error.to_string())
}

fn key_attributes(key: &Key) -> Attributes {
    HashMap::from([("pk".into(), S(key.pk.clone())), ("sk".into(), S(key.sk.clone()))])
}

fn encode(item: Item) -> Attributes {
    let mut attributes = key_attributes(&item.key);
    attributes.insert("version".into(), N(item.version.to_string()));
    attributes.insert("format".into(), N(item.format.to_string()));
    attributes.insert("body".into(), S(item.body));
    attributes.extend(item.expires.map(|at| ("expires".into(), N(at.as_second().to_string()))));
    attributes
}

fn decode(mut attributes: Attributes) -> Result<Item, Fault> {
    let mut take = |name: &str| match attributes.remove(name) {
        Some(S(text) | N(text)) => Some(text),
        _ => None,
    };
    let mut item = || {
        Some(Item {
            key: Key::new(take("pk")?, take("sk")?),
            version: take("version")?.parse().ok()?,
            format: take("format")?.parse().ok()?,
            // A newer format may keep its content elsewhere.
            body: take("body").unwrap_or_default(),
            expires: take("expires").and_then(|at| Timestamp::from_second(at.parse().ok()?).ok()),
        })
    };
    item().ok_or_else(|| malformed("Reading the table"))
}
