//! Rows of lanes, and the masks that select among them.

use std::ops::{Index, IndexMut};

use wavesim_isa::program::LANES;
use wide::u8x16;

/// Arithmetic takes a row in parts of this many lanes, and skips those in which none is active. So a wave of
/// 32 lanes does not pay for 64.
pub(crate) const PART: usize = 32;

/// A vector register, or the first lanes of one: a word for each lane.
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

    /// The lanes cut into parts of `M`, and one of those.
    #[inline(always)]
    pub fn part<const M: usize>(&self, index: usize) -> &[u32; M] {
        &self.0.as_chunks().0[index]
    }

    /// Takes the lanes of `mask` from `values`.
    #[inline(always)]
    pub fn merge<const M: usize>(&mut self, values: &Row<M>, mask: u64) {
        self.merge_part(0, values, mask);
    }

    /// The same for a later part. The mask counts from its first lane.
    #[inline(always)]
    pub fn merge_part<const M: usize>(&mut self, index: usize, values: &Row<M>, mask: u64) {
        let words = &mut self.0.as_chunks_mut::<M>().0[index];
        if mask == Row::<M>::ALL {
            *words = values.0;
        } else {
            let taken = Row::<M>::of_mask(mask);
            for (lane, word) in words.iter_mut().enumerate() {
                *word = *word & !taken.0[lane] | values.0[lane] & taken.0[lane];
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

/// A wave's vector registers, numbered from the start of the current function's window.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Rows {
    all: Vec<Row>,
    pub window: usize,
}

impl Rows {
    /// Makes sure that the window has so many.
    pub fn reserve(&mut self, rows: u16) {
        if self.len() < rows.into() {
            self.all.resize(self.window + usize::from(rows), Row::ZERO);
        }
    }

    pub fn len(&self) -> usize {
        self.all.len().saturating_sub(self.window)
    }

    /// A row of another window.
    pub fn in_window(&self, window: usize, row: u16) -> &Row {
        &self.all[window + usize::from(row)]
    }

    #[inline(always)]
    pub fn onwards(&self, first: u16) -> &[Row] {
        &self.all[self.window + usize::from(first)..]
    }

    #[inline(always)]
    pub fn onwards_mut(&mut self, first: u16) -> &mut [Row] {
        &mut self.all[self.window + usize::from(first)..]
    }
}

impl Index<u16> for Rows {
    type Output = Row;

    #[inline(always)]
    fn index(&self, row: u16) -> &Row {
        &self.all[self.window + usize::from(row)]
    }
}

impl IndexMut<u16> for Rows {
    #[inline(always)]
    fn index_mut(&mut self, row: u16) -> &mut Row {
        &mut self.all[self.window + usize::from(row)]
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
