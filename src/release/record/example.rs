//! A release for the tables of cases to change: it holds its lock, and is to run the step `migrate`
//! and then move the service `web` from `web:1` to `web:2`.

use std::time::Duration;

use jiff::Timestamp;

use super::record::{Contents, Place, Release, Step, StepState, Target, Work};
use crate::api::ReleaseKind;
use crate::model::{Edits, Environment, Images, Overrides, Placement, Seconds, Tags};
use crate::waiters::{Waiter, Waiters};

pub const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

pub fn ago(seconds: u64) -> Timestamp {
    NOW - Duration::from_secs(seconds)
}

pub fn ahead(seconds: u64) -> Timestamp {
    NOW + Duration::from_secs(seconds)
}

pub fn release() -> Release {
    let mut waiters = Waiters::default();
    waiters.join(&Waiter::Poller).unwrap();
    let work = Work {
        definition: "web:2".into(),
        placement: Placement::default(),
        tags: Tags::default(),
        version: None,
        rerun: false,
        force: false,
        steps: vec![step("migrate", "repo/web:v2")],
        services: vec![Target::new("web".into(), "web:2".into(), "web:1".into())],
        images: Images::default(),
        given: Vec::new(),
        publications: Vec::new(),
        unpublished: Vec::new(),
        gated: None,
        warnings: Vec::new(),
        max_failed_tasks: None,
        rolls_back: false,
        ignores_freeze: false,
        latest_before: Vec::new(),
        runs_on: None,
    };
    let new =
        Release::new(ReleaseKind::Deploy, "db".into(), "prod".into(), work, ago(60), ahead(3600));
    Release { id: "r-5".into(), place: Place::Holder, waiters, ..new }
}

/// It runs in the container `app`.
pub fn step(name: &str, image: &str) -> Step {
    Step {
        name: name.into(),
        after: false,
        check: false,
        definition: "web:2".into(),
        edits: Edits::default(),
        derived: None,
        overrides: Overrides {
            container: "app".into(),
            command: None,
            environment: Environment::default(),
            cpu: None,
            memory: None,
            container_size: None,
        },
        volume: None,
        awsvpc: false,
        image_pinned: crate::model::has_digest(image),
        timeout: Seconds(600),
        state: StepState::Pending,
        contents: Some(Contents {
            containers: vec!["app".into()],
            code: [("app".into(), image.into())].into(),
        }),
        identity: None,
    }
}
