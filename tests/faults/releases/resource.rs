//! CloudFormation, taking one custom resource through a create, an update and perhaps a rollback.

use gatepost::app::Function;
use gatepost::ports::Reply;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::play::{Play, StackRequest};
use super::scene::{self, STACKED};
use crate::frame::dice::{chance, linger, pick};
use crate::support::{SECRET, merged, secs, text, wait_secs};

pub async fn life(play: &Play<'_>) {
    let timeout = pick(&[200, 900, 3600]);
    let [old, new] = [pick(&[1, 1, 2]), fastrand::u64(3..=5)].map(|revision| {
        let keys = json!({
            "Cluster": "prod",
            "TaskDefinition": format!("web:{revision}"),
            "Services": [STACKED],
        });
        let mut spec = merged(scene::common(), keys);
        if revision < 3 {
            // A Create implies it, and the checks go by the spec.
            spec["Rerun"] = true.into();
            if chance(60) {
                spec = merged(spec, json!({"Steps": [], "Command": null, "Environment": null}));
            }
        } else if chance(25) {
            spec["After"] = scene::after();
        }
        merged(play.order(spec).spec, json!({"ServiceToken": "arn", "ServiceTimeout": timeout}))
    });
    let mut resource = Resource::new(play, timeout);
    if !resource.apply("Create", &Value::Null, &old).await {
        resource.send("Delete", &Value::Null, &old).await;
        return;
    }
    // Another resource may fail the stack.
    let rolls_back = !resource.apply("Update", &old, &new).await || chance(40);
    if rolls_back && resource.apply("Update", &new, &old).await {
        play.stack.count("case stack-rollback");
    }
}

pub struct Resource<'a> {
    play: &'a Play<'a>,
    timeout: u64,
    physical_id: Value,
}

impl<'a> Resource<'a> {
    pub fn new(play: &'a Play<'a>, timeout: u64) -> Self {
        Self { play, timeout, physical_id: Value::Null }
    }

    /// Nobody else moves the service, so a success must leave it where the properties say.
    async fn apply(&mut self, action: &str, old: &Value, new: &Value) -> bool {
        let response = self.send(action, old, new).await;
        if response["Status"] != "SUCCESS" {
            return false;
        }
        let wanted = text(&new["TaskDefinition"]);
        let runs = self.play.stack.sim.service_definition("prod", STACKED);
        assert_eq!(runs, wanted, "promise 8: the stack was told {response}");
        assert!(text(&response["Data"]["TaskDefinition"]).ends_with(wanted), "{response}");
        true
    }

    /// The first response, or null if there is none in time.
    pub async fn send(&mut self, action: &str, old: &Value, new: &Value) -> Value {
        let (play, id) = (self.play, fastrand::u64(..).to_string());
        let request = json!({
            "RequestType": action,
            "RequestId": id,
            "ResponseURL": format!("https://responses.s3.amazonaws.com/{id}?signature={SECRET}"),
            "StackId": "arn:aws:cloudformation:eu-west-1:111122223333:stack/app/1",
            "ResourceType": "Custom::GatepostRelease",
            "LogicalResourceId": "Release",
            "PhysicalResourceId": self.physical_id,
            "OldResourceProperties": old,
            "ResourceProperties": new,
        });
        let (request, limit) = (merged(json!({}), request), secs(self.timeout));
        let note =
            StackRequest { id: id.clone(), sent_at: play.now(), expires_at: play.now() + limit };
        play.notes.borrow_mut().stack_requests.push(note);

        // Lambda tries again after a function error, and may deliver twice without one.
        let deliver = async |wanted: bool| {
            while wanted && play.stack.invoke(Function::CloudFormation, &request).await.is_err() {
                linger(60..=120).await;
            }
        };
        let deadline = Instant::now() + limit;
        tokio::join!(deliver(true), deliver(chance(30)));
        while Instant::now() < deadline {
            if let Some((_, response)) =
                responses(play).into_iter().find(|r| r.1["RequestId"] == id)
            {
                let physical_id = response["PhysicalResourceId"].clone();
                assert!(
                    self.physical_id.is_null() || self.physical_id == physical_id,
                    "{response}"
                );
                self.physical_id = physical_id;
                return response;
            }
            wait_secs(10).await;
        }
        Value::Null
    }
}

pub fn responses(play: &Play) -> Vec<(Instant, Value)> {
    let replies = play.stack.local.replies.received().into_iter();
    let upload = |(at, reply)| match reply {
        Reply::Upload { body, .. } => Some((at, serde_json::from_str(&body).unwrap())),
        _ => None,
    };
    replies.filter_map(upload).collect()
}
