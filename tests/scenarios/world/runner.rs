//! EventBridge and Lambda, as unreliable as a test wants them.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use aws_smithy_runtime_api::client::http::SharedHttpClient;
use futures_util::future::join_all;
use gatepost::app::App;
use gatepost::cli::local::{Local, POLL};
use gatepost::ports::Ports;
use tokio::time::sleep;

use crate::support::tripwire::{Sandbox, Tripwire};

/// More than the template allows, for more races.
const CONTROLLERS: usize = 3;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Events {
    #[default]
    Once,
    /// Each arrives twice, up to 20 seconds late.
    DoubledAndShuffled,
    /// All but Spot warnings, which nothing can make up for.
    Dropped,
}

#[derive(Default)]
pub struct Runner {
    events: Mutex<Events>,
    down: AtomicBool,
    pub tripwire: Arc<Tripwire>,
}

impl Runner {
    pub fn deliver(&self, events: Events) {
        *self.events.lock().unwrap() = events;
    }

    /// While the controller is down, messages wait in the queue.
    pub fn set_down(&self, down: bool) {
        self.down.store(down, Ordering::Relaxed);
    }

    pub(super) async fn run(
        self: Arc<Self>,
        local: Local,
        (ports, wire): (Ports, SharedHttpClient),
        hook: App,
    ) {
        let bus = async {
            loop {
                self.forward_events(&local);
                local.answer_hooks(&hook).await;
                sleep(POLL).await;
            }
        };
        let schedule = async {
            loop {
                sleep(Duration::from_mins(1)).await;
                local.tick();
            }
        };
        let controllers = (0..CONTROLLERS).map(|_| async {
            let sandbox = Sandbox::over(&local, ports.clone(), wire.clone(), &self.tripwire);
            loop {
                if self.down.load(Ordering::Relaxed) {
                    sleep(POLL).await;
                } else {
                    sandbox.supervise(local.serve_batch(&sandbox.app)).await;
                }
            }
        });
        tokio::join!(bus, schedule, join_all(controllers));
    }

    fn forward_events(&self, local: &Local) {
        let events = *self.events.lock().unwrap();
        for event in local.events() {
            match events {
                Events::Dropped if event["source"] != "aws.ec2" => {}
                Events::Once | Events::Dropped => local.deliver(&event),
                Events::DoubledAndShuffled => {
                    for _ in 0..2 {
                        local.queue.push(
                            event.to_string(),
                            Duration::from_millis(fastrand::u64(..20_000)),
                        );
                    }
                }
            }
        }
    }
}
