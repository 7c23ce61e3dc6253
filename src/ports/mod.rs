//! What gatepost needs from the world besides ECS. Each trait has a real implementation, in `aws`,
//! and a twin in [`memory`].

mod clock;
pub mod memory;
mod queue;
mod replies;
mod store;
mod table;

use std::sync::Arc;

pub use clock::{Clock, SystemClock};
pub use queue::{Queue, Wake};
pub use replies::{Replies, Reply};
pub use store::{Commit, Expect, Item, Key, Query, Store, Write};
pub use table::{Stored, Table, values};

/// The format of every record and message that this version writes. A newer one is left untouched.
pub const FORMAT: u32 = 3;

#[derive(Clone)]
pub struct Ports {
    pub store: Arc<dyn Store>,
    pub queue: Arc<dyn Queue>,
    pub replies: Arc<dyn Replies>,
    pub clock: Arc<dyn Clock>,
}
