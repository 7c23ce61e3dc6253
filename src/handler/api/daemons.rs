//! The API's actions on daemons.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Options, wait};
use crate::context::Context;
use crate::daemon::{self, Request};
use crate::handler::answer;
use crate::model::Error;
use crate::reply::Audience;
use crate::spec::{self, Input, Name, Problems, Spec};

pub async fn put(cx: &Context, input: Input) -> Result<Value, Error> {
    let (options, spec) = Options::with_spec(input)?;
    let request = Request { spec, caller: options.caller(), request_id: options.request_id };
    if options.dry_run {
        return daemon::dry_run(cx, &request).await.map(answer);
    }
    let put = daemon::put(cx, &request).await?;
    if !options.wait {
        return Ok(answer(put));
    }
    let cluster = cx.config.cluster(&request.spec.cluster)?;
    let look = || async {
        let latest = daemon::status(cx, &cluster, &request.spec.name).await?;
        let same = latest.filter(|latest| latest.generation == put.generation);
        same.map(|status| status.report()).ok_or_else(Audience::superseded)
    };
    wait(cx, put.report(), look).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
struct ByName {
    cluster: String,
    name: String,
}

impl Spec for ByName {
    fn check(&self, problems: &mut Problems) {
        problems.name("Name", Name::Word, &self.name);
    }
}

pub async fn get(cx: &Context, input: &Input) -> Result<Value, Error> {
    let ByName { cluster, name } = spec::read(input)?;
    let cluster = cx.config.cluster(&cluster)?;
    let missing = || Error::not_found(format!("there is no daemon {name} in {}", cluster.name()));
    daemon::status(cx, &cluster, &name).await?.map(answer).ok_or_else(missing)
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
struct DeleteDaemon {
    #[serde(flatten)]
    daemon: ByName,
    #[serde(default)]
    keep_tasks: bool,
}

impl Spec for DeleteDaemon {
    fn check(&self, problems: &mut Problems) {
        self.daemon.check(problems);
    }
}

pub async fn delete(cx: &Context, input: &Input) -> Result<Value, Error> {
    let DeleteDaemon { daemon: ByName { cluster, name }, keep_tasks } = spec::read(input)?;
    let status = daemon::delete(cx, &cx.config.cluster(&cluster)?, &name, keep_tasks, None).await?;
    Ok(status.map_or_else(|| json!({}), answer))
}
