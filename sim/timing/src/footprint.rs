//! Which addresses of global memory a launch reads and writes.

use std::collections::HashMap;
use std::ops::Range;

use rangemap::RangeSet;
use wavesim_ir::{Access, Effect};
use wavesim_report::Footprint;

/// An instruction's accesses that start in one aligned block of this size are kept as one range.
const BLOCK_BYTES: u64 = 2 << 20;

/// The ranges that one compute unit has read and written, by instruction and block.
#[derive(Clone, Default)]
pub(crate) struct Ranges {
    reads: HashMap<(usize, u64), Range<u64>>,
    writes: HashMap<(usize, u64), Range<u64>>,
}

impl Ranges {
    /// Adds an access to global memory.
    #[inline(never)]
    pub fn add(&mut self, access: &Access, new: Range<u64>) {
        // An access is a part of its instruction, so its address tells instructions apart.
        let instruction = std::ptr::from_ref(access).addr();
        let extend = |ranges: &mut HashMap<_, Range<u64>>| {
            let range = ranges.entry((instruction, new.start / BLOCK_BYTES)).or_insert(new.clone());
            *range = range.start.min(new.start)..range.end.max(new.end);
        };
        if !matches!(access.effect, Effect::Store(_)) {
            extend(&mut self.reads);
        }
        if !matches!(access.effect, Effect::Load { .. }) {
            extend(&mut self.writes);
        }
    }
}

/// The footprint of all compute units together.
pub(crate) fn merge(units: &[Ranges]) -> Footprint {
    let union = |part: fn(&Ranges) -> &HashMap<_, Range<u64>>| {
        Vec::from_iter(RangeSet::from_iter(units.iter().flat_map(|it| part(it).values().cloned())))
    };
    Footprint { reads: union(|it| &it.reads), writes: union(|it| &it.writes) }
}
