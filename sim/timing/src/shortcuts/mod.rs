//! Ways to simulate faster than the plain model of `issuing_wave` does. Each has a file and a switch, and `fast_path` puts
//! them in front of the plain model.

mod fast_path;
pub(crate) mod memoized_loops;
pub(crate) mod parking;
mod retry_loops;
pub(crate) mod run_ahead;

use std::ops::AddAssign;

/// The shortcuts that the timing model may take. By default it takes all of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shortcuts {
    /// Execute a run of instructions that touch nothing outside their wave at once, and issue them afterwards. This
    /// changes no cycle.
    pub run_ahead: bool,
    /// Take a wave that spins on an atomic off its SIMD, and simulate only its requests to L2. The wave then no longer
    /// slows its neighbours, and may notice the change that it waits for one retry sooner or later.
    pub park_spinners: bool,
    /// Execute a waiting wave's long back-off loop once, and afterwards only wait for as long as the loop took. The
    /// wave then neither slows the other waves of its SIMD, nor follows changes in their load.
    pub memoize_loops: bool,
}

impl Shortcuts {
    /// Every shortcut.
    pub const ALL: Self = Self { run_ahead: true, park_spinners: true, memoize_loops: true };

    /// The plain model, which interprets every instruction in the turn that it issues.
    pub const NONE: Self = Self { run_ahead: false, park_spinners: false, memoize_loops: false };
}

impl Default for Shortcuts {
    fn default() -> Self {
        Self::ALL
    }
}

/// How many wave instructions of a launch each of the [`Shortcuts`] has covered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ShortcutCounts {
    /// The instructions that were executed before they issued.
    pub run_ahead: u64,
    /// The instructions that the retries of parked waves stand for.
    pub parked: u64,
    /// The instructions of memoized loops that were skipped.
    pub memoized: u64,
}

impl AddAssign for ShortcutCounts {
    fn add_assign(&mut self, other: Self) {
        self.run_ahead += other.run_ahead;
        self.parked += other.parked;
        self.memoized += other.memoized;
    }
}
