//! Forms each lane's address, and sorts the lanes into groups that share a space and 4 GiB of addresses.

use std::hint::black_box;
use std::ops::Range;

use wavesim_ir::shape::Affine;
use wavesim_ir::{Access, Address, Buffer, LANES, Limit, Operand, PRIVATE_APERTURE, SHARED_APERTURE, Space};
use wavesim_memory::View;

use crate::register_file::VARYING;
use crate::{Vreg, Wave, lanes_of};

/// The addresses of a group of lanes. They share their high word, and so their address space.
#[derive(Clone)]
pub struct LaneAddresses<const N: usize = LANES> {
    /// The low word of each address. Lanes outside the mask repeat the word of a lane inside it.
    pub low: Vreg<N>,
    /// The address space, which is never generic.
    pub space: Space,
    /// The high word that all the addresses share, in place.
    pub base: u64,
    /// The lanes of the group.
    pub mask: u64,
    /// The least low word.
    pub least: u32,
    /// The greatest low word.
    pub greatest: u32,
    /// Whether every lane is active, and each lane's bytes start where those of the lane before end.
    pub is_dense: bool,
}

impl<const N: usize> LaneAddresses<N> {
    /// A lane's address.
    #[inline(always)]
    pub fn address(&self, lane: usize) -> u64 {
        self.base + u64::from(self.low.0[lane])
    }

    /// How many lanes the group has.
    #[inline(always)]
    pub fn active(&self) -> u32 {
        if self.is_dense { N as u32 } else { self.mask.count_ones() }
    }

    /// The addresses from the first byte accessed to the last, if each lane accesses `bytes` bytes.
    #[inline(always)]
    pub fn range(&self, bytes: u8) -> Range<u64> {
        self.base + u64::from(self.least)..(self.base + u64::from(self.greatest)).saturating_add(bytes.into())
    }

    /// How far into [`range`](Self::range) a lane's address is.
    #[inline(always)]
    pub fn offset(&self, lane: usize) -> usize {
        self.low.0[lane].wrapping_sub(self.least) as usize
    }

    /// Whether there are several lanes, and their range is just that of an array with an element of `bytes` bytes for
    /// each.
    pub fn is_array(&self, bytes: u8) -> bool {
        self.mask.count_ones() > 1
            && self.greatest - self.least == (self.mask.count_ones() - 1) * u32::from(bytes)
    }

    /// A word whose lowest set bit gives the alignment that all the addresses share, up to the size of the access.
    #[inline(always)]
    pub(crate) fn alignment_bits(&self) -> u32 {
        if self.is_dense || self.least == self.greatest {
            return self.least;
        }
        let mut bits = 0;
        for low in &self.low.0 {
            bits |= low;
        }
        black_box(bits)
    }

    /// One of the lanes by itself.
    pub fn only(&self, lane: usize) -> Self {
        Self::uniform(self.space, self.address(lane), 1 << lane)
    }

    /// The same addresses for a wave of `M` lanes, which must include all the lanes of the mask.
    #[inline(always)]
    pub(crate) fn resized<const M: usize>(&self) -> LaneAddresses<M> {
        let Self { space, base, mask, least, greatest, is_dense, .. } = *self;
        let mut low = Vreg([least; M]);
        low.0[..M.min(N)].copy_from_slice(&self.low.0[..M.min(N)]);
        LaneAddresses { low, space, base, mask, least, greatest, is_dense }
    }

    /// Lanes that share one address.
    #[inline(always)]
    pub(crate) fn uniform(space: Space, address: u64, mask: u64) -> Self {
        let (base, low) = (address & !0xffff_ffff, address as u32);
        Self { low: Vreg([low; N]), space, base, mask, least: low, greatest: low, is_dense: false }
    }
}

impl LaneAddresses {
    /// Global addresses that are `stride` apart, which is zero or the size of the access, in a wave of so many `lanes`.
    /// Their low words must not wrap.
    #[inline(always)]
    pub(crate) fn in_steps(first: u64, stride: u32, mask: u64, lanes: u8) -> Self {
        let low_of = |lane: u32| (first as u32).wrapping_add(lane.wrapping_mul(stride));
        let (least, greatest) = (low_of(mask.trailing_zeros()), low_of(mask.ilog2()));
        let mut low = Vreg(std::array::from_fn(|lane| low_of(lane as u32)));
        if mask != u64::MAX && stride != 0 {
            Vreg([least; LANES]).merge_into(&mut low.0, !mask);
        }
        let is_dense = stride != 0 && mask == u64::MAX >> (u64::BITS - u32::from(lanes));
        Self { low, space: Space::Global, base: first & !0xffff_ffff, mask, least, greatest, is_dense }
    }
}

/// The addresses of an access, for the lanes that [`take_group`](Self::take_group) has not given yet.
pub(crate) struct Addresses<const N: usize> {
    low: Vreg<N>,
    high: Vreg<N>,
    space: Space,
    pub mask: u64,
}

impl<const N: usize> Addresses<N> {
    /// Forms the addresses of the lanes of `mask`, leaving out the lanes that fall outside a buffer.
    #[inline(always)]
    pub fn new(access: &Access, wave: &Wave, mask: u64) -> Self {
        match access.address {
            Address::Sum { base, index, offset } => {
                let is_wide = matches!(access.space, Space::Global | Space::Generic);
                let high = if is_wide { wave.vreg(base.word(1)) } else { Vreg::ZERO };
                let mut addresses = Self { low: wave.vreg(base), high, space: access.space, mask };
                if index != Operand::ZERO {
                    addresses.add(&wave.vreg(index), 0, is_wide);
                }
                if offset != 0 {
                    addresses.add(&Vreg([offset as u32; N]), (offset >> 31) as u32, is_wide);
                }
                addresses
            }
            Address::Buffer { descriptor, displacement, index, offset, immediate, limit } => {
                let buffer = Buffer::new(std::array::from_fn(|word| wave.word(descriptor + word as u8)));
                let base = buffer.base + u64::from(wave.lane_word(displacement, 0));
                let mut addresses =
                    Self { low: wave.vreg(offset), high: Vreg::ZERO, space: Space::Private, mask };
                if buffer.is_stack() {
                    addresses.add(&Vreg([immediate.wrapping_add(base as u32 / LANES as u32); N]), 0, false);
                } else {
                    addresses.add(&Vreg([immediate; N]), 0, false);
                    addresses.locate_in(&buffer, base, &wave.vreg(index), access.bytes, limit);
                }
                addresses
            }
        }
    }

    #[inline(always)]
    fn add(&mut self, low: &Vreg<N>, high: u32, is_wide: bool) {
        for lane in 0..N {
            let sum = self.low.0[lane].wrapping_add(low.0[lane]);
            let above = high.wrapping_add(u32::from(sum < low.0[lane]));
            self.high.0[lane] = self.high.0[lane].wrapping_add(if is_wide { above } else { 0 });
            self.low.0[lane] = sum;
        }
    }

    /// Turns offsets in a buffer into global addresses.
    #[cold]
    fn locate_in(&mut self, buffer: &Buffer, base: u64, index: &Vreg<N>, bytes: u8, limit: Limit) {
        self.space = Space::Global;
        for lane in lanes_of(self.mask) {
            let index = index.0[lane].wrapping_add(if buffer.adds_lane { lane as u32 } else { 0 });
            match buffer.locate(index, self.low.0[lane], bytes.into(), limit).map(|offset| base + offset) {
                Some(address) => {
                    (self.low.0[lane], self.high.0[lane]) = (address as u32, (address >> 32) as u32)
                }
                None => self.mask &= !(1 << lane),
            }
        }
    }

    /// Turns the global addresses into physical ones. `see` is given each as it was.
    pub fn make_physical(&mut self, view: &mut View, mut see: impl FnMut(u64)) {
        for lane in lanes_of(self.mask) {
            let address = u64::from(self.high.0[lane]) << 32 | u64::from(self.low.0[lane]);
            if resolve(self.space, address).0 == Space::Global {
                see(address);
                let physical = address.wrapping_add(view.physical_offset(address));
                (self.low.0[lane], self.high.0[lane]) = (physical as u32, (physical >> 32) as u32);
            }
        }
    }

    /// Removes and gives the first lane that is left, with all the lanes whose addresses have its high word.
    #[inline(always)]
    pub fn take_group(&mut self, bytes: u8) -> Option<LaneAddresses<N>> {
        let first = lanes_of(self.mask).next()?;
        let (start, high) = (self.low.0[first], self.high.0[first]);
        let mask = self.mask
            & if all_match(&self.high.0, |_| high) {
                u64::MAX
            } else {
                self.high.mask_where(|word| word == high)
            };
        let mut low = self.low;
        if mask != Vreg::<N>::ALL {
            Vreg([start; N]).merge_into(&mut low.0, !mask & Vreg::<N>::ALL);
        }
        self.mask &= !mask;

        let expected = |lane: usize| start.wrapping_add(lane as u32 * u32::from(bytes));
        let is_dense = mask == Vreg::<N>::ALL && expected(N - 1) > start && all_match(&low.0, expected);
        let (mut least, mut greatest) = (start, start);
        for lane in 0..N {
            (least, greatest) = (least.min(low.0[lane]), greatest.max(low.0[lane]));
        }
        let (space, base) = resolve(self.space, u64::from(high) << 32);
        Some(LaneAddresses { low, space, base, mask, least, greatest, is_dense })
    }
}

/// The addresses of an access, if a quick test shows that they are uniform or dense. Most are, and this is faster than
/// forming every address. The registers may be held as shapes.
#[inline(always)]
pub(crate) fn regular<const N: usize>(access: &Access, wave: &Wave, mask: u64) -> Option<LaneAddresses<N>> {
    let Address::Sum { base, index, offset } = access.address else { return None };
    let is_wide = matches!(access.space, Space::Global | Space::Generic);
    let (first, step) = match (base, index) {
        (Operand::Vreg(_), Operand::Vreg(_)) => return None,
        (Operand::Vreg(vreg), _) => {
            let (low, step) = progression::<N>(access, wave, vreg, mask)?;
            let high = if is_wide { uniform_word::<N>(wave, vreg + 1)? } else { 0 };
            ((u64::from(high) << 32 | u64::from(low)).wrapping_add(wave.lane_word(index, 0).into()), step)
        }
        (_, Operand::Vreg(vreg)) => {
            let (index, step) = progression::<N>(access, wave, vreg, mask)?;
            (wave.lane_pair(base, 0).wrapping_add(index.into()), step)
        }
        _ => (wave.lane_pair(base, 0).wrapping_add(wave.lane_word(index, 0).into()), 0),
    };
    let sum = first.wrapping_add_signed(offset.into());
    let (space, address) = resolve(access.space, if is_wide { sum } else { sum & 0xffff_ffff });
    let (base, least) = (address & !0xffff_ffff, address as u32);
    let (greatest, mut low) = (least.checked_add((N as u32 - 1) * step).filter(|_| mask != 0)?, Vreg::ZERO);
    for lane in 0..N {
        low.0[lane] = least.wrapping_add((lane as u32).wrapping_mul(step));
    }
    Some(LaneAddresses { low, space, base, mask, least, greatest, is_dense: step != 0 })
}

/// The first word of a vector register and the stride between its lanes, if that stride is zero, or if it is the size
/// of the access and all lanes are active.
#[inline(always)]
fn progression<const N: usize>(access: &Access, wave: &Wave, vreg: u16, mask: u64) -> Option<(u32, u32)> {
    let is_regular = |Affine { base, stride }: Affine| {
        let wraps = base.checked_add((N as u32 - 1) * u32::from(access.bytes)).is_none();
        stride == 0 || stride == access.bytes.into() && mask == Vreg::<N>::ALL && !wraps
    };
    let shape = match wave.vregs.shape(vreg) {
        Affine { stride: VARYING, .. } => {
            let words = &wave.vregs.starting_at::<N>(vreg.into())[0];
            let shape = Affine { base: words[0], stride: words[1].wrapping_sub(words[0]) as i32 };
            (is_regular(shape) && all_match(words, |lane| shape.lane(lane as u32))).then_some(shape)?
        }
        shape => is_regular(shape).then_some(shape)?,
    };
    Some((shape.base, shape.stride as u32))
}

/// The word that all lanes of a vector register hold, if there is one.
#[inline(always)]
fn uniform_word<const N: usize>(wave: &Wave, vreg: u16) -> Option<u32> {
    match wave.vregs.shape(vreg) {
        Affine { stride: VARYING, .. } => {
            let words = &wave.vregs.starting_at::<N>(vreg.into())[0];
            all_match(words, |_| words[0]).then_some(words[0])
        }
        Affine { base, stride } => (stride == 0).then_some(base),
    }
}

/// Whether every word is what is expected of its lane.
#[inline(always)]
fn all_match<const N: usize>(words: &[u32; N], expected: impl Fn(usize) -> u32) -> bool {
    let mut differences = 0;
    for (lane, word) in words.iter().enumerate() {
        differences |= word ^ expected(lane);
    }
    // Without `black_box`, the compiler compares each lane separately.
    black_box(differences) == 0
}

/// The space that an address falls in, and the address within that space.
#[inline(always)]
pub(crate) fn resolve(space: Space, address: u64) -> (Space, u64) {
    match (space, address & !0xffff_ffff) {
        (Space::Generic, SHARED_APERTURE) => (Space::Shared, address - SHARED_APERTURE),
        (Space::Generic, PRIVATE_APERTURE) => (Space::Private, address - PRIVATE_APERTURE),
        (Space::Generic, _) => (Space::Global, address),
        _ => (space, address),
    }
}
