//! Going through seeds: each on a runtime of its own, so that it replays exactly.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};

use gatepost::config::variable;
use gatepost::model::digest;

use super::Stack;
use super::tally::Tally;
use super::weather::{Mishap, Weather, random_options};
use crate::support::SECRET;
use crate::support::log::Capture;

/// Past this many, more failures tell nothing new.
const MOST_FAILURES: usize = 10;

pub struct Campaign<W> {
    /// The module that it is in, which picks its tests.
    pub name: &'static str,
    /// The clusters that the stack may act on. The workload creates them.
    pub clusters: &'static [&'static str],
    /// What `cargo test` runs, unless `GATEPOST_SEEDS` names others.
    pub quick: Range<u64>,
    /// What the quick seeds must count, besides every fault and both sides of every switch: for
    /// each kind of thing, its names with spaces between them.
    pub expected: Vec<(&'static str, &'static str)>,
    pub workload: W,
}

impl<W: AsyncFn(&Stack) + Sync> Campaign<W> {
    /// Gives the counts, for a workload that bounds some of them.
    pub fn run(&self) -> Tally {
        let seeds = chosen_seeds().unwrap_or(self.quick.clone());
        let (tally, failed) = (Tally::default(), Mutex::new(Vec::new()));
        let (verbose, rest) = (seeds.end - seeds.start == 1, Mutex::new(seeds.clone()));
        let next =
            || rest.lock().unwrap().next().filter(|_| failed.lock().unwrap().len() < MOST_FAILURES);
        let work = || {
            while let Some(seed) = next() {
                if self.run_seed(seed, &tally, verbose).is_none() {
                    let name = self.name;
                    println!(
                        "to replay: GATEPOST_SEEDS={seed} cargo test --test faults {name}::keep"
                    );
                    failed.lock().unwrap().push(seed);
                }
            }
        };
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        std::thread::scope(|scope| (0..cores).for_each(|_| drop(scope.spawn(work))));
        let failed = failed.into_inner().unwrap();
        assert!(failed.is_empty(), "these seeds failed: {failed:?}");
        println!("seeds {seeds:?}:\n{tally}");

        if seeds.start <= self.quick.start && self.quick.end <= seeds.end {
            let switches = random_options().1.into_iter();
            let sides = switches.flat_map(|(name, _)| [false, true].map(|on| switch(name, on)));
            let own = self.expected.iter().flat_map(|(kind, names)| {
                names.split(' ').map(move |name| format!("{kind} {name}"))
            });
            let expected = Mishap::all().map(Mishap::name).chain(sides).chain(own);
            let missing: Vec<_> = expected.filter(|what| !tally.has(what)).collect();
            assert!(missing.is_empty(), "these never happened: {missing:?}");
        }
        tally
    }

    /// For a seed that tells a story which the quick ones do not.
    pub fn assert_clean(&self, seed: u64) {
        assert!(self.run_seed(seed, &Tally::default(), false).is_some());
    }

    /// Runs some seeds in one order and then the other, so that none can owe anything to another.
    pub fn assert_replays(&self) {
        let trace = |seed| self.run_seed(seed, &Tally::default(), false).expect("a clean seed");
        let forwards: Vec<_> = (0..6).map(trace).collect();
        let mut backwards: Vec<_> = (0..6).rev().map(trace).collect();
        backwards.reverse();
        assert_eq!(forwards, backwards);
        assert_ne!(forwards[0], forwards[1]);
    }

    /// A digest of what happened, or `None` if a check failed.
    fn run_seed(&self, seed: u64, tally: &Tally, verbose: bool) -> Option<String> {
        fastrand::seed(seed);
        let log = Capture::start();
        let (weather, (options, switches)) = (Arc::new(Weather::random()), random_options());
        let story = async {
            let stack = Stack::new(self.clusters, options.clone(), weather.clone());
            tokio::select! {
                biased;
                () = (self.workload)(&stack) => {}
                _ = stack.serve() => {}
            }
            assert_eq!(stack.local.queue.dead_letters(), [""; 0], "dead letters");
            assert_eq!(
                log.text().lines().find(|line| line.contains(SECRET)),
                None,
                "a logged secret"
            );
            let mut events = stack.sim.published().into_iter();
            let leak = events.find(|event| event.to_string().contains(SECRET));
            assert_eq!(leak, None, "a published secret");
            trace(&stack)
        };
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_time().start_paused(true).build().unwrap();
        let trace = catch_unwind(AssertUnwindSafe(|| runtime.block_on(story))).ok();

        if verbose {
            println!("{}{options:?}\n{weather:?}", log.text());
        }
        tally.add(&weather.tally);
        tally.count_waits(&log.text());
        for (name, on) in switches {
            tally.count(switch(name, on));
        }
        trace
    }
}

fn switch(name: &str, on: bool) -> String {
    format!("switch {name} {}", if on { "on" } else { "off" })
}

/// Every call draws from the generator, so its last number speaks for them all.
fn trace(stack: &Stack) -> String {
    let writes: Vec<_> = stack.writes().into_iter().map(|(at, item)| (at, item.version)).collect();
    digest(&(writes, stack.sim.now(), fastrand::u64(..)))
}

/// `GATEPOST_SEEDS` is one seed, or a range such as `0..5000`.
fn chosen_seeds() -> Option<Range<u64>> {
    let text = variable("GATEPOST_SEEDS")?;
    let number = |text: &str| -> u64 { text.parse().expect("GATEPOST_SEEDS is like 7 or 0..5000") };
    let seeds = match text.split_once("..") {
        Some((start, end)) => number(start)..number(end),
        None => number(&text)..number(&text) + 1,
    };
    assert!(!seeds.is_empty(), "GATEPOST_SEEDS names no seed");
    Some(seeds)
}
