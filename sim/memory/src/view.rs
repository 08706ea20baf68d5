//! One host thread's access to memory. It caches translations as a TLB does, so that the hot path takes no lock.

use crate::translation::Translation;
use crate::{ByteState, Memory, Span};

/// A range of addresses that are in bounds, for compiled code to access directly. The default is empty.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Extent {
    /// The first address.
    pub start: u64,
    /// How many bytes there are, which is at most [`MOST_BYTES`](Self::MOST_BYTES).
    pub size: u64,
    /// The host's address of the first byte.
    pub host: usize,
    /// The host's address of the first byte's [state](crate::ByteState). Without a shadow, this is `host`.
    pub states: usize,
    /// All ones if the bytes have a shadow, and otherwise zero.
    pub shadow_mask: u32,
}

impl Extent {
    /// An extent is cut to this size, so that offsets into it are positive words.
    pub const MOST_BYTES: u64 = i32::MAX as u64;
}

/// One host thread's access to memory during one launch. It does not see later changes to allocations that it has used.
pub struct View<'a> {
    memory: &'a Memory,
    translations: Vec<Translation>,
    /// The index of the translation to replace next, once the cache is full.
    oldest: usize,
    checks_bounds: bool,
    /// What [`cache_extent`](Self::cache_extent) has found. Each lies in one of `translations`, which keeps it mapped.
    extents: Vec<Extent>,
}

impl<'a> View<'a> {
    const CAPACITY: usize = 128;

    /// How many extents a view caches.
    pub const EXTENTS: usize = 256;

    /// A view with an empty cache. Without `checks_bounds`, all that the device can reach counts as in bounds.
    pub fn new(memory: &'a Memory, checks_bounds: bool) -> Self {
        Self { memory, translations: Vec::new(), oldest: 0, checks_bounds, extents: Vec::new() }
    }

    /// The `size` bytes at `address`, if the device can reach them all.
    #[inline(always)]
    pub fn span(&mut self, address: u64, size: u64, writes: bool) -> Option<Span<'_>> {
        self.translation(address).and_then(|translation| translation.span(address, size, writes))
    }

    /// The `size` bytes at `address`, if one comparison shows that they are all in bounds. If not, they may still be.
    #[inline(always)]
    pub fn span_in_bounds(&mut self, address: u64, size: u64, writes: bool) -> Option<Span<'_>> {
        self.translation(address).and_then(|translation| translation.span_in_bounds(address, size, writes))
    }

    /// What to add to a virtual address to get the physical one, which the caches see. It is a whole number of cache
    /// lines.
    #[inline(always)]
    pub fn physical_offset(&mut self, address: u64) -> u64 {
        self.translation(address).map_or(0, |translation| translation.to_physical)
    }

    /// Whether the byte at `address` is reachable but out of bounds: in no section of its allocation, or in no live
    /// block of the heap.
    pub fn is_out_of_bounds(&mut self, address: u64) -> bool {
        self.translation(address).is_some_and(|translation| translation.is_out_of_bounds(address))
    }

    /// Whether `size` bytes that are in one allocation have all been written, or have no shadow to tell.
    pub fn is_written(&mut self, address: u64, size: usize) -> bool {
        let states =
            self.translation(address).and_then(|translation| translation.region.as_ref()?.states(address));
        states.is_none_or(|states| states.is_all(0, size, ByteState::Written as u8))
    }

    /// The extent that holds `address`, if that byte is certainly in bounds.
    pub fn extent(&mut self, address: u64, writes: bool) -> Option<Extent> {
        self.translation(address)?.extent(address, writes)
    }

    /// Puts the extent that holds `address` at `index` in the cache. Returns whether that changed anything.
    pub fn cache_extent(&mut self, index: usize, address: u64, writes: bool) -> bool {
        self.extent(address, writes)
            .is_some_and(|extent| std::mem::replace(&mut self.extents[index], extent) != extent)
    }

    /// The first of the cached extents. They stay at this place for as long as the view lives.
    pub fn cached_extents(&mut self) -> *const Extent {
        self.extents.resize(Self::EXTENTS, Extent::default());
        self.extents.as_ptr()
    }

    #[inline(always)]
    fn translation(&mut self, address: u64) -> Option<&Translation> {
        let cached = self.translations.iter().position(|translation| translation.covers(address));
        let index = cached.or_else(|| self.refill(address))?;
        Some(&self.translations[index])
    }

    #[cold]
    fn refill(&mut self, address: u64) -> Option<usize> {
        let translation = self.memory.translate(address, self.checks_bounds)?;
        if self.translations.len() < Self::CAPACITY {
            self.translations.push(translation);
            return Some(self.translations.len() - 1);
        }
        self.extents.fill(Extent::default());
        let index = self.oldest;
        (self.translations[index], self.oldest) = (translation, (index + 1) % Self::CAPACITY);
        Some(index)
    }
}
