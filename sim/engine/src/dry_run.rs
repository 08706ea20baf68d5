//! Dry runs: running a copy of a wave to see what it would do.

use crate::{Observer, PostponedWrite, Wave};

/// The observer of a dry run. It holds back the wave's writes, so that they cannot affect the launch.
#[derive(Default)]
pub struct DryRunObserver {
    /// The writes to global memory that were held back.
    pub writes: Vec<PostponedWrite>,
    /// Whether the wave has read a clock.
    pub read_clock: bool,
}

impl Observer for DryRunObserver {
    const POSTPONES: bool = true;

    fn cycles(&mut self) -> u64 {
        self.read_clock = true;
        0
    }

    /// An atomic gets its result only from [`PostponedWrite::dry_run`], so the wave stops after one.
    fn should_continue(&mut self, _: &Wave, _: usize) -> bool {
        !self.writes.last().is_some_and(PostponedWrite::is_atomic)
    }

    fn postpone(&mut self, write: PostponedWrite) {
        self.writes.push(write);
    }
}
