//! The values of `--check`.

use clap::ValueEnum;
use wavesim_sim::Checks;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Check {
    /// Only the faults that would stop a GPU
    None,
    /// Overruns, use after free, and the host using a device pointer; on unless `none` is given
    Bounds,
    /// The same, and misalignment
    Memory,
    /// Uses of device memory or LDS that nothing wrote
    Uninit,
    /// Data races
    Race,
    /// Reads of mapped data that miss a write to its other copy
    Stale,
    /// All of these
    All,
}

impl Check {
    /// The checks that the `given` values ask for together, with the value of `--schedule-seed`.
    pub fn combine(given: &[Self], schedule_seed: Option<u64>) -> Checks {
        let (mut checks, has) =
            (Checks::default(), |check| given.contains(&check) || given.contains(&Self::All));
        checks.bounds = has(Self::Bounds) || !given.contains(&Self::None);
        [checks.memory, checks.uninit, checks.race, checks.stale] =
            [Self::Memory, Self::Uninit, Self::Race, Self::Stale].map(has);
        checks.schedule_seed = schedule_seed;
        checks
    }
}
