//! Test suites: builds and runs self-checking programs over a matrix of GPUs and compilers.
//!
//! The `plan` pairs `sources` with targets. An `attempt` builds and runs one pair in child processes. Its outcome is
//! compared with the `expected` failures, and becomes a `record` in the results.

mod attempt;
mod expected;
pub mod junit;
mod plan;
mod record;
pub mod sarif;
mod scan;
mod settings;
mod sources;

use std::num::NonZero;
use std::thread;
use std::time::Instant;

use anyhow::Result;
use rayon::iter::{ParallelBridge, ParallelIterator};

pub use crate::files::pattern::PathPattern;
use crate::process::Interrupt;
use attempt::Tester;
use expected::Expectations;
use plan::Plan;
pub use plan::{LeftOut, Target};
pub use record::{Attempt, Outcome, Record, Results, Verdict};
pub use scan::OutputPatterns;
pub use settings::Settings;
use sources::Source;

/// The tests that are to be run.
pub struct Suite {
    settings: Settings,
    expectations: Expectations,
    helpers: Vec<Source>,
    plan: Plan,
}

impl Suite {
    /// Finds the tests, and checks the GPUs, the compilers and the lists of expected failures. It builds nothing.
    pub fn plan(settings: Settings) -> Result<Self> {
        let expectations = Expectations::read(&settings.expected_failures)?;
        let helpers = sources::named(&settings.helpers)?;
        let sources = sources::find(&settings.paths, &settings.excluded, &helpers)?;
        let plan = Plan::new(&sources, &settings.gpus, &settings.compilers)?;
        Ok(Self { settings, expectations, helpers, plan })
    }

    /// How many pairs of a source and a target will be tested.
    pub fn test_count(&self) -> usize {
        self.plan.cases.len()
    }

    /// The files that some target can never build.
    pub fn left_out(&self) -> &[LeftOut] {
        &self.plan.left_out
    }

    /// Runs the tests, and calls `on_record` as each one ends.
    pub fn run(self, interrupt: &Interrupt, on_record: impl Fn(&Record) + Sync) -> Result<Results> {
        let Self { mut settings, expectations, helpers, plan } = self;
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        let jobs = settings.jobs.unwrap_or(cores).min(plan.cases.len());
        if settings.run.simulation.threads.is_none() {
            settings.run.set_threads(cores / jobs);
        }
        let (tester, start) = (Tester { settings: &settings, helpers: &helpers, interrupt }, Instant::now());
        let test = |(index, case)| {
            let attempt = tester.attempt(case);
            let record = Record::new(case, expectations.verdict(case, attempt.outcome), attempt);
            on_record(&record);
            (index, record)
        };
        let pool = rayon::ThreadPoolBuilder::new().num_threads(jobs).build()?;
        let mut records: Vec<_> =
            pool.install(|| plan.cases.iter().enumerate().par_bridge().map(test).collect());
        records.sort_by_key(|(index, _)| *index);
        let records = records.into_iter().map(|(_, record)| record).collect();
        Ok(Results::new(settings.run.simulation.mode, start.elapsed(), plan.left_out, records))
    }
}
