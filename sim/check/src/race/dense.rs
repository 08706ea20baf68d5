//! Records an ordinary access to consecutive whole words at once, where no earlier access could conflict with it.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, Release};

use wavesim_ir::{Effect, LANES, Operand};

use super::detect::AccessCheck;
use super::shadow::{Cells, PAGE_BYTES, PAGE_WORDS, ShadowCell, ShadowPage};

/// The cells of a run of lanes in one array, `WORDS` for each lane.
type RunCells<'a, const WORDS: usize> = &'a [[AtomicU64; WORDS]];

/// Gives each lane's cells the value of the lane before, with the next lane's number.
#[inline(always)]
fn fill<const WORDS: usize>(cells: RunCells<WORDS>, first: ShadowCell) {
    for (cells, lane) in cells.iter().zip(0..) {
        cells.iter().for_each(|cell| cell.store(first.lanes_on(lane).0, Release));
    }
}

/// How many lanes from the start have cells that are all empty, or that [`fill`] could have left.
#[inline(always)]
fn count_alike<const WORDS: usize>(cells: RunCells<WORDS>, first: ShadowCell) -> usize {
    let (step, most) = if first.0 == 0 { (0, LANES) } else { (1, LANES - first.lane()) };
    let is_alike = |&(lane, cells): &(usize, &[AtomicU64; WORDS])| {
        cells.iter().all(|cell| cell.load(Relaxed) == first.lanes_on(step * lane).0)
    };
    cells[..most.min(cells.len())].iter().enumerate().take_while(is_alike).count()
}

impl AccessCheck<'_> {
    /// Returns the mask of the lanes that have been recorded. The others are to be checked word by word.
    #[inline(always)]
    pub(super) fn record_dense<'p>(&self, page_of: impl Fn(u64) -> &'p ShadowPage) -> u64 {
        let (lanes, bytes) = (self.group.lanes, usize::from(self.group.access.bytes));
        // The lanes within the first page, and then those within the next. One may lie across the two.
        let (room, count) =
            ((PAGE_BYTES - lanes.address(0) % PAGE_BYTES) as usize, lanes.mask.ilog2() as usize + 1);
        let mut recorded = 0;
        for mut run in
            [0..count.min(room / bytes), room.div_ceil(bytes)..count].into_iter().filter(|it| !it.is_empty())
        {
            let page = page_of(lanes.address(run.start) / PAGE_BYTES);
            run.end = match bytes / 4 {
                1 => self.record_run::<1>(page, run.clone()),
                2 => self.record_run::<2>(page, run.clone()),
                3 => self.record_run::<3>(page, run.clone()),
                _ => self.record_run::<4>(page, run.clone()),
            };
            recorded |= ((1u128 << run.end) - (1 << run.start)) as u64;
        }
        recorded
    }

    /// Records as many as it can of a run of `lanes` within one page. Returns the lane at which it has stopped.
    fn record_run<const WORDS: usize>(&self, page: &ShadowPage, lanes: Range<usize>) -> usize {
        let first = self.group.lanes.address(lanes.start) as usize / 4 % PAGE_WORDS;
        let words = first..first + WORDS * lanes.len();
        let is_empty = |cells: &Cells| {
            cells.get().is_none_or(|it| {
                it[words.clone()].iter().fold(0, |bits, cell| bits | cell.load(Relaxed)) == 0
            })
        };
        let conflicting =
            [&page.write, &page.atomic_write, &page.atomic_read, &page.reads[0], &page.reads[1]];
        match self.group.access.effect {
            Effect::Store(from) if conflicting.into_iter().all(is_empty) => {
                self.record_stores::<WORDS>(page, words, lanes, from)
            }
            Effect::Load { .. } if conflicting.into_iter().take(2).all(is_empty) => {
                self.record_loads::<WORDS>(page, words, lanes)
            }
            _ => lanes.start,
        }
    }

    #[inline(always)]
    fn record_stores<const WORDS: usize>(
        &self,
        page: &ShadowPage,
        words: Range<usize>,
        lanes: Range<usize>,
        from: Operand,
    ) -> usize {
        let values = page.value.force()[words.clone()].as_chunks::<WORDS>().0;
        for word in 0..WORDS {
            let stored = self.current.wave.words_of(from.word(word as u8));
            values
                .iter()
                .zip(&stored[lanes.clone()])
                .for_each(|(values, &stored)| values[word].store(stored, Relaxed));
        }
        fill::<WORDS>(page.write.force()[words].as_chunks().0, self.instruction.with_lane(lanes.start, 0xf));
        lanes.end
    }

    /// Neighbouring lanes take the same one of the two read cells, if the same instructions have read their words with
    /// neighbouring lanes.
    #[inline(always)]
    fn record_loads<const WORDS: usize>(
        &self,
        page: &ShadowPage,
        mut words: Range<usize>,
        mut lanes: Range<usize>,
    ) -> usize {
        while !lanes.is_empty() {
            let arrays = page
                .reads
                .each_ref()
                .map(|cells| cells.get().map(|it| it[words.clone()].as_chunks::<WORDS>().0));
            let reads = arrays.map(|cells| ShadowCell(cells.map_or(0, |it| it[0][0].load(Relaxed))));
            // Whether two lanes share a thread does not follow from their distance.
            let is_own_team = |read: &ShadowCell| read.0 != 0 && self.layout.team(*read) == self.current.team;
            let mut count = if (2..LANES).contains(&self.thread_lanes) && reads.iter().any(is_own_team) {
                1
            } else {
                lanes.len()
            };
            for (cells, read) in arrays.into_iter().zip(reads) {
                count = cells.map_or(count, |cells| count_alike(&cells[..count], read));
            }
            if count == 0 {
                break;
            }
            let own = self.instruction.with_lane(lanes.start, 0xf);
            if let Some(slot) = self.read_to_replace(reads, own) {
                fill::<WORDS>(&page.reads[slot].force()[words.clone()].as_chunks().0[..count], own);
            }
            (lanes.start, words.start) = (lanes.start + count, words.start + WORDS * count);
        }
        lanes.start
    }
}
