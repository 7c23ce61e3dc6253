//! EventBridge, the schedule, the queue's pollers and ECS's hook calls.

use std::cell::Cell;
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use futures_util::stream::{FuturesUnordered, StreamExt};
use gatepost::app::Function;
use gatepost::ports::memory::Message;
use gatepost_sim::{Fault, HookCall};
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::Stack;
use super::dice::{chance, pick, seconds};
use super::weather::Mishap;
use crate::support::secs;

/// More than the template allows, for more races.
const CONTROLLERS: usize = 3;
/// Looking often is most of what a seed would cost.
const POLL: Duration = Duration::from_secs(2);

impl Stack {
    pub(super) async fn serve(&self) -> ! {
        let busy = Cell::new(0);
        let mut running = FuturesUnordered::<LocalBoxFuture<()>>::new();
        let mut next_tick = Instant::now() + seconds(0..=60);
        let (mut aws_is_back, mut controller_is_back) = (None, Instant::now());
        loop {
            let (now, calm) = (Instant::now(), self.weather.is_calm());
            self.local.events().iter().for_each(|event| self.forward(event));
            if aws_is_back.take_if(|at| calm || *at <= now).is_some() {
                self.sim.clear_faults();
            }
            if now >= next_tick {
                next_tick += secs(60);
                self.local.tick();
                if aws_is_back.is_none() && self.weather.strikes(Mishap::AwsOutage) {
                    self.sim.inject(pick(&[Fault::throttle("*"), Fault::server_error("*")]));
                    aws_is_back = Some(now + seconds(20..=200));
                }
                if controller_is_back <= now && self.weather.strikes(Mishap::ControllerOutage) {
                    // The longer one outlasts ECS's memory of tasks and tokens.
                    let outage = if chance(10) { seconds(3000..=4200) } else { seconds(30..=300) };
                    controller_is_back = now + outage;
                    self.outage_ends.set(controller_is_back);
                }
            }
            for call in self.sim.take_hook_calls() {
                running.push(Box::pin(self.call_hook(call)));
            }
            while busy.get() < CONTROLLERS && controller_is_back <= now {
                let batch = self.local.queue.receive(pick(&[1, 1, 3, 10]));
                if batch.is_empty() {
                    break;
                }
                busy.set(busy.get() + 1);
                running.push(Box::pin(async {
                    self.call_controller(batch).await;
                    busy.set(busy.get() - 1);
                }));
            }
            tokio::select! {
                biased;
                Some(()) = running.next() => {}
                () = sleep(POLL) => {}
            }
        }
    }

    fn forward(&self, event: &Value) {
        // Nothing can make up for a Spot warning.
        if event["source"] != "aws.ec2" && self.weather.strikes(Mishap::DroppedEvent) {
            return;
        }
        for _ in 0..=usize::from(self.weather.strikes(Mishap::DoubledEvent)) {
            let late = self.weather.strikes(Mishap::LateEvent);
            let delay = if late { seconds(0..=90) } else { Duration::ZERO };
            self.local.queue.push(event.to_string(), delay);
        }
    }

    async fn call_controller(&self, batch: Vec<Message>) {
        let invoke = |payload| async move { self.invoke(Function::Controller, &payload).await };
        self.local.hand_over(&batch, invoke).await;
    }

    async fn call_hook(&self, call: HookCall) {
        let answer = self.invoke(Function::Hook, &call.payload).await;
        self.sim.answer_hook(call.id, answer.map_err(|error| error.message));
    }
}
