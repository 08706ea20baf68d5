//! Compares an access with those of another launch, which runs at the same time.

use std::sync::atomic::Ordering::{Acquire, Relaxed};

use wavesim_engine::lanes_of;

use super::detect::AccessCheck;
use super::launch::LaunchRecord;
use super::shadow::{Cells, PAGE_WORDS, ShadowCell};

impl AccessCheck<'_> {
    /// Checks every word that the access touches. The other launch's shadow is only read.
    pub(super) fn check_against(&mut self, launch: &LaunchRecord) {
        if self.group.region.is_some_and(|region| region.number >= launch.allocations) {
            return;
        }
        let (lanes, writes, is_atomic) =
            (self.group.lanes, self.group.writes(), self.group.site.order.is_some());
        for lane in lanes_of(lanes.mask) {
            for (word, own) in self.words_of(lane) {
                let Some(page) = launch.shadow.existing_page(word / PAGE_WORDS as u64) else { continue };
                let index = word as usize % PAGE_WORDS;
                let cell = |cells: &Cells| ShadowCell(cells.get().map_or(0, |it| it[index].load(Acquire)));
                let before = page.value.get().map_or(0, |values| values[index].load(Relaxed));
                let is_same_value = writes
                    && self.stores_same_value(cell(&page.write), own, before ^ self.stored_word(word, lane));
                let conflicts = [
                    (&page.write, !is_same_value),
                    (&page.reads[0], writes),
                    (&page.reads[1], writes),
                    (&page.atomic_write, !is_atomic),
                    (&page.atomic_read, !is_atomic && writes),
                ];
                for earlier in conflicts.into_iter().filter(|it| it.1).map(|it| cell(it.0)) {
                    if earlier.bytes() & own.bytes() != 0 && !self.is_reported {
                        self.check_pair_slowly(launch, earlier, own, word);
                    }
                }
            }
        }
    }
}
