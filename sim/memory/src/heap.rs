//! The heap that a kernel's `malloc` takes from, where the driver provides that.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use range_alloc::RangeAllocator;
use rangemap::RangeSet;

use crate::{ByteState, Memory, Owner, Purpose, Request, Shadowing};

/// The default size of the heap on NVIDIA's GPUs.
const DEFAULT_BYTES: u64 = 8 << 20;
const ALIGNMENT: u64 = 16;

/// The heap behind `malloc` and `free` in one device's kernels. Its memory is allocated on first use.
pub struct Heap {
    memory: Arc<Memory>,
    /// The request for the heap's memory, and the arena once that memory is allocated.
    state: Mutex<(Request, Option<Arena>)>,
}

struct Arena {
    free: RangeAllocator<u64>,
    /// The size of each block, by its address.
    blocks: BTreeMap<u64, u64>,
    /// Freed blocks, which are kept from reuse for as long as there is room, to expose stale pointers.
    quarantine: BTreeMap<u64, u64>,
    /// The bytes that the live blocks would take of a real heap, which has no redzones.
    used: u64,
    has_run_out: bool,
}

/// The bytes that a block takes of a real heap.
fn rounded_size(size: u64) -> u64 {
    size.max(1).next_multiple_of(ALIGNMENT)
}

/// The bytes that a block takes here, with the redzone after it. Redzones are there without the checks too, so that the
/// checks do not change cycles.
fn with_redzone(size: u64) -> u64 {
    rounded_size(size) + ALIGNMENT
}

impl Clone for Arena {
    fn clone(&self) -> Self {
        let whole = self.free.initial_range().clone();
        let taken = RangeSet::from_iter(self.free.allocated_ranges());
        let mut free = RangeAllocator::new(whole.clone());
        free.allocate_range(whole.end - whole.start).ok();
        taken.gaps(&whole).for_each(|gap| free.free_range(gap));
        Self { free, blocks: self.blocks.clone(), quarantine: self.quarantine.clone(), ..*self }
    }
}

impl Arena {
    /// Finds room for a block, emptying the quarantine if need be.
    fn take(&mut self, size: u64) -> Option<Range<u64>> {
        self.free.allocate_range(with_redzone(size)).ok().or_else(|| {
            for (start, size) in std::mem::take(&mut self.quarantine) {
                self.free.free_range(start..start + with_redzone(size));
            }
            self.free.allocate_range(with_redzone(size)).ok()
        })
    }
}

impl Heap {
    /// A heap of the default size for a device that has `capacity` bytes of memory.
    pub fn new(memory: Arc<Memory>, device: u32, capacity: u64) -> Self {
        let owner = Owner::Device(device);
        let request =
            Request { size: DEFAULT_BYTES, owner, purpose: Purpose::Data, host_visible: false, capacity };
        Self { memory, state: Mutex::new((request, None)) }
    }

    /// A heap with the same blocks, in a [private copy](Memory::private_copy) of this one's memory.
    pub fn copy_in(&self, memory: Arc<Memory>) -> Self {
        Self { memory, state: Mutex::new(self.state.lock().clone()) }
    }

    /// The heap's size in bytes.
    pub fn size(&self) -> u64 {
        self.state.lock().0.size
    }

    /// Changes the heap's size, and returns whether that was allowed. It is too late once a kernel has used the heap.
    pub fn resize(&self, size: u64) -> bool {
        let (request, arena) = &mut *self.state.lock();
        let is_allowed = size == request.size || (arena.is_none() && size <= request.capacity);
        request.size = if is_allowed { size } else { request.size };
        is_allowed
    }

    /// Frees the whole heap, and restores its default size.
    pub fn reset(&self) {
        let (request, arena) = &mut *self.state.lock();
        request.size = DEFAULT_BYTES;
        arena.take().into_iter().for_each(|arena| _ = self.memory.free(arena.free.initial_range().start));
    }

    /// Allocates a block, and gives its address unless the heap is full.
    pub fn allocate(&self, size: u64) -> Option<u64> {
        let (request, arena) = &mut *self.state.lock();
        let arena = match arena {
            Some(arena) => arena,
            None => {
                // Redzones take at most as much room as their blocks.
                let doubled = Request { size: 2 * request.size, ..*request };
                let base = self.memory.allocate_shadowed(doubled, Shadowing::HeapBlocks).ok()?;
                let (free, [blocks, quarantine]) =
                    (RangeAllocator::new(base..base + doubled.size.max(1)), Default::default());
                arena.insert(Arena { free, blocks, quarantine, used: 0, has_run_out: false })
            }
        };
        let fits = size <= request.size && arena.used + rounded_size(size) <= request.size;
        let taken = fits.then(|| arena.take(size)).flatten();
        arena.has_run_out |= taken.is_none();
        let Range { start, end } = taken?;
        arena.blocks.insert(start, size);
        arena.used += rounded_size(size);
        self.memory.mark(start, size as usize, ByteState::Unwritten);
        self.memory.mark(start + size, (end - start - size) as usize, ByteState::Redzone);
        Some(start)
    }

    /// Frees the block that starts at `address`, and returns whether there was one.
    pub fn free(&self, address: u64) -> bool {
        let (_, Some(arena)) = &mut *self.state.lock() else { return false };
        let Some(size) = arena.blocks.remove(&address) else { return false };
        self.memory.mark(address, size as usize, ByteState::Freed);
        arena.quarantine.insert(address, size);
        arena.used -= rounded_size(size);
        true
    }

    /// The block, live or freed, whose bytes or redzone hold `address`.
    pub fn block_near(&self, address: u64) -> Option<Range<u64>> {
        let (_, Some(arena)) = &*self.state.lock() else { return None };
        let before = [&arena.blocks, &arena.quarantine].map(|blocks| blocks.range(..=address).next_back());
        let (&start, &size) = before.into_iter().flatten().max()?;
        (address - start < with_redzone(size)).then_some(start..start + size)
    }

    /// Whether the heap has ever refused a request.
    pub fn has_run_out(&self) -> bool {
        self.state.lock().1.as_ref().is_some_and(|arena| arena.has_run_out)
    }
}
