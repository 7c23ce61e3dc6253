//! A release for the tables of cases to change: it holds its lock, and is to run the step `migrate`
//! and then move the service `web` from `web:1` to `web:2`.

use std::time::Duration;

use jiff::Timestamp;

use super::{
    Before, Binding, Changes, IfMoved, Kind, Phase, Place, Planned, QueueId, Release, Step,
    StepState, Target, Wanted, Work,
};
use crate::model::{
    Deployment, Edits, Environment, Image, Overrides, Placement, RolloutState, Seconds, Service,
    Tags,
};
use crate::waiters::{Waiter, Waiters};

pub const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

pub fn ago(seconds: u64) -> Timestamp {
    NOW - Duration::from_secs(seconds)
}

pub fn ahead(seconds: u64) -> Timestamp {
    NOW + Duration::from_secs(seconds)
}

/// The image that the revision `number` of `web` has.
pub fn image(number: u32) -> Image {
    Image::new(&format!("repo/web:v{number}"), Some(&format!("sha256:{number}")))
}

pub fn release() -> Release {
    let mut waiters = Waiters::default();
    waiters.join(&Waiter::Poller).unwrap();
    let definition = Planned::Registered("web:2".into());
    let images = [("app".into(), image(2))].into();
    let wanted =
        Wanted { definition: definition.clone(), images, settings: None, settings_from: None };
    let before = Before {
        definition: "web:1".into(),
        last_good: Some("web:1".into()),
        replaced: None,
        deployment: None,
        unseen: None,
        abandoned: None,
        if_moved: IfMoved::Replace,
    };
    let mut target = Target::new("web".into(), wanted, before);
    target.code.insert("app".into(), Binding::Definition);
    let changes = Changes { at: ago(60), services: vec![target], ..Changes::default() };
    let work = Work {
        steps: vec![step("migrate", image(2))],
        ..Work::of(changes, definition, Vec::new())
    };
    let (kind, lock) = (Kind::Deploy(Box::default()), Some("db".into()));
    let new = Release::new(kind, lock, "prod".into(), work, ago(60), ahead(3600));
    let queues = vec![QueueId::Lock("db".into()), QueueId::service(&new.cluster, "web")];
    Release { id: "r-5".into(), place: Place::Holder, queues, waiters, ..new }
}

/// It runs in the container `app`.
pub fn step(name: &str, image: Image) -> Step {
    Step {
        name: name.into(),
        phase: Phase::Before,
        definition: Planned::Registered("web:2".into()),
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
        timeout: Seconds(600),
        state: StepState::Pending,
        containers: vec!["app".into()],
        code: [("app".into(), image)].into(),
        identity: None,
    }
}

/// One that began `age` seconds ago. It is known by its revision.
pub fn deployment(definition: &str, rollout: RolloutState, age: u64) -> Deployment {
    let (id, at) = (definition.to_owned(), ago(age));
    Deployment {
        id,
        primary: false,
        definition: definition.into(),
        rollout,
        desired: 2,
        running: 2,
        failed_tasks: 0,
        created_at: at,
        updated_at: at,
    }
}

/// The service `web` with these deployments, the primary one first.
pub fn service<const N: usize>(mut deployments: [Deployment; N]) -> Service {
    deployments[0].primary = true;
    Service {
        arn: "web".into(),
        definition: Some(deployments[0].definition.clone()),
        controller: "ECS".into(),
        is_daemon: false,
        desired: 1,
        running: 1,
        has_exec: false,
        is_express: false,
        constraints: Vec::new(),
        news: None,
        obstacle: None,
        placement: Placement::default(),
        task_tags: Tags::default(),
        strategy: crate::model::Strategy { has_circuit_breaker: true, ..Default::default() },
        routes: Vec::new(),
        revisions: Vec::new(),
        uses_service_connect: false,
        hook_functions: Vec::new(),
        current_deployment: None,
        deployments: deployments.into(),
    }
}
