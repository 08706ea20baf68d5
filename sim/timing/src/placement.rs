//! Which set of a cache holds a line.

use wavesim_gpu::Placement;

use crate::hash::{GOLDEN, hashed_index, remainder};

/// The sets of a cache, or of a [slice group](crate::memory)'s part of one.
#[derive(Clone, Copy)]
pub(crate) struct Sets {
    pub count: u32,
    placement: Placement,
    /// How many of the folded bits of a line's number have gone into picking the slice group.
    group_bits: u32,
}

impl Sets {
    pub fn new(lines: u64, ways: u32, placement: Placement) -> Self {
        Self { count: (lines / u64::from(ways)).max(1) as u32, placement, group_bits: 0 }
    }

    /// The sets that each of so many slice groups has.
    pub fn in_group(self, groups: u32) -> Self {
        Self { count: (self.count / groups).max(1), group_bits: groups.ilog2(), ..self }
    }

    /// The set of line `number`.
    #[inline(always)]
    pub fn index(self, number: u64) -> usize {
        let count = u64::from(self.count);
        match self.placement {
            Placement::Even => hashed_index(number, self.count),
            Placement::Plain => remainder(number, count) as usize,
            Placement::Folded => {
                let above = number >> count.ilog2();
                let fold = (above ^ above >> 7 ^ above >> 14 ^ above >> 21) & 0x7f;
                remainder(number ^ (((fold << 4 | fold >> 3) & 0xfe) >> self.group_bits & 0xfe), count)
                    as usize
            }
            Placement::Random => {
                let mixed = number.wrapping_mul(GOLDEN);
                let fraction = (mixed ^ mixed >> 32).wrapping_mul(GOLDEN) >> 32;
                ((fraction * count) >> 32) as usize
            }
        }
    }
}
