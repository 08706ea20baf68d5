//! The exact bounds of the blocks that instrumented code has allocated.

use std::collections::BTreeMap;
use std::ops::Range;

use parking_lot::Mutex;

/// The end of each live block, by its start.
static BLOCKS: Mutex<BTreeMap<u64, u64>> = Mutex::new(BTreeMap::new());

/// Records a new block. Any block that it overlaps has been freed unseen.
pub(super) fn add(block: Range<u64>) {
    let mut blocks = BLOCKS.lock();
    while let Some((&start, _)) = blocks.range(..block.end).next_back().filter(|(_, end)| **end > block.start)
    {
        blocks.remove(&start);
    }
    blocks.insert(block.start, block.end);
}

/// Forgets the block at `start`, and gives it if it was known.
pub(super) fn remove(start: u64) -> Option<Range<u64>> {
    BLOCKS.lock().remove(&start).map(|end| start..end)
}

/// The block that holds `address`.
pub(crate) fn block_at(address: u64) -> Option<Range<u64>> {
    let blocks = BLOCKS.lock();
    blocks.range(..=address).next_back().map(|(&start, &end)| start..end).filter(|it| it.contains(&address))
}
