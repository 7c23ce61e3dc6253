//! The way to the simulator, on which any call may go wrong.

use std::sync::Arc;

use aws_smithy_runtime_api::client::http::SharedHttpClient;
use gatepost_sim::{Fault, Sim};

use super::dice::{pick, seconds};
use super::weather::Mishap::{
    LateReply, LateRequest, LostReply, LostRequest, NoCapacity, RefusedEvent, ServerError, Throttle,
};
use super::weather::Weather;
use crate::support::wire::intercept;

/// Calls that are few, and the ones that matter, so they go wrong more often.
pub const CHANGES: [&str; 8] = [
    "RunTask",
    "UpdateService",
    "StartTask",
    "StopTask",
    "PutAttributes",
    "DeleteAttributes",
    "UpdateContainerInstancesState",
    "CompleteLifecycleAction",
];

pub fn flaky(sim: &Sim, weather: &Arc<Weather>) -> SharedHttpClient {
    let (sim, weather) = (sim.clone(), weather.clone());
    intercept(sim.http_client(), move |call| {
        let (sim, weather) = (sim.clone(), weather.clone());
        async move {
            // The simulator takes its fault before it first waits, so this call is the one to get
            // it.
            if let Some(fault) = fault(&weather, &call.operation()) {
                sim.inject(fault.times(1));
            }
            if call.operation() == "PutEvents" && weather.strikes(RefusedEvent) {
                sim.fail_entries(1);
            }
            call.send().await
        }
    })
}

fn fault(weather: &Weather, operation: &str) -> Option<Fault> {
    let boost = if CHANGES.contains(&operation) { 4 } else { 1 };
    let launches = matches!(operation, "RunTask" | "StartTask");
    let mishaps =
        [LostReply, LostRequest, ServerError, Throttle, LateRequest, LateReply, NoCapacity];
    Some(match weather.first_of(&mishaps[..mishaps.len() - usize::from(!launches)], boost)? {
        LostReply => pick(&[Fault::lost_reply(operation), Fault::hang_after(operation)]),
        LostRequest => Fault::hang_before(operation),
        ServerError => Fault::server_error(operation),
        Throttle => Fault::throttle(operation),
        // With the skew of two clocks, this is within the 15 s that gatepost allows a call on its
        // way.
        LateRequest => Fault::slow_request(operation, seconds(0..=6)),
        LateReply => Fault::slow_reply(operation, seconds(0..=10)),
        NoCapacity => Fault::placement_failure(operation, pick(&["RESOURCE:MEMORY", "AGENT"])),
        other => unreachable!("{other:?} was not asked for"),
    })
}
