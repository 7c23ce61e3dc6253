//! What an earlier gatepost left in the table and the queue, which this one must finish.
//!
//! A fixture is recorded once, by `GATEPOST_RECORD=1 cargo test --test scenarios formats`, and only
//! if its file is missing. When one of these tests fails, the change would break an upgrade.

mod daemons;
mod daemons_2;
mod fixture;
mod histories_2;
mod releases;
mod releases_2;
mod rollbacks_2;
mod shop;
mod stages_2;

use std::path::PathBuf;

use gatepost::config::variable;
use gatepost::ports::FORMAT;

use crate::world::World;
use fixture::Fixture;

fn directory(format: u32) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join(format!("tests/scenarios/formats/{format}"))
}

async fn reopen(name: &str, scene: impl Fn(&World), lead_up: impl AsyncFn(&World)) -> World {
    reopen_format(1, name, scene, lead_up).await
}

/// A world as it stood when the fixture `name` was recorded.
///
/// `scene` is what others did to the account at the start. `lead_up` runs only to record: it brings
/// gatepost to the moment to keep, and may change the account only through gatepost. What
/// others do in the meantime goes in the scene, with [`shop::later`].
async fn reopen_format(
    format: u32,
    name: &str,
    scene: impl Fn(&World),
    lead_up: impl AsyncFn(&World),
) -> World {
    let path = directory(format).join(format!("{name}.jsonl"));
    let staged = || {
        let world = World::new();
        scene(&world);
        world
    };
    if !path.exists() && format == FORMAT && variable("GATEPOST_RECORD").is_some() {
        let world = staged();
        let start = world.sim.now();
        lead_up(&world).await;
        std::fs::write(&path, Fixture::record(&world, start).to_string()).unwrap();
    }
    let text = std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{name}: {error}"));
    let world = staged();
    Fixture::parse(&text).restore(&world).await;
    world
}

#[track_caller]
fn assert_kept(before: &str, words: &str, after: &str) {
    assert_kept_in(1, before, words, after);
}

/// Checks that some fixture has each of `words` between `before` and `after`, so that none is lost
/// when one is recorded anew.
#[track_caller]
fn assert_kept_in(format: u32, before: &str, words: &str, after: &str) {
    let files = std::fs::read_dir(directory(format)).unwrap();
    let all: String =
        files.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    let missing: Vec<_> =
        words.split(' ').filter(|word| !all.contains(&format!("{before}{word}{after}"))).collect();
    assert!(missing.is_empty(), "no fixture has {missing:?} after {before}");
}
