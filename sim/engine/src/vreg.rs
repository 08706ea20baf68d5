//! The value of a vector register, and the masks that select among its lanes.

use bytemuck::Zeroable;
use wavesim_ir::LANES;
use wide::u8x16;

/// The lanes of a warp. A vector register is stored as one or two parts of this many lanes.
pub const WARP_LANES: usize = 32;

/// The value of a vector register: one word for each of `N` lanes.
#[derive(Clone, Copy, PartialEq, Eq, Zeroable)]
#[repr(C, align(64))]
pub struct Vreg<const N: usize = LANES>(pub [u32; N]);

/// For each byte of a mask, eight words that are all ones or zero. Compilers turn the arithmetic for this into scalar
/// code, so it is a table.
pub(crate) static EXPANDED_MASKS: Vreg<{ 256 * 8 }> = {
    let (mut words, mut index) = ([0; _], 0);
    while index < words.len() {
        words[index] = ((index / 8) as u32 >> (index % 8) & 1).wrapping_neg();
        index += 1;
    }
    Vreg(words)
};

impl<const N: usize> Vreg<N> {
    /// Zero in every lane.
    pub const ZERO: Self = Self([0; N]);
    /// The mask of all `N` lanes.
    pub const ALL: u64 = u64::MAX >> (LANES - N);

    /// All ones in the lanes of `mask`, and zero in the others.
    #[inline(always)]
    pub(crate) fn of_mask(mask: u64) -> Self {
        let mut vreg = Self::ZERO;
        vreg.expand_mask(mask);
        vreg
    }

    /// Sets the lanes of `mask` to all ones, and the others to zero.
    #[inline(always)]
    pub(crate) fn expand_mask(&mut self, mask: u64) {
        for (index, eight) in self.0.as_chunks_mut::<8>().0.iter_mut().enumerate() {
            *eight = EXPANDED_MASKS.0.as_chunks().0[usize::from((mask >> (8 * index)) as u8)];
        }
    }

    /// Copies the lanes of `mask` into `words`.
    #[inline(always)]
    pub(crate) fn merge_into(&self, words: &mut [u32; N], mask: u64) {
        if mask == Self::ALL {
            *words = self.0;
        } else {
            let selected = Self::of_mask(mask);
            for (lane, word) in words.iter_mut().enumerate() {
                *word = *word & !selected.0[lane] | self.0[lane] & selected.0[lane];
            }
        }
    }

    /// Gives each lane the word of the lane that `sources` names for it, modulo `N`. The host's gather instructions are
    /// slower than this loop, so it must not be inlined into code that is compiled to use them.
    #[inline(never)]
    pub(crate) fn permuted(&self, sources: &[u32; N]) -> Self {
        let mut vreg = Self::ZERO;
        for (word, &source) in vreg.0.iter_mut().zip(sources) {
            *word = self.0[source as usize % N];
        }
        vreg
    }

    /// The mask of the lanes for whose word `holds` is true.
    #[inline(always)]
    pub(crate) fn mask_where(&self, holds: impl Fn(u32) -> bool) -> u64 {
        let mut flags = [0; N];
        for (flag, &word) in flags.iter_mut().zip(&self.0) {
            *flag = u8::from(holds(word)).wrapping_neg();
        }
        mask_of(&flags)
    }
}

/// The mask of the lanes whose byte is all ones. Compilers do not find the host's instruction for this themselves.
#[inline(always)]
pub(crate) fn mask_of<const N: usize>(flags: &[u8; N]) -> u64 {
    let mut mask = 0;
    for (index, &part) in flags.as_chunks().0.iter().enumerate() {
        mask |= u64::from(u8x16::new(part).to_bitmask()) << (16 * index);
    }
    mask
}

/// The numbers of the lanes in `mask`, from the lowest.
#[inline(always)]
pub fn lanes_of(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize % LANES)?;
        mask &= mask - 1;
        Some(lane)
    })
}
