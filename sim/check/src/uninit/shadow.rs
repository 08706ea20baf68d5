//! Reads and updates the shadow memory that says which bytes have been written. A byte counts as written if any of its
//! bits is untainted.

use wavesim_engine::lanes_of;
use wavesim_ir::LANES;
use wavesim_memory::{ByteState, MemoryRegion, Purpose, Span};

use super::taint::TaintKind;
use crate::site::Author;
use crate::step::AccessGroup;

/// Bytes that are further than this from any written byte are not padding.
pub(super) const WIDEST_PADDING: usize = 256;

pub(super) const UNWRITTEN: u8 = ByteState::Unwritten as u8;
const WRITTEN: u8 = ByteState::Written as u8;
const STALE: u8 = ByteState::Stale as u8;

/// Whether a byte has no value if its shadow says so. A module's variables have values from the start, and the shadow
/// misses what the host writes through a pointer.
pub(crate) fn may_be_unwritten(region: &MemoryRegion, address: u64) -> bool {
    region.allocation.purpose != Purpose::Module && !region.is_written_by_host(address)
}

impl AccessGroup<'_> {
    /// Whether every byte of the access has been written. Memory that has no shadow counts as written.
    pub(super) fn is_all_written(&self) -> bool {
        let (Some(shadow), lanes, bytes) = (&self.shadow, self.lanes, self.access.bytes) else { return true };
        let range = lanes.range(bytes);
        let length = (range.end - range.start) as usize;
        length <= 16 * LANES && shadow.is_all(self.shadow_offset(range.start), length, WRITTEN)
            || lanes_of(lanes.mask)
                .all(|lane| shadow.is_all(self.shadow_offset(lanes.address(lane)), bytes.into(), WRITTEN))
    }

    /// The mask of the bytes of a lane's access that nothing wrote. Bytes beyond the allocation are left to the bounds
    /// check.
    pub(super) fn unwritten_bytes(&self, shadow: &Span, lane: usize) -> u64 {
        let is_unwritten = |address: u64| {
            shadow.read::<1>(self.shadow_offset(address)) == [UNWRITTEN]
                && self.region.is_none_or(|it| {
                    address < it.allocation.base + it.allocation.size && may_be_unwritten(it, address)
                })
        };
        let bytes =
            (0..self.access.bytes).filter(|&byte| is_unwritten(self.lanes.address(lane) + u64::from(byte)));
        bytes.map(|byte| 1 << byte).sum()
    }

    /// The kind of taint that a lane gets by loading unwritten bytes.
    pub(super) fn loaded_taint_kind(&self, shadow: &Span, lane: usize) -> TaintKind {
        let offset = self.shadow_offset(self.lanes.address(lane));
        let (start, end) =
            (offset.saturating_sub(WIDEST_PADDING), shadow.size().min(offset + WIDEST_PADDING));
        let has_host_data = |region: &MemoryRegion| {
            (start..end).any(|it| region.is_written_by_host(region.allocation.base + it as u64))
        };
        // A back end may move a local variable to LDS, or only its padding.
        let is_far_from_data = self.site.author == Author::User
            && (self.region.is_some() || self.site.variable.is_some())
            && shadow.is_all(start, end - start, UNWRITTEN)
            && !self.region.is_some_and(has_host_data);
        if is_far_from_data { TaintKind::Copied } else { TaintKind::MaybePadding }
    }

    /// Marks the bytes of a lane's access as written, except that those in the mask `tainted` become unwritten. Freed
    /// bytes of the heap, and the margins between its blocks, keep their state.
    pub(super) fn mark_written(&self, shadow: &Span, lane: usize, tainted: u64) {
        let first = self.shadow_offset(self.lanes.address(lane));
        for byte in 0..usize::from(self.access.bytes) {
            if matches!(shadow.read(first + byte), [UNWRITTEN | WRITTEN | STALE]) {
                shadow.write(first + byte, [if tainted >> byte & 1 == 0 { WRITTEN } else { UNWRITTEN }]);
            }
        }
    }

    /// Marks the bytes of all lanes as written.
    pub(super) fn mark_all_written(&self, shadow: &Span) {
        let (lanes, bytes) = (self.lanes, usize::from(self.access.bytes));
        match (self.region.is_some_and(|it| it.is_heap), lanes.is_dense) {
            (true, _) => lanes_of(lanes.mask).for_each(|lane| self.mark_written(shadow, lane, 0)),
            (false, true) => shadow.fill(
                self.shadow_offset(lanes.address(0)),
                bytes * lanes.mask.count_ones() as usize,
                WRITTEN,
            ),
            (false, false) => lanes_of(lanes.mask)
                .for_each(|lane| shadow.fill(self.shadow_offset(lanes.address(lane)), bytes, WRITTEN)),
        }
    }
}
