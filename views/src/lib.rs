//! Results as pages, plots, traces and comparisons.
//!
//! This crate is apart from the result types so that the driver library, which every simulated program loads, holds
//! none of it. A page has no script and refers to no other file, and its template escapes all text.

pub mod chart;
pub mod compare;
mod figures;
mod hardware;
mod html;
mod measure;
mod reasons;
mod run;
mod sarif;
pub mod sweep;
mod trace;

pub use figures::Figures;
pub use hardware::Hardware;
pub use measure::Measure;
pub use reasons::{Reasons, SIGNIFICANT_RATIO};
pub use run::RunPage;
pub use sarif::Sarif;
pub use trace::Trace;
