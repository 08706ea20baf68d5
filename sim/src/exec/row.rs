//! Rows of lanes, and the masks that select among them.

use wavesim_isa::program::LANES;
use wide::u8x16;

/// A vector register: one word for each lane.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(align(64))]
pub(crate) struct Row(pub [u32; LANES]);

impl Row {
    pub const ZERO: Self = Self([0; LANES]);

    /// Each lane's bit within its half of a mask.
    const BITS: [u32; LANES / 2] = {
        let (mut bits, mut lane) = ([0; LANES / 2], 0);
        while lane < bits.len() {
            bits[lane] = 1 << lane;
            lane += 1;
        }
        bits
    };

    /// All ones in the lanes of `mask`, and zero in the others.
    #[inline(always)]
    pub fn of_mask(mask: u64) -> Self {
        let mut row = Self::ZERO;
        for (half, word) in row.0.as_chunks_mut::<{ LANES / 2 }>().0.iter_mut().zip([mask, mask >> 32]) {
            for (lane, bit) in half.iter_mut().zip(&Self::BITS) {
                *lane = u32::from(word as u32 & bit == *bit).wrapping_neg();
            }
        }
        row
    }

    /// Takes the lanes of `mask` from `values`.
    #[inline(always)]
    pub fn merge(&mut self, values: &Self, mask: u64) {
        if mask == u64::MAX {
            *self = *values;
        } else {
            let taken = Self::of_mask(mask);
            for lane in 0..LANES {
                self.0[lane] = self.0[lane] & !taken.0[lane] | values.0[lane] & taken.0[lane];
            }
        }
    }
}

/// The mask of the lanes whose byte is all ones. Compilers do not find the instruction for this themselves.
#[inline(always)]
pub(crate) fn mask_of(flags: &[u8; LANES]) -> u64 {
    let parts = flags.as_chunks().0.iter().map(|&part| u64::from(u8x16::new(part).to_bitmask()));
    parts.rev().fold(0, |mask, part| mask << 16 | part)
}

/// The numbers of the lanes in `mask`, from the lowest.
#[inline(always)]
pub(crate) fn lanes_of(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize % LANES)?;
        mask &= mask - 1;
        Some(lane)
    })
}
