//! Shows accesses to an observer, with physical addresses.

use wavesim_ir::{Access, Space};
use wavesim_memory::View;

use crate::access::address::Addresses;
use crate::{LaneAddresses, Observer};

/// Shows the observer lanes whose addresses are in one allocation.
#[inline(always)]
pub(super) fn show<O: Observer, const N: usize>(
    access: &Access,
    lanes: &LaneAddresses<N>,
    view: &mut View,
    observer: &mut O,
) {
    if O::SEES_ACCESSES {
        let mut offset = 0;
        if lanes.space == Space::Global {
            observer.addressed(access, lanes.range(access.bytes));
            offset = view.physical_offset(lanes.range(0).start);
        }
        observer.accessed(access, &LaneAddresses { base: lanes.base.wrapping_add(offset), ..lanes.clone() });
    }
}

/// Whether the lanes' addresses have different offsets to their physical ones.
#[inline(always)]
pub(super) fn spans_allocations<const N: usize>(lanes: &LaneAddresses<N>, view: &mut View) -> bool {
    let range = lanes.range(0);
    lanes.space == Space::Global && view.physical_offset(range.start) != view.physical_offset(range.end)
}

/// Shows the observer lanes with any addresses. Lanes in different allocations are shown together if they are
/// physically close.
#[inline(never)]
pub(super) fn show_scattered<const N: usize>(
    access: &Access,
    mut addresses: Addresses<N>,
    view: &mut View,
    observer: &mut impl Observer,
) {
    addresses
        .make_physical(view, |at| observer.addressed(access, at..at.saturating_add(access.bytes.into())));
    while let Some(lanes) = addresses.take_group(access.bytes) {
        observer.accessed(access, &lanes);
    }
}
