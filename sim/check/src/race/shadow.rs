//! The race check's shadow memory, which holds the last accesses to each 4-byte word.
//!
//! Host threads share the shadow memory without locks, since a cell fits in one atomic word. Of two accesses at the
//! very same moment one may go unseen, but no access is ever made up.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

/// How much memory one [`ShadowPage`] covers.
pub(super) const PAGE_WORDS: usize = 1 << 10;
pub(super) const PAGE_BYTES: u64 = 4 * PAGE_WORDS as u64;

/// The entries in each of the two upper levels of the page table.
const FAN_OUT: usize = 1 << 12;

/// One access to one word. From the lowest bit, it has 4 bits for the bytes, 6 for the lane and 6 for the wave.
/// [`CellLayout`] divides the rest.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct ShadowCell(pub u64);

impl ShadowCell {
    /// The bytes of the word that were accessed, as a mask of four bits. The mask of an empty cell is zero.
    #[inline(always)]
    pub fn bytes(self) -> u64 {
        self.0 & 0xf
    }

    #[inline(always)]
    pub fn lane(self) -> usize {
        (self.0 >> 4 & 0x3f) as usize
    }

    #[inline(always)]
    pub fn wave(self) -> usize {
        (self.0 >> 10 & 0x3f) as usize
    }

    /// Adds a lane and its bytes to a cell that has neither.
    #[inline(always)]
    pub fn with_lane(self, lane: usize, bytes: u64) -> Self {
        Self(self.0 | (lane as u64) << 4 | bytes)
    }

    /// The same access by the lane that is `count` further on in the wave.
    #[inline(always)]
    pub fn lanes_on(self, count: usize) -> Self {
        Self(self.0 + ((count as u64) << 4))
    }

    /// The cell without its lane and bytes, which is what all the cells of one wave's instruction have in common.
    #[inline(always)]
    pub fn without_lane(self) -> Self {
        Self(self.0 & !0x3ff)
    }
}

/// How a launch divides the upper 48 bits of a cell among the step, the epoch and the team of the access.
#[derive(Clone, Copy)]
pub(super) struct CellLayout {
    epoch_shift: u32,
    team_shift: u32,
}

impl CellLayout {
    const STEP_SHIFT: u32 = 16;
    const LEAST_EPOCH_BITS: u32 = 4;
    const MOST_EPOCH_BITS: u32 = 31;

    /// The layout for a launch of `teams` teams, whose code has `steps` steps.
    pub fn new(steps: usize, teams: u64) -> Self {
        let bits = |count: u64| count.next_power_of_two().ilog2().max(1);
        let epoch_shift = Self::STEP_SHIFT + bits(steps as u64);
        let left = (u64::BITS - epoch_shift).saturating_sub(bits(teams.min(1 << 48)));
        let epoch_bits = left.clamp(Self::LEAST_EPOCH_BITS, Self::MOST_EPOCH_BITS);
        Self { epoch_shift, team_shift: epoch_shift + epoch_bits }
    }

    /// Whether a team's index fits in a cell. A team whose index does not is not checked.
    pub fn has_room_for(self, team: u64) -> bool {
        team >> (u64::BITS - self.team_shift) == 0
    }

    /// The largest epoch that fits in a cell.
    pub fn last_epoch(self) -> u32 {
        (1 << (self.team_shift - self.epoch_shift)) - 1
    }

    /// The cell of a wave's instruction, with no lane and no bytes.
    pub fn cell(self, team: u64, wave: usize, epoch: u32, step: usize) -> ShadowCell {
        let (step, epoch) = ((step as u64) << Self::STEP_SHIFT, u64::from(epoch) << self.epoch_shift);
        ShadowCell(team << self.team_shift | epoch | step | (wave as u64) << 10)
    }

    #[inline(always)]
    pub fn team(self, cell: ShadowCell) -> u64 {
        cell.0 >> self.team_shift
    }

    #[inline(always)]
    pub fn epoch(self, cell: ShadowCell) -> u32 {
        (cell.0 >> self.epoch_shift) as u32 & self.last_epoch()
    }

    pub fn step(self, cell: ShadowCell) -> usize {
        ((cell.0 & ((1 << self.epoch_shift) - 1)) >> Self::STEP_SHIFT) as usize
    }
}

/// An array that is allocated when it is first needed.
pub(super) struct LazyArray<T, const N: usize>(OnceLock<Box<[T; N]>>);

impl<T: Default, const N: usize> LazyArray<T, N> {
    /// The array, if it has been allocated.
    #[inline(always)]
    pub fn get(&self) -> Option<&[T; N]> {
        self.0.get().map(|it| &**it)
    }

    #[inline(always)]
    pub fn force(&self) -> &[T; N] {
        self.0.get_or_init(|| {
            let all: Box<[T]> = (0..N).map(|_| T::default()).collect();
            all.try_into().unwrap_or_else(|_| unreachable!("the length is N"))
        })
    }
}

impl<T, const N: usize> Default for LazyArray<T, N> {
    fn default() -> Self {
        Self(OnceLock::new())
    }
}

/// A [`ShadowCell`] for each word of a page.
pub(super) type Cells = LazyArray<AtomicU64, PAGE_WORDS>;

/// The shadow of one page. Each kind of access has an array of its own, which takes room only in the pages that have
/// had such an access.
#[derive(Default)]
pub(super) struct ShadowPage {
    /// The last ordinary write to each word.
    pub write: Cells,
    /// The value of the last ordinary write to each word.
    pub value: LazyArray<AtomicU32, PAGE_WORDS>,
    /// Up to two concurrent ordinary reads of each word, so that one is by another thread than any later writer.
    pub reads: [Cells; 2],
    /// The last atomic write to each word.
    pub atomic_write: Cells,
    /// The last atomic read of each word.
    pub atomic_read: Cells,
}

/// The shadow of global memory: a page table of four levels, for addresses of 48 bits.
#[derive(Default)]
pub(super) struct ShadowMemory(
    LazyArray<LazyArray<LazyArray<LazyArray<ShadowPage, 16>, 256>, FAN_OUT>, FAN_OUT>,
);

impl ShadowMemory {
    /// The shadow of the page whose address is `number` times [`PAGE_BYTES`].
    #[inline]
    pub fn page(&self, number: u64) -> &ShadowPage {
        let index = |shift: u32, count: usize| (number >> shift) as usize % count;
        let directory = &self.0.force()[index(24, FAN_OUT)].force()[index(12, FAN_OUT)];
        &directory.force()[index(4, 256)].force()[index(0, 16)]
    }

    /// The shadow of a page, unless nothing near it has been accessed.
    pub fn existing_page(&self, number: u64) -> Option<&ShadowPage> {
        let index = |shift: u32, count: usize| (number >> shift) as usize % count;
        let directory = &self.0.get()?[index(24, FAN_OUT)].get()?[index(12, FAN_OUT)];
        Some(&directory.get()?[index(4, 256)].get()?[index(0, 16)])
    }

    /// Forgets the accesses to the words of some bytes.
    pub fn clear(&self, bytes: Range<u64>) {
        for word in bytes.start / 4..bytes.end.div_ceil(4) {
            let Some(page) = self.existing_page(word / PAGE_WORDS as u64) else { continue };
            let arrays = [&page.write, &page.reads[0], &page.reads[1], &page.atomic_write, &page.atomic_read];
            arrays
                .into_iter()
                .filter_map(Cells::get)
                .for_each(|cells| cells[word as usize % PAGE_WORDS].store(0, Relaxed));
        }
    }
}
