//! Idealisations: the ways in which a replay can remove an obstacle from a launch. Only timing changes, unless a
//! variant says otherwise.

use std::collections::HashMap;

use wavesim_engine::{LaneAddresses, Vreg, lanes_of};

use crate::hash::GOLDEN;
use crate::memory::STACKS_BASE;

/// What a replay removes from a launch. The default removes nothing.
#[derive(Clone, Default)]
pub struct Idealisation {
    /// What is ideal about some instructions, by their indices in the module.
    pub instructions: HashMap<u32, Ideal>,
    /// What is ideal about the memory system.
    pub memory: IdealMemory,
    /// Whether the dispatcher hands out teams at any rate.
    pub has_instant_dispatch: bool,
}

/// What is ideal about an instruction.
#[derive(Clone, Copy, PartialEq)]
pub enum Ideal {
    /// It takes no time, and its accesses make no traffic. Atomics and barriers still wait for other waves.
    Free,
    /// Its lanes access neighbouring addresses.
    Coalesced,
    /// Its accesses to LDS have no bank conflict.
    ConflictFree,
    /// Each lane of the atomic has an address to itself. A compare-and-swap always succeeds, which changes results.
    Uncontended,
    /// Waves pass the barrier without waiting, which may change results.
    NoWait,
    /// Its active lanes are packed into full waves, so that fewer waves execute it.
    Packed {
        /// The share that is left of the time which it takes of its execution unit.
        of_unit: f64,
        /// The share that is left of the time which it takes of its wave. Of its accesses, that share is waited for.
        of_wave: f64,
    },
}

impl Ideal {
    /// Whether a wave waits for the access that the instruction makes at `time`.
    pub(crate) fn is_awaited(self, time: u64) -> bool {
        match self {
            Self::Free => false,
            Self::Packed { of_wave, .. } => (time.wrapping_mul(GOLDEN) as f64) < of_wave * u64::MAX as f64,
            _ => true,
        }
    }
}

/// What is ideal about the memory system.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum IdealMemory {
    /// Nothing.
    #[default]
    Real,
    /// No load or store waits for another, in L2 or beyond.
    UnlimitedBandwidth,
    /// L2 answers every load and store at once.
    NoLatency,
    /// All data is in the device's memory already.
    OnDevice,
}

/// The addresses that the lanes would have if the array were transposed in tiles of one wave's access. Accesses that
/// shared data still do, and others still do not, so the caches see as much reuse as before.
pub(crate) fn coalesced<const N: usize>(
    lanes: &LaneAddresses<N>,
    bytes: u8,
    line_bytes: u64,
) -> LaneAddresses<N> {
    let (range, active, bytes) = (lanes.range(0), u64::from(lanes.active()), u64::from(bytes));
    let stride = ((range.end - range.start) / (active - 1).max(1)).max(1);
    let start = (range.start + range.start % stride * (active - 1)).min(range.end + bytes - active * bytes);
    // Rounding down to a line stays within the allocation, whose pages are whole lines.
    side_by_side(lanes, start - start % line_bytes.min((active * bytes).next_power_of_two()), bytes)
}

/// Addresses that only the lanes of one wave use. `wave` is a number that no other resident wave has.
pub(crate) fn of_own<const N: usize>(lanes: &LaneAddresses<N>, bytes: u8, wave: u64) -> LaneAddresses<N> {
    // The caches take all that lies above the stacks for the device's memory.
    side_by_side(lanes, STACKS_BASE + (STACKS_BASE >> 1) + wave * N as u64 * u64::from(bytes), bytes.into())
}

fn side_by_side<const N: usize>(lanes: &LaneAddresses<N>, base: u64, bytes: u64) -> LaneAddresses<N> {
    let mut low = [0; N];
    lanes_of(lanes.mask).zip(0..).for_each(|(lane, rank)| low[lane] = rank * bytes as u32);
    let (greatest, is_dense) = ((lanes.active() - 1) * bytes as u32, lanes.active() as usize == N);
    LaneAddresses { low: Vreg(low), base, least: 0, greatest, is_dense, ..*lanes }
}

#[cfg(test)]
mod tests {
    use wavesim_ir::Space;

    use super::*;
    use crate::testing::strided;

    #[test]
    fn the_columns_of_a_matrix_become_its_rows() {
        let start = |column: u64| {
            let lanes = coalesced(
                &LaneAddresses { base: (1 << 20) + 4 * column, ..strided(Space::Global, 256) },
                4,
                64,
            );
            assert!(lanes.is_dense && lanes.greatest == 63 * 4);
            lanes.base - (1 << 20)
        };
        assert_eq!([0, 1, 2, 62].map(start), [0, 256, 512, 62 * 256]);
    }
}
