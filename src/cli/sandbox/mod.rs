//! `gatepost sandbox`: the stack and a simulated account, on a loopback port and the real clock.
//!
//! It reads no credentials and opens no connection. Whatever is done in it ends with it.

mod account;
mod aliases;
mod cloudformation;
mod elastic;
mod images;
mod lambda;
mod programs;
mod schedules;
mod shop;
mod sts;
#[cfg(test)]
mod tests;

use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpListener;

pub use self::lambda::MARK;
use super::failure::{Failure, Outcome};
use super::local::Local;
use super::screen::Screen;
use super::session::{block_on, interruption};
use super::view::Line;
use crate::ports::{Clock, SystemClock};
use gatepost_sim::{ACCOUNT, REGION, Sim};

const NOTES: [&str; 5] = [
    "A simulated account is being served until Ctrl-C. Set the variables above in another shell.",
    "Its cluster prod has three hosts in the group prod-hosts, the definitions agent:1 and web:1 to \
     web:3 (image repo/web), and a service web on web:1. The cluster preview has one host.",
    "The clusters shop-staging and shop-production have the services of examples/application.",
    "The cluster elastic has managed scaling, and a DAEMON service log-agent on log-agent:1. The \
     revision log-agent:2 crashes, and log-agent:3 works.",
    "No program really runs. The command false fails, sleep takes its seconds, echo prints, and any \
     other step passes. A service crashes if its image's tag has the word crash. Try:",
];
const FIRST_COMMAND: &str =
    "gatepost deploy --cluster prod --service web --image repo/web:9f2c -- bin/rails db:migrate";

pub(super) fn run(screen: &Screen, stack: &str, port: u16) -> Outcome {
    block_on(async {
        let interrupted = interruption()?;
        let cannot = |error| Failure::usage(format!("cannot listen on port {port}: {error}"));
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(cannot)?;
        let endpoint = format!("http://{}", listener.local_addr().map_err(cannot)?);
        let local = stage();
        let variables = variables(&endpoint, stack);
        if screen.wants_json() {
            screen.json(&variables.into_iter().collect());
        } else {
            screen.verbatim(
                &variables.map(|(name, value)| format!("export {name}={value}\n")).concat(),
            );
        }
        screen.aside(NOTES.map(|note| Line::new().plain("# ").prose(note)));
        screen.aside([Line::new().plain("#   ").plain(FIRST_COMMAND)]);
        // Nobody reads the log of calls, and it would grow for as long as the sandbox is left on.
        let sim = local.sim.clone();
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(Duration::from_mins(10)).await;
                sim.clear_calls();
            }
        });
        tokio::select! {
            served = serve(local, stack.to_owned(), listener) => {
                served.map_err(|error| Failure::failed(format!("the sandbox stopped: {error}")))
            }
            () = interrupted => Ok(()),
        }
    })
}

/// The stack, in the sandbox's account.
#[doc(hidden)]
pub fn stage() -> Local {
    stage_at(SystemClock.now())
}

#[doc(hidden)]
pub fn stage_at(time: jiff::Timestamp) -> Local {
    let sim = Sim::new(time);
    account::set_up(&sim).expect("the simulator takes the sandbox's account");
    shop::set_up(&sim).expect("the simulator takes the example");
    elastic::set_up(&sim).expect("the simulator takes the scaled cluster");
    let mut local = Local::new(sim, &clusters());
    images::set_up(&mut local);
    local
}

/// The stack's `ClusterArns`, by name.
fn clusters() -> Vec<&'static str> {
    [&account::CLUSTERS[..], &shop::CLUSTERS, &[elastic::CLUSTER]].concat()
}

fn cluster_arns() -> String {
    let arn = |name| format!("arn:aws:ecs:{REGION}:{ACCOUNT}:cluster/{name}");
    clusters().into_iter().map(arn).collect::<Vec<_>>().join(",")
}

/// Runs `local`, and answers for it and its account until `listener` fails.
#[doc(hidden)]
pub async fn serve(local: Local, stack: String, listener: TcpListener) -> io::Result<()> {
    let sim = local.sim.clone();
    let aliases = aliases::Aliases::of_install(&local, &clusters()).await;
    let functions =
        lambda::Functions { local: local.clone(), stack, aliases, idle: Arc::default() };
    let server = sim.serve_beside(listener, move |head, body| {
        let of_stack = || cloudformation::answer(&functions.stack, body);
        let of_account = || sts::answer(body).or_else(|| schedules::answer(head));
        functions.answer(head, body).or_else(of_account).or_else(of_stack)
    });
    tokio::select! {
        ended = server => ended,
        () = Box::pin(local.run()) => Ok(()),
    }
}

/// With keys that AWS does not know, even a client that ignores the endpoint can change nothing.
#[doc(hidden)]
pub fn variables<'a>(endpoint: &'a str, stack: &'a str) -> [(&'static str, &'a str); 7] {
    [
        ("AWS_ENDPOINT_URL", endpoint),
        ("AWS_REGION", REGION),
        ("AWS_DEFAULT_REGION", REGION),
        ("AWS_ACCESS_KEY_ID", "sandbox"),
        ("AWS_SECRET_ACCESS_KEY", "sandbox"),
        ("AWS_EC2_METADATA_DISABLED", "true"),
        ("GATEPOST_STACK", stack),
    ]
}
