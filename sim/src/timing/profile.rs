//! Where the waves' cycles went, by instruction and by reason.

use std::collections::BTreeMap;

use wavesim_report::{Hotspot, Stall, StallCycles, Timing};

use crate::launch::Plan;

const PAGE: usize = 64;
const HOTSPOTS: usize = 3;

/// Kept in pages, since a launch reaches little of a large module.
#[derive(Default)]
pub(super) struct Profile {
    pages: Vec<Option<Box<[[u64; Stall::ALL.len()]; PAGE]>>>,
}

impl Profile {
    /// The cycles of one instruction, indexed by [`Stall`].
    #[inline]
    pub fn of(&mut self, instruction: u32) -> &mut [u64; Stall::ALL.len()] {
        let (page, index) = (instruction as usize / PAGE, instruction as usize % PAGE);
        if page >= self.pages.len() {
            self.pages.resize(page + 1, None);
        }
        &mut self.pages[page].get_or_insert_with(|| Box::new([[0; _]; PAGE]))[index]
    }

    /// Sums the profiles of all host threads into `timing`.
    pub fn report<'a>(profiles: impl Iterator<Item = &'a Self>, plan: &Plan, timing: &mut Timing) {
        let mut instructions = BTreeMap::<u32, StallCycles>::new();
        for (number, page) in profiles.flat_map(|profile| profile.pages.iter().enumerate()) {
            for (&cycles, instruction) in
                page.iter().flat_map(|page| page.iter()).zip((number * PAGE) as u32..)
            {
                if cycles != [0; _] {
                    *instructions.entry(instruction).or_default() += StallCycles::new(cycles);
                    timing.wave_cycles += StallCycles::new(cycles);
                }
            }
        }
        let mut worst: Vec<_> = instructions.into_iter().collect();
        worst.sort_by_key(|(_, cycles)| std::cmp::Reverse(cycles.total()));
        let hotspots = worst.into_iter().take(HOTSPOTS).map(|(instruction, wave_cycles)| {
            let address = plan.code.address_of_instruction(instruction);
            let listing = plan.kernel.instruction(address);
            let (file, line) =
                plan.kernel.location(address).map(|location| (location.file, location.line)).unzip();
            Hotspot { address: listing.address, instruction: listing.text, file, line, wave_cycles }
        });
        timing.hotspots = hotspots.collect();
    }
}
