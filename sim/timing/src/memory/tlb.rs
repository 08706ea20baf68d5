//! The TLB, which the reads that miss in L2 go through.

use wavesim_gpu::{Gpu, Placement};

use super::recent::RecentlyUsed;
use crate::placement::Sets;

const MOST_WAYS: u32 = 8;

/// Each slice group has a TLB of the full size, since all groups see the same pages.
#[derive(Clone)]
pub(super) struct Tlb {
    pages: RecentlyUsed,
}

impl Tlb {
    pub fn new(gpu: &Gpu) -> Self {
        let ways = gpu.tlb.entries.min(MOST_WAYS);
        Self { pages: RecentlyUsed::new(Sets::new(gpu.tlb.entries.into(), ways, Placement::Even), ways) }
    }

    /// Returns the cycles that translating `address` adds to a read.
    #[inline(always)]
    pub fn translate(&mut self, gpu: &Gpu, address: u64) -> u64 {
        let page = address >> (10 + gpu.tlb.page_kib.trailing_zeros());
        if self.pages.touch(page) { 0 } else { gpu.tlb.miss_latency.into() }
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
