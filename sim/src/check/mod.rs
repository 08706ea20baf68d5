//! What is wrong: turns faults into findings, and notices launches that will never end.

mod explain;
mod hang;

pub(crate) use explain::explain;
pub(crate) use hang::{Watchdog, can_go_on, within_limit};
