//! The calls that read and change container instances.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{HostStatus, Instance};
use crate::clock::History;
use crate::ecs::cluster::Cluster;
use crate::ecs::query::Query;
use crate::error::{ApiError, Reply, require, require_batch};
use crate::ids::Id;
use crate::json::{Style, failure, found_or_missing, object};
use crate::page::Paging;
use crate::{Caller, World};

const MOST_CUSTOM_ATTRIBUTES: usize = 10;

#[derive(Deserialize)]
pub struct ListHosts {
    cluster: Option<String>,
    filter: Option<String>,
    status: Option<HostStatus>,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DescribeHosts {
    cluster: Option<String>,
    container_instances: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct UpdateHostsState {
    cluster: Option<String>,
    container_instances: Vec<String>,
    status: HostStatus,
}

#[derive(Deserialize)]
pub struct ChangeAttributes {
    cluster: Option<String>,
    attributes: Vec<Attribute>,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Attribute {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<String>,
    target_id: String,
}

impl World {
    pub fn host_in(&self, cluster: &Cluster, id_or_arn: &str) -> Option<&History<Instance>> {
        Id::parse(id_or_arn).filter(|id| cluster.hosts.contains(id)).map(|id| &self.hosts[&id])
    }

    pub fn list_hosts(&self, request: &ListHosts, caller: Caller) -> Reply {
        let cluster = self.cluster(request.cluster.as_deref())?;
        let filter = request.filter.as_deref().map(Query::parse).transpose()?;
        let lone = filter.as_ref().is_some_and(Query::has_lone_parentheses);
        require(
            !(lone && self.options.refuses_lone_parentheses),
            "A single expression can't contain parentheses.",
        )?;
        let hosts = (cluster.hosts.range(request.paging.rest()?))
            .filter_map(|id| self.hosts[id].at(caller.sees))
            .filter(|host| {
                request.status.map_or(host.is_registered(), |status| host.status == status)
            })
            .filter(|host| filter.as_ref().is_none_or(|filter| host.matches(filter)));
        let (arns, token) =
            request.paging.cut(self.options.page_size, hosts.map(|host| (host.id, host.arn())))?;
        Ok(object(json!({"containerInstanceArns": arns, "nextToken": token})))
    }

    pub fn describe_hosts(&self, request: &DescribeHosts, caller: Caller) -> Reply {
        let cluster = self.cluster(request.cluster.as_deref())?;
        require_batch("containerInstances", &request.container_instances, 100)?;
        Ok(found_or_missing("containerInstances", &request.container_instances, |name| {
            Some(self.host_in(cluster, name)?.at(caller.sees)?.view(Style::Reply))
        }))
    }

    pub fn update_hosts_state(&mut self, request: &UpdateHostsState) -> Reply {
        let cluster = self.cluster(request.cluster.as_deref())?.name.clone();
        require_batch("containerInstances", &request.container_instances, 10)?;
        let settable = matches!(request.status, HostStatus::Active | HostStatus::Draining);
        require(settable, "Container instance status should be one of [ACTIVE,DRAINING].")?;
        let (mut hosts, mut failures) = (Vec::new(), Vec::new());
        for name in &request.container_instances {
            match self
                .host_in(&self.clusters[&cluster], name)
                .map(|host| (host.id, host.is_registered()))
            {
                None => failures.push(failure(name, "MISSING")),
                Some((_, false)) => failures.push(failure(name, "INACTIVE")),
                Some((id, true)) => {
                    self.set_host_status(id, request.status);
                    hosts.push(self.hosts[&id].view(Style::Reply));
                }
            }
        }
        Ok(json!({"containerInstances": hosts, "failures": failures}))
    }

    fn set_host_status(&mut self, id: Id, status: HostStatus) {
        if self.hosts[&id].status == status {
            return;
        }
        self.host_mut(id).status = status;
        let change = (self.clock.now, status == HostStatus::Draining);
        self.drain_changes.entry(id).or_default().push(change);
        if self.options.draining_emits_event {
            self.announce_host(id);
        } else {
            self.count_host_change(id);
        }
        self.wake_services_around(id);
    }

    pub fn put_attributes(&mut self, request: &ChangeAttributes) -> Reply {
        self.change_attributes(request, |attributes, Attribute { name, value, .. }| {
            attributes.insert(name.clone(), value.clone().unwrap_or_default());
        })
    }

    pub fn delete_attributes(&mut self, request: &ChangeAttributes) -> Reply {
        self.change_attributes(request, |attributes, attribute| {
            attributes.remove(&attribute.name);
        })
    }

    /// Changes every host or none. No event tells of it.
    fn change_attributes(
        &mut self,
        request: &ChangeAttributes,
        change: impl Fn(&mut BTreeMap<String, String>, &Attribute),
    ) -> Reply {
        let cluster = self.cluster(request.cluster.as_deref())?;
        require_batch("attributes", &request.attributes, 10)?;
        let mut drafts = BTreeMap::new();
        for attribute in &request.attributes {
            let host =
                self.host_in(cluster, &attribute.target_id).filter(|host| host.is_registered());
            let host = host.ok_or_else(|| {
                ApiError::new("TargetNotFoundException", "The target was not found.")
            })?;
            let draft = drafts.entry(host.id).or_insert_with(|| host.attributes.clone());
            change(draft, attribute);
            if draft.keys().filter(|name| !name.starts_with("ecs.")).count()
                > MOST_CUSTOM_ATTRIBUTES
            {
                let message = "A container instance can have at most 10 custom attributes.";
                return Err(ApiError::new("AttributeLimitExceededException", message));
            }
        }
        for (id, attributes) in drafts {
            self.set_attributes(id, attributes);
            self.count_host_change(id);
            self.wake_services_around(id);
        }
        Ok(json!({"attributes": request.attributes}))
    }
}
