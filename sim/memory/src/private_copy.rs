//! A private copy of memory, in which a launch can be replayed without the program seeing anything of it.
//!
//! Bytes are copied when a kernel first comes near them, so a replay pays only for what it uses. The copy is kept by the
//! host's addresses of the originals, which treats allocations, pinned memory and unified memory alike.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use rangemap::RangeSet;

use crate::mapping::Mapping;
use crate::translation::Translation;
use crate::{MemoryRegion, PAGE};

/// Each aligned block of the host's address space has its copy in one mapping.
const BLOCK_BYTES: u64 = 1 << 30;

/// A translation covers at most one aligned window of a block, and reaches a little further, for an access that starts
/// at the window's end.
const WINDOW_BYTES: u64 = 8 << 20;
const MARGIN_BYTES: u64 = PAGE;

#[derive(Default)]
pub(crate) struct PrivateCopy {
    /// By the host's address of the block's start.
    blocks: HashMap<u64, Mapping>,
    /// The host's addresses of the bytes that have been copied.
    copied: RangeSet<u64>,
}

impl PrivateCopy {
    /// Turns a translation that covers `address` into one that leads to the copy. It is valid while `self` lives.
    pub fn redirect(&mut self, original: Translation, address: u64) -> Option<Translation> {
        let (reachable, host) = (original.host_bytes(), original.host_address(address));
        let (block, window) = (host - host % BLOCK_BYTES, host - host % WINDOW_BYTES);
        let end = (window + WINDOW_BYTES + MARGIN_BYTES).min(block + BLOCK_BYTES);
        let bytes = window.max(reachable.start)..end.min(reachable.end);
        let copy = match self.blocks.entry(block) {
            Entry::Occupied(copy) => copy.into_mut(),
            Entry::Vacant(place) => place.insert(Mapping::new(BLOCK_BYTES, None, false)?),
        };
        for gap in self.copied.gaps(&bytes) {
            match &original.region {
                Some(region) => copy_allocated(region, gap, copy, block),
                None => copy_from_host(gap, copy, block)?,
            }
        }
        self.copied.insert(bytes.clone());
        let copy_start = copy.start().expose_provenance() + (bytes.start - block) as usize;
        Some(original.narrowed(bytes, window + WINDOW_BYTES, copy_start))
    }
}

/// Copies some of an allocation's bytes, given by the host's addresses.
fn copy_allocated(region: &MemoryRegion, bytes: Range<u64>, copy: &Mapping, block: u64) {
    let base = region.bytes.start().addr() as u64;
    for part in region.bytes.used_parts(bytes.start - base..bytes.end - base) {
        let source = region.bytes.span(part.start).first((part.end - part.start) as usize);
        copy.span(base + part.start - block).copy_from(&source);
    }
}

/// Copies some of the program's own memory. The program may unmap what no kernel uses at any time, so Linux reads the
/// bytes, and a page that is gone stays zero.
fn copy_from_host(bytes: Range<u64>, copy: &Mapping, block: u64) -> Option<()> {
    let (memory, mut buffer) = (File::open("/proc/self/mem").ok()?, [0; 8 * PAGE as usize]);
    let mut at = bytes.start;
    while at < bytes.end {
        let wanted = buffer.len().min((bytes.end - at) as usize);
        let count = memory.read_at(&mut buffer[..wanted], at).unwrap_or(0);
        copy.span(at - block).write_bytes(0, &buffer[..count]);
        at = if count > 0 { at + count as u64 } else { (at + 1).next_multiple_of(PAGE) };
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::WINDOW_BYTES;
    use crate::{Memory, Owner, Purpose, Request};

    #[test]
    fn a_copy_reads_what_the_original_holds_and_keeps_its_writes_to_itself() {
        let (memory, mut on_host) = (Memory::new(), [7u8; 8]);
        let (owner, purpose, size) = (Owner::Device(0), Purpose::Data, 3 * WINDOW_BYTES);
        let base =
            memory.allocate(Request { size, owner, purpose, host_visible: false, capacity: size }).unwrap();
        let pinned = on_host.as_mut_ptr() as u64;
        // SAFETY: the array outlives both address spaces' use of it.
        unsafe { memory.pin(pinned..pinned + 8) };
        // Windows start at multiples of a huge page from the allocation's start, so some of these cross one's end.
        let places = Vec::from_iter((1..12).map(|it| base + (it << 21) - 4).chain([pinned]));
        places.iter().for_each(|&place| memory.write(place, &[7; 8]).unwrap());

        let copy = memory.private_copy();
        let word = |memory: &Memory, place| {
            let mut bytes = [0; 4];
            memory.read(place, &mut bytes).map(|()| bytes).unwrap()
        };
        for &place in &places {
            assert_eq!(word(&copy, place), [7; 4]);
            // Only an access that crosses the end of a block may be refused.
            let expected = if copy.write(place, &[9; 8]).is_ok() { [9; 4] } else { [7; 4] };
            assert_eq!([word(&copy, place + 4), word(&memory, place + 4)], [expected, [7; 4]]);
        }
        assert!(places.iter().filter(|&&place| word(&copy, place) == [9; 4]).count() >= places.len() - 1);
    }
}
