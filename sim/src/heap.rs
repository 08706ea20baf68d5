//! The heap that a kernel's `malloc` takes from, where the driver provides that.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use range_alloc::RangeAllocator;

use crate::memory::{Memory, Owner, Purpose, Request};

/// As on NVIDIA's GPUs.
const DEFAULT_BYTES: u64 = 8 << 20;
const ALIGNMENT: u64 = 16;

/// It takes its memory when it is first used.
pub struct Heap {
    memory: Arc<Memory>,
    /// The request for that memory, and what has become of it.
    state: Mutex<(Request, Option<Arena>)>,
}

struct Arena {
    free: RangeAllocator<u64>,
    /// The size of each block, by its address.
    blocks: HashMap<u64, u64>,
    has_run_out: bool,
}

impl Heap {
    pub(crate) fn new(memory: Arc<Memory>, device: u32, capacity: u64) -> Self {
        let owner = Owner::Device(device);
        let request =
            Request { size: DEFAULT_BYTES, owner, purpose: Purpose::Data, host_visible: false, capacity };
        Self { memory, state: Mutex::new((request, None)) }
    }

    /// Its size in bytes.
    pub fn size(&self) -> u64 {
        self.state.lock().0.size
    }

    /// Changes its size, and says whether it could. That is too late once a kernel has used it.
    pub fn resize(&self, size: u64) -> bool {
        let (request, arena) = &mut *self.state.lock();
        let can = size == request.size || (arena.is_none() && size <= request.capacity);
        request.size = if can { size } else { request.size };
        can
    }

    /// Frees all of it, and gives it its first size again.
    pub fn reset(&self) {
        let (request, arena) = &mut *self.state.lock();
        request.size = DEFAULT_BYTES;
        arena.take().into_iter().for_each(|arena| _ = self.memory.free(arena.free.initial_range().start));
    }

    pub(crate) fn allocate(&self, size: u64) -> Option<u64> {
        let (request, arena) = &mut *self.state.lock();
        let arena = match arena {
            Some(arena) => arena,
            None => {
                let base = self.memory.allocate(*request).ok()?;
                let free = RangeAllocator::new(base..base + request.size.max(1));
                arena.insert(Arena { free, blocks: HashMap::new(), has_run_out: false })
            }
        };
        let rounded = size.max(1).checked_next_multiple_of(ALIGNMENT);
        let block = rounded.and_then(|size| arena.free.allocate_range(size).ok());
        arena.has_run_out |= block.is_none();
        block.map(|block| {
            arena.blocks.insert(block.start, block.end - block.start);
            block.start
        })
    }

    /// Says whether a block started there.
    pub(crate) fn free(&self, address: u64) -> bool {
        let (_, Some(arena)) = &mut *self.state.lock() else { return false };
        arena.blocks.remove(&address).map(|size| arena.free.free_range(address..address + size)).is_some()
    }

    /// Whether it has ever refused a request.
    pub(crate) fn has_run_out(&self) -> bool {
        self.state.lock().1.as_ref().is_some_and(|arena| arena.has_run_out)
    }
}
