//! The scene for the tests of Auto Scaling.

use std::ops::Deref;

use aws_sdk_autoscaling::operation::complete_lifecycle_action::builders::CompleteLifecycleActionFluentBuilder;
use aws_sdk_autoscaling::operation::put_lifecycle_hook::builders::PutLifecycleHookFluentBuilder;

use super::*;
use crate::Group;

pub const LAUNCHING: &str = "autoscaling:EC2_INSTANCE_LAUNCHING";
pub const TERMINATING: &str = "autoscaling:EC2_INSTANCE_TERMINATING";

/// A [`Scene`] whose only hosts come from the group `asg`, which has a warm pool.
pub struct Fleet {
    scene: Scene,
    pub scaling: aws_sdk_autoscaling::Client,
}

impl Deref for Fleet {
    type Target = Scene;

    fn deref(&self) -> &Scene {
        &self.scene
    }
}

impl Fleet {
    pub fn new() -> Self {
        Self::with(Options::default())
    }

    pub fn with(options: Options) -> Self {
        let scene = Scene::with(options);
        scene.sim.remove_host(&scene.host);
        let tags = [("team".to_owned(), "<R&D>".to_owned())].into();
        let group = Group { cluster: "prod".into(), tags, warm_pool: true, ..Group::default() };
        scene.sim.add_group("asg", group);
        Self { scaling: aws_sdk_autoscaling::Client::new(&sdk(&scene.sim)), scene }
    }

    /// An instance that has registered, and its host.
    pub fn launch(&self) -> (String, String) {
        let id = self.sim.launch_instance("asg", Some(Duration::ZERO));
        let host = self.sim.host_of(&id).unwrap();
        (id, host)
    }

    pub fn put_hook(&self, name: &str) -> PutLifecycleHookFluentBuilder {
        self.scaling.put_lifecycle_hook().auto_scaling_group_name("asg").lifecycle_hook_name(name)
    }

    pub async fn hook(&self, name: &str, transition: &str) {
        self.put_hook(name).lifecycle_transition(transition).send().await.unwrap();
    }

    pub fn completion(&self, hook: &str, result: &str) -> CompleteLifecycleActionFluentBuilder {
        let call = self.scaling.complete_lifecycle_action().auto_scaling_group_name("asg");
        call.lifecycle_hook_name(hook).lifecycle_action_result(result)
    }

    /// Completes an action, and waits for the instance to move on.
    pub async fn complete(&self, hook: &str, instance: &str, result: &str) {
        self.completion(hook, result).instance_id(instance).send().await.unwrap();
        wait(10).await;
    }

    /// The events from one source since the last take.
    pub fn events_from(&self, source: &str) -> Vec<Value> {
        self.sim.take_events().into_iter().filter(|event| event["source"] == source).collect()
    }

    pub fn results(&self) -> Vec<Option<&'static str>> {
        self.sim.lifecycle_actions().iter().map(|action| action.result).collect()
    }
}
