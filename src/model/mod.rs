//! The plain data that every other module speaks in.

mod author;
mod code;
mod definition;
mod document;
mod edits;
mod error;
mod event;
mod fault;
mod grant;
mod group;
mod host;
mod ids;
mod image;
mod images;
mod in_flight;
mod inspection;
mod launch;
mod manifest;
mod one_or_several;
mod platform;
mod provenance;
mod room;
mod secret;
mod service;
mod size;
mod strategy;
mod tags;
mod task;
mod text;
mod time;
mod url_password;
mod volume;

pub use author::Author;
pub use code::{ContainerImages, Image};
pub use definition::{ContainerDefinition, Definition, Dependency, LogTarget};
pub use document::{ADDED_BY_ECS, Document, items};
pub use edits::{CapturedLogs, ContainerEdits, Edits, Relay};
pub use error::{Code, Error, Problem, ProblemKind};
pub use event::Event;
pub use fault::{Fault, FaultKind, Observed, is_transient_cause};
pub use grant::{Grant, Permission, Via, matches_any};
pub use group::{
    Action, CLUSTER_TAG, Group, HoldHint, Hook, HookResult, HookSettings, Location, Member,
};
pub use host::{CANARY_PREFIX, Host, HostDetails, HostStatus, READY_ATTRIBUTE, names_attribute};
pub use ids::{
    ClusterArn, DefinitionArn, DeploymentArn, HostArn, InstanceId, ReleaseId, ServiceArn, TaskArn,
    account_in, covers_role, family_in, name_in,
};
pub use image::{
    Digests, by_tag, digest_in, has_digest, is_digest, is_same_image, pinned, repository, tag,
    without_registry,
};
pub use images::Images;
pub use in_flight::{InFlight, Sending};
pub use inspection::{Build, Inspection, Inspections, KnownImage, keep_only_labels};
pub use launch::{
    CapacityShare, Constraint, ConstraintType, ContainerSize, Launch, LaunchType, Launched,
    Network, Overrides, Placement, PublicIp, TagSettings, Vpc,
};
pub use manifest::{IndexEntry, Manifest};
pub use one_or_several::OneOrSeveral;
pub use platform::Platform;
pub use provenance::{Ordinal, Provenance};
pub use room::{Footprint, Room};
pub use secret::{Environment, LogTail, Secret};
pub use service::{
    Deployment, HookFunction, PastDeployment, RolloutState, Route, Service, ServiceEvent,
    ServiceRevision,
};
pub use size::{check_fargate_size, cpu_units, memory_mib};
pub use strategy::{DeploymentStatus, ServiceDeployment, Strategy};
pub use tags::Tags;
pub use task::{Container, Health, Task, TaskStatus};
pub use text::{
    abbreviated, clip, digest, is_a_commit, json_bytes, listed, printable, quoted, some_of, to_json,
};
pub use time::{
    LOG_DELAY, READ_AGE, READ_LAG, Seconds, backoff, elapsed, moment, poll_at, poll_slowly_at,
    with_margin,
};
pub use volume::{Attachment, Ebs, TerminationPolicy, Volume, VolumeTags};
