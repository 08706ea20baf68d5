//! Rows of lanes, and the masks that select among them.

use wavesim_isa::program::LANES;
use wide::u8x16;

/// Arithmetic takes a row in parts of this many lanes, and skips those in which none is active. So a wave of
/// 32 lanes does not pay for 64.
pub(crate) const PART: usize = 32;

/// A value of one word for each lane.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(align(64))]
pub(crate) struct Row<const N: usize = LANES>(pub [u32; N]);

/// Each lane's bit within its part of a mask.
const BITS: [u32; PART] = {
    let (mut bits, mut lane) = ([0; PART], 0);
    while lane < bits.len() {
        bits[lane] = 1 << lane;
        lane += 1;
    }
    bits
};

impl<const N: usize> Row<N> {
    pub const ZERO: Self = Self([0; N]);
    /// The mask of all its lanes.
    pub const ALL: u64 = u64::MAX >> (LANES - N);

    /// All ones in the lanes of `mask`, and zero in the others.
    #[inline(always)]
    pub fn of_mask(mask: u64) -> Self {
        let mut row = Self::ZERO;
        for (part, word) in row.0.as_chunks_mut::<PART>().0.iter_mut().zip([mask, mask >> PART]) {
            for (lane, bit) in part.iter_mut().zip(&BITS) {
                *lane = u32::from(word as u32 & bit == *bit).wrapping_neg();
            }
        }
        row
    }

    /// Copies the lanes of `mask` into `words`.
    #[inline(always)]
    pub fn merge_into(&self, words: &mut [u32; N], mask: u64) {
        if mask == Self::ALL {
            *words = self.0;
        } else {
            let taken = Self::of_mask(mask);
            for (lane, word) in words.iter_mut().enumerate() {
                *word = *word & !taken.0[lane] | self.0[lane] & taken.0[lane];
            }
        }
    }

    /// The mask of the lanes whose word `holds`.
    #[inline(always)]
    pub fn mask_where(&self, holds: impl Fn(u32) -> bool) -> u64 {
        let mut flags = [0; N];
        for (flag, &word) in flags.iter_mut().zip(&self.0) {
            *flag = u8::from(holds(word)).wrapping_neg();
        }
        mask_of(&flags)
    }
}

/// The mask of the lanes whose byte is all ones. Compilers do not find the instruction for this themselves.
#[inline(always)]
pub(crate) fn mask_of<const N: usize>(flags: &[u8; N]) -> u64 {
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
