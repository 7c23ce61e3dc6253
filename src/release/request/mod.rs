//! What callers ask of releases. Each request is checked, stored and answered, and the controller
//! does the rest.

pub mod accept;
mod choose;
pub mod control;
pub mod freeze;
pub mod gate;
pub mod held_locks;
pub mod restart;
mod rivals;
pub mod rollback;
pub mod stack;
