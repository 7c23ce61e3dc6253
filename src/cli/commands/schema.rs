//! `gatepost schema`: JSON Schemas, derived from the types that gatepost itself uses.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};
use strum::VariantArray;

use crate::api::{self, Action, Request, WithSpec};
use crate::daemon::DaemonSpec;
use crate::fleet::FleetSpec;
use crate::model::Grant;
use crate::release::{ReleaseSpec, RunSpec};
use crate::spec::editor;

const DRAFT: &str = "http://json-schema.org/draft-07/schema#";

pub fn of_specs() -> Value {
    let kinds = [
        ("Release", editor::schema::<ReleaseSpec>()),
        ("Daemon", editor::schema::<DaemonSpec>()),
        ("Fleet", editor::schema::<FleetSpec>()),
        ("Grant", editor::schema::<Grant>()),
    ];
    let kinds = kinds.map(|(kind, mut schema)| {
        schema["title"] = kind.into();
        schema["properties"]["Kind"] = json!({"const": kind});
        schema
    });
    json!({
        "$schema": DRAFT,
        "title": "gatepost spec",
        "anyOf": kinds,
    })
}

/// A request and an answer for each action, under `definitions`.
pub fn of_api() -> Value {
    let mut definitions = Map::new();
    for action in Action::VARIANTS {
        let (mut request, mut answer) = of_action(*action);
        if action.may_ask_about_images() {
            answer = json!({"anyOf": [answer, schema_of::<api::ImagesToInspect>()]});
        }
        if action.may_list_problems() {
            let key = api::RefusalOptions::KEY;
            request["properties"][key] =
                editor::schema::<api::RefusalOptions>()["properties"][key].take();
            answer = json!({"anyOf": [answer, schema_of::<api::Refusal>()]});
        }
        request["properties"]["Action"] = json!({"const": action});
        let required = request["required"].as_array().into_iter().flatten().cloned();
        request["required"] = [json!("Action")].into_iter().chain(required).collect();
        definitions.insert(format!("{action:?}Request"), request);
        definitions.insert(format!("{action:?}Answer"), answer);
    }
    json!({"$schema": DRAFT, "title": "gatepost API", "definitions": definitions})
}

fn of_action(action: Action) -> (Value, Value) {
    match action {
        Action::Release => {
            with_dry_run::<WithSpec<ReleaseSpec>, api::Release, api::DryRunRelease>()
        }
        Action::Run => with_dry_run::<WithSpec<RunSpec>, api::Run, api::DryRunRun>(),
        Action::Rollback => with_dry_run::<api::Rollback, api::Rollback, api::DryRunRollback>(),
        Action::Restart => with_dry_run::<api::Restart, api::Restart, api::DryRunRestart>(),
        Action::ListServices => both::<api::ListServices>(),
        Action::Freeze => both::<api::Freeze>(),
        Action::Unfreeze => both::<api::Unfreeze>(),
        Action::PutDaemon => {
            (editor::schema::<WithSpec<DaemonSpec>>(), answer_to::<api::PutDaemon>())
        }
        Action::PutFleet => (editor::schema::<WithSpec<FleetSpec>>(), answer_to::<api::PutFleet>()),
        Action::GetRelease => both::<api::GetRelease>(),
        Action::GetLogs => both::<api::GetLogs>(),
        Action::CancelRelease => both::<api::CancelRelease>(),
        Action::ListReleases => both::<api::ListReleases>(),
        Action::ResolveStep => both::<api::ResolveStep>(),
        Action::GetDaemon => both::<api::GetDaemon>(),
        Action::DeleteDaemon => both::<api::DeleteDaemon>(),
        Action::DeleteFleet => both::<api::DeleteFleet>(),
        Action::GetCluster => both::<api::GetCluster>(),
        Action::ListHosts => both::<api::ListHosts>(),
        Action::RestartDaemon => both::<api::RestartDaemon>(),
        Action::PutGrant => (editor::schema::<WithSpec<Grant>>(), answer_to::<api::PutGrant>()),
        Action::DeleteGrant => both::<api::DeleteGrant>(),
        Action::ListGrants => both::<api::ListGrants>(),
        Action::ListAudit => both::<api::ListAudit>(),
        Action::GetVersion => both::<api::GetVersion>(),
    }
}

fn both<R: Request + JsonSchema>() -> (Value, Value) {
    (editor::schema::<R>(), answer_to::<R>())
}

fn with_dry_run<Input: JsonSchema, Real: Request, DryRun: Request>() -> (Value, Value) {
    (editor::schema::<Input>(), json!({"anyOf": [answer_to::<Real>(), answer_to::<DryRun>()]}))
}

fn answer_to<R: Request>() -> Value {
    schema_of::<R::Answer>()
}

fn schema_of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().for_serialize().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    settings.into_generator().into_root_schema_for::<T>().to_value()
}
