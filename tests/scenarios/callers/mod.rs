//! Each way of calling gatepost.

mod api;
pub mod cloudformation;
mod hook;
mod stale_rollbacks;
mod step_functions;
mod terraform;
mod terraform_module;

use gatepost::ports::Reply;
use gatepost::ports::memory::MemoryReplies;

/// Every reply but the heartbeats.
pub fn answers(replies: &MemoryReplies) -> Vec<Reply> {
    let replies = replies.received().into_iter().map(|(_, reply)| reply);
    replies.filter(|reply| !matches!(reply, Reply::Heartbeat { .. })).collect()
}
