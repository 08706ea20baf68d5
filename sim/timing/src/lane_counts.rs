//! What each lane of one wave does in a profiled launch.

use wavesim_engine::lanes_of;
use wavesim_ir::LANES;

use crate::observations::Work;

/// Counts of instructions: the vector ones, and those of the program's own code.
#[derive(Clone, Copy, Default)]
pub(crate) struct Instructions {
    pub vector: u64,
    pub own: u64,
}

/// The instructions that each lane of a wave was active in.
#[derive(Clone)]
pub(crate) struct LaneCounts {
    by_lane: [Instructions; LANES],
    /// The mask seldom changes, so the instructions since it last did are not yet in `by_lane`.
    mask: u64,
    under_mask: Instructions,
    pub work: Work,
}

impl Default for LaneCounts {
    fn default() -> Self {
        Self {
            by_lane: [Instructions::default(); LANES],
            mask: 0,
            under_mask: Instructions::default(),
            work: Work::default(),
        }
    }
}

impl LaneCounts {
    /// The lanes of the wave's last vector instruction.
    pub fn last_mask(&self) -> u64 {
        self.mask
    }

    /// Counts some instructions.
    #[inline]
    pub fn add(&mut self, mask: u64, instructions: Instructions) {
        if mask != self.mask {
            self.settle();
            self.mask = mask;
        }
        self.under_mask.vector += instructions.vector;
        self.under_mask.own += instructions.own;
    }

    fn settle(&mut self) {
        let Instructions { vector, own } = std::mem::take(&mut self.under_mask);
        self.work.instructions += own;
        for lane in lanes_of(self.mask) {
            self.by_lane[lane].vector += vector;
            self.by_lane[lane].own += own;
        }
    }

    /// The work of a wave that has exited, and the vector instructions of each of its lanes.
    pub fn finish(&mut self) -> (Work, [u64; LANES]) {
        self.settle();
        let of_busiest_lane = self.by_lane.iter().map(|it| it.own).max().unwrap_or(0);
        (Work { of_busiest_lane, ..self.work }, self.by_lane.map(|it| it.vector))
    }
}
