//! From device addresses to the bytes behind them.

use std::ops::Range;

use crate::{Extent, MemoryRegion, Span};

/// A range of addresses that the device may touch, and where the host keeps their bytes. Each section of a divided
/// allocation has its own translation, which extends to the start of the next section.
pub(crate) struct Translation {
    start: u64,
    size: u64,
    /// How many bytes the device can reach from `start`, which may be more than `size`.
    reachable: u64,
    /// How many bytes from `start` are certainly in bounds. Zero for the device's heap, where each block has its own
    /// bounds.
    in_bounds: u64,
    /// The host's address of the byte at `start`.
    host: usize,
    /// What to add to a virtual address to get the physical one.
    pub to_physical: u64,
    writable: bool,
    /// The allocation, kept alive meanwhile. Absent for the host's own memory.
    pub region: Option<MemoryRegion>,
}

impl Translation {
    /// The translation for the part of an allocation that holds `address`.
    pub fn allocated(region: MemoryRegion, address: u64, checks_bounds: bool) -> Self {
        let (base, (section, end)) = (region.allocation.base, region.section(address));
        let (start, reachable) = (section.bytes.start, region.end() - section.bytes.start);
        Self {
            start,
            size: end - start,
            reachable,
            in_bounds: match (checks_bounds, region.is_heap) {
                (false, _) => reachable,
                (true, true) => 0,
                (true, false) => section.bytes.end - start,
            },
            host: region.bytes.start().expose_provenance() + (start - base) as usize,
            to_physical: region.physical.wrapping_sub(base + section.gap_bytes),
            writable: true,
            region: Some(region),
        }
    }

    /// The translation for a range of the host's own memory.
    pub fn host(range: Range<u64>, writable: bool) -> Self {
        let (start, size) = (range.start, range.end - range.start);
        Self {
            start,
            size,
            reachable: size,
            in_bounds: size,
            host: start as usize,
            to_physical: 0,
            writable,
            region: None,
        }
    }

    #[inline(always)]
    pub fn covers(&self, address: u64) -> bool {
        address.wrapping_sub(self.start) < self.size
    }

    /// The host's address of the byte at a covered `address`.
    pub fn host_address(&self, address: u64) -> u64 {
        self.host as u64 + (address - self.start)
    }

    /// The host's addresses of all the bytes that are reachable.
    pub fn host_bytes(&self) -> Range<u64> {
        self.host as u64..self.host as u64 + self.reachable
    }

    /// The translation that reaches only a part of [`host_bytes`](Self::host_bytes), and finds that part at `host`
    /// instead. It covers the part up to `covered_end`.
    pub fn narrowed(self, part: Range<u64>, covered_end: u64, host: usize) -> Self {
        let (skipped, reachable) = (part.start - self.host as u64, part.end - part.start);
        Self {
            start: self.start + skipped,
            size: (self.size - skipped).min(covered_end - part.start),
            reachable,
            in_bounds: self.in_bounds.saturating_sub(skipped).min(reachable),
            host,
            ..self
        }
    }

    /// Whether the byte at a covered `address` is out of bounds.
    pub fn is_out_of_bounds(&self, address: u64) -> bool {
        address - self.start >= self.in_bounds
            && self.region.as_ref().is_some_and(|region| !region.is_in_use(address))
    }

    /// The `size` bytes at a covered `address`, if they are all reachable.
    #[inline(always)]
    pub fn span(&self, address: u64, size: u64, writes: bool) -> Option<Span<'_>> {
        self.span_within(address, size, writes, self.reachable)
    }

    /// The `size` bytes at a covered `address`, if they are all certainly in bounds.
    #[inline(always)]
    pub fn span_in_bounds(&self, address: u64, size: u64, writes: bool) -> Option<Span<'_>> {
        self.span_within(address, size, writes, self.in_bounds)
    }

    /// The bytes around a covered `address` that are certainly in bounds, if that byte is.
    pub fn extent(&self, address: u64, writes: bool) -> Option<Extent> {
        let offset = address - self.start;
        let skipped = offset
            .saturating_sub(Extent::MOST_BYTES / 2)
            .min(self.in_bounds.saturating_sub(Extent::MOST_BYTES));
        let (start, host) = (self.start + skipped, self.host + skipped as usize);
        let states = self.region.as_ref().and_then(|region| region.address_of_state(start));
        (offset < self.in_bounds && (self.writable || !writes)).then(|| Extent {
            start,
            size: (self.in_bounds - skipped).min(Extent::MOST_BYTES),
            host,
            states: states.unwrap_or(host),
            shadow_mask: states.map_or(0, |_| u32::MAX),
        })
    }

    /// The `size` bytes at `address`, if they are within `limit` bytes of `start`. `limit` must be at most `reachable`.
    #[inline(always)]
    fn span_within(&self, address: u64, size: u64, writes: bool, limit: u64) -> Option<Span<'_>> {
        let offset = address - self.start;
        (size <= limit.saturating_sub(offset) && (self.writable || !writes)).then(|| {
            let start = std::ptr::with_exposed_provenance_mut(self.host + offset as usize);
            // SAFETY: the bytes are reachable. Either `self` keeps their mapping alive while the span borrows it, or the
            // `Memory` of a private copy does, which outlives its translations, or they are host memory that the
            // caller of `Memory::pin` or `Memory::unified` vouched for.
            unsafe { Span::shared(start, size as usize) }
        })
    }
}
