//! The results of sweeps, as tables, plots and a page.

mod experiment;
mod page;
mod plot;

pub use experiment::{Experiment, Group, Measure, Point};
pub use page::{Introduction, page};
