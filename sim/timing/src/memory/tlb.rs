//! The TLB, which the reads that miss in L2 go through.

use wavesim_gpu::{Gpu, Placement};

use crate::cache::Cache;

const MOST_WAYS: u32 = 8;

/// A cache whose lines are pages.
#[derive(Clone)]
pub(super) struct Tlb {
    pages: Cache,
    /// The page that was translated last, which would hit and is already the most recently used.
    last: Option<u64>,
}

impl Tlb {
    pub fn new(gpu: &Gpu) -> Self {
        Self {
            pages: Cache::new(gpu.tlb.entries.into(), gpu.tlb.entries.min(MOST_WAYS), Placement::Even),
            last: None,
        }
    }

    /// Returns the cycles that translating `address` adds to a read.
    #[inline]
    pub fn translate(&mut self, gpu: &Gpu, address: u64) -> u64 {
        let page = address >> (10 + gpu.tlb.page_kib.trailing_zeros());
        if self.last.replace(page) == Some(page) {
            return 0;
        }
        let (entry, _) = self.pages.touch(page);
        let cycles = if entry.present() == 0 { u64::from(gpu.tlb.miss_latency) } else { 0 };
        entry.fill(1, false);
        cycles
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::gpu;

    #[test]
    fn only_the_first_access_to_a_page_misses() {
        let gpu = gpu("mi210", &["tlb.page_kib=64", "tlb.miss_latency=77"]);
        let mut tlb = Tlb::new(&gpu);
        assert_eq!([0, 65535, 65536, 0].map(|address| tlb.translate(&gpu, address)), [77, 0, 77, 0]);
    }

    #[test]
    fn the_tlb_reaches_as_many_pages_as_it_has_entries() {
        let gpu = gpu("mi210", &[]);
        let misses_in_second_pass = |pages: u32| {
            let (mut tlb, page_bytes) = (Tlb::new(&gpu), u64::from(gpu.tlb.page_kib) << 10);
            let mut pass =
                || (0..pages.into()).filter(|page: &u64| tlb.translate(&gpu, page * page_bytes) > 0).count();
            pass();
            pass() as u32
        };
        assert_eq!(
            [gpu.tlb.entries, 2 * gpu.tlb.entries].map(misses_in_second_pass),
            [0, 2 * gpu.tlb.entries]
        );
    }
}
