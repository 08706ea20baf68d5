//! The results of sweeps, as tables, plots and a page.

mod experiment;
mod page;
mod plot;

pub use experiment::{Experiment, Group, Point};
pub use page::{Introduction, page};

/// What to tell the reader of sweeps that [need replays](Experiment::needs_replays).
pub const EXPLAIN_HINT: &str =
    "A figure that differs need not be the cause. Give `--explain` to find causes.";
