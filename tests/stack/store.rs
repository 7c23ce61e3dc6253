//! The contract of `Store`. Each claim is tested of the in-memory store and of DynamoDB, so that
//! what the in-process tests prove holds for the deployed stack.

use futures_util::future::join_all;
use gatepost::aws::DynamoDb;
use gatepost::ports::memory::MemoryStore;
use gatepost::ports::{Commit, Expect, Item, Key, Query, Store, Write};
use jiff::Timestamp;
use serde_json::json;

use crate::harness::{Ministack, read_yaml};

macro_rules! contract {
    ($($claim:ident),* $(,)?) => {
        mod memory {
            $(#[tokio::test]
            async fn $claim() {
                super::$claim(&super::MemoryStore::default()).await;
            })*
        }

        mod dynamodb {
            $(#[tokio::test]
            async fn $claim() {
                let ministack = super::Ministack::shared();
                let table = super::table_on(&ministack, stringify!($claim)).await;
                super::$claim(&table).await;
            })*
        }
    };
}

contract!(
    an_item_comes_back_as_it_was_put_and_goes_when_deleted,
    a_get_of_many_keys_finds_those_that_exist,
    a_query_keeps_to_its_partition_prefix_order_start_and_limit,
    a_query_reads_past_the_first_page,
    a_write_is_made_only_if_its_expectation_holds,
    a_commit_makes_every_write_or_none,
    a_commit_past_a_limit_is_refused_whole,
    a_race_has_one_winner,
);

const KIB: usize = 1024;

async fn an_item_comes_back_as_it_was_put_and_goes_when_deleted(store: &dyn Store) {
    // The version is more than a float can hold exactly.
    let lasting = Item { version: u64::MAX, format: 7, body: "\"é\n😀".into(), ..item("a") };
    let expiring = Item { expires: Timestamp::from_second(4_000_000_000).ok(), ..item("a") };
    assert_eq!(get(store, "a").await, None);

    // The last put shows that an item can lose its expiry.
    for item in [&lasting, &expiring, &lasting] {
        let put = Write::Put(item.clone(), Expect::FormatAtMost(7));
        assert_eq!(store.commit(vec![put]).await, Ok(Commit::Done));
        assert_eq!(get(store, "a").await.as_ref(), Some(item));
    }

    let delete = Write::Delete(key("a"), Expect::Version(u64::MAX));
    assert_eq!(store.commit(vec![delete]).await, Ok(Commit::Done));
    assert_eq!(get(store, "a").await, None);
}

async fn a_get_of_many_keys_finds_those_that_exist(store: &dyn Store) {
    let all = numbered(250);
    let present: Vec<_> = all.iter().step_by(2).cloned().collect();
    insert(store, &present).await;

    let keys: Vec<_> = all.into_iter().map(|item| item.key).collect();
    let mut found = store.get(&keys).await.unwrap();

    found.sort_by(|a, b| a.key.cmp(&b.key));
    assert_eq!(found, present);
    assert_eq!(store.get(&[]).await, Ok(Vec::new()));
}

async fn a_query_keeps_to_its_partition_prefix_order_start_and_limit(store: &dyn Store) {
    insert(store, &["b#2", "a", "b#é", "b#10", "c", "b#Z", "b"].map(item)).await;
    insert(store, &[Item { key: Key::new("pp", "b#1"), ..item("") }]).await;
    let b = || Query::all("p", "b#");
    let after = |sk: &str| Query { after: Some(sk.into()), ..b() };
    let cases: [(Query, &[&str]); 13] = [
        (Query::all("p", ""), &["a", "b", "b#10", "b#2", "b#Z", "b#é", "c"]),
        (Query::all("p", "d"), &[]),
        (Query::all("q", ""), &[]),
        (b(), &["b#10", "b#2", "b#Z", "b#é"]),
        (Query { descending: true, ..b() }, &["b#é", "b#Z", "b#2", "b#10"]),
        (Query { limit: Some(2), ..b() }, &["b#10", "b#2"]),
        (after("b#2"), &["b#Z", "b#é"]),
        // The item that a page ended on may have gone since.
        (after("b#3"), &["b#Z", "b#é"]),
        (after("b#é"), &[]),
        (Query { least: Some("b#2".into()), ..b() }, &["b#2", "b#Z", "b#é"]),
        (Query { least: Some("b#3".into()), descending: true, ..b() }, &["b#é", "b#Z"]),
        (Query { least: Some("b#2".into()), descending: true, ..after("b#é") }, &["b#Z", "b#2"]),
        (Query { descending: true, limit: Some(1), ..after("b#Z") }, &["b#2"]),
    ];

    for (query, expected) in cases {
        assert_eq!(names(store, &query).await, expected, "{query:?}");
    }
}

async fn a_query_reads_past_the_first_page(store: &dyn Store) {
    // DynamoDB ends a page at 1 MB.
    insert(store, &["1", "2", "3", "4", "5", "6", "7", "8"].map(|sk| sized(sk, 350 * KIB))).await;
    let all = Query::all("p", "");

    assert_eq!(names(store, &all).await.concat(), "12345678");
    let newest = Query { descending: true, limit: Some(7), ..all };
    assert_eq!(names(store, &newest).await.concat(), "8765432");
}

async fn a_write_is_made_only_if_its_expectation_holds(store: &dyn Store) {
    // Whether the item exists, with version 5 and format 2; what is expected; whether that holds.
    let cases = [
        (false, Expect::Absent, true),
        (true, Expect::Absent, false),
        (true, Expect::Version(5), true),
        (true, Expect::Version(6), false),
        (false, Expect::Version(5), false),
        (false, Expect::FormatAtMost(1), true),
        (true, Expect::FormatAtMost(1), false),
        (true, Expect::FormatAtMost(2), true),
        (true, Expect::FormatAtMost(10), true),
    ];

    for (row, (exists, expect, holds)) in cases.into_iter().enumerate() {
        let [put, delete, check] = ["put", "delete", "check"].map(|kind| format!("{kind}{row}"));
        let old = |sk: &str| exists.then(|| Item { version: 5, format: 2, ..item(sk) });
        let writes = [
            (Write::Put(item(&put), expect), Some(item(&put))),
            (Write::Delete(key(&delete), expect), None),
            (Write::Check(key(&check), expect), old(&check)),
        ];
        for (write, new) in writes {
            let sk = &write.condition().0.sk;
            insert(store, old(sk).as_slice()).await;

            let commit = store.commit(vec![write.clone()]).await.unwrap();

            let expected = if holds { (Commit::Done, new) } else { (Commit::Conflict, old(sk)) };
            assert_eq!((commit, get(store, sk).await), expected, "{write:?}");
        }
    }
}

async fn a_commit_makes_every_write_or_none(store: &dyn Store) {
    insert(store, &["guard", "old"].map(item)).await;
    let writes = |guard| {
        vec![
            create(item("new")),
            Write::Delete(key("old"), Expect::Version(1)),
            Write::Check(key("guard"), Expect::Version(guard)),
        ]
    };

    assert_eq!(store.commit(writes(2)).await, Ok(Commit::Conflict));
    assert_eq!(names(store, &Query::all("p", "")).await, ["guard", "old"]);

    assert_eq!(store.commit(writes(1)).await, Ok(Commit::Done));
    assert_eq!(names(store, &Query::all("p", "")).await, ["guard", "new"]);
}

async fn a_commit_past_a_limit_is_refused_whole(store: &dyn Store) {
    let refused = [
        ("no write", Vec::new()),
        ("101 writes", numbered(101)),
        ("one key twice", vec![item("a"), item("a")]),
        ("400 KB, and a key on top", vec![item("a"), sized("b", 400 * KIB)]),
    ];
    for (name, items) in refused {
        assert!(store.commit(items.into_iter().map(create).collect()).await.is_err(), "{name}");
        assert_eq!(names(store, &Query::all("p", "")).await, [""; 0], "{name}");
    }

    for items in [numbered(100), vec![sized("b", 399 * KIB)]] {
        assert_eq!(store.commit(items.into_iter().map(create).collect()).await, Ok(Commit::Done));
    }
}

async fn a_race_has_one_winner(store: &dyn Store) {
    // The first round creates the item, and each later one replaces the last winner's.
    let mut expect = Expect::Absent;
    for round in 1..=3 {
        let entries: Vec<_> =
            (0..20).map(|racer| Item { version: round * 100 + racer, ..item("prize") }).collect();
        let racers = entries.iter().map(|entry| async move {
            let commit = store.commit(vec![Write::Put(entry.clone(), expect)]).await.unwrap();
            (commit == Commit::Done).then_some(entry)
        });

        let winners: Vec<_> = join_all(racers).await.into_iter().flatten().collect();

        let stored = get(store, "prize").await.unwrap();
        assert_eq!(winners, [&stored]);
        expect = Expect::Version(stored.version);
    }
}

/// A table with the template's keys.
async fn table_on(ministack: &Ministack, name: &str) -> DynamoDb {
    let declared = &read_yaml("template.yaml")["Resources"]["Table"]["Properties"];
    let input = json!({
        "TableName": name,
        "BillingMode": declared["BillingMode"],
        "AttributeDefinitions": declared["AttributeDefinitions"],
        "KeySchema": declared["KeySchema"],
    });
    ministack.call("dynamodb", "CreateTable", input).await.unwrap();
    DynamoDb::new(&ministack.sdk_config(), name)
}

fn key(sk: &str) -> Key {
    Key::new("p", sk)
}

fn item(sk: &str) -> Item {
    Item { key: key(sk), version: 1, format: 1, body: "{}".into(), expires: None }
}

fn sized(sk: &str, bytes: usize) -> Item {
    Item { body: "x".repeat(bytes), ..item(sk) }
}

fn numbered(count: usize) -> Vec<Item> {
    (0..count).map(|number| item(&format!("{number:03}"))).collect()
}

fn create(item: Item) -> Write {
    Write::Put(item, Expect::Absent)
}

async fn insert(store: &dyn Store, items: &[Item]) {
    for batch in items.chunks(100) {
        assert_eq!(
            store.commit(batch.iter().cloned().map(create).collect()).await,
            Ok(Commit::Done)
        );
    }
}

async fn get(store: &dyn Store, sk: &str) -> Option<Item> {
    store.get(&[key(sk)]).await.unwrap().pop()
}

async fn names(store: &dyn Store, query: &Query) -> Vec<String> {
    store.query(query).await.unwrap().into_iter().map(|item| item.key.sk).collect()
}
