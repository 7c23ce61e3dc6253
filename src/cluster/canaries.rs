//! Telling releases which services are daemons' to move.

use crate::context::Context;
use crate::daemon::storage::read_daemons;
use crate::model::{ClusterArn, Observed, ServiceArn};
use crate::release::DaemonServices;
use crate::resource::{ClusterTable, Resource};

pub struct Canaries;

impl DaemonServices for Canaries {
    async fn canary_for(
        &self,
        cx: &Context,
        cluster: &ClusterArn,
        service: &ServiceArn,
    ) -> Observed<String> {
        let daemons = read_daemons(ClusterTable::new(cx, cluster)).await?.into_iter();
        let found = daemons.map(|stored| stored.value).find(|daemon| {
            let backing = daemon.service.as_ref().filter(|it| it.arn == *service);
            backing.is_some() && daemon.canary().is_some() && !daemon.is_leaving()
        });
        Ok(found.map(|daemon| daemon.name))
    }
}
